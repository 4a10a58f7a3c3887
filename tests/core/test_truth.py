"""What is kept when the truth is known."""

import tracemalloc

import numpy as np
import pytest
from planted import planted
from scipy import sparse

from streamsel import StreamSelector


@pytest.mark.parametrize(
    "design",
    [{}, {"blur": 0.05}, {"labels": 30, "blur": 0.1, "levels": (0.02, 0.3, 1)}, {"labels": 5, "blur": 2}],
)
def test_each_planted_driver_is_kept_and_little_else(design):
    X, Y, names = planted(100 + len(str(design)), **design)
    selector = StreamSelector(Y)
    selector.add_many(X, names)
    drivers = [driver for driver, _ in selector.selected]
    assert set(drivers) - {None} == set(range(20))
    assert len(drivers) <= 22
    assert drivers.count(None) <= 1


def noise(kind, rows, columns, rng):
    if kind == "dense":
        return rng.random((columns, rows), np.float32).T
    return sparse.random_array((rows, columns), density=rng.choice([0.002, 0.01, 0.05]), format="csc", rng=rng)


@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_endless_noise_gets_almost_nothing_in(kind):
    rng = np.random.default_rng(7)
    Y = rng.random((1000, 12)) < np.geomspace(0.002, 0.5, 12)
    selectors = [StreamSelector(Y), StreamSelector(Y, k=50)]
    for _ in range(30):
        X = noise(kind, 1000, 10_000, rng)
        for selector in selectors:
            selector.add_many(X)
    assert [selector.seen for selector in selectors] == [300_000] * 2
    assert all(len(selector.selected) <= 1 for selector in selectors)


DISGUISES = {
    "tiny": lambda x, rng: x * 1e-300,
    "huge": lambda x, rng: x * 1e307,
    "offset": lambda x, rng: x + 1e12,
    "negated": lambda x, rng: -x,
    "infinite ends": lambda x, rng: np.where(np.abs(x) > 1, np.copysign(np.inf, x), x),
    "stray infinities": lambda x, rng: np.where(rng.random(len(x)) < 0.05, np.inf, x),
    "mostly missing": lambda x, rng: np.where(rng.random(len(x)) < 0.9, np.nan, x),
    "told by being missing": lambda x, rng: np.where(x > 0.5, np.nan, 1),
    "rare flag on an offset": lambda x, rng: (x > 2.3) + 1000.0,
    "sign of a sparse value": lambda x, rng: np.sign(x) * (rng.random(len(x)) < 0.04),
    "whole numbers past 2**53": lambda x, rng: (x * 10).astype(np.int64) + 2**62,
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_no_disguise_hides_a_good_feature(disguise):
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    selector = StreamSelector(np.column_stack([x > 0.3, x + rng.normal(size=3000) > 1]))
    selector.add_many(rng.normal(size=(3000, 500)))
    selector.add("good", DISGUISES[disguise](x, rng))
    assert selector.selected == ["good"]


@pytest.mark.parametrize("rule", ["joint", "pairwise"])
@pytest.mark.parametrize("k", [None, 1, 20])
def test_a_copy_at_any_scale_never_fills_a_place_and_the_first_stays(rule, k):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(2000, 2))
    x[:, 1] = x[:, 1] > 1
    selector = StreamSelector(x + 0.3 * rng.normal(size=x.shape) > 0.5, k, rule)
    selector.add_many(x)
    before = selector.selected
    for copy in (x, -x, 3 * x + 5, np.exp(x)):
        assert not any(decision.kept for decision in selector.add_many(copy))
    assert selector.selected == before
    assert (selector.shortfall is not None) == (k == 20)


def test_memory_does_not_grow_with_the_stream():
    rng = np.random.default_rng(2)
    Y = rng.random((200, 4)) < 0.3
    X = sparse.hstack([Y * 1.0, noise("sparse", 200, 19_996, rng)], format="csc")
    selector, held = StreamSelector(Y, k=10), []
    selector.add_many(X)
    tracemalloc.start()
    while selector.seen < 1_000_000:
        selector.add_many(X, [f"f{j}" for j in range(selector.seen, selector.seen + 20_000)])
        if selector.seen in (100_000, 1_000_000):
            held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 50_000


def test_sparse_input_is_not_made_dense():
    rng = np.random.default_rng(3)
    X = sparse.random_array((200_000, 50_000), density=1e-5, format="csr", rng=rng)
    selector = StreamSelector(rng.random((200_000, 3)) < 0.3)
    selector.add_many(X[:, :10])
    tracemalloc.start()
    selector.add_many(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # Dense, it would be 80 GB.


def test_the_pairwise_rule_does_not_take_independent_drivers_for_copies():
    rng = np.random.default_rng(4)
    X = rng.normal(size=(2000, 8))
    selector = StreamSelector(X + np.linspace(1, 2, 8) * rng.normal(size=X.shape) > 0, rule="pairwise")
    selector.add_many(X)
    assert sorted(selector.selected) == list(range(8))
