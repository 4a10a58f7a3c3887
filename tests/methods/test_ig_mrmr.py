import math

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import seeds, stream
from scipy import sparse

from streamsel import Categorical
from streamsel.methods.ig_mrmr import class_difference, ig_mrmr
from streamsel.methods.problem import Problem


def states(x, categorical):
    if categorical:
        return naive.category_bins(x)
    base, present = naive.base_of(x), ~np.isnan(x)
    if base is not None and present[base].all():
        return np.where(present, 1 + (x >= x[base][0]) + (x > x[base][0]), 0)
    bins = naive.number_bins(x)
    middles = np.array([2 * np.sum(bins[present] < b) + np.sum(bins == b) for b in bins])
    return np.where(present, 1 + (3 * middles >= 2 * present.sum()) + (3 * middles > 4 * present.sum()), 0)


def gap(x, Y):
    classes = [x[y == 1] for y in Y.T if y.any()]
    if len(classes) < 2 or not (np.isfinite(x).all() and (x >= 0).all()):
        return 0.0
    between = np.std([np.count_nonzero(c) for c in classes])
    degrees = sorted(between / max(c.std(), c.mean() / len(c) ** 0.5) if c.any() else 0 for c in classes)
    return degrees[-1] - degrees[-2]


def slow(X, Y, categorical, k, shortlist):
    coded = [states(x, flag) for x, flag in zip(X.T, categorical, strict=True)]
    if (Y.sum(axis=1) == 1).all():
        gains = [naive.information(s, Y.argmax(axis=1)) for s in coded]
    else:
        weights = naive.label_weights(Y)
        gains = [np.count_nonzero(weights) ** 0.5 * weights @ [naive.information(s, y) for y in Y.T] for s in coded]
    pool = [j for j, gain in enumerate(gains) if gain > 1e-12 and not naive.is_identifier(X[:, j], categorical[j])]
    pool = sorted(sorted(pool, key=lambda j: -round(gains[j], 12))[: max(shortlist, k)])
    gaps = {j: 0.0 if categorical[j] else gap(X[:, j], Y) for j in pool}
    picks, widest = [], max(gaps.values(), default=0) or 1

    def worth(j):
        redundancy = np.mean([naive.information(coded[j], coded[g]) for g in picks] or 0)
        return round(0.25 * (1 + gaps[j] / widest) * gains[j] - redundancy, 12)

    while pool and len(picks) < k:
        picks.append(max(pool, key=worth))
        last = coded[picks[-1]]
        pool = [j for j in pool if naive.entropy(coded[j], last) > 1e-12 + naive.entropy(last)]
    return picks


@given(seeds, st.booleans(), st.integers(1, 8), st.sampled_from([5, 1000]))
def test_it_equals_the_slow_reference_in_any_storage(seed, one_class, k, shortlist):
    X, Y, categorical = stream(seed, columns=14)
    Y = np.eye(3, dtype=int)[Y.sum(axis=1) % 3] if one_class else Y
    expected = slow(X, Y, categorical, k, shortlist)
    for store in (np.asarray, sparse.csr_array):
        ranking = ig_mrmr(Problem(store(X), Y, categorical), k, shortlist=shortlist)
        assert ranking.columns == expected
        assert ranking.scores == sorted(ranking.scores, reverse=True)


def test_a_worked_example():
    classes = Categorical(np.repeat([0, 1], 4))
    ball, goal, the = [1, 1, 3, 0, 0, 0, 0, 0], [1, 1, 3, 0, 0, 0, 0, 0], [1, 0, 0, 0, 1, 0, 0, 0]
    vote = [0, 0, 0, 0, 1, 1, 0, 0]
    problem = Problem(np.column_stack([the, vote, ball, goal]), classes)
    # "ball" is in 3 and 0 documents, a deviation of 1.5; its counts in the first class deviate by √19 / 4.
    assert class_difference(problem, np.arange(4)) == pytest.approx([0, 2, 6 / 19**0.5, 6 / 19**0.5])
    gain = math.log(2) - 5 / 8 * (math.log(5) - 0.8 * math.log(4))
    ranking = ig_mrmr(problem, 4)
    assert ranking.columns == [2, 1]  # "goal" is a copy, and "the" tells nothing.
    assert ranking.scores[0] == pytest.approx(0.25 * (1 + 3 / 19**0.5) * gain)


def test_without_k_it_keeps_the_drivers_and_no_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 300))
    Y = np.column_stack([X[:, 3] > 0, np.abs(X[:, 7]) > 1, X[:, 9] + rng.normal(size=2000) > 1])
    assert sorted(ig_mrmr(Problem(X, Y)).columns) == [3, 7, 9]


@pytest.mark.parametrize("shape", [(1, 3), (2, 0), (50, 3)])
def test_data_with_nothing_in_it_gives_an_empty_ranking(shape):
    assert ig_mrmr(Problem(np.ones(shape), np.arange(shape[0]) % 2), 2).columns == []
