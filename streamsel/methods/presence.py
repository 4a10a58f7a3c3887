"""Columns as a few states each, of which a word has two: absent and present."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from streamsel._jit import bare_kernel, step
from streamsel.core.binning import MISSING, MOST_BINS, ORDERED, Binned
from streamsel.core.counting import Counts, PackedLabels, count_column
from streamsel.core.information import conditional_entropy, entropy
from streamsel.data.streams import Array

LOW, MIDDLE, HIGH = 1, 2, 3


class States(NamedTuple):
    """A bit for each row in each state that has rows. Column j has the states from `starts[j]`."""

    starts: Array
    bits: Array
    sizes: Array

    @staticmethod
    def of(columns: Iterable[tuple[Binned, int]], rows: int) -> States:
        room, seen, parts = np.empty((MOST_BINS, -(-rows // 64)), np.uint64), np.empty(MOST_BINS, np.bool_), []
        for binned, column in columns:
            parts.append(room[: fill_bitsets(binned, column, rows, room, seen)].copy())
        bits = np.concatenate(parts)
        return States(np.cumsum([0, *map(len, parts)]), bits, np.bitwise_count(bits).sum(axis=1, dtype=np.int64))

    def entropies(self, xlogx: Array) -> Array:
        return self._entropies(xlogx[self.sizes], xlogx)

    def joint_entropies(self, column: int, xlogx: Array) -> Array:
        """Return the entropy of each column taken together with one of them."""
        terms, both, rest = np.zeros(len(self.sizes)), np.empty_like(self.sizes), self.sizes
        for state in self.bits[self.starts[column] + 1 : self.starts[column + 1]]:
            intersection_sizes(self.bits, state, both)
            terms += xlogx[both]
            rest = rest - both
        return self._entropies(terms + xlogx[rest], xlogx)

    def _entropies(self, terms: Array, xlogx: Array) -> Array:
        return np.asarray((xlogx[-1] - np.add.reduceat(terms, self.starts[:-1])) / (len(xlogx) - 1))


@step
def popcount(word: np.uint64) -> int:
    """Count the set bits by Kernighan's loop, which the compiler replaces with one instruction."""
    count = 0
    while word:
        word &= word - np.uint64(1)
        count += 1
    return count


@bare_kernel
def intersection_sizes(bits: Array, state: Array, out: Array) -> None:
    for other in range(len(bits)):
        count = 0
        for word in range(len(state)):
            count += popcount(bits[other, word] & state[word])
        out[other] = count


@bare_kernel
def information_gains(binned: Binned, target: PackedLabels, counts: Counts, exclusive: bool, out: Array) -> None:
    """Merge each column's bins into states, in place, and fill in its information gain.

    That is its information on the class if labels are `exclusive`, else on each label, summed with their weights.
    """
    for column in range(len(out)):
        if binned.kinds[column] == ORDERED:
            discretise(binned, column, counts.sizes)
        count_column(binned, column, target, counts)
        out[column] = 0.0
        if exclusive:
            sizes, classes, xlogx = counts.sizes[: binned.widths[column]], len(target.weights), target.xlogx
            out[column] = entropy(target.positives, xlogx) - conditional_entropy(sizes, counts.hits, classes, xlogx)
        else:
            for label in range(len(target.weights)):
                out[column] += target.weights[label] * counts.information[label]


@step
def discretise(binned: Binned, column: int, states: Array) -> None:
    """Merge bins into three states: below, at and above the base, or with no base, equal-frequency tertiles."""
    bins, width = binned.bins[binned.starts[column] : binned.starts[column + 1]], binned.widths[column]
    base = binned.bases[column]
    if base != MISSING:
        for b in range(width):
            states[b] = LOW if b < base else HIGH
        binned.bases[column] = MIDDLE
    else:
        for b in range(width):
            states[b] = 0
        for i in range(len(bins)):
            states[bins[i]] += 1
        below, present = 0, len(bins) - states[MISSING]
        for b in range(MISSING + 1, width):
            middle, below = 2 * below + states[b], below + states[b]
            states[b] = LOW if 3 * middle < 2 * present else HIGH if 3 * middle > 4 * present else MIDDLE
    states[MISSING], binned.widths[column] = MISSING, HIGH + 1
    for i in range(len(bins)):
        bins[i] = states[bins[i]]


@bare_kernel
def fill_bitsets(binned: Binned, column: int, rows: int, bits: Array, seen: Array) -> int:
    """Fill the first rows of `bits` with a column's states that have rows, and return how many there are."""
    width, base, words, one = binned.widths[column], binned.bases[column], bits.shape[1], np.uint64(1)
    span = slice(binned.starts[column], binned.starts[column + 1])
    listed, states = binned.rows[span], binned.bins[span]
    for state in range(width):
        seen[state] = False
        for word in range(words):
            bits[state, word] = 0
    for i in range(len(listed)):
        bits[states[i], listed[i] >> 6] |= one << np.uint64(listed[i] & 63)
        seen[states[i]] = True
    if len(listed) < rows:
        seen[base] = True
        for word in range(words):
            taken = ~np.uint64(0) << np.uint64(rows - 64 * word) if rows < 64 * word + 64 else np.uint64(0)
            for state in range(width):
                taken |= bits[state, word]
            bits[base, word] = ~taken
    count = 0
    for state in range(width):
        if seen[state]:
            for word in range(words):
                bits[count, word] = bits[state, word]
            count += 1
    return count
