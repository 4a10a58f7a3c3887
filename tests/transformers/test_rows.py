"""Row streams: what is learnt, when, and what is forgotten."""

import pickle
import random
from datetime import datetime, timedelta
from itertools import islice, pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import datasets, evaluate, linear_model, metrics, multioutput, preprocessing
from scipy import sparse

from streamsel import IGMRMR, MFWIG, OMSFS, FisherNRS
from streamsel.data.rows import MOST_RUNS
from streamsel.transformers.window import Window

each_kind = pytest.mark.parametrize("kind", [OMSFS, FisherNRS, MFWIG, IGMRMR])


def rows(count, drivers=("f3", "f7"), seed=0):
    rng = random.Random(seed)
    for _ in range(count):
        x = {f"f{i}": rng.random() for i in range(20)}
        yield x, {f"y{at}": x[name] + rng.gauss(0, 0.1) > 0.5 for at, name in enumerate(drivers)}


def learn(model, stream):
    for x, y in stream:
        model.learn_one(x, y)
    return model


def frames(stream, kind=pd.DataFrame):
    return tuple(kind(list(part)) for part in zip(*stream, strict=True))


@each_kind
@pytest.mark.parametrize("before", [600, 601, 710])
def test_new_drivers_are_found_within_two_windows(kind, before):
    model = learn(kind(2, window=300), rows(before))
    assert set(model.selected) == {"f3", "f7"}
    assert set(learn(model, rows(450, ("f11", "f15"), seed=1)).selected) == {"f11", "f15"}


@each_kind
@pytest.mark.parametrize("k", [None, 8])
def test_a_head_start_does_not_keep_new_drivers_out(kind, k):
    model = learn(learn(kind(k), rows(2001)), rows(1500, ("f11", "f15"), seed=1))
    assert set(model.selected[:2]) == {"f11", "f15"}


@each_kind
def test_a_steady_stream_keeps_its_selection(kind):
    """Each driver has a twin that is just as good, so that only a head start can keep one of them in."""
    rng, model, selections = random.Random(1), kind(2, window=300), []
    for count, (x, y) in enumerate(rows(3000), 1):
        for name in ("f3", "f7"):
            x[name], x[f"{name} twin"] = (x[name] + rng.gauss(0, 0.03) for _ in range(2))
        model.learn_one(x, y)
        if count % 150 == 0 and count >= 300:
            selections.append(set(model.selected))
    assert sum(len(new - old) for old, new in pairwise(selections)) <= 2


def test_spare_places_are_steady():
    model, selections = OMSFS(30), []
    for count, (x, y) in enumerate(random.Random(0).sample(list(datasets.Yeast()), 2000), 1):
        model.learn_one(x, y)
        if count in (1000, 1500, 2000):
            selections.append(set(model.selected))
    assert all(len(old - new) <= 6 for old, new in pairwise(selections))


@each_kind
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_batches_and_key_order_change_nothing(kind, frame):
    rng, stream = random.Random(2), list(rows(500))
    for x, y in stream:
        x["colour"] = rng.choice(["red", "blue"] if y["y0"] else ["green", "7", None])
        x["day"] = datetime(2020, 1, 1) + timedelta(rng.random() + y["y1"])
        x["f7"] = None if rng.random() < 0.1 else x["f7"]
        y["y1"] = None if rng.random() < 0.05 else y["y1"]
    shuffled = [tuple(dict(rng.sample(list(part.items()), len(part))) for part in row) for row in stream]
    many = kind(4, window=200)
    for start, stop in pairwise([0, 1, 30, 333, 440]):
        many.learn_many(*frames(stream[start:stop], frame))
    learn(many, stream[440:])
    assert {"colour", "day"} & set(many.selected)
    assert list(many.scores.items()) == list(learn(kind(4, window=200), shuffled).scores.items())


def test_the_schedule():
    model, times = OMSFS(), []
    for count, (x, y) in enumerate(rows(1500), 1):
        before = model.scores
        model.learn_one(x, y)
        times += [count] * (model.scores != before)
    assert times == [50, 200, 500, 1000, 1500]


