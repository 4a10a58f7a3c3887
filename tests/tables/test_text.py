"""CSV as people save it gives the right values, or one line with the cause and the option."""

import gzip
from datetime import date, datetime

import pytest

from streamsel.connectors import TableError, read_table
from streamsel.connectors.tables import limits

CLEAN = "area,town,y\n1.5,Ulm,0\n,Bad Ems,1\n1234.25,Ulm,1\n"
CELLS = {"area": [1.5, None, 1234.25], "town": ["Ulm", "Bad Ems", "Ulm"], "y": [0, 1, 1]}
SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "quoted thousands": CLEAN.replace("1234.25", '"1,234.25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "NA": CLEAN.replace("\n,", "\nNA,"),
    "empty lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "empty rows": CLEAN + ",,\n , ,\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "rows end in a separator": CLEAN.replace("0\n", "0,\n").replace("1\n", "1,\n"),
    "title": "Sales report\n\n" + CLEAN,
    "padded title": "Sales report,,\n,,\n" + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace("Ulm", ' "Ulm"'),
}


def cells(path, labels="y", **options):
    data = read_table(path, labels, **options)
    return data.cells(data.feature_names + data.label_names).to_dict(as_series=False)


def refusal(path, labels="y", **options):
    with pytest.raises(TableError) as caught:
        read_table(path, labels, **options)
    return caught.value


@pytest.fixture
def column(save):
    return lambda *texts: save("x;y\n" + "".join(f"{text};{at % 2}\n" for at, text in enumerate(texts)))


@pytest.mark.parametrize("way", SAVED)
def test_each_way_of_saving_gives_the_same_cells(save, way):
    assert cells(save(SAVED[way])) == CELLS


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["10001"] * 200 + ["02134"], ["10001"] * 200 + ["02134"]),
        (["0,5"] * 200 + ["1.234"], [0.5] * 200 + [1234]),
        (["1"] * 200 + ["1.5"], [1] * 200 + [1.5]),
        (["0.5"] * 200 + ["#N/A"], [0.5] * 200 + [None]),
        (["0.5"] * 200 + ["many"], ["0.5"] * 200 + ["many"]),
        (["None", "NA", "", "Wood"], ["None", "NA", None, "Wood"]),
        (["TRUE", "false", "NA"], [True, False, None]),
        ([str(2**63 + 1), "+1"], [2**63 + 1, 1]),
        (["1 234,5", "\N{MINUS SIGN}2", "1E3"], [1234.5, -2, 1000]),
        (["$1,234.50", "($2.00)", "3-", "\N{FULLWIDTH DIGIT FOUR}"], [1234.5, -2, -3, 4]),
        (["12,5 %", "7 %"], [12.5, 7]),
        (["$1", "£1"], ["$1", "£1"]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (['5" nail', "bolt"], ['5" nail', "bolt"]),
        (["01/02/2024", "13/02/2024"], [date(2024, 2, 1), date(2024, 2, 13)]),
        (["1/2/24", "2/13/24", "NA"], [date(2024, 1, 2), date(2024, 2, 13), None]),
        (["01.02.2024", "01.02.2024 13:05"], [datetime(2024, 2, 1), datetime(2024, 2, 1, 13, 5)]),
        (["Feb 1, 2024", "March 12, 2024"], [date(2024, 2, 1), date(2024, 3, 12)]),
        (["2024-02-01T10:00:00+02:00", "2024-02-01T09:00:00Z"], [datetime(2024, 2, 1, 8), datetime(2024, 2, 1, 9)]),
    ],
)
def test_a_column_has_the_type_of_all_its_cells(column, texts, values):
    assert cells(column(*texts))["x"] == values


@pytest.mark.parametrize(
    ("text", "option", "setting", "value"),
    [
        ("1.234", "decimal", ",", 1234),
        ("1.234", "decimal", ".", 1.234),
        ("1,234", "decimal", ".", 1234),
        ("01/02/2024", "date_format", "%m/%d/%Y", date(2024, 1, 2)),
        ("01/02/2024 10:30", "date_format", "%d/%m/%Y", datetime(2024, 2, 1, 10, 30)),
    ],
)
def test_an_ambiguous_cell_names_its_line_and_the_option(column, text, option, setting, value):
    path = column("", text)
    error = refusal(path)
    assert error.line == 3
    assert f"--{option.replace('_', '-')} '{setting}'" in error.cause
    assert cells(path, **{option: setting})["x"] == [None, value]


