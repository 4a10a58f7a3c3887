import io
import sys
from unittest import mock

import pytest

from streamsel.connectors import ArffError, read_arff, write_arff
from streamsel.connectors.arff import writer

REDUCED = """\
@relation 'set: -C -2 -x'

@attribute 'b c' { u, 'v w' }
@attribute a REAL
@attribute p {YES,NO}
@attribute q {0,1}

@data
'v w',0.1,YES,0,{2.5}
?,-Infinity,NO,1
"""


@pytest.fixture
def data(table):
    attributes = "p {YES,NO}; q {0,1}; a REAL; 'b c' { u, 'v w' }; d real"
    return read_arff(table(attributes, "YES,0,.1,'v w',1,{2.5}", "NO,1,-inf,?,2", relation="set: -C 2 -x"))


def test_the_reduced_file_keeps_declarations_values_and_weights(data, tmp_path):
    write_arff(tmp_path / "out.arff", data, ["b c", "a"])
    assert (tmp_path / "out.arff").read_text() == REDUCED


def test_standard_output(data):
    with mock.patch.object(sys, "stdout", io.TextIOWrapper(io.BytesIO())) as stdout:
        write_arff("-", data, ["b c", "a"])
    assert stdout.buffer.getvalue().decode() == REDUCED


@pytest.mark.parametrize(("suffix", "magic"), [("gz", b"\x1f\x8b"), ("bz2", b"BZh"), ("xz", b"\xfd7z")])
def test_compression_follows_the_suffix(data, tmp_path, suffix, magic):
    path = tmp_path / f"out.arff.{suffix}"
    write_arff(path, data, [])
    assert path.read_bytes().startswith(magic)
    assert read_arff(path).Y.tolist() == data.Y.tolist()


@pytest.mark.parametrize(("features", "rows"), [(["b", "a"], "{0 2,1 1}\n{2 1}\n"), ([], "{}\n{0 1}\n")])
def test_sparse_stays_sparse(table, monkeypatch, features, rows):
    monkeypatch.setattr(writer, "BATCH_CELLS", 1)
    path = table("a real; b real; y {0,1}", "{0 1,1 2}", "{2 1}")
    write_arff(path, read_arff(path), features)
    assert path.read_text().endswith("@data\n" + rows)


def test_an_xml_beside_the_output_must_agree(data, arff, tmp_path):
    arff('<labels><label name="p"/></labels>', "out.xml")
    with pytest.raises(ArffError, match=r"out\.xml beside it names other labels"):
        write_arff(tmp_path / "out.arff", data)
    assert not (tmp_path / "out.arff").exists()
    arff('<labels><label name="q"/><label name="p"/></labels>', "out.xml")
    write_arff(tmp_path / "out.arff", data)
    assert read_arff(tmp_path / "out.arff").label_names == ["p", "q"]


def test_a_failure_leaves_the_old_file(data, arff, tmp_path):
    path = arff("old", "out.arff")
    with pytest.raises(ArffError, match="no feature is named 'nope'"):
        write_arff(path, data, ["nope"])
    with mock.patch.object(writer, "_spell", side_effect=MemoryError), pytest.raises(MemoryError):
        write_arff(path, data)
    assert path.read_text() == "old"
    assert sorted(file.name for file in tmp_path.iterdir()) == ["out.arff", "t.arff"]
