import bz2
import gzip
import lzma
import pickle
import zipfile
from compression import zstd

import pytest

from streamsel.connectors import ArffError, read_arff
from streamsel.connectors.arff import limits, reader
from streamsel.connectors.tables import limits as table_limits
from streamsel.connectors.tables import text as source

HEADER = "@relation t\n@attribute a numeric\n@attribute y {u,v}\n@data\n"


def refusal(path, **options):
    with pytest.raises(ArffError) as caught:
        read_arff(path, **options)
    assert str(caught.value).isprintable()
    assert len(caught.value.cause) < 400
    return caught.value


@pytest.mark.parametrize("chunk", [1, 1000])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1", "1 of 2 values"),
        ("1,", "1 of 2 values"),
        ("1,u,3", "more than 2 values, from '3'"),
        ("1,5,u", "write decimals with a point"),
        ("1;u", "separate values with commas"),
        ("1,w", "'w' is not a declared value of 'y', which has 'u', 'v'"),
        ("1,'?'", "'?' is not a declared value"),
        *((f"{word},u", f"{word!r} is not a number") for word in ["x", "1_0", "1e", "-", ".", "1.2.3", "٣"]),
        ("9" * 5000 + "x,u", "'... is not a number"),
        ("'\x1b[2J\\n',u", r"'\x1b[2J\n' is not a number"),
        *((f"{{{word} 1}}", "not an attribute index from 0 to 1") for word in ["2", "-1", "0x", "9" * 30]),
        ("{1 u,0 1}", "out of order"),
        ("{0 1,0 1}", "repeated"),
        ("{0}", "no value"),
        ("{0 1", "not closed"),
        ("{0 1} 2", "unexpected '2'"),
        ("1,u,{x}", "weight 'x'"),
        ("1,u,{2", "only a weight"),
    ],
)
def test_a_broken_row_is_named_by_line(arff, monkeypatch, chunk, row, cause):
    monkeypatch.setattr(source, "CHUNK", chunk)
    path = arff(f"{HEADER}1,u\r\n\n% note\n{row}\nanother fault\n")
    message = str(refusal(path))
    assert message.startswith(f"{path}:8: ")
    assert cause in message


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "empty"),
        ("a,b\n1,2\n", 1, "is this an ARFF file"),
        (HEADER.replace("@data\n", ""), 3, "ends before @data"),
        (HEADER.replace("@data", "1,u"), 4, "expected @attribute or @data"),
        ("@relation t\n@data\n", 2, "no @attribute"),
        (HEADER.replace(" a numeric", ""), 2, "needs a name"),
        (HEADER.replace(" numeric", ""), 2, "no type"),
        (HEADER.replace("a numeric", "a b numeric"), 2, "unknown type 'b'"),
        (HEADER.replace("numeric", "relational"), 4, "@end"),
        (HEADER.replace(" y ", " a "), 3, "already declared on line 2"),
        (HEADER.replace("v}", "v"), 3, "not closed"),
        (HEADER.replace("v}", "'u'}"), 3, "'u' twice"),
        (HEADER.encode() + b"1,u\n% caf\xe9\n", 6, "--encoding"),
        (HEADER.encode("utf-16"), 1, "--encoding"),
        (HEADER.encode("utf-16-le"), 1, "--encoding"),
    ],
)
def test_a_broken_header_or_text_is_named_by_line(arff, text, line, cause):
    error = refusal(arff(text))
    assert error.line == line
    assert cause in error.cause


@pytest.mark.parametrize("encoding", ["nonsense", "hex", "utf-16", "idna", "a\0"])
def test_a_wrong_encoding(arff, encoding):
    assert "encoding" in refusal(arff(HEADER), encoding=encoding).cause


def checked_zstd(data):
    return zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1})


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, checked_zstd])
def test_broken_compression(arff, compress):
    content = compress((HEADER + "1,u\n" * 100).encode())
    assert "cut short" in refusal(arff(content[:-10])).cause
    assert "corrupt" in refusal(arff(content[:20] + bytes(10) + content[30:])).cause


def test_an_archive_is_not_taken_for_text(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.arff", HEADER)
    assert "unpack it" in refusal(tmp_path / "t.zip").cause


def test_an_endless_header_is_refused(arff, monkeypatch):
    monkeypatch.setattr(limits, "MAX_HEADER_LINES", 1000)
    assert "too many lines before @data" in refusal(arff(gzip.compress(b"\n" * 10**6) * 1000)).cause


@pytest.mark.parametrize(
    "xml",
    ["", "<labels>", "<labels/>", "<labels><label/></labels>", "<?xml version='1.0' encoding='x'?><a/>"],
)
def test_a_broken_label_file_is_blamed(arff, xml):
    path = arff(xml, "t.xml")
    assert refusal(arff(HEADER)).file == str(path)


@pytest.mark.parametrize(
    ("module", "name", "limit"),
    [
        (table_limits, "MAX_LINE", 20),
        (limits, "MAX_ATTRIBUTES", 2),
        (limits, "MAX_HEADER_LINES", 3),
        (limits, "MAX_LABEL_CELLS", 3),
        (reader, "MAX_ROWS", 3),
    ],
)
def test_limits_are_exact(arff, monkeypatch, module, name, limit):
    path = arff(HEADER + "1,u\n" * 3)
    monkeypatch.setattr(source, "CHUNK", 4)
    monkeypatch.setattr(module, name, limit)
    read_arff(path)
    monkeypatch.setattr(module, name, limit - 1)
    assert "limit" in refusal(path).cause


def test_a_header_that_ends_in_the_chunk_that_passes_the_limit_is_refused(arff, monkeypatch):
    monkeypatch.setattr(limits, "MAX_HEADER_LINES", 2)
    assert "lines before @data: 3," in refusal(arff(HEADER + "1,u\n")).cause


def test_the_error_crosses_processes(arff):
    error = refusal(arff(""))
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
