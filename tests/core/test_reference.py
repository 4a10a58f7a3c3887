"""Each kernel on the way to a rule against its slow twin."""

from types import SimpleNamespace

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import SHAPES, TARGETS, seeds, stream, table
from scipy import stats
from twin.codes import Term
from twin.features import Feature
from twin.fits import Fits
from twin.outputs import Outputs

from streamsel import Categorical, StreamSelector
from streamsel.core.blocks import checked_column, column_block
from streamsel.core.counting import PackedLabels
from streamsel.core.graph import label_graph, label_weights
from streamsel.core.information import critical_statistic, log_chance
from streamsel.core.regression import forward_gains
from streamsel.core.screening import CHANCE, RELEVANCE, Screen
from streamsel.data.targets import as_targets


def screened(x, Y):
    labels = as_targets(Y)
    return Screen(PackedLabels.of(labels, label_weights(labels))).one(
        column_block(checked_column("x", x, labels), None)
    )


@given(seeds, st.sampled_from(SHAPES), st.sampled_from(list(TARGETS)), st.sampled_from([60, 300, 1500]))
@settings(max_examples=100)
def test_a_column_is_measured_as_the_reference_measures_it(seed, shape, target, rows):
    X, y, _ = table(seed, target, rows, 5)
    x = shape(X[:, 0], np.random.default_rng(seed))
    (binned, measures), slow = screened(x, y), Feature("x", 1, x, False, Outputs(y))
    if len(binned.fine):
        assert np.array_equal(binned.fine[: binned.starts[1]], slow.fine[slow.listed])
    if slow.filled < 2 or naive.is_identifier(x, False):
        assert np.isnan(measures[CHANCE, 0])
    else:
        assert max(measures[CHANCE, 0], -30) == pytest.approx(max(slow.chance, -30), abs=1e-7)


def bins_of(x):
    rows = len(getattr(x, "codes", x))
    binned = screened(x, np.arange(rows) % 2).binned
    bins, count = np.full(rows, binned.bases[0]), binned.starts[1]
    bins[binned.rows[:count]] = binned.bins[:count]
    return bins


@given(seeds, st.sampled_from(SHAPES), st.sampled_from([1, 2, 5, 40, 700, 4000, 30000]))
@settings(max_examples=150)
def test_numbers_are_binned_as_the_reference_bins_them_and_a_mirror_image_likewise(seed, shape, rows):
    rng = np.random.default_rng(seed)
    x = shape(rng.normal(size=rows), rng)
    bins = bins_of(x)
    assert np.array_equal(bins, naive.number_bins(x))
    assert naive.entropy(bins, bins_of(-x)) == pytest.approx(naive.entropy(bins))


@given(seeds, st.integers(3, 400), st.sampled_from([-1, 0, 1]), st.sampled_from([7.0, np.nan]), st.booleans())
@settings(max_examples=200)
def test_a_base_is_found_by_one_vote_wherever_its_rows_lie(seed, rows, lead, value, is_shuffled):
    rng, count = np.random.default_rng(seed), rows // 2 + lead
    x = np.append(np.full(count, value), rng.integers(1, rng.choice([2, 3, 7]), size=rows - count))
    x = rng.permutation(x) if is_shuffled else np.roll(x, seed % rows)
    binned, base = screened(x, np.arange(rows) % 2).binned, naive.base_of(x)
    assert binned.rows[: binned.starts[1]].tolist() == [at for at in range(rows) if base is None or not base[at]]


@given(seeds, st.sampled_from([2, 10, 200, 3000]), st.floats(0, 0.9))
def test_categories_are_binned_as_the_reference_bins_them(seed, levels, blank):
    rng = np.random.default_rng(seed)
    x = np.where(rng.random(2000) < blank, rng.choice([0, 3, np.nan]), rng.integers(levels, size=2000) / 3)
    assert np.array_equal(bins_of(Categorical(x)), naive.category_bins(x))


@pytest.mark.parametrize(("labels", "density"), [(3, 0.9), (32, 0.5), (70, 0.3), (300, 0.004)])
def test_relevance_is_the_weighted_information_however_the_labels_are_packed(labels, density):
    rng = np.random.default_rng(labels)
    x, Y = rng.normal(size=1500).round(), rng.random((1500, labels)) < density
    bins = naive.number_bins(x)
    expected = label_weights(as_targets(Y)) @ [naive.information(bins, y) for y in Y.T]
    assert screened(x, Y).measures[RELEVANCE, 0] == pytest.approx(expected)


@given(seeds)
def test_label_weights_solve_the_pagerank_equations(seed):
    Y = stream(seed, rows=64, columns=1, labels=5)[1]
    Y = np.column_stack([Y, np.zeros(64), np.ones(64)])
    assert label_graph(as_targets(Y))[0, 1] == pytest.approx(naive.information(Y[:, 0], Y[:, 1]), abs=1e-12)
    assert label_weights(as_targets(Y)) == pytest.approx(naive.label_weights(Y), abs=1e-9)


def test_an_isolated_label_keeps_a_share_and_a_constant_one_has_none():
    a, b = np.arange(8) % 2, np.arange(8) // 4
    weights = StreamSelector(np.column_stack([a, a, b, 0 * a])).label_weights
    assert weights == pytest.approx({0: 20 / 43, 1: 20 / 43, 2: 3 / 43, 3: 0})


@given(st.floats(1, 8), st.floats(-40, -5))
def test_the_chance_bound_lies_just_above_the_chi_squared_tail(freedom, log_bar):
    statistic = critical_statistic(log_bar, freedom)
    assert log_chance(statistic, freedom) == pytest.approx(log_bar, abs=1e-2)
    assert -1e-9 <= log_chance(statistic, freedom) - stats.chi2.logsf(statistic, freedom) < 0.15


def test_round_off_stays_small_over_thousands_of_substitutions():
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(150, 6))
    selector, outputs = StreamSelector(hidden > 0, k=40), Outputs(hidden > 0)
    for j in range(3000):
        selector.add(j % 45, hidden[:, j % 6] + 0.2 * rng.normal(size=150))
    assert sum(selector.counts[outcome] for outcome in ("significant", "added", "substituted")) > 2048
    terms = selector._members.rule.terms
    in_use = [Term("own", [], code * 1.0, 1) for code in terms.codes.T[terms.owners >= 0]]
    assert selector.explained == pytest.approx(Fits(outputs).explained(in_use), abs=2e-9)


def test_a_tie_in_gain_goes_to_the_earlier_slot():
    products = {"gram": np.array([[1, 0.5], [0.5, 1]]), "cross": np.ones((2, 1))}
    terms = SimpleNamespace(owners=np.arange(2), partners=np.full((2, 2), -1), **products)
    assert forward_gains(terms, np.ones(1), np.arange(2), [1, 0]) == pytest.approx([1, 1 / 3])
