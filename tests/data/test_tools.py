"""The selectors work with what users put around them: pipelines, searches, copies and frames."""

import copy
import pickle
from datetime import date, datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from streamsel import OMSFS, StreamSelector
from streamsel.methods import METHODS
from streamsel.transformers.sklearn import FeatureSelector

X = np.random.default_rng(5).normal(size=(300, 4))
y = X[:, 2] > 0
TOWNS = np.where(X[:, 1] > 0, "Ulm", "Ems")
Y = np.column_stack([y, TOWNS == "Ulm"])


def test_scikit_learn_matches_rows_by_position():
    backwards = pd.Series(y, index=range(300)[::-1])
    assert FeatureSelector().fit(pd.DataFrame(X), backwards).selected_.tolist() == [2]


def test_the_library_refuses_another_index_without_advice_to_reindex():
    with pytest.raises(ValueError, match="same rows in the same order") as caught:
        StreamSelector(pd.Series(y, index=range(300)[::-1])).add_many(pd.DataFrame(X))
    assert "reindex" not in str(caught.value)


@pytest.mark.parametrize("method", METHODS)
def test_scikit_learn_takes_an_object_array(method):
    cells = pd.DataFrame({"noise": X[:, 0], "town": TOWNS, "flag": y}).to_numpy()
    assert FeatureSelector(2, method).fit_transform(cells, Y).tolist() == cells[:, 1:].tolist()


def test_scikit_learn_keeps_polars_types():
    frame = pl.DataFrame({"noise": X[:, 0], "town": pl.Series(TOWNS, dtype=pl.Enum(["Ems", "Ulm"]))})
    frame = frame.with_columns(count=(X[:, 2] * 40).astype(np.int16))
    kept = FeatureSelector().set_output(transform="polars").fit_transform(frame, Y)
    assert kept.schema == frame.drop("noise").schema
    assert kept.equals(frame.drop("noise"))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("fill", [0, np.nan])
def test_scikit_learn_takes_a_frame_that_is_partly_sparse(method, fill):
    flag = pd.arrays.SparseArray(np.where(y, 1.0, fill), fill_value=fill)
    frame = pd.DataFrame({"noise": X[:, 0], "town": TOWNS, "flag": flag})
    dense = frame.assign(flag=flag.to_dense())
    selector, expected = FeatureSelector(2, method).fit(frame, Y), FeatureSelector(2, method).fit(dense, Y)
    assert selector.selected_.tolist() == expected.selected_.tolist()
    assert selector.set_output(transform="pandas").transform(frame).equals(frame[expected.get_feature_names_out()])


def test_scikit_learn_keeps_a_sparse_frame_sparse():
    frame = pd.DataFrame(np.maximum(X, 0)).astype(pd.SparseDtype(float, 0))
    kept = FeatureSelector().fit_transform(frame, y)
    assert sparse.issparse(kept)
    assert kept.toarray().tolist() == np.maximum(X[:, [2]], 0).tolist()


def test_scikit_learn_takes_a_dict_of_columns():
    selector = FeatureSelector().fit(columns := {"noise": X[:, 0], "it": X[:, 2]}, {"y": y})
    assert selector.get_feature_names_out().tolist() == ["it"]
    assert selector.transform(columns).tolist() == X[:, [2]].tolist()


def test_scikit_learn_is_told_of_several_outputs():
    assert get_tags(FeatureSelector()).target_tags.multi_output


def test_a_grid_search_reaches_the_settings():
    model = Pipeline([("select", FeatureSelector(2)), ("classify", LogisticRegression())])
    grid = {"select__alpha": [0.01, 0.1], "select__method": ["omsfs", "ig-mrmr"]}
    assert GridSearchCV(model, grid, cv=2, error_score="raise").fit(X, y).best_score_ > 0.9
    with pytest.raises(ValueError, match="alpha"):
        clone(model).set_params(select__alpha=7).fit(X, y)


NAMES = {
    "date": [date(2024, 1, day) for day in range(1, 5)],
    "datetime": [datetime(2024, 1, 1, hour) for hour in range(4)],
    "time": [time(hour) for hour in range(4)],
    "Timestamp": pd.date_range("2024", periods=4),
    "zoned": pd.date_range("2024", periods=4, tz="Europe/Berlin"),
    "Timedelta": pd.timedelta_range("1D", periods=4),
    "Period": pd.period_range("2024Q1", periods=4, freq="Q"),
    "week": pd.period_range("2024", periods=4, freq="W"),
    "pairs": pd.MultiIndex.from_product([["sales"], pd.period_range("2024-01", periods=4, freq="M")]),
}
COPIES = {
    "copy": copy.deepcopy,
    "pickle": lambda selector: pickle.loads(pickle.dumps(selector)),
    "save": lambda selector: StreamSelector.from_bytes(selector.to_bytes()),
}


@pytest.mark.parametrize("way", COPIES)
@pytest.mark.parametrize("kind", NAMES)
def test_dates_for_names_survive_a_copy(kind, way):
    frame = pd.DataFrame(X, columns=NAMES[kind])
    selector = StreamSelector(frame.iloc[:, 1:3] > 0)
    selector.add_many(frame)
    again = COPIES[way](selector)
    assert set(again.selected) == set(frame.columns[1:3])
    assert (again.scores, again.label_weights) == (selector.scores, selector.label_weights)
    assert again.remove(frame.columns[1]).removed == (frame.columns[1],)


@pytest.mark.parametrize("kind", NAMES)
def test_a_transformer_with_dates_for_names_can_be_pickled(kind):
    frame, model = pd.DataFrame(X, columns=NAMES[kind]), OMSFS(first=50)
    model.learn_many(frame, y)
    assert COPIES["pickle"](model).transform_many(frame).equals(frame.iloc[:, [2]])


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_of_decisions_has_the_reasons(library):
    # A member is named only far down, past the rows from which a frame might guess its types.
    decisions = StreamSelector(y).add_many(X[:, [0] * 200 + [2, 2]], [f"x{at}" for at in range(202)])
    frame = library.DataFrame(decisions)
    assert list(frame["reason"]) == [decision.reason for decision in decisions]
    assert list(frame["kept"]) == [False] * 200 + [True, False]
    assert (frame["outcome"][201], frame["member"][201]) == ("redundant", "x200")
