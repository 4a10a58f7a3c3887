"""Batching, storage, threads a save and load, and a feature's scale, offset and sign change nothing."""

import copy
import pickle

import numba
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import TARGETS, rules, seeds, sizes, stream, table
from scipy import sparse

from streamsel import Categorical, StreamSelector
from streamsel.core import blocks


def with_stored_zeros_and_duplicates(X):
    rows, columns = np.indices(X.shape).reshape(2, -1)
    order = np.lexsort((-rows, columns))
    halves = np.repeat(X.ravel()[order] / 2, 2)
    return sparse.csc_array((halves, np.repeat(rows[order], 2), np.arange(X.shape[1] + 1) * 2 * len(X)), X.shape)


STORAGE = [
    np.asfortranarray,
    lambda X: X.tolist(),
    lambda X: np.repeat(X, 2, axis=0)[::2],
    lambda X: X.astype(">f8"),
    lambda X: np.ma.array(np.where(np.isnan(X), 5, X), mask=np.isnan(X)),
    sparse.csc_array,
    sparse.csr_matrix,
    sparse.coo_array,
    with_stored_zeros_and_duplicates,
    pd.DataFrame,
    lambda X: pd.DataFrame(X).astype("Float64"),
    lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    lambda X: pl.DataFrame(X, nan_to_null=True),
]
targets = st.sampled_from(list(TARGETS))


def state(selector):
    scores = list(selector.scores.items())
    return scores, selector.members, selector.reserve, selector.counts, selector.explained, selector.seen


def verdicts(decisions):
    return [(d.outcome, d.member, d.removed, d.returned) for d in decisions]


@pytest.mark.parametrize("store", STORAGE)
@given(seeds, targets, sizes, rules)
@settings(max_examples=8)
def test_storage_changes_nothing(store, seed, target, k, rule):
    X, Y, categorical = table(seed, target, columns=24)
    plain, other = StreamSelector(Y, k, rule), StreamSelector(Y, k, rule)
    expected = plain.add_many(X, categorical=categorical)
    assert other.add_many(store(X), range(X.shape[1]), categorical=categorical) == expected
    assert state(other) == state(plain)


@pytest.mark.parametrize("reloads", [False, True])
@given(seeds, targets, sizes, rules, st.sets(st.integers(0, 40)), st.sampled_from([7, 100]))
def test_batching_and_reloading_change_nothing(reloads, seed, target, k, rule, cuts, distinct):
    X, Y, categorical = table(seed, target, columns=40, words=seed % 5 == 4)
    names = np.array([f"f{j % distinct}" for j in range(40)])
    single, batched, decisions = StreamSelector(Y, k, rule), StreamSelector(Y, k, rule), []
    columns = (sparse.coo_array(x) if j % 2 else x for j, x in enumerate(X.T))
    expected = [single.add(n, Categorical(x) if c else x) for n, x, c in zip(names, columns, categorical, strict=True)]
    for part in np.split(np.arange(40), sorted(cuts)):
        decisions += batched.add_many(X[:, part], names[part], categorical=categorical[part])
        batched = StreamSelector.from_bytes(batched.to_bytes()) if reloads else batched
    assert decisions == expected
    assert state(batched) == state(single)


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("rule", ["joint", "pairwise"])
@pytest.mark.parametrize("is_numeric", [False, True])
def test_blocks_and_threads_change_nothing(monkeypatch, store, rule, is_numeric):
    X, Y, categorical = table(1, "numbers", 400, 600) if is_numeric else stream(1, rows=400, columns=600, labels=40)
    results = []
    for threads, values in [(1, 1 << 18), (1, 1 << 13), (4, 1 << 13)]:
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        monkeypatch.setattr(blocks, "BLOCK_VALUES", values)
        selector = StreamSelector(Y, 100, rule)
        decisions = selector.add_many(store(X), categorical=categorical)
        results.append((list(decisions), state(selector), selector.to_bytes()))
    assert results[0] == results[1] == results[2]
    assert len(selector.selected) > 32 or rule == "pairwise"


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("target", TARGETS)
def test_scale_offset_and_sign_change_nothing(target, seed):
    (X, y, categorical), rng, k = table(seed, target), np.random.default_rng(seed), [None, 3, 8][seed % 3]
    # Row numbers are known by being whole, so they are left as they are.
    is_free = np.array([len(set(x)) < len(x) or (x != x.round()).any() for x in X.T])
    scales, offsets = rng.choice([-1, -1.8, 0.003, 7e4], len(X.T)), rng.choice([0, 32, -5.1], len(X.T))
    plain, other = StreamSelector(y, k), StreamSelector(y, k)
    expected = verdicts(plain.add_many(X, categorical=categorical))
    assert verdicts(other.add_many(np.where(is_free, X * scales + offsets, X), categorical=categorical)) == expected
    assert other.scores == pytest.approx(plain.scores, abs=1e-8)


@pytest.mark.parametrize(
    ("target", "rows", "only_order_counts"),
    [("many labels", 400, True), ("labels", 240, True), ("labels", 400, False), ("number", 240, False)],
)
def test_only_order_counts_among_many_labels_or_few_rows_of_labels(target, rows, only_order_counts):
    X, y, _ = table(0, target, rows)
    X = X[:, (X.round() != X).any(axis=0)]
    plain, other = StreamSelector(y), StreamSelector(y)
    plain.add_many(X)
    other.add_many(X**3)
    assert (other.scores == plain.scores) == only_order_counts


@given(seeds, sizes, rules)
def test_the_changes_alone_rebuild_the_selection(seed, k, rule):
    X, Y, _ = stream(seed)
    selector, members = StreamSelector(Y, k, rule), set()
    decisions = selector.add_many(X, [j % 9 for j in range(X.shape[1])])
    assert list(decisions.changes()) == [d for d in decisions if d.kept or d.removed or d.returned]
    for decision in decisions:
        if decision.outcome in ("redundant", "outranked", "substituted"):
            assert decision.member in members
            assert repr(decision.member) in decision.reason
        assert members >= set(decision.removed)
        members = members - set(decision.removed) | {*decision.returned, *[decision.feature] * decision.kept}
    assert members == set(selector.selected)


def test_a_copy_goes_its_own_way():
    X, Y, _ = stream(3)
    selector = StreamSelector(Y)
    selector.add_many(X)
    for twin in (copy.deepcopy(selector), pickle.loads(pickle.dumps(selector))):
        assert state(twin) == state(selector)
        twin.remove(twin.selected[0])
        assert len(twin.selected) == len(selector.selected) - 1