def test_a_linear_model_loses_little_behind_the_default():
    def accuracy(model):
        return evaluate.progressive_val_score(datasets.ImageSegments(), model, metrics.Accuracy()).get()

    selector, model = OMSFS(), preprocessing.StandardScaler() | linear_model.SoftmaxRegression()
    assert accuracy(selector | model.clone()) > accuracy(model) - 0.03
    assert 0 < len(selector.selected) < 15


@each_kind
def test_everything_passes_until_something_is_found(kind):
    model, x = kind(), {"a": 1.0, "b": "word"}
    assert model.transform_one(x) == x
    assert model.transform_one(x) is not x
    assert learn(model, ((x, count % 2) for count in range(120))).transform_one(x) == x


@each_kind
@pytest.mark.parametrize(
    "target",
    [
        lambda value: value,
        lambda value: value > 0.5,
        lambda value: "low" if value < 0.5 else None if value > 0.95 else "high",
        lambda value: {"a": str(int(value > 0.5)), "b": np.int64(value > 0.7)},
        lambda value: {"high": 1} if value > 0.5 else {3: True} if value < 0.2 else {},
    ],
)
def test_kinds_of_target(kind, target):
    assert learn(kind(1), ((x, target(x["f3"])) for x, _ in rows(200))).selected == ["f3"]


@each_kind
def test_absent_is_zero_and_names_may_be_of_any_type(kind):
    rng = random.Random(0)
    stream = [({rng.choice([1, "a", ("b", 2), None, 2.5]): 1} | ({0: 1} if y else {}), y) for y in [0, 1] * 50]
    model = learn(kind(1), stream)
    assert model.selected == [0]
    assert model.transform_one({"a": 1}) == {}


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ({"ok": "word", "bad": [1, 2]}, {"y0": 1}, "feature 'bad'"),
        ({"bad": 1j}, {"y0": 1}, "feature 'bad'"),
        ({"bad": 10**400}, {"y0": 1}, "feature 'bad'"),
        ({"ok": "word"}, {"y0": 2j}, "label 'y0'"),
        ({"ok": 1}, {"y0": [1]}, "label 'y0'"),
        ({"ok": 1}, [0, 1], "y must be a dict"),
        ({"ok": "word"}, "spam", "not a mix"),
        ([1, 2], {"y0": 1}, "x must be a dict"),
    ],
)
def test_a_bad_row_changes_nothing(x, y, message):
    model = learn(OMSFS(), rows(60))
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.learn_one(x, y)
    assert pickle.dumps(model) == before


def test_a_bad_batch_changes_nothing():
    model, (X, Y) = learn(OMSFS(), rows(60)), frames(rows(100))
    before = pickle.dumps(model)
    for features, labels, message in [
        (X, Y[:99], "100 rows, and y has 99"),
        (X, Y[::-1], "index"),
        (X, Y.assign(y1=[0] * 99 + [2j]), "label 'y1'"),
        (X.assign(bad=[[1]] * 100), Y, "feature 'bad'"),
        (X.rename(columns={"f1": "f0"}), Y, "named 'f0'"),
        (X, Y["y0"], "not a mix"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.learn_many(features, labels)
    model.learn_many(X[:0], Y[:0])
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (OMSFS, "k", 0),
        (OMSFS, "window", 1),
        (OMSFS, "every", 0.5),
        (OMSFS, "first", 0),
        (OMSFS, "rule", "best"),
        (FisherNRS, "rough_set", "no"),
        (FisherNRS, "max_rows", 1),
        (MFWIG, "clusters", 0),
        (MFWIG, "seed", -1),
        (IGMRMR, "shortlist", 0),
        (IGMRMR, "balance", 0),
    ],
)
def test_bad_parameters(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value})


@pytest.mark.parametrize("every", [None, 10**9])
def test_memory_is_flat_under_a_growing_vocabulary(every):
    model, sizes = OMSFS(5, window=200, every=every), []
    for count in range(1, 10_001):
        y = count % 3 == 0
        x = {f"word {count:06}": 1, f"key {count:06}": "text", "user": f"user {count}", "cue": y}
        model.learn_one(x, {"y": y, f"tag {count // 50:06}": count % 2})
        if count % 2000 == 0:
            sizes.append(model._raw_memory_usage)
    assert max(sizes) < 1.1 * sizes[0]


