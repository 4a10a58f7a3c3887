import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from streamsel.core.graph import label_graph
from streamsel.methods import margins as margins_module
from streamsel.methods.clusters import label_clusters, label_significance, turns
from streamsel.methods.granules import Granules, Ranked
from streamsel.methods.margins import coefficients, feature_weights, margins
from streamsel.methods.mfwig import SHORTLIST, mfwig
from streamsel.methods.novelty import LANES, Novelty
from streamsel.methods.problem import Problem
from streamsel.methods.scaling import scaled

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
seeds = st.integers(0, 2**32 - 1)


def mixed(seed, rows=40):
    """Continuous, tied, 0/1 and nominal columns with holes, and four labels that depend on them."""
    rng = np.random.default_rng(seed)
    X = np.hstack([rng.normal(size=(rows, 3)), rng.integers(0, [5, 2, 3, 10], (rows, 4))])
    Y = (X - X.mean(axis=0)) / X.std(axis=0) @ rng.normal(size=(7, 4)) > rng.normal(size=4)
    Y[0], Y[1] = True, False
    X[:, 2::3][rng.random((rows, 2)) < 0.15] = np.nan
    return X, Y, np.arange(7) >= 5


def slow_weights(X, nominal, Y, significance):
    parts = []
    for f, x in enumerate(X.T):
        parts.append((f, np.isnan(x)))
        if nominal[f]:
            parts += [(f, x == level) for level, _ in Counter(x[~np.isnan(x)]).most_common(8)]
        else:
            parts.append((f, np.where(np.isnan(x), np.nanmean(x), x)))
    A = np.column_stack([part - part.mean() for _, part in parts])
    fit = np.abs(np.linalg.inv(A.T @ A + np.eye(len(parts))) @ A.T @ (Y - Y.mean(axis=0)))
    weights = np.array([fit[[owner == f for owner, _ in parts]].max(axis=0) @ significance for f in range(X.shape[1])])
    return weights / weights.mean()


def slow_margins(X, nominal, weights, Y, significance):
    filled = np.where(np.isnan(X), np.where(nominal, -1, np.nanmean(X, axis=0)), X)
    result = np.zeros(len(X))
    for x, row in enumerate(filled):
        distances = np.linalg.norm(weights * np.where(nominal, filled != row, filled - row), axis=1)
        for label, share in zip(Y.T, significance, strict=True):
            hits, misses = distances[(label == label[x]) & (np.arange(len(X)) != x)], distances[label != label[x]]
            if len(hits) and len(misses):
                result[x] += share * (misses.min() - hits.min())
    return np.maximum(result, 0)


def slow_granules(values, nominal, weight, reaches):
    def near(a, b, reach):
        if math.isnan(a) or math.isnan(b):
            return math.isnan(a) and math.isnan(b)
        return weight * ((a != b if nominal else abs(a - b)) - 1e-9) <= reach

    return [{y for y, b in enumerate(values) if near(a, b, reach)} for a, reach in zip(values, reaches, strict=True)]


def slow_entropy(granules):
    return -np.mean([math.log(len(granule) / len(granules)) for granule in granules])


def slow_novelty(first, second):
    own = slow_entropy(first)
    shared = own + slow_entropy(second) - slow_entropy([a & b for a, b in zip(first, second, strict=True)])
    return 1 - shared / own if own else 0


def slow_information(granules, label):
    n, terms = len(label), []
    for x, granule in enumerate(granules):
        others, share = len(granule) - 1, (np.sum(label == label[x]) - 1) / (n - 1)
        mean, variance = 1 + others * share, others * share * (1 - share) * (n - 1 - others) / (n - 2)
        terms.append(math.log(sum(label[y] == label[x] for y in granule) / mean) + variance / (2 * mean**2))
    return max(np.mean(terms), 0)


def least_novelty(granules, feature, picks):
    """The feature itself, of novelty 0, is picked just outside the range."""
    novelty = Novelty(granules)
    for pick in [feature, *picks, feature]:
        novelty.add(pick)
    return novelty.least(feature, 1, len(picks) + 1)


