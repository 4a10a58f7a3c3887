"""The batch methods use a row for just the labels that it has, and refuse what they cannot use."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from scipy import sparse

from streamsel.data.targets import as_targets
from streamsel.methods import rank
from streamsel.methods.fisher_score import fisher_scores
from streamsel.methods.granules import Granules, Ranked
from streamsel.methods.label_pairs import label_pairs
from streamsel.methods.margins import UNKNOWN, coefficients, margins
from streamsel.methods.problem import Problem
from streamsel.methods.reasons import every_reason
from streamsel.methods.rough_set import GRID, RoughSet

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
each_method = pytest.mark.parametrize("method", ["fisher-nrs", "mfwig", "ig-mrmr"])
each_seed = pytest.mark.parametrize("seed", range(5))


def holed(seed, rows=60):
    """Return features from 0 to 1, labels that are false where unknown, and which are known. Each row has one."""
    rng = np.random.default_rng(seed)
    X = np.round(rng.random((rows, 4)) * GRID) / GRID
    known = rng.random((rows, 3)) > 0.3
    known[np.arange(rows), rng.integers(3, size=rows)] = True
    return X, (X[:, :3] + X[:, [1]] + rng.normal(0, 0.2, (rows, 3)) > 1) & known, known


@each_seed
def test_fisher_scores_equal_the_slow_ones(seed):
    X, Y, known = holed(seed)
    problem = Problem(X, np.where(known, Y, np.nan))
    pairs, expected = label_pairs(problem.labels), np.zeros(4)
    for at, (a, b) in enumerate(sorted((a, b) for b, a in combinations_with_replacement(range(3), 2))):
        rows = known[:, a] & known[:, b]
        cells = 3 - 2 * Y[rows, a] - Y[rows, b]
        assert pairs.sizes[:, at].tolist() == np.bincount(cells, minlength=4).tolist()
        classes, centred = np.where(pairs.inverses[cells, at] > 0, cells, 4), X[rows] - X[rows].mean(axis=0)
        between = sum(centred[classes == one].sum(axis=0) ** 2 / np.sum(classes == one) for one in set(classes))
        expected += pairs.weights[at] * between / (2 * len(X) * X.var(axis=0) - between)
    assert fisher_scores(problem, np.arange(4), problem.labels) == pytest.approx(expected)


@each_seed
def test_the_rough_set_equals_the_slow_one(seed):
    X, Y, known = holed(seed)
    rough, squares = RoughSet(X, np.zeros(4, bool), Y, known), (X[:, None] - X) ** 2

    def margin(row, label):
        distances, same = np.sqrt(squares[row].sum(axis=1)), Y[:, label] == Y[row, label]
        hits, misses = np.sort(distances[same & known[:, label]])[1:], np.sort(distances[~same & known[:, label]])
        count = min(10, len(hits), len(misses))
        return max(misses[:count].mean() - hits[:count].mean(), 0)

    def dependency(columns):
        near = squares[:, :, columns].sum(axis=2) <= rough.radii[:, None] ** 2
        pure = known & ~(near[:, :, None] & known & (Y[:, None] != Y)).any(axis=1)
        return pure.sum() / known.sum() * (pure | ~Y).all(axis=1).mean()

    radii = [np.mean([margin(row, label) for label in np.flatnonzero(known[row])]) for row in range(len(X))]
    assert rough.radii == pytest.approx(radii)
    chosen = []
    for column, gain in rough.grow(3).items():
        best = max(dependency([*chosen, other]) for other in range(4) if other not in chosen)
        assert gain == pytest.approx(best - dependency(chosen))
        chosen.append(column)
    assert chosen


@each_seed
def test_margins_and_granules_see_a_label_as_if_its_rows_were_all(seed):
    X, Y, known = holed(seed)
    nominal, weights, coded = np.zeros(4, bool), np.ones(4), np.where(known, Y, UNKNOWN)
    reaches = np.random.default_rng(seed).random(len(X)) / 3
    information = Granules.of(Ranked.of(X), nominal, weights, reaches).label_information(coded)
    for label, rows in enumerate(known.T):
        own, one = Y[rows][:, [label]], np.ones(1)
        alone = Granules.of(Ranked.of(X[rows]), nominal, weights, reaches[rows]).label_information(own)
        assert information[:, [label]] == pytest.approx(alone * rows.mean(), abs=1e-9)
        found = margins(X, nominal, weights, coded[:, [label]], one)
        assert found[rows] == pytest.approx(margins(X[rows], nominal, weights, own, one))
        assert found[~rows] == pytest.approx(found[rows].mean())
        assert coefficients(rows[:, None] * 1.0, nominal[:1], coded[:, [label]]) == pytest.approx(0)


@each_method
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_column_that_tells_which_labels_are_missing_is_not_favoured(method, store):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 30))
    Y = (X[:, 10:14] + X[:, [14]] + rng.normal(size=(1500, 4)) > -0.5).astype(float)
    Y[X[:, :4] > 0] = np.nan
    problem = Problem(store(X), Y)
    assert problem.labels.shape[0] > 1300
    assert sorted(rank(method, problem, 5).columns) == [10, 11, 12, 13, 14]
    assert set(rank(method, problem, None).columns) <= {10, 11, 12, 13, 14}


@each_method
def test_labels_that_are_never_known_together_or_at_all(method):
    X = np.random.default_rng(0).normal(size=(600, 10))
    Y = np.column_stack([X[:, 2] > 0, X[:, 5] > 0, np.full(600, np.nan), np.ones(600)])
    Y[::2, 0] = Y[1::2, 1] = Y[::3, 3] = np.nan
    assert sorted(rank(method, Problem(X, Y), 2).columns) == [2, 5]


@each_method
def test_pins_weights_and_groups_are_refused(method):
    X, Y, _ = holed(0)
    rows = np.arange(len(X))
    for given, pin, what in [
        ({}, [0], "pinned"),
        ({"sample_weight": rows}, [], "weights"),
        ({"groups": rows // 2}, [], "groups"),
    ]:
        with pytest.raises(ValueError, match=f"{method} takes no .*{what}.*use omsfs"):
            rank(method, Problem(X, as_targets(Y, **given)), 2, pin=pin)
    even = rank(method, Problem(X, as_targets(Y, 7.0 * (rows >= 10))), 2)
    assert even == rank(method, Problem(X[10:], Y[10:]), 2)


@each_method
def test_every_column_has_a_reason(method):
    rng = np.random.default_rng(0)
    driver, noise = rng.normal(size=(2, 500))
    problem = Problem(
        np.column_stack([driver, driver + noise, rng.random(500), np.ones(500), np.arange(500)]), driver > 0
    )
    ranking = rank(method, problem, 1)
    picked, weaker, idle, constant, numbering = every_reason(problem, ranking)()
    assert [picked] == ranking.reasons
    assert "picks before" not in picked
    assert "nats stands out" in weaker
    assert "does not stand out" in idle
    assert "constant" in constant
    assert "identifier" in numbering
