import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streamsel.connectors import iter_arff_columns, iter_arff_rows
from streamsel.data.streams import Categorical, Labels

ATTRIBUTES = "a real; b {no,yes}; c {p,q,r}; l {0,1}; m {1,0}"
DENSE = ["1.5,yes,r,1,0", "0,no,p,0,1", "?,?,?,?,1"]
SPARSE = ["{0 1.5,1 yes,2 r,3 1,4 0}", "{}", "{0 ?,1 ?,2 ?,3 ?}"]


@pytest.mark.parametrize("rows", [DENSE, SPARSE])
def test_column_stream(table, rows):
    labels, a, b, c = iter_arff_columns(table(ATTRIBUTES, *rows), -2)
    assert isinstance(labels, Labels)
    assert [*labels.names, a.name, b.name, c.name] == list("lmabc")
    assert isinstance(c.values, Categorical)
    assert list(c.values.levels) == list("pqr")
    for vector, first in [(a.values, 1.5), (b.values, 1), (c.values.codes, 2)]:
        if rows is SPARSE:
            vector.check_format()
            vector = vector.toarray()
        assert_array_equal(vector, np.array([first, 0, np.nan]), strict=True)


@pytest.mark.parametrize(("rows", "zeros"), [(DENSE, {"a": 0, "b": 0}), (SPARSE, {})])
def test_row_stream(table, rows, zeros):
    assert list(iter_arff_rows(table(ATTRIBUTES, *rows), -2)) == [
        ({"a": 1.5, "b": 1, "c": "r"}, {"l": True, "m": False}),
        (zeros | {"c": "p"}, {"l": False, "m": True}),
        (dict.fromkeys("abc"), {"l": None, "m": True}),
    ]


@pytest.mark.parametrize(("kind", "word", "expected"), [("{u,v}", "v", ["v", None]), ("real", "0.1", [0.1, None])])
def test_one_target_is_a_plain_value(table, kind, word, expected):
    assert [y for _, y in iter_arff_rows(table(f"y {kind}", word, "?"))] == expected


@pytest.mark.parametrize("form", ["{0},{0}", "{{0 {0},1 {0}}}"])
def test_shuffling_is_seeded_and_keeps_rows_whole(table, monkeypatch, form):
    monkeypatch.setattr("streamsel.connectors.tables.replay.BATCH_CELLS", 3)
    path = table("a real; y real", *map(form.format, range(1, 20)))
    first, again, other = (list(iter_arff_rows(path, shuffle=True, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert all(x == {"a": y} for x, y in first)
    assert sorted(first, key=lambda row: row[1]) == list(iter_arff_rows(path))


@pytest.mark.parametrize("replay", [iter_arff_columns, iter_arff_rows])
def test_notices_are_logged(table, caplog, replay):
    replay(table("s string; y real", "x,1"))
    assert "string attributes are left out" in caplog.text
