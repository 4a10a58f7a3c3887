import os
from decimal import Decimal, localcontext
from unittest import mock

import numpy as np
import pytest
from arff import naive
from hypothesis import given, settings
from hypothesis import strategies as st

from streamsel.connectors import ArffError, read_arff, write_arff
from streamsel.connectors.arff.words import quote
from streamsel.connectors.tables import text as source

EXAMPLES = int(os.environ.get("STREAMSEL_FUZZ", "150"))
TEXT = st.text("ab1?%{},'\"\\ \t\n\r\0é語\x85\u2028", max_size=4)
HEADER = "@relation t\n@attribute a numeric\n@attribute s string\n@attribute y {1,u,'u v','\\'',\"'u\"}\n@data\n"
PIECES = [*"012 ,,{}?'\"\\%\n.-eu", "'u v'", "'\\''", "1,u,u", "\n1 1 1", "{0 1}", "{2}", "'\\165'", "é"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("arff") / "t.arff"


def spellings(text):
    escaped = "".join(f"\\{ord(char):03o}" if char < "0" or char == "\\" else char for char in text)
    return st.sampled_from([quote(text), f'"{escaped}"', f"'{escaped}'"])


@st.composite
def rows(draw, kinds):
    cells = []
    for kind in kinds:
        texts = st.sampled_from(kind) if isinstance(kind, list) else TEXT if kind == "string" else st.floats()
        cells.append(draw(texts.map(str).flatmap(spellings) | st.just("?")))
    gap = draw(st.sampled_from([",", ", ", "\t", " ,"]))
    if draw(st.integers(0, 3)):
        row = gap.join(cells)
    else:
        row = "{" + gap.join(f"{at} {cell}" for at, cell in enumerate(cells) if draw(st.booleans())) + "}"
    return row + draw(st.sampled_from(["", "", ",{0.5}", " { 3 } ", " % it's {", "\n", "\n%"]))


@st.composite
def files(draw):
    names = draw(st.lists(TEXT, min_size=1, max_size=5, unique=True))
    usable = st.just("numeric") | st.lists(TEXT, min_size=1, max_size=4, unique=True)
    kinds = [draw(usable | st.just("string")) for _ in names[1:]] + [draw(usable)]
    lines = [f"@relation {draw(TEXT.flatmap(spellings))}"]
    for name, kind in zip(names, kinds, strict=True):
        levels = ",".join(draw(spellings(level)) for level in kind) if isinstance(kind, list) else None
        lines.append(f"@attribute {draw(spellings(name))} {kind if levels is None else '{' + levels + '}'}")
    return "\n".join([*lines, "@data", *draw(st.lists(rows(kinds), max_size=5))])


def assert_same(data, columns, weights):
    np.testing.assert_equal(
        {name: np.array(values, float) for name, values in naive.columns_of(data).items()},
        {name: np.array(values, float) for name, values in columns.items()},
    )
    assert naive.weights_of(data) == weights


@given(files(), st.sampled_from([1, 30, 1000]), st.sampled_from(["\n", "\r\n", "\r"]))
def test_reader_equals_its_slow_twin_at_any_chunk_size(path, text, chunk, newline):
    path.write_bytes(text.replace("\n", newline).encode())
    with mock.patch.object(source, "CHUNK", chunk):
        assert_same(read_arff(path), *naive.read(text))


@given(files())
def test_what_is_written_is_read_back(path, text):
    path.write_bytes(text.encode())
    data = read_arff(path)
    write_arff(path, data)
    copy = read_arff(path)
    assert_same(copy, *naive.read(text))
    assert (copy.feature_names, copy.label_names) == (data.feature_names, data.label_names)
    assert type(copy.X) is type(data.X)


@settings(max_examples=EXAMPLES)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_fuzzed_rows_are_read_or_refused_as_by_the_twin(path, body):
    path.write_bytes((HEADER + body).encode())
    try:
        expected = naive.read(HEADER + body)
    except ValueError:
        with pytest.raises(ArffError):
            read_arff(path)
    else:
        assert_same(read_arff(path), *expected)


@settings(max_examples=EXAMPLES)
@given(st.lists(st.tuples(st.integers(0, 130), st.integers(0, 9), st.binary(max_size=3)), max_size=4))
def test_fuzzed_bytes_raise_nothing_but_arff_error(path, edits):
    content = bytearray((HEADER + "-1.5e3,'a b',u,{2}\n{0 12345678901234567890,2 '\\''}\n").encode())
    for at, length, replacement in edits:
        content[at : at + length] = replacement
    path.write_bytes(content)
    message = ""
    try:
        list(read_arff(path).rows())
    except ArffError as error:
        message = str(error)
    assert message.isprintable()


def test_floats_are_rounded_as_python_rounds_them(table):
    rng = np.random.default_rng(0)
    floats = rng.integers(0, 0x7FEF << 48, 20 * EXAMPLES).view(float).tolist()
    floats += (rng.normal(size=20 * EXAMPLES) * 10.0 ** rng.integers(-25, 25, 20 * EXAMPLES)).tolist()
    texts = [format(x, form) for x in floats for form in ("", ".6g", ".15g", ".18e", ".30E", ".12f")]
    with localcontext(prec=60):  # Halfway between two floats, where rounding is hardest.
        halves = [(Decimal(x) + Decimal(np.nextafter(x, np.inf))) / 2 for x in floats]
        texts += [format(half, form) for half in halves for form in (".16e", ".18e", ".19e", ".40e")]
    texts += ["9007199254740993", "5e-324", "2e-324", "1e-400", "1e309", "-1e999", "0e999"]
    texts += ["-0", "+.5", "5.", "1e+00000000002"]
    texts += ["0." + "0" * 400 + "1e401", "1" + "0" * 400 + "e-400", "1e99999999999999999999", "1e23"]
    values = read_arff(table("a real; y real", *(f"{text},0" for text in texts))).X[:, 0]
    assert values.tobytes() == np.array([float(text) for text in texts]).tobytes()
