"""Each kind of column and of label means the same through every interface."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from faces import FACES

from streamsel import StreamSelector
from streamsel.data.targets import as_targets
from streamsel.data.vectors import as_vector

ROWS = 300
rng = np.random.default_rng(3)
# No step repeats, so as categories they would be an identifier. They are far apart, unlike row numbers.
STEPS = rng.choice(40_000, ROWS, replace=False)
NOISE = rng.normal(size=ROWS)
every_face = pytest.mark.parametrize("face", FACES)


def spelled(spell):
    return [None if at == 7 else spell(step) for at, step in enumerate(STEPS.tolist())]


CLOCK = spelled(lambda step: time(step // 3600, step // 60 % 60, step % 60))
DAYS = spelled(lambda step: date(1950, 1, 1) + timedelta(step))
MOMENTS = spelled(lambda step: datetime(2020, 1, 1) + timedelta(seconds=step))
ORDERED = {
    "time": pd.Series(CLOCK),
    "polars time": pl.Series(CLOCK),
    "arrow time": pd.Series(CLOCK, dtype=pd.ArrowDtype(pa.time64("us"))),
    "time as text": pd.Series([clock and str(clock).removeprefix("0") for clock in CLOCK]),
    "date": pd.Series(DAYS),
    "polars date": pl.Series(DAYS),
    "date as text": pl.Series([day and str(day) for day in DAYS]),
    "zoned": pd.Series(MOMENTS).dt.tz_localize("Asia/Tokyo"),
    "polars zoned": pl.Series(MOMENTS).dt.replace_time_zone("Asia/Tokyo"),
    "duration": pd.Series(spelled(lambda step: timedelta(minutes=step))),
    "period": pd.Series(pd.PeriodIndex(DAYS, freq="D")),
    "decimal": pd.Series(spelled(lambda step: Decimal(step) / 8)),
    "polars decimal": pl.Series(spelled(lambda step: Decimal(step) / 8)),
    "floats as text": pd.Series(spelled(lambda step: f" {step / 100 - 200:.2f}")),
    "whole numbers as text": pl.Series(spelled(str)),
    "text with NA": pd.Series([text or "NA" for text in spelled(lambda step: f"{step:e}")]),
    "int64": pd.Series(2**62 + STEPS),
    "negative int64": pl.Series(STEPS - 2**62),
    "uint64": pd.Series(STEPS.astype(np.uint64) + 2**63),
    "nullable": pd.Series(spelled(lambda step: 2**62 + step), dtype="Int64"),
    "polars nullable": pl.Series(spelled(lambda step: 2**62 + step)),
    "polars 128 bits": pl.Series(spelled(lambda step: 2**100 + step), dtype=pl.Int128),
    "Python integers": pd.Series(spelled(lambda step: 10**30 + step), dtype=object),
    "large as text": pd.Series(spelled(lambda step: str(2**62 + step))),
}


def beside_noise(column):
    return (pl if isinstance(column, pl.Series) else pd).DataFrame({"it": column, "noise": NOISE})


@pytest.mark.parametrize("kind", ORDERED)
def test_a_measurement_keeps_its_order(kind):
    column = as_vector(ORDERED[kind])
    assert column.levels is None
    assert (np.diff(np.delete(column.values, 7)[np.delete(STEPS, 7).argsort()]) > 0).all()


@every_face
@pytest.mark.parametrize("kind", ORDERED)
def test_a_measurement_is_kept(kind, face):
    assert face(beside_noise(ORDERED[kind]), STEPS > 20_000) == {"it"}


@pytest.mark.parametrize("spell", ["{}".format, "0{}".format, "1.{}".format, "10{}01".format])
def test_codes_that_repeat_are_categories(spell):
    assert set(as_vector([spell(step % 9) for step in STEPS]).levels) == set(map(spell, range(9)))


@pytest.mark.parametrize("least", [-1, 0])
@pytest.mark.parametrize("levels", [1, 6, 126, 300])
def test_pandas_categories_are_numbered_as_they_come(levels, least):
    codes = np.random.default_rng(0).integers(least, levels, 80)
    series = pd.Series(pd.Categorical.from_codes(codes, [f"level {at}" for at in range(levels)]))
    found, expected = as_vector(series), as_vector(series.tolist())
    assert found.levels == expected.levels
    assert np.array_equal(found.values, expected.values, equal_nan=True)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_categorical_type_keeps_measurements_as_categories(library):
    texts = spelled(str)
    assert as_vector(library.Series(texts, dtype="category" if library is pd else pl.Categorical)).levels


@pytest.mark.parametrize("order", [np.argsort(STEPS), np.argsort(-STEPS), np.arange(ROWS)], ids=["up", "down", "any"])
def test_the_order_of_the_rows_makes_no_identifier(order):
    ranks = STEPS.argsort().argsort()
    columns = {"row": ranks + 1, "large": ranks + 2**62, "key": np.char.add("k", ranks.astype(str)), "area": STEPS}
    columns["row as text"] = ranks.astype(str)
    outcomes = {name: StreamSelector(STEPS[order] > 9000).add(name, x[order]).outcome for name, x in columns.items()}
    assert outcomes == dict.fromkeys(columns, "identifier") | {"area": "significant"}


@every_face
def test_sorted_areas_are_judged_and_a_row_number_is_not(face):
    areas = np.sort(STEPS)
    assert face(pd.DataFrame({"a row": range(ROWS), "area": areas}), areas > 9000) == {"area"}


X = pd.DataFrame(rng.normal(size=(ROWS, 5)), columns=list("abcde"))
Y = pd.DataFrame({"p": X["b"] > 0, "q": X["d"] > 0.5})
TAGS = [[tag for tag in "pq" if row[tag]] for row in Y.to_dict("records")]
SPELLINGS = [(1, -1), ("+1", "-1"), ("t", "f"), ("Yes", "No"), ("TRUE", "FALSE"), ("1", "0"), (1.0, 0.0)]
LABELS = {
    **{f"{yes}/{no}": Y.map({True: yes, False: no}.get) for yes, no in SPELLINGS},
    "categorical": Y.map({True: "y", False: "n"}.get).astype("category"),
    "polars": pl.from_pandas(Y.map({True: "t", False: "f"}.get)),
    "lists": TAGS,
    "tuples": list(map(tuple, TAGS)),
    "sets": list(map(set, TAGS)),
    "series of lists": pd.Series(TAGS),
    "series of tuples": pd.Series(map(tuple, TAGS)),
    "series of arrays": pd.Series(map(np.array, TAGS)),
    "polars lists": pl.Series(TAGS),
    "dicts": Y.to_dict("records"),
}
CLASSES = {
    "words": pd.DataFrame({"p": pd.cut(X["b"], 3, labels=["s", "m", "l"]).astype(str), "q": Y["q"]}),
    "codes": pd.DataFrame({"p": np.digitize(X["b"], [-0.5, 0.5]), "q": np.digitize(X["d"], [-0.5, 0.5])}),
    "numbers": X[["b", "d"]],
}


@pytest.mark.parametrize("form", LABELS)
def test_each_form_of_labels_is_the_same_matrix(form):
    labels = as_targets(LABELS[form])
    assert labels.names == ["p", "q"]
    assert labels.Y.tolist() == Y.to_numpy(int).tolist()


@pytest.mark.parametrize(("yes", "no"), SPELLINGS)
def test_a_row_without_labels_changes_no_other(yes, no):
    labels = as_targets([None, *Y.map({True: yes, False: no}.get).to_dict("records")])
    assert labels.names == ["p", "q"]
    assert labels.Y.tolist() == Y.to_numpy(int).tolist()


@every_face
@pytest.mark.parametrize("form", LABELS | CLASSES)
def test_each_form_of_labels_selects_its_causes(form, face):
    assert face(X, (LABELS | CLASSES)[form]) == {"b", "d"}


def test_each_class_of_each_column_is_a_label():
    labels = as_targets({"size": ["s", "l", "m", "s"], "on": ["t", "f", "f", "t"], "grade": [0, 2, 1, 2]})
    assert labels.names == ["size=s", "size=l", "size=m", "on", "grade=0", "grade=1", "grade=2"]
    assert labels.Y[1].tolist() == [0, 1, 0, 0, 0, 0, 1]


@pytest.mark.parametrize("face", [face for face in FACES if face.__name__ in ("add_many", "fit")])
def test_a_dict_of_columns_is_a_table(face):
    assert face(X.to_dict("list"), Y.to_dict("list")) == {"b", "d"}


def test_a_date_beyond_any_clock_is_refused_by_name():
    with pytest.raises(ValueError, match="feature 'due': it holds a date"):
        StreamSelector([0, 1, 1]).add("due", pl.Series([2**31 - 1, 0, 1], dtype=pl.Int32).cast(pl.Date))


def test_too_many_cells_of_classes_are_refused_before_any_is_read(monkeypatch):
    monkeypatch.setattr("streamsel.data.targets.MAX_CLASS_CELLS", 2 * ROWS)
    monkeypatch.setattr("streamsel.data.targets.as_classes", None)
    with pytest.raises(ValueError, match="not 0/1: 900, and the limit is 600"):
        as_targets({"flag": STEPS % 2, "a": NOISE, "b": STEPS, "c": -NOISE})
    monkeypatch.setattr("streamsel.data.targets._entries", None)
    with pytest.raises(ValueError, match="not 0/1: 900, and the limit is 600"):
        as_targets(np.column_stack([NOISE, STEPS, -NOISE]))