def slow_mfwig(problem, Y, k, count):
    columns = sorted(problem.usable, key=lambda column: -round(problem.relevance[column], 12))
    X, nominal, graph = scaled(problem, columns), problem.categorical[columns], label_graph(problem.labels)
    clusters, views = label_clusters(graph, count), []
    for cluster in clusters:
        significance = label_significance(graph[cluster][:, cluster])
        weights = slow_weights(X, nominal, Y[:, cluster], significance)
        reaches = slow_margins(X, nominal, weights, Y[:, cluster], significance)
        granules = [slow_granules(*feature, reaches) for feature in zip(X.T, nominal, weights, strict=True)]
        information = np.array([[slow_information(each, Y[:, label]) for label in cluster] for each in granules])
        views.append((significance, granules, information))

    def criterion(f, significance, granules, information):
        best = (significance * information[f]).argmax()
        novelty = min([1, *(slow_novelty(granules[f], granules[g]) for g in picks)])
        return round(significance[best] * information[f, best] ** 2 * novelty, 14)

    picks, scores = [], []
    for turn in turns([len(cluster) for cluster in clusters], min(k, len(columns))):
        waiting = [f for f in range(len(columns)) if f not in picks]
        tables = [{f: criterion(f, *view) for f in waiting} for view in views[turn:] + views[:turn]]
        J = next((table for table in tables if any(table.values())), tables[0])
        picks.append(max(J, key=J.get))
        scores.append(min([*scores, J[picks[-1]]]))
    return [columns[pick] for pick in picks], scores


@given(seeds, st.integers(1, 8), st.integers(1, 3), st.sampled_from([12, 45, 64, 135]))
def test_equals_the_slow_reference(seed, k, clusters, rows):
    X, Y, nominal = mixed(seed, rows)
    problem = Problem(X, Y, nominal)
    ranking, (columns, scores) = mfwig(problem, k, clusters=clusters), slow_mfwig(problem, Y, k, clusters)
    assert ranking.columns == columns
    assert ranking.scores == pytest.approx(scores, abs=1e-9)
    assert len(ranking.reasons) == len(columns)


@pytest.mark.parametrize("nearest", [1, 3, 100])
def test_margins_do_not_depend_on_the_blocks_or_the_rows_kept_near(monkeypatch, nearest):
    monkeypatch.setattr(margins_module, "NEAREST", nearest)
    X, Y, nominal = mixed(0)
    arguments = X, nominal, np.linspace(0.5, 1.5, 7), Y, np.full(4, 0.25)
    monkeypatch.setattr(margins_module, "BLOCK_CELLS", 7 * len(X))
    assert margins(*arguments) == pytest.approx(slow_margins(*arguments))


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32])
@pytest.mark.parametrize("rows", [63, 2047, 2048, 2200])
def test_novelty_equals_that_of_plain_intersections(rows, dtype):
    X, _, nominal = mixed(rows, rows)
    granules = Granules.of(Ranked.of(X), nominal, np.ones(7), np.random.default_rng(0).exponential(0.5, rows))
    granules = granules._replace(runs=granules.runs.astype(dtype))
    near = [(low[:, None] <= place) & (place < high[:, None]) for low, high, place, _ in granules.runs]
    joint = np.array([-np.log((near[2] & other).mean(axis=1)).mean() for other in near])
    expected = (joint - granules.entropies) / granules.entropies[2]
    assert [least_novelty(granules, 2, [other]) for other in range(7)] == pytest.approx(expected, abs=1e-11)
    most, least = expected.argsort()[[-1, 1]]
    for place in (0, LANES - 2, LANES - 1, 2 * LANES + 2):
        picks = [least if at == place else most for at in range(2 * LANES + 3)]
        assert least_novelty(granules, 2, picks) == pytest.approx(expected[least], abs=1e-11)


