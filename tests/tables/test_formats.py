"""Every format gives the same table, and gets it back."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from streamsel import StreamSelector
from streamsel.connectors import TableError, read_table, write_table

TEXT = 'zip,"price, net",2024,kind\n007,1.50,1,a b\n010,NA,0,it\'s\n007,1e3,1,c\n'
PUBLIC = """ames atp1d attrition chicago churn concrete cpu-act elevators hotel hypothyroid kin8nm kr-vs-kp loans
madelon oes97 puma32H segment spambase wagepan wq"""
TARGETS = {"atp1d": 6, "oes97": 16, "wq": 14, "chicago": ["ridership"], "wagepan": ["lwage"]}


@pytest.mark.parametrize("name", ["csv", "tsv.gz", "CSV.zst", "parquet", "parquet.xz", "arrow", "arff.zst", "txt.bz2"])
def test_a_written_table_reads_back_from_standard_input(save, tmp_path, monkeypatch, name):
    data, path = read_table(save(TEXT), "2024"), tmp_path / f"out.{name}"
    write_table(path, data)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    again = read_table("-", ["2024"])
    assert again.cells(again.feature_names).rows() == [("007", 1.5, "a b"), ("010", None, "it's"), ("007", 1000, "c")]
    assert again.Y.tolist() == [[1], [0], [1]]


@pytest.mark.parametrize("text", [TEXT, "a;kind\n1.234,50;x\n007,0;y\n"])
def test_csv_keeps_the_text_of_each_cell(save, tmp_path, text):
    write_table(tmp_path / "out.csv", read_table(save(text), "kind"))
    assert (tmp_path / "out.csv").read_text() == text


def test_arff_becomes_csv_with_its_own_words(save, tmp_path):
    header = "@relation r\n@attribute n real\n@attribute x real\n@attribute p {YES,NO}\n@attribute q {0,1}\n@data\n"
    data = read_table(save(header + "1,0.5,YES,0\n{0 ?,2 NO,3 1}\n", "t.arff"), "-2", ignore="X")
    write_table(tmp_path / "out.csv", data)
    assert (tmp_path / "out.csv").read_text() == "n,p,q\n1,YES,0\n,NO,1\n"


@pytest.mark.parametrize(
    ("labels", "names"),
    [("price, net", ["price, net"]), ("2024", ["2024"]), ("KIND,zip", ["kind", "zip"]), ("-1", ["kind"]), (1, ["zip"])],
)
def test_a_name_comes_before_any_other_reading(save, labels, names):
    assert read_table(save(TEXT), labels).label_names == names


@pytest.mark.parametrize(("labels", "hint"), [(None, "likely columns: 'kind'"), ("knd", "did you mean 'kind'")])
def test_likely_labels_are_listed(save, labels, hint):
    with pytest.raises(TableError, match=hint):
        read_table(save(TEXT), labels)


def test_nested_columns_are_left_out_and_names_are_never_patterns(save):
    frame = pl.DataFrame({"*": [1, 2], "^y.*$": [0.5, 1], "tags": [["a"], []], "y": [0, 1]})
    data = read_table(save(frame.write_ipc_stream(None).getvalue()), "y")
    assert data.feature_names == ["*", "^y.*$"]
    assert data.notices == ["nested columns are left out of the features: 'tags'"]
    assert read_table(save("*,^y.*$,y\n1,$0,0\n2,$1,1\n"), "y").X.tolist() == [[1, 0], [2, 1]]


def test_a_table_replays_by_columns_and_by_rows(save):
    data = read_table(save(TEXT), "2024", ignore=["zip"])
    _, price, kind = data.columns()
    np.testing.assert_equal(price.values, [1.5, np.nan, 1000])
    assert [kind.values.levels[int(code)] for code in kind.values.codes] == ["a b", "it's", "c"]
    assert list(data.rows())[1] == ({"price, net": None, "kind": "it's"}, 0)


def test_a_table_needs_no_kernels(save):
    code = "import sys; from streamsel.connectors import read_table; read_table(sys.argv[1], 'kind').X; "
    subprocess.run([sys.executable, "-c", code + "assert 'numba' not in sys.modules", save(TEXT)], check=True)


def selected(X, labels):
    selector = StreamSelector(labels)
    selector.add_many(X)
    return selector.selected


@pytest.mark.parametrize("name", PUBLIC.split())
def test_a_public_table_gives_one_selection_from_every_source(shared, tmp_path, name):
    (path,) = (shared / "tables").glob(f"{name}.*")
    frame = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    labels = TARGETS.get(name, 1)
    labels = labels if isinstance(labels, list) else list(frame.columns[-labels:])
    expected = selected(frame.drop(columns=labels), frame[labels])
    assert expected
    polars = pl.from_pandas(frame)
    assert selected(polars.drop(labels), polars[labels]) == expected
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "pandas.csv", index=False)
    polars.write_csv(tmp_path / "polars.csv")
    for source in path, *tmp_path.iterdir():
        data = read_table(source, labels)
        assert selected(data.table, data.labels()) == expected, source.name
