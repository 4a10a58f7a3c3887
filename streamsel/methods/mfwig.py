"""MFWIG: each cluster of labels picks its own features, by the information in weighted neighbourhoods."""

import heapq
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from streamsel.core.graph import label_graph
from streamsel.core.settings import checked_k, checked_whole
from streamsel.core.threads import in_order
from streamsel.data.streams import Array
from streamsel.methods import check_rows
from streamsel.methods.clusters import label_clusters, label_significance, turns
from streamsel.methods.granules import Granules, Ranked
from streamsel.methods.margins import UNKNOWN, coefficients, feature_weights, margins
from streamsel.methods.novelty import Novelty
from streamsel.methods.problem import Problem, Ranking
from streamsel.methods.sampling import balanced_labels, checked_sample, label_matrix, sample_rows
from streamsel.methods.scaling import scaled

MAX_ROWS = 2000
SHORTLIST = 300
MOST_WITHOUT_K = 100
# The spectrum costs the cube of the labels.
MOST_LABELS = 2000
LOOK_AHEAD = 32
# Comparing a candidate with more picks than this is worth a thread.
FAR_BEHIND = 32


class Step(NamedTuple):
    """A feature, its criterion J, the label that J rests on, and the share of it that is new."""

    feature: int
    score: float
    label: Hashable
    novelty: float


def mfwig(
    problem: Problem, k: int | None = None, *, clusters: int = 2, max_rows: int = MAX_ROWS, seed: int = 0
) -> Ranking:
    """Cut the labels into `clusters`, and let them pick `k` columns in turn, or without `k` those beyond chance.

    Neighbourhoods are measured on at most `max_rows` rows, drawn with `seed`.
    """
    k = checked_k(k)
    clusters, max_rows, seed = checked(clusters, max_rows, seed)
    check_rows("mfwig", problem.labels)
    labels, few_labels = balanced_labels(problem.labels, MOST_LABELS)
    if not len(labels):
        return Ranking([], [], [])
    columns, few_columns = shortlist(problem, k)
    if not len(columns):
        return Ranking([], [], [])
    rows, few_rows = sample_rows(problem.labels, max_rows, seed)
    queues = cluster_queues(problem, rows, columns, labels, clusters)
    picks = round_robin(queues, min(k or MOST_WITHOUT_K, len(columns)), fill=k is not None)
    return Ranking(
        [int(columns[pick.feature]) for pick in picks],
        np.minimum.accumulate([pick.score for pick in picks]).tolist(),
        [_reason(pick) for pick in picks],
        few_labels + few_columns + few_rows,
    )


def checked(clusters: int, max_rows: int, seed: int) -> tuple[int, int, int]:
    return checked_whole("clusters", clusters, 1), *checked_sample(max_rows, seed)


def shortlist(problem: Problem, k: int | None) -> tuple[Array, list[str]]:
    """Return the candidates, most relevant first, which is the order that settles ties."""
    pool = problem.relevant() if k is None else problem.usable
    columns = pool[np.argsort(-problem.relevance[pool].round(12), kind="stable")[: max(SHORTLIST, 2 * (k or 0))]]
    notice = f"Only the {len(columns):,} of {len(pool):,} features with the most mutual information were candidates."
    return columns, [notice] * (len(pool) > len(columns))


class Entry(NamedTuple):
    """A candidate in a heap: -J and its novelty, beside the first `seen` picks."""

    score: float
    feature: int
    novelty: float
    seen: int