def test_the_window_holds_exactly_the_last_rows_and_stays_sparse():
    window = Window(7)
    for count in range(30):
        window.append({count: count + 1.0, "zero": 0}, count % 2)
        if count % 4 == 1:
            problem = window.problem()
            assert list(problem.names) == list(range(max(count - 6, 0), count + 1))
    assert sparse.issparse(problem.X)
    assert (problem.X.toarray() == np.diag(np.arange(24, 31))).all()


@each_kind
def test_fit_and_freeze(kind):
    (X, Y), later = frames(rows(400)), rows(1000, ("f11", "f15"))
    model = kind(2, window=200).fit(X, Y)
    assert model.scores == kind(2, window=5000).fit(X, Y).scores
    assert set(learn(model.freeze(), islice(later, 400)).selected) == {"f3", "f7"}
    assert set(learn(model.unfreeze(), islice(later, 199)).selected) == {"f3", "f7"}
    assert set(learn(model, islice(later, 1)).selected) == {"f11", "f15"}


@each_kind
def test_sparse_batches(kind):
    X = sparse.random_array((300, 40), density=0.2, rng=0, format="csr")
    Y = X[:, [5, 9]].toarray() > 0
    frame = pd.DataFrame(X.toarray()).astype(pd.SparseDtype(float, 0))
    for features in (X, frame, frame.assign(text="same")):
        model = kind(2)
        model.learn_many(features, Y)
        assert set(model.selected) == {5, 9}
    assert sparse.issparse(model.transform_many(X))


def test_transform_many_returns_the_callers_kind():
    model = learn(OMSFS(2), rows(200))
    X = frames(rows(5))[0].set_axis(list("vwxyz"))
    pd.testing.assert_frame_equal(model.transform_many(X), X[model.selected])
    assert model.transform_many(X.drop(columns="f3")).columns.tolist() == ["f7"]
    assert model.transform_many(pl.from_pandas(X)).equals(pl.from_pandas(X[model.selected]))
    with pytest.raises(ValueError, match="frame with names"):
        model.transform_many(X.to_numpy())


def test_a_notice_is_logged_once(caplog):
    learn(MFWIG(2, window=200, max_rows=60), rows(600))
    assert len(caplog.records) == 1


@each_kind
def test_a_pipeline_learns(kind):
    model = kind(10) | multioutput.PerOutputClassifier(linear_model.LogisticRegression())
    metric = metrics.multioutput.MicroAverage(metrics.Accuracy())
    assert evaluate.progressive_val_score(datasets.Yeast().take(300), model, metric).get() > 0.7
    assert 0 < len(model[0].selected) <= 10


def test_a_pipeline_learns_batches():
    X, Y = frames(rows(300))
    model = OMSFS(1) | linear_model.LogisticRegression()
    model.learn_many(X, Y["y0"])
    assert model[0].selected == ["f3"]
    assert len(model.predict_many(X)) == 300


def test_a_window_with_too_many_labels_does_not_end_the_stream(caplog):
    model = learn(OMSFS(2, window=200), rows(200))
    learn(model, ((x, dict.fromkeys(range(120 * at, 120 * at + 120), 1)) for at, (x, _) in enumerate(rows(100))))
    assert "too many labels" in caplog.text
    assert set(model.selected) == {"f3", "f7"}
    assert set(learn(model, rows(300, ("f11", "f15"))).selected) == {"f11", "f15"}


@pytest.mark.parametrize("width", [1, 50])
def test_small_batches_and_frequent_selections_keep_the_window_exact(width):
    window, X = Window(40), np.arange(1.0, 201)[:, None] * (np.arange(200)[:, None] % width == np.arange(width))
    for row in range(200):
        assert list(window.extend(X[row : row + 1], [row % 2], [1000])) == []
        assert len(window.features._runs) <= 80
        if row > 100:
            problem = window.problem()
            assert (sparse.csr_array(problem.X).toarray() == X[row - 39 : row + 1, problem.names]).all()
            assert len(window.features._runs) <= MOST_RUNS
