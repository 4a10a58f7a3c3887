"""A union gives a frame the columns that it gives a row, though its members overlap."""

import copy
import pickle

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import compose, linear_model, preprocessing

from streamsel import IGMRMR, OMSFS, FisherNRS
from streamsel.transformers.union import TransformerUnion

VALUES = np.random.default_rng(0).normal(size=(200, 4))
COLUMNS = dict(zip("abcd", VALUES.T, strict=True))
TARGET = VALUES[:, 0] > 0


def doubled(X):
    return {"a": 2 * X["a"]} if isinstance(X, dict) else X[["a"]] * 2


UNIONS = {
    "two selectors": lambda: OMSFS() + FisherNRS(1),
    "selector first": lambda: OMSFS() + compose.Select("a", "b"),
    "function first": lambda: doubled + OMSFS(),
    "function last": lambda: OMSFS() + doubled,
    "three": lambda: OMSFS() + compose.Select("a") + IGMRMR(2),
    "river's union second": lambda: OMSFS() + (compose.Select("a") + IGMRMR(2)),
    "river's union third": lambda: OMSFS() + FisherNRS(1) + (compose.Select("a") + IGMRMR(2)),
    "pipeline second": lambda: OMSFS() + (compose.Select("a", "b") | preprocessing.StandardScaler()),
    "pipeline, then a union": lambda: (compose.Select("a") | OMSFS()) + (OMSFS() + FisherNRS(1)),
    "by name": lambda: TransformerUnion(compose.Select("a"), OMSFS()),
    "river's union wrapped": lambda: TransformerUnion(compose.Select("a") + OMSFS() + IGMRMR(2)),
}
each_union = pytest.mark.parametrize("make", UNIONS.values(), ids=UNIONS)
each_library = pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])


def assert_frame_is_as_rows(union, X):
    frame = union.transform_many(X)
    assert type(frame) is type(X)
    rows = [union.transform_one(x) for x in nw.from_native(X).rows(named=True)]
    assert nw.from_native(frame).rows(named=True) == [pytest.approx(row) for row in rows]


@each_library
@each_union
def test_a_frame_is_as_its_rows_before_and_after_a_selection(make, library):
    union, X = make(), library.DataFrame(COLUMNS)
    union.learn_many(X[:10], library.Series(TARGET[:10]))
    assert_frame_is_as_rows(union, X)
    assert set(union.transform_many(X).columns) == set(COLUMNS)
    union.learn_many(X, library.Series(TARGET))
    assert union["OMSFS"].selected == ["a"]
    assert_frame_is_as_rows(union, X)


@each_library
@each_union
def test_inside_a_pipeline(make, library):
    model = preprocessing.StandardScaler() | make() | linear_model.LogisticRegression()
    X = library.DataFrame(COLUMNS)
    for _ in range(20):
        model.learn_many(X, library.Series(TARGET))
    assert model["TransformerUnion"]["OMSFS"].selected == ["a"]
    assert (np.asarray(model.predict_many(X)) == TARGET).mean() > 0.9


@pytest.mark.parametrize("again", [lambda u: u.clone(), copy.deepcopy, lambda u: pickle.loads(pickle.dumps(u))])
def test_a_copy_merges_too(again):
    assert_frame_is_as_rows(again(OMSFS() + FisherNRS()), pd.DataFrame(COLUMNS))


@pytest.mark.parametrize(
    ("library", "names"), [(pd, [True, False, 7, ("a", 1)]), (pd, [3, 2, 1, 0]), (pl, ["a", "*", "^a$", "b"])]
)
def test_names_are_never_masks_places_or_patterns(library, names):
    X = library.DataFrame(dict(zip(names, VALUES.T, strict=True)))
    frame = (OMSFS().fit(X, TARGET) + FisherNRS()).transform_many(X)
    assert list(frame.columns) == names
    assert (frame.to_numpy() == VALUES).all()


def test_the_index_stays_though_it_repeats():
    X = pd.DataFrame(COLUMNS, index=np.arange(200)[::-1] // 2)
    pd.testing.assert_frame_equal((OMSFS().fit(X, TARGET) + FisherNRS()).transform_many(X), X)


@each_library
def test_a_member_may_find_none_of_its_columns(library):
    X = library.DataFrame(COLUMNS)
    assert_frame_is_as_rows(OMSFS().fit(X, TARGET) + FisherNRS(), X[["b", "c"]])


@pytest.mark.xfail(raises=nw.exceptions.DuplicateError, strict=True, reason="river's own + builds river's union")
def test_a_river_transformer_on_the_left():
    (compose.Select("a") + OMSFS()).transform_many(pd.DataFrame(COLUMNS))