@pytest.mark.parametrize("rows", [300, 662, 1999])
def test_a_copy_is_not_new_however_little_entropy_it_has(rows):
    X, reaches = np.zeros((rows, 2)), np.ones(rows)
    X[0], reaches[1] = 1, 0
    granules = Granules.of(Ranked.of(X), np.zeros(2, bool), np.ones(2), reaches)
    assert least_novelty(granules, 0, [1]) == 0


@pytest.mark.parametrize("far_behind", [2, 32])
def test_many_picks_equal_the_slow_reference(monkeypatch, far_behind):
    monkeypatch.setattr("streamsel.methods.mfwig.FAR_BEHIND", far_behind)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(24, 4)) @ rng.normal(size=(4, 40)) + rng.normal(size=(24, 40))
    Y = X[:, :3] > 0
    ranking, (columns, scores) = mfwig(Problem(X, Y), 36), slow_mfwig(Problem(X, Y), Y, 36, 2)
    assert ranking.columns == columns
    assert ranking.scores == pytest.approx(scores, abs=1e-9)


def test_worked_example():
    X, Y = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([[False], [False], [True], [True]])
    nominal, one = np.zeros(2, bool), np.ones(1)
    # The centred columns are orthogonal with unit length, and the first is the label: v = 1 / (1 + ridge), and 0.
    sizes = coefficients(X, nominal, Y)
    assert sizes.ravel() == pytest.approx([0.5, 0])
    assert feature_weights(sizes, one).tolist() == [2, 0]
    # With weights 1.5 and 0.5, a hit is 0.5 away and a miss 1.5. The margin spans the second feature alone.
    weights = np.array([1.5, 0.5])
    reaches = margins(X, nominal, weights, Y, one)
    assert reaches.tolist() == [1, 1, 1, 1]
    granules = Granules.of(Ranked.of(X), nominal, weights, reaches)
    assert granules.entropies == pytest.approx([math.log(2), 0])
    # Two rows of a neighbourhood agree. Chance gives a mean of 4/3 and a variance of 2/9.
    assert granules.label_information(Y).ravel() == pytest.approx([math.log(2 / (4 / 3)) + 1 / 16, 0])
    assert (least_novelty(granules, 0, [1]), least_novelty(granules, 0, [0])) == (1, 0)


def test_clusters_follow_the_cliques_and_a_lone_label_joins_the_largest():
    owners = np.array([0, 1, 2, 1, 0, 1, 2, 1, 0, 3])
    graph = np.where(owners[:, None] == owners, 1, 0.01) - np.eye(10)
    graph[9] = graph[:, 9] = 0
    assert [c.tolist() for c in label_clusters(graph, 3)] == [[1, 3, 5, 7, 9], [0, 4, 8], [2, 6]]
    assert len(label_clusters(graph, 1)) == len(label_clusters(np.zeros((3, 3)), 2)) == 1


def test_significance_and_places():
    assert label_significance(np.array([[0, 3, 1], [3, 0, 0], [1, 0, 0]])).tolist() == [4 / 8, 3 / 8, 1 / 8]
    assert label_significance(np.zeros((2, 2))).tolist() == [0.5, 0.5]
    # The shares of 7 are 3.5, 2.1 and 1.4.
    assert turns([5, 3, 2], 7) == [0, 1, 2, 0, 1, 0, 0]


@given(seeds)
def test_storage_does_not_matter(seed):
    X, Y, nominal = mixed(seed)
    X = X.astype(np.float32)
    X[3, 0], X[4, 1] = np.inf, -np.inf
    expected = mfwig(Problem(X.astype(float), Y, nominal), 5)
    assert np.isfinite(expected.scores).all()
    for stored in (X, np.asfortranarray(X), sparse.csr_array(X), sparse.csc_matrix(X)):
        assert mfwig(Problem(stored, sparse.csr_array(Y), nominal), 5) == expected


