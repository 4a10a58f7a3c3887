"""Selection across shards, in this process, in pools, and on a real Dask cluster."""

import os
import pickle
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster

from streamsel import SourceError, StreamSelector, select_sharded
from streamsel.shards.shard import Shard, judge_shard

X = np.random.default_rng(0).normal(size=(1500, 120))
# Column 70 shows nothing without column 3, nor 110 without 70.
Y = (
    X[:, 3]
    + X[:, 45]
    + 1.5 * X[:, 3] * X[:, 70]
    + X[:, 70] * X[:, 110]
    + np.random.default_rng(1).normal(size=1500) / 3
)


def sources(wait=lambda first: None):
    def cut(first):
        wait(first)
        return X[:, first : first + 20]

    return [partial(cut, first) for first in range(0, 120, 20)]


@pytest.fixture(scope="module")
def client():
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster, Client(cluster) as client:
        yield client


def test_unnamed_columns_are_numbered_across_sources_and_partners_meet():
    noise = [partial(np.random.default_rng(seed).normal, size=(1500, 0)) for seed in range(2)]
    selector = select_sharded(Y, sources() + noise)
    assert (set(selector.selected), selector.seen, sum(selector.counts.values())) == ({3, 45, 70, 110}, 120, 120)
    assert StreamSelector.from_bytes(selector.to_bytes()).members == selector.members


def test_a_partner_that_no_reserve_holds_gets_its_chance():
    def hidden():
        yield "partner", X[:, 70]
        yield np.random.default_rng(2).normal(size=(1500, 2000))

    assert "partner" in select_sharded(Y, [lambda: {"driver": X[:, 3]}, hidden]).selected


def test_the_result_is_the_same_whoever_finishes_first(client):
    expected, backwards = (
        select_sharded(Y, sources(), 5).to_bytes(),
        sources(lambda first: time.sleep((120 - first) / 2000)),
    )
    with ThreadPoolExecutor(6) as pool:
        assert select_sharded(Y, backwards, 5, executor=pool).to_bytes() == expected
    assert select_sharded(Y, backwards, 5, executor=client).to_bytes() == expected


def test_a_worker_that_is_killed_changes_nothing(client, tmp_path):
    def die_once(first):
        if first == 60 and not (mark := tmp_path / "killed").exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)

    assert select_sharded(Y, sources(die_once), executor=client).to_bytes() == select_sharded(Y, sources()).to_bytes()
    assert (tmp_path / "killed").exists()


@pytest.mark.parametrize("on_dask", [False, True])
def test_a_source_that_raises_is_named(on_dask, request):
    def lags(days):
        raise KeyError(days)

    executor = request.getfixturevalue("client") if on_dask else None
    with pytest.raises(SourceError, match=r"source 6, lags\(days=7\): KeyError: 7"):
        select_sharded(Y, [*sources(), partial(lags, days=7)], executor=executor)
    with pytest.raises(SourceError, match=r"source 0, absent\.csv: FileNotFoundError"):
        select_sharded(Y, ["absent.csv"], executor=executor)


def test_a_source_is_named_by_the_type_of_its_table_and_the_end_of_its_path():
    def cut(table, path):
        return table[:5]

    for table in X, pl.DataFrame(X):
        with pytest.raises(SourceError, match=rf"cut\({type(table).__name__}, path='lake/.*/part-17.parquet'\): "):
            select_sharded(Y, [partial(cut, table, path="lake/" * 20 + "part-17.parquet")])


def test_files_leave_out_the_labels_and_what_is_ignored(tmp_path):
    pl.DataFrame({"a": X[:, 3], "price": Y, "copy": Y}).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame({"b": X[:, 45], "c": X[:, 0]}).write_csv(tmp_path / "b.csv")
    selector = select_sharded(pl.Series("price", Y), sorted(tmp_path.iterdir()), ignore=["copy"])
    assert (set(selector.selected), selector.seen) == ({"a", "b"}, 3)


@pytest.mark.parametrize("pin", [["twin", "idle"], {"twin": X[:, 3], "idle": X[:, 0]}], ids=["names", "table"])
def test_pins_weights_and_groups_carry_over(pin):
    rng, people = np.random.default_rng(3), np.random.default_rng(4).permutation(1500) % 150
    flags, weights = (rng.random((150, 300)) < 0.5)[people], np.arange(1500) < 1000
    y = np.where(weights, X[:, 3] + X[:, 45], 9 * X[:, 9]) + rng.normal(size=150)[people]
    own = [lambda: {"twin": X[:, 3], "idle": X[:, 0]}] * isinstance(pin, list)
    given = [lambda: {"a": X[:, 3], "b": X[:, 45], "unweighted": X[:, 9]}, lambda: flags, *own]
    selector = select_sharded(y, given, pin=pin, sample_weight=weights, groups=people)
    assert (set(selector.selected), set(selector.pinned)) == ({"twin", "idle", "b"}, {"twin", "idle"})


@pytest.mark.parametrize("pin", ["a", {"a": X[:, 3]}], ids=["name", "table"])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_pin_counts_once_however_many_sources_have_it(pin, copies):
    given = [lambda: {"a": X[:, 3], "idle": X[:, 0]}, lambda: {"a": X[:, 3]}][:copies]
    selector = select_sharded(Y, [*given, lambda: X[:, 44:46]], pin=pin)
    assert (selector.seen, sum(selector.counts.values()), selector.counts["pinned"]) == (4, 4, 1)
    assert set(selector.selected) == {"a", 2 + copies}
    assert StreamSelector.from_bytes(selector.to_bytes()).seen == 4


@pytest.mark.parametrize(
    ("given", "options", "cause"),
    [
        ("a.csv", {}, "a list of paths or functions"),
        ([X], {}, "source 0 is a ndarray"),
        ([lambda: None], {}, "returned None"),
        ([lambda: X[:9]], {}, "it has 9 rows"),
        ([lambda: {"a": X[:, 3]}, lambda: {"a": X[:, 45]}], {}, "source 1.* are named 'a'"),
        ([lambda: {"a": X[:, 3]}], {"pin": {"a": X[:, 45]}}, "source 0.* are named 'a'"),
        ([lambda: X], {"pin": "typo"}, "no source has a column named 'typo'"),
    ],
)
def test_mistakes(given, options, cause):
    with pytest.raises(ValueError, match=cause):
        select_sharded(Y, given, **options)


def test_what_a_shard_returns_does_not_grow_with_its_width():
    def returned(width):
        shard = Shard(partial(np.random.default_rng(0).normal, size=(1500, width)), 0, (), ())
        return len(pickle.dumps(judge_shard(pickle.dumps(StreamSelector(Y)), shard)))

    assert returned(5000) < 1.05 * returned(50)
