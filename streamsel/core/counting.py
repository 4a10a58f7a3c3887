"""Count how often each label is 1 in each bin of a column, and the information in those counts."""

import math
from typing import NamedTuple

import numpy as np

from streamsel._jit import step
from streamsel.core.binning import MOST_BINS, Binned
from streamsel.core.information import split_entropy, xlogx_table
from streamsel.data.streams import Array
from streamsel.data.targets import Targets

LANES = 32
BYTE = 255


class PackedLabels(NamedTuple):
    """The labels as the kernels read them.

    `lanes[block, row]` holds 32 labels, a byte each, in four words, so that four additions count them all. It is
    empty where rows carry so few of the labels that walking `starts` and `indices` is quicker.
    `loss_weights` turns each label's sum of squares into its share of all that there is to explain.
    `log_tests` is the log of how many labels vary, each of which gives noise a chance.
    """

    rows: int
    starts: Array
    indices: Array
    lanes: Array
    positives: Array
    weights: Array
    loss_weights: Array
    entropies: Array
    xlogx: Array
    log_tests: float

    @staticmethod
    def of(labels: Targets, weights: Array) -> PackedLabels:
        rows, count = labels.shape
        blocks = -(-count // LANES)
        lanes = np.empty((0, rows, 4), np.uint64)
        if blocks <= 2 + len(labels.indices) / rows:
            words = labels.dense(blocks * LANES).view(np.uint64).reshape(rows, blocks, 4)
            lanes = np.ascontiguousarray(words.transpose(1, 0, 2))
        positives = labels.positives
        squares = positives * (1 - positives / rows)
        # The roots temper both: with the full weights, a clique of labels or a few rare ones would take every place.
        loss_weights = np.sqrt(np.divide(weights, np.sqrt(squares), out=np.zeros(count), where=squares > 0))
        loss_weights /= (loss_weights * squares).sum() or 1
        xlogx, log_tests = xlogx_table(rows), math.log(np.count_nonzero(squares) or 1)
        entropies = split_entropy(rows, positives, xlogx) / rows
        return PackedLabels(
            rows, labels.starts, labels.indices, lanes, positives, weights, loss_weights, entropies, xlogx, log_tests
        )


class Counts(NamedTuple):
    """One column's rows in each bin (`sizes`), of which `hits[bin, label]` carry the label."""

    sizes: Array
    hits: Array
    information: Array
    words: Array
    bytes: Array

    @staticmethod
    def empty(labels: int) -> Counts:
        words = np.zeros((MOST_BINS, 4), np.uint64)
        hits = np.empty((MOST_BINS, -(-labels // LANES) * LANES), np.int32)
        return Counts(np.empty(MOST_BINS, np.int64), hits, np.empty(labels), words, words.view(np.uint8))


@step
def count_column(binned: Binned, column: int, target: PackedLabels, counts: Counts) -> int:
    """Fill `counts`, with the column's mutual information with each label. Return how many bins have rows."""
    span = slice(binned.starts[column], binned.starts[column + 1])
    rows, bins = binned.rows[span], binned.bins[span]
    width, base, labels, total = binned.widths[column], binned.bases[column], len(target.weights), target.rows
    sizes, hits, information = counts.sizes, counts.hits, counts.information
    for b in range(width):
        sizes[b] = 0
        for label in range(hits.shape[1]):
            hits[b, label] = 0
    if len(target.lanes):
        count_lanes(rows, bins, width, target.lanes, counts)
    else:
        for i in range(len(rows)):
            sizes[bins[i]] += 1
            for at in range(target.starts[rows[i]], target.starts[rows[i] + 1]):
                hits[bins[i], target.indices[np.uint64(at)]] += 1
    if len(rows) < total:
        fill_base(base, width, total - len(rows), target.positives, counts)
    filled, xlogx, per_row = 0, target.xlogx, 1 / total
    for label in range(labels):
        information[label] = 0.0
    for b in range(width):
        size = sizes[b]
        if size:
            filled += 1
            for label in range(labels):
                information[label] += split_entropy(size, hits[b, label], xlogx)
    for label in range(labels):
        information[label] = max(target.entropies[label] - information[label] * per_row, 0.0)
    return filled


@step
def count_lanes(rows: Array, bins: Array, width: int, lanes: Array, counts: Counts) -> None:
    words, hits = counts.words, counts.hits
    for block in range(len(lanes)):
        # A byte holds 255, so the words are emptied that often.
        for first in range(0, len(rows), BYTE):
            some_rows, some_bins = rows[first : first + BYTE], bins[first : first + BYTE]
            for i in range(len(some_rows)):
                row, b = some_rows[i], some_bins[i]
                counts.sizes[b] += block == 0
                for word in range(4):
                    words[b, word] += lanes[block, row, word]
            for b in range(width):
                if words[b, 0] | words[b, 1] | words[b, 2] | words[b, 3]:
                    totals = hits[b, block * LANES : (block + 1) * LANES]
                    for lane in range(len(totals)):
                        totals[lane] += counts.bytes[b, lane]
                    for word in range(4):
                        words[b, word] = 0


@step
def fill_base(base: int, width: int, size: int, positives: Array, counts: Counts) -> None:
    """The base has whatever the listed rows left."""
    hits = counts.hits[base]
    for label in range(len(positives)):
        hits[label] = positives[label]
    for b in range(width):
        if counts.sizes[b]:
            for label in range(len(positives)):
                hits[label] -= counts.hits[b, label]
    counts.sizes[base] = size
