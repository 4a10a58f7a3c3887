"""Each row's neighbourhood on one feature, and the entropy and mutual information of such neighbourhoods.

A neighbourhood is a run of the rows sorted by the feature, so two numbers hold it.
"""

from typing import NamedTuple

import numpy as np

from streamsel._jit import bare_kernel, step
from streamsel.streams import Array

# A row at exactly the margin is a neighbour, whatever the round-off.
SLACK = 1e-9
DECIMALS = 12
LOW, HIGH, PLACE, ORDER = range(4)


class Granules(NamedTuple):
    """For each feature, `runs` has each row's LOW and HIGH ends, its PLACE when sorted, and the rows in ORDER."""

    runs: Array
    entropies: Array
    logs: Array

    @classmethod
    def of(cls, values: Array, nominal: Array, weights: Array, margins: Array) -> "Granules":
        """A row's neighbours on a feature are the rows whose weighted difference is within its margin."""
        count, width = values.shape
        runs = np.empty((width, 4, count), np.int32)
        for feature, weight in enumerate(weights):
            reach = margins / weight + SLACK if weight else np.full(count, np.inf)
            runs[feature] = _runs(np.ascontiguousarray(values[:, feature]), nominal[feature], reach)
        logs = np.log(np.maximum(np.arange(count + 1), 1) / count)
        return cls(runs, -logs[runs[:, HIGH] - runs[:, LOW]].mean(axis=1), logs)

    def label_information(self, Y: Array) -> Array:
        """Return the neighbourhood mutual information of each feature with each label, less what chance gives."""
        carried, positives = np.ascontiguousarray(Y, np.uint8), Y.sum(axis=0)
        chance = _chance_logs(np.array([len(Y) - positives, positives]), len(Y))
        before, sums = np.zeros((len(Y) + 1, Y.shape[1]), np.int32), np.zeros((len(self.runs), Y.shape[1]))
        for runs, totals in zip(self.runs, sums, strict=True):
            _sum_label_logs(runs, carried, self.logs, chance, before, totals)
        return np.asarray((sums / len(Y)).round(DECIMALS))

    def novelty(self, feature: int, other: int) -> float:
        """Return the share of a feature's entropy that another does not hold, 1 - NMI / NH."""
        if not (entropy := self.entropies[feature]):
            return 0.0
        count = len(self.logs) - 1
        table = np.empty((count + 1, count // 32 + 1), np.int64)
        joint = -_sum_joint_logs(self.runs[feature], self.runs[other], self.logs, table) / count
        return min(max(0.0, round(float((joint - self.entropies[other]) / entropy), DECIMALS)), 1.0)


def _runs(values: Array, nominal: bool, reach: Array) -> tuple[Array, Array, Array, Array]:
    """NaN sorts last and finds only NaN, so missing values are neighbours of each other alone."""
    order = np.argsort(values, kind="stable")
    ordered, places = values[order], np.empty_like(order)
    places[order] = np.arange(len(order))
    if nominal:
        reach = np.where(reach >= 1, np.inf, 0)
    return ordered.searchsorted(values - reach, "left"), ordered.searchsorted(values + reach, "right"), places, order


def _chance_logs(classes: Array, count: int) -> Array:
    """Return what `_sum_label_logs` would find in noise, to second order, by a row's other neighbours and its class.

    A row agrees with itself, so uncorrected, the narrow neighbourhoods of continuous noise beat any 0/1 feature.
    """
    others = np.arange(count)[:, None, None]
    share = np.maximum(classes - 1, 0) / (count - 1)
    mean = 1 + others * share
    variance = others * (count - 1 - others) / max(count - 2, 1) * (share * (1 - share))
    return np.asarray(np.log(mean / count) - variance / (2 * mean**2))


@bare_kernel
def _sum_label_logs(runs: Array, carried: Array, logs: Array, chance: Array, before: Array, totals: Array) -> None:
    """Sum over the rows, for each label, the log of the share of rows that are neighbours and agree, less chance."""
    count, labels = carried.shape
    for place in range(count):
        row = runs[ORDER, place]
        for label in range(labels):
            before[place + 1, label] = before[place, label] + carried[row, label]
    for row in range(count):
        low, high = runs[LOW, row], runs[HIGH, row]
        for label in range(labels):
            positives = before[high, label] - before[low, label]
            agreeing = positives if carried[row, label] else high - low - positives
            totals[label] += logs[np.uint32(agreeing)] - chance[high - low - 1, carried[row, label], label]


@bare_kernel
def _sum_joint_logs(first: Array, second: Array, logs: Array, table: Array) -> float:
    """Sum over the rows the log of the share of rows that are neighbours on both features.

    Line i of `table` marks where the first i rows by one feature fall by the other. A cell has 32 marks in its low
    half, and the number of marks in earlier cells in its high half.
    """
    count, cells = first.shape[1], table.shape[1]
    for cell in range(cells):
        table[0, cell] = 0
    for place in range(count):
        mark = second[PLACE, first[ORDER, place]]
        line, following = table[place], table[place + 1]
        for cell in range(cells):
            following[cell] = line[cell] + ((cell > mark >> 5) << 32)
        following[mark >> 5] |= 1 << (mark & 31)
    total = 0.0
    for row in range(count):
        low, high, left, right = first[LOW, row], first[HIGH, row], second[LOW, row], second[HIGH, row]
        inside = _marks(table, high, right) - _marks(table, high, left)
        total += logs[inside - _marks(table, low, right) + _marks(table, low, left)]
    return total


@step
def _marks(table: Array, line: int, end: int) -> int:
    """Count the marks of a line before `end`."""
    cell = table[line, end >> 5]
    bits = cell & ((1 << (np.int64(end) & 31)) - 1)
    bits -= (bits >> 1) & 0x55555555
    bits = (bits & 0x33333333) + ((bits >> 2) & 0x33333333)
    return int((cell >> 32) + (((((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101) >> 24) & 0xFF))
