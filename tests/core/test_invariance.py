"""Batching, storage, threads and a save and load change nothing."""

import copy
import pickle

import numba
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import rules, seeds, sizes, stream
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


def state(selector):
    return list(selector.scores.items()), selector.members, selector.counts, selector.explained, selector.seen


@pytest.mark.parametrize("store", STORAGE)
@given(seeds, sizes, rules)
@settings(max_examples=8)
def test_storage_changes_nothing(store, seed, k, rule):
    X, Y, categorical = stream(seed)
    plain, other = StreamSelector(Y, k, rule), StreamSelector(Y, k, rule)
    expected = plain.add_many(X, categorical=categorical)
    assert other.add_many(store(X), range(X.shape[1]), categorical=categorical) == expected
    assert state(other) == state(plain)


@given(seeds, sizes, rules, st.sets(st.integers(0, 40)), st.sampled_from([7, 100]))
def test_batching_and_reloading_change_nothing(seed, k, rule, cuts, distinct):
    X, Y, categorical = stream(seed, columns=40)
    names = np.array([f"f{j % distinct}" for j in range(40)])
    single, batched, decisions = StreamSelector(Y, k, rule), StreamSelector(Y, k, rule), []
    columns = (sparse.coo_array(x) if j % 2 else x for j, x in enumerate(X.T))
    expected = [single.add(n, Categorical(x) if c else x) for n, x, c in zip(names, columns, categorical, strict=True)]
    for part in np.split(np.arange(40), sorted(cuts)):
        decisions += batched.add_many(X[:, part], names[part], categorical=categorical[part])
        batched = StreamSelector.from_bytes(batched.to_bytes())
    assert decisions == expected
    assert state(batched) == state(single)


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("rule", ["joint", "pairwise"])
def test_blocks_and_threads_change_nothing(monkeypatch, store, rule):
    X, Y, categorical = stream(1, rows=400, columns=600, labels=40)
    results = []
    for threads, values in [(1, 1 << 18), (1, 1 << 13), (4, 1 << 13)]:
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        monkeypatch.setattr(blocks, "BLOCK_VALUES", values)
        selector = StreamSelector(Y, 100, rule)
        results.append((list(selector.add_many(store(X), categorical=categorical)), selector.to_bytes()))
    assert results[0] == results[1] == results[2]
    assert len(selector.selected) > 32 or rule == "pairwise"


@given(seeds, sizes, rules)
def test_the_changes_alone_rebuild_the_selection(seed, k, rule):
    X, Y, _ = stream(seed)
    selector, members = StreamSelector(Y, k, rule), set()
    decisions = selector.add_many(X, [j % 9 for j in range(X.shape[1])])
    assert list(decisions.changes()) == [d for d in decisions if d.kept or d.removed]
    for decision in decisions:
        if decision.outcome in ("redundant", "outranked", "substituted"):
            assert decision.member in members
            assert repr(decision.member) in decision.reason
        assert members >= set(decision.removed)
        members = members - set(decision.removed) | ({decision.feature} if decision.kept else set())
    assert members == set(selector.selected)


def test_a_copy_goes_its_own_way():
    X, Y, _ = stream(3)
    selector = StreamSelector(Y)
    selector.add_many(X)
    for twin in (copy.deepcopy(selector), pickle.loads(pickle.dumps(selector))):
        assert state(twin) == state(selector)
        twin.remove(twin.selected[0])
        assert len(twin.selected) == len(selector.selected) - 1