def test_a_date_format_leaves_other_columns_alone(save):
    found = cells(save("day,n,town,y\n20240201,12,Ulm,1\n"), date_format="%Y%m%d")
    assert found == {"day": [date(2024, 2, 1)], "n": [12], "town": ["Ulm"], "y": [1]}


def test_another_column_settles_the_doubt(save):
    found = cells(save("a;b;c;d;y\n1.234;0,5;01/02/2024;13/02/2024;1\n"))
    assert (found["a"], found["c"]) == ([1234], [date(2024, 2, 1)])
    assert cells(save('a,b,y\n1.234,"0,5",1\n'))["a"] == [1234]
    assert cells(save("a,b,y\n1.234,NA,1\n"))["a"] == [1.234]


def test_a_stray_word_among_numbers_is_named(column):
    (notice,) = read_table(column("1", "2", "Total"), "y").notices
    assert "'x' holds 'Total'" in notice


def test_a_row_of_totals_is_named(save):
    rows = "town,area,year,y\nUlm,1.5,2001,3\nEms,2.25,2002,4\nUlm,4,2001,6\n"
    (notice,) = read_table(save(rows + "Total,7.75,,13\n"), "y").notices
    assert "the last row holds the totals of 'area', 'y'" in notice
    assert read_table(save(rows + "Ems,7,2003,12\n"), "y").notices == []


@pytest.mark.parametrize("units", ["m2,EUR", "[m],", "(kg),%"])
def test_a_row_of_units_is_named(save, units):
    (notice,) = read_table(save(f"area,y\n{units}\n1.5,3\n2.5,4\n4,6\n"), "y").notices
    assert f"'area' holds {units.partition(',')[0]!r}" in notice


def test_an_empty_line_in_quotes_stays(save):
    assert cells(save('x,y\n\n"a\n\n,\nb",0\n,\n\nc,1\n"",""\n')) == {"x": ["a\n\n,\nb", "c"], "y": [0, 1]}


def test_na_among_classes_must_be_settled(save):
    path = save("x,y\n1,EU\n2,NA\n")
    assert "--missing 'NA'" in refusal(path).cause
    assert cells(path, missing="NA")["y"] == ["EU", None]
    assert cells(path, missing=[""])["y"] == ["EU", "NA"]


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        (CLEAN + "1,Ulm\n2,Ulm,0\n", 5, "has 2 cells"),
        (CLEAN + '1,"a\nb",0\n\n1,5,Ulm,0\n', 8, "has 4 cells"),
        (CLEAN + '1,"Ulm,0\n2,Ulm,0\n', 5, "quote"),
        ("Sales,2024\n" + CLEAN, 2, "--skip-rows 1"),
        ("a,a,y\n1,2,3\n", 1, "2 columns are named 'a'"),
        ("a b y\n1 2 3\n", None, "--separator"),
        (CLEAN.replace("Ulm", "Köln").encode("cp1252"), 2, "--encoding"),
        (CLEAN.encode("utf-16"), None, "--encoding"),
        ("", None, "empty"),
        ("a,y\n", None, "no rows"),
        ('[{"a": 1, "y": 2}]', None, "JSON"),
        (b"PK\x03\x04" + bytes(26) + b"[Content_Types].xml", None, "workbook"),
        (b"SQLite format 3\0", None, "unknown"),
        (b"PAR1 and no more", None, "Parquet"),
    ],
)
def test_a_broken_file_names_the_cause(save, content, line, words):
    error = refusal(save(content))
    assert error.line == line
    assert words in error.cause


def test_options_settle_the_layout(save):
    text = "Sales:2024\n" + CLEAN.replace(",", ":")
    assert cells(save(text.encode("utf-16")), encoding="utf-16", separator=":", skip_rows=1) == CELLS


def test_an_endless_file_is_refused_as_it_is_read(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 1000)
    bomb = gzip.compress(b"x,y\n") + gzip.compress(b"1,0\n" * 10**6) * 1000
    assert "too many rows" in refusal(save(bomb)).cause
