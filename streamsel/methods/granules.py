"""Each row's neighbourhood on one feature, and the entropy and mutual information of such neighbourhoods.

A neighbourhood is a run of the rows sorted by the feature, so two numbers hold it.
"""

from typing import NamedTuple

import numpy as np

from streamsel._jit import kernel
from streamsel.core.blocks import by_columns
from streamsel.core.threads import in_order
from streamsel.data.streams import Array
from streamsel.methods.margins import UNKNOWN

# A row at exactly the margin is a neighbour, whatever the round-off.
SLACK = 1e-9
DECIMALS = 12
MOST_SHORT = np.iinfo(np.uint16).max
SORTED_CELLS = 1 << 18
LOW, HIGH, PLACE, ORDER = range(4)


class Ranked(NamedTuple):
    """Each feature's values, and its rows in their order. All clusters of labels share them."""

    columns: Array
    orders: Array

    @classmethod
    def of(cls, values: Array) -> Ranked:
        columns = by_columns(values)
        parts = np.array_split(columns, columns.size // SORTED_CELLS + 1)
        kind = np.uint16 if len(values) <= MOST_SHORT else np.uint32
        return cls(columns, np.concatenate(list(in_order(lambda part: part.argsort().astype(kind), parts))))


class Granules(NamedTuple):
    """For each feature, `runs` has each row's LOW and HIGH ends, its PLACE when sorted, and the rows in ORDER."""

    runs: Array
    entropies: Array
    logs: Array

    @classmethod
    def of(cls, ranked: Ranked, nominal: Array, weights: Array, margins: Array) -> Granules:
        """A row's neighbours on a feature are the rows whose weighted difference is within its margin."""
        width, count = ranked.orders.shape
        runs = np.empty((width, 4, count), ranked.orders.dtype)
        runs[:, ORDER] = ranked.orders
        logs = np.log(np.maximum(np.arange(count + 1), 1) / count)
        for feature, (column, weight) in enumerate(zip(ranked.columns, weights, strict=True)):
            reach = margins / weight + SLACK if weight else np.full(count, np.inf)
            if nominal[feature]:
                reach = np.where(reach >= 1, np.inf, 0.0)
            _bisect_runs(column, column.take(runs[feature, ORDER]), reach, runs[feature])
        return cls(runs, -logs[runs[:, HIGH] - runs[:, LOW]].mean(axis=1), logs)

    def label_information(self, Y: Array) -> Array:
        """Return the neighbourhood mutual information of each feature with each label, less what chance gives.

        A row whose label is `UNKNOWN` adds nothing to it, and is no one's neighbour there.
        """
        carried = np.ascontiguousarray(Y, np.uint8)
        classes = np.array([(carried == 0).sum(axis=0), (carried == 1).sum(axis=0)])
        chance, is_whole = _chance_logs(classes, len(Y)), classes.sum() == Y.size
        known = np.zeros((0 if is_whole else len(Y) + 1, Y.shape[1]), np.int32)
        before, sums = np.zeros((len(Y) + 1, Y.shape[1]), np.int32), np.zeros((len(self.runs), Y.shape[1]))
        for runs, totals in zip(self.runs, sums, strict=True):
            if is_whole:
                _sum_label_logs(runs, carried, self.logs, chance, before, totals)
            else:
                _sum_known_label_logs(runs, carried, self.logs, chance, before, known, totals)
        return np.asarray((sums / len(Y)).round(DECIMALS))


@kernel
def _bisect_runs(values: Array, ordered: Array, reach: Array, runs: Array) -> None:
    """Branchless binary search for all the rows' ends in step. NaN sorts last, and is a neighbour of NaN alone."""
    count, present = len(values), 0
    for place in range(count):
        runs[PLACE, runs[ORDER, place]] = place
        runs[LOW, place] = runs[HIGH, place] = 0
        present += values[place] == values[place]
    left = present + 1
    while left > 1:
        half = left // 2
        for row in range(count):
            runs[LOW, row] += half * (ordered[np.uint32(runs[LOW, row] + half - 1)] < values[row] - reach[row])
            runs[HIGH, row] += half * (ordered[np.uint32(runs[HIGH, row] + half - 1)] <= values[row] + reach[row])
        left -= half
    for row in range(count):
        if values[row] != values[row]:
            runs[LOW, row], runs[HIGH, row] = present, count


def _chance_logs(classes: Array, count: int) -> Array:
    """Return what `_sum_label_logs` would find in noise, to second order, by a row's other neighbours and its class.

    A row agrees with itself, so uncorrected, the narrow neighbourhoods of continuous noise beat any 0/1 feature.
    """
    known = classes.sum(axis=0)
    others = np.arange(count)[:, None, None]
    share = np.maximum(classes - 1, 0) / np.maximum(known - 1, 1)
    mean = 1 + others * share
    variance = others * (known - 1 - others) / np.maximum(known - 2, 1) * (share * (1 - share))
    return np.asarray(np.log(mean / count) - variance / (2 * mean**2))


@kernel
def _sum_label_logs(runs: Array, carried: Array, logs: Array, chance: Array, before: Array, totals: Array) -> None:
    """Neighbourhood mutual information by prefix sums: total each log share of agreeing neighbours, less chance."""
    count, labels = carried.shape
    for place in range(count):
        row = runs[ORDER, place]
        for label in range(labels):
            before[place + 1, label] = before[place, label] + carried[row, label]
    for row in range(count):
        low, high = np.int64(runs[LOW, row]), np.int64(runs[HIGH, row])
        for label in range(labels):
            positives = before[high, label] - before[low, label]
            agreeing = positives if carried[row, label] else high - low - positives
            totals[label] += logs[np.uint32(agreeing)] - chance[high - low - 1, carried[row, label], label]


@kernel
def _sum_known_label_logs(
    runs: Array, carried: Array, logs: Array, chance: Array, before: Array, known: Array, totals: Array
) -> None:
    """The same where labels are partly known, so that a neighbourhood has a size for each label."""
    count, labels = carried.shape
    for place in range(count):
        row = runs[ORDER, place]
        for label in range(labels):
            before[place + 1, label] = before[place, label] + (carried[row, label] == 1)
            known[place + 1, label] = known[place, label] + (carried[row, label] != UNKNOWN)
    for row in range(count):
        low, high = np.int64(runs[LOW, row]), np.int64(runs[HIGH, row])
        for label in range(labels):
            if carried[row, label] != UNKNOWN:
                size, positives = known[high, label] - known[low, label], before[high, label] - before[low, label]
                agreeing = positives if carried[row, label] else size - positives
                totals[label] += logs[np.uint32(agreeing)] - chance[size - 1, carried[row, label], label]
