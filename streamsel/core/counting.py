"""Count how often each label is 1 in each bin of a column, and the information in those counts."""

import math
from typing import NamedTuple

import numpy as np

from streamsel._jit import step
from streamsel.core.binning import MOST_BINS, Binned
from streamsel.core.fine import NO_FINE, RANKS, VALUES
from streamsel.core.information import split_entropy, xlogx_table
from streamsel.data.streams import Array
from streamsel.data.targets import Targets

LANES = 32
BYTE = 255
# With few labels the residuals are cheap to probe, and the values between the cuts are worth keeping.
FEW_ROWS, FEW_LABELS = 250, 8
# To be significant, a feature must explain this share of a label or a target.
LEAST_EFFECT = 4e-4
# The least and the most of a numeric target's loss that goes to its classes, which see spread and heavy tails.
CLASS_SHARES = 0.07, 0.5


class PackedLabels(NamedTuple):
    """The labels as the kernels read them.

    `lanes[block, row]` holds 32 labels, a byte each, in four words, so that four additions count them all. It is
    empty where rows carry so few of the labels that walking `starts` and `indices` is quicker.
    The outputs of the least squares are the labels and then the `numbers`. Each has its `means`, its `squares`,
    and the `least` of them that is worth a feature. `skews` has each number's mean absolute cube over its variance.
    `loss_weights` turns each output's sum of squares into its share of all that there is to explain.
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
    numbers: Array
    means: Array
    squares: Array
    skews: Array
    least: Array
    places: Array
    fineness: int

    @staticmethod
    def of(labels: Targets, weights: Array) -> PackedLabels:
        rows, count = labels.shape
        blocks = -(-count // LANES)
        lanes = np.empty((0, rows, 4), np.uint64)
        if blocks <= 2 + len(labels.indices) / rows:
            words = labels.dense(blocks * LANES).view(np.uint64).reshape(rows, blocks, 4)
            lanes = np.ascontiguousarray(words.transpose(1, 0, 2))
        positives = labels.positives
        numbers, xlogx = labels.numbers, xlogx_table(rows)
        means = np.concatenate([positives / rows, numbers.mean(axis=1)])
        squares = np.concatenate([positives * (1 - positives / rows), numbers.var(axis=1) * rows])
        loss_weights = weigh_losses(labels, weights, squares)
        log_tests = math.log(np.count_nonzero(loss_weights[:count]) or 1)
        entropies = split_entropy(rows, positives, xlogx) / rows
        skews = np.array([np.mean(np.abs(values - values.mean()) ** 3) / values.var() for values in numbers], float)
        least = LEAST_EFFECT * squares
        for number in range(len(numbers)):
            classes, output = np.flatnonzero((labels.sources == number) & (loss_weights[:count] > 0)), count + number
            least[classes] = least[output] * loss_weights[output] / loss_weights[classes]
        fineness = VALUES if len(numbers) else RANKS if rows <= FEW_ROWS else VALUES if count <= FEW_LABELS else NO_FINE
        counted = labels.starts, labels.indices, lanes, positives, weights, loss_weights, entropies, xlogx, log_tests
        return PackedLabels(rows, *counted, numbers, means, squares, skews, least, np.arange(len(squares)), fineness)


def weigh_losses(labels: Targets, weights: Array, squares: Array) -> Array:
    """Return what one square of each output counts. All squares together count 1."""
    count = len(weights)
    # The roots temper both: with the full weights, a clique of labels or a few rare ones would take every place.
    shares = np.append(np.sqrt(weights) * squares[:count] ** 0.75, np.zeros(len(labels.numbers)))
    if np.count_nonzero(squares[:count]) == 2 and (np.diff(labels.starts) == 1).all() and shares[:count].all():
        shares[0] = 0  # Two classes are one label.
    for number, values in enumerate(labels.numbers):
        classes, centred = np.flatnonzero(labels.sources == number), values - values.mean()
        kurtosis = np.mean(centred**4) / np.mean(centred**2) ** 2
        part = CLASS_SHARES[1] if labels.coded[number] else np.clip((kurtosis - 3) / 40, *CLASS_SHARES)
        whole = math.sqrt(weights[classes].sum()) * (len(values) / 4) ** 0.75
        shares[classes], shares[count + number] = (
            whole * part * squares[classes] / squares[classes].sum(),
            whole * (1 - part),
        )
    return np.divide(shares / (shares.sum() or 1), squares, out=np.zeros(len(squares)), where=squares > 0)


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