class Queue:
    """Lazy greedy selection for one cluster. A pick can only lower J, so a candidate is updated when it comes first."""

    def __init__(self, granules: Granules, Y: Array, significance: Array, names: Sequence[Hashable]) -> None:
        information = np.maximum(granules.label_information(Y), 0)
        weighted = information * significance
        best = weighted.argmax(axis=1)
        self.novelty, self.size = Novelty(granules), len(names)
        self.labels = [names[label] for label in best]
        self.relevance = (weighted.max(axis=1) * information[np.arange(len(best)), best]).tolist()
        self.heap = sorted(Entry(-relevance, feature, 1.0, 0) for feature, relevance in enumerate(self.relevance))

    def best(self, picked: list[int], places: int) -> Step:
        """Return the best candidate that is not among `picked`, a list that only grows, to at most `places`."""
        for pick in picked[len(self.novelty.picked) :]:
            self.novelty.add(pick)
        taken = set(picked)
        while True:
            score, feature, novelty, seen = self.heap[0]
            if feature in taken:
                heapq.heappop(self.heap)
            elif seen == len(picked) or not score:
                return Step(feature, abs(score), self.labels[feature], novelty)
            else:
                # With few places left, work on those further down would be lost.
                ahead = min(LOOK_AHEAD, (places - len(picked)) // 2) if len(picked) - seen > FAR_BEHIND else 0
                for entry in in_order(self._updated, self._pop_stale(taken, ahead)):
                    heapq.heappush(self.heap, entry)

    def _pop_stale(self, taken: set[int], ahead: int) -> list[Entry]:
        """Pop the first candidate and, as work for other cores, those of the next `ahead` that are far behind."""
        stale = [heapq.heappop(self.heap)]
        for entry in [heapq.heappop(self.heap) for _ in range(min(ahead, len(self.heap)))]:
            if entry.score and entry.feature not in taken and len(taken) - entry.seen > FAR_BEHIND:
                stale.append(entry)
            else:
                heapq.heappush(self.heap, entry)
        return stale

    def _updated(self, entry: Entry) -> Entry:
        # Many picks at once are cheaper, but a redundant candidate sinks after a few.
        stop = min(max(8 * entry.seen, 8), len(self.novelty.picked))
        novelty = min(entry.novelty, self.novelty.least(entry.feature, entry.seen, stop))
        return Entry(-self.relevance[entry.feature] * novelty, entry.feature, novelty, stop)


def cluster_queues(problem: Problem, rows: Array, columns: Array, labels: Array, count: int) -> list[Queue]:
    """Cluster the labels, and for each cluster weigh the features and granulate the rows."""
    values, nominal = scaled(problem, columns, rows), problem.categorical[columns]
    given = problem.labels
    Y, graph = (
        label_matrix(given)[rows][:, labels].toarray().astype(np.uint8),
        label_graph(given)[np.ix_(labels, labels)],
    )
    if given.unknown is not None:
        Y[given.unknown[np.ix_(rows, labels)]] = UNKNOWN
    sizes, ranked = coefficients(values, nominal, Y), Ranked.of(values)

    def queue(cluster: Array) -> Queue:
        significance = label_significance(graph[np.ix_(cluster, cluster)])
        weights = feature_weights(sizes[:, cluster], significance)
        reaches = margins(values, nominal, weights, Y[:, cluster], significance)
        granules = Granules.of(ranked, nominal, weights, reaches)
        return Queue(granules, Y[:, cluster], significance, [given.names[label] for label in labels[cluster]])

    return list(in_order(queue, label_clusters(graph, count)))


def round_robin(queues: list[Queue], places: int, fill: bool) -> list[Step]:
    """Let the clusters take turns at one pool. One that has no use for any candidate passes its turn on."""
    picks: list[Step] = []
    for turn in turns([queue.size for queue in queues], places):
        picked = [pick.feature for pick in picks]
        for queue in queues[turn:] + queues[:turn]:
            if (pick := queue.best(picked, places)).score:
                break
        if not pick.score and picks and not fill:
            break
        picks.append(pick)
    return picks


def _reason(pick: Step) -> str:
    if not pick.score:
        return "fills a place, with a criterion of 0 for every cluster of labels"
    overlap = f", and shares at most {1 - pick.novelty:.0%} with an earlier pick" if pick.novelty < 1 else ""
    return f"was picked for label {pick.label} with a criterion of {pick.score:.2g}{overlap}"