TARGETS = {
    "labels": lambda signal: signal > 0,
    "one label": lambda signal: signal.sum(axis=1, keepdims=True) > 0,
    "classes": lambda signal: np.digitize(signal.sum(axis=1), [-1, 1]),
}


@pytest.mark.parametrize("k", [3, None])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kind", ["continuous", "0/1", "nominal", "holes"])
def test_finds_drivers_among_continuous_noise(kind, target, k):
    rng = np.random.default_rng(0)
    X, drivers, nominal = rng.normal(size=(800, 60)), [7, 30, 59], np.zeros(60, bool)
    if kind in ("0/1", "nominal"):
        X[:, drivers] = np.sign(X[:, drivers])
    Y = TARGETS[target](X[:, drivers] + 0.4 * rng.normal(size=(800, 3)))
    if kind == "nominal":
        X[:, drivers], nominal[drivers] = np.where(X[:, drivers] > 0, 1, rng.choice([0, 2], (800, 3))), True
    if kind == "holes":
        X[rng.random(X.shape) < 0.1] = np.nan
    assert sorted(mfwig(Problem(X, Y, nominal), k).columns) == drivers


def test_copies_come_last_and_constants_and_identifiers_never():
    a, b = np.random.default_rng(0).normal(size=(2, 300))
    X = np.column_stack([np.ones(300), np.arange(300), a, a, b])
    problem = Problem(X, 2 * a + b > 0, np.arange(5) == 1)
    assert mfwig(problem, 5).columns == [2, 4, 3]
    assert mfwig(problem).columns == [2, 4]


def test_noise_does_not_come_out_without_k():
    rng = np.random.default_rng(0)
    assert not mfwig(Problem(rng.normal(size=(300, 200)), rng.random((300, 4)) < 0.3)).columns


def test_long_and_wide_data_is_cut_down_with_notices():
    X = sparse.random_array((600, 3 * SHORTLIST), density=0.1, rng=np.random.default_rng(0), format="csc")
    problem = Problem(X, X[:, [5, 700]].toarray() > 0)
    ranking = mfwig(problem, 2, max_rows=200)
    assert sorted(ranking.columns) == [5, 700]
    assert f"{SHORTLIST} of" in ranking.notices[0]
    assert "200 of the 600 rows" in ranking.notices[1]
    assert ranking == mfwig(problem, 2, max_rows=200)


@pytest.mark.parametrize("k", [None, 2])
@pytest.mark.parametrize(
    ("X", "Y"),
    [
        ([[1.0, 2]], [[1, 0]]),
        (np.ones((9, 3)), np.eye(9)[:, :2]),
        (np.empty((9, 0)), np.eye(9)[:, :2]),
        (np.full((9, 2), np.nan), np.eye(9)[:, :2]),
        (np.eye(9), np.ones((9, 2))),
        (np.eye(9), np.zeros((9, 1))),
    ],
)
def test_nothing_to_choose(X, Y, k):
    assert not mfwig(Problem(X, Y), k).columns


@given(seeds, st.integers(2, 6), st.integers(1, 3), st.sampled_from([None, 2]), st.integers(2, 6))
def test_tiny_hostile_input(seed, rows, labels, k, max_rows):
    rng = np.random.default_rng(seed)
    X = rng.choice([0, 1, 1e308, -1e308, 5e-324, np.nan, np.inf], (rows, 4))
    X[:, 3] = rng.choice([0, 1, np.nan], rows)
    problem = Problem(X, rng.random((rows, labels)) < 0.5, np.arange(4) == 3)
    ranking = mfwig(problem, k, clusters=5, max_rows=max_rows)
    assert set(ranking.columns) <= set(problem.usable)
    assert np.isfinite(ranking.scores).all()
    assert ranking.scores == sorted(ranking.scores, reverse=True)


@pytest.mark.parametrize("setting", [{"k": 0}, {"clusters": 0}, {"clusters": 1.5}, {"max_rows": 1}, {"seed": -1}])
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        mfwig(Problem(*mixed(0)), **setting)
