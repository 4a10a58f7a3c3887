"""Sort the values of each column into a few bins.

Only the order of values counts, so scale, offset, sign and infinities change nothing. A value that fills most of a
column is its *base* and is not listed, whatever the storage was. That makes sparse and dense input one case.
"""

import math
from typing import NamedTuple

import numpy as np

from streamsel._jit import bare_kernel, int64, step
from streamsel.core.blocks import Block
from streamsel.core.fine import NO_FINE, RANKS, VALUES, rank_values, scale_values
from streamsel.data.scalars import EXACT
from streamsel.data.streams import Array

MISSING = 0
RARE = 1
MOST_BINS = 128
MOST_CUTS = 15
MANY_BINS = 6
SAMPLE = 256
POLLS = 64
SMALLEST_LEVEL = 3
# Most categories have few levels, which a hash table of this size holds without collisions.
SMALL_TABLE = 1024
ORDERED, UNORDERED, IDENTIFIER = range(3)
GOLDEN = (math.sqrt(5) - 1) / 2


class Binned(NamedTuple):
    """Column j lists `rows` and their `bins` from `starts[j]`; every other row is in bin `bases[j]`.

    `fine`, unless it is empty, has the listed values in 4,095 steps, with the base and missing as 0. `keys` are
    the same numbers, for telling ties, and screening fills them for a column of many values even without `fine`.
    """

    starts: Array
    rows: Array
    bins: Array
    fine: Array
    keys: Array
    bases: Array
    widths: Array
    kinds: Array

    @staticmethod
    def empty(columns: int, values: int, rows: int, has_fine: bool = False, has_keys: bool = True) -> Binned:
        # A column that is half full may be spread out, and gathering writes one entry past those that it keeps.
        size = min(2 * values, columns * rows) + 1
        entries = np.zeros(columns + 1, np.int64), np.empty(size, np.uint32), np.empty(size, np.uint8)
        keys = np.zeros(size, np.int16) if has_fine else np.empty(size * has_keys, np.int16)
        return Binned._make([*entries, keys[: size * has_fine], keys, *np.empty((3, columns), np.int64)])


class Entries(NamedTuple):
    """One column of a `Binned`."""

    rows: Array
    bins: Array
    fine: Array
    base: int
    width: int
    kind: int


@step
def entries_of(binned: Binned, column: int) -> Entries:
    listed = slice(binned.starts[column], binned.starts[column + 1])
    layout = binned.bases[column], binned.widths[column], binned.kinds[column]
    return Entries(binned.rows[listed], binned.bins[listed], binned.fine[listed], *layout)


class BinScratch(NamedTuple):
    """Room for one column at a time."""

    values: Array
    sample: Array
    ordered: Array
    cuts: Array
    tally: Array

    @staticmethod
    def empty(rows: int) -> BinScratch:
        floats = np.empty(rows + 1), np.empty(SAMPLE), np.empty(SAMPLE), np.empty(MOST_CUTS)
        return BinScratch(*floats, np.empty(5 * rows + 5, np.uint32))


@bare_kernel
def bin_columns(block: Block, scratch: BinScratch, fineness: int, out: Binned) -> None:
    total = len(scratch.values) - 1
    for column in range(len(block.categorical)):
        first, last, start = block.starts[column], block.starts[column + 1], out.starts[column]
        rows = out.rows[start:]
        count, base = gather(block.rows[first:last], block.values[first:last], rows, scratch)
        values, bins = scratch.values[:count], out.bins[start : start + count]
        keys = out.keys[start : start + count]
        for i in range(count if fineness != NO_FINE else 0):
            keys[i] = 0
        if block.categorical[column]:
            width, base_bin, distinct = bin_categories(values, base, scratch.tally, bins)
            kind = IDENTIFIER if distinct == count == total > 2 else UNORDERED
        else:
            width, base_bin = bin_numbers(values, base, count < total, scratch, bins)
            kind = IDENTIFIER if count == total and counts_rows(values, scratch.tally) else ORDERED
            if fineness == VALUES or (fineness == NO_FINE and width >= MANY_BINS):
                scale_values(values, base, scratch.cuts[: width - 2], keys)
            elif fineness == RANKS and count == total:
                rank_values(values, keys)
        out.starts[column + 1] = start + count
        out.bases[column], out.widths[column], out.kinds[column] = base_bin, width, kind


@step
def same(a: float, b: float) -> bool:
    return (a == b) | ((a != a) & (b != b))


@step
def gather(rows: Array, values: Array, out_rows: Array, scratch: BinScratch) -> tuple[int, float]:
    """List the entries that differ from the base, or all if there is none. Return their count and the base."""
    out = scratch.values
    total, count = len(out) - 1, np.uint64(0)
    if 2 * len(values) < total:
        for i in range(len(values)):
            out_rows[count], out[count] = rows[i], values[i]
            count += np.uint64(values[i] != 0)
        return int(np.int64(count)), 0.0
    if len(values) == total:
        for row in range(total):
            out[row] = values[row]
    else:
        for row in range(total):
            out[row] = 0.0
        for i in range(len(values)):
            out[rows[i]] = values[i]
    found, base = majority(out[:total], scratch.sample[:POLLS], scratch.ordered[:POLLS])
    if not found:
        for row in range(total):
            out_rows[row] = row
        return total, np.nan
    for row in range(total):
        value = out[row]
        out_rows[count], out[count] = row, value
        count += np.uint64(not same(value, base))
    return int(np.int64(count)), base


@step
def majority(values: Array, leaders: Array, leads: Array) -> tuple[bool, float]:
    """Find the value that more than half of the entries have (Boyer and Moore's vote).

    One vote is serial, so several are held side by side, and their leaders then vote with their leads.
    """
    repeats, zeros = int(same(values[0], values[-1])), int(values[-1] == 0)
    for i in range(len(values) - 1):
        repeats += same(values[i], values[i + 1])
        zeros += values[i] == 0
    if repeats == 0 or 2 * zeros > len(values):  # The two usual answers.
        return repeats > 0, 0.0
    for poll in range(len(leads)):
        leads[poll] = 0.0
    for first in range(0, len(values), len(leads)):
        some = values[first : first + len(leads)]
        for poll in range(len(some)):
            leader = some[poll] if leads[poll] == 0 else leaders[poll]
            leaders[poll], leads[poll] = leader, leads[poll] + (1.0 if same(some[poll], leader) else -1.0)
    leader, lead, votes = 0.0, 0.0, 0
    for poll in range(min(len(leads), len(values))):
        lead += leads[poll] if same(leaders[poll], leader) else -leads[poll]
        leader, lead = leaders[poll] if lead < 0 else leader, abs(lead)
    for i in range(len(values)):
        votes += same(values[i], leader)
    return 2 * votes > len(values), leader


@step
def bin_count(entries: int, has_base: bool) -> int:
    """Return an odd count that grows as the cube root. With no middle cut, a mirrored column has mirrored bins."""
    bins, weight = (1, 4) if has_base else (3, 1)
    while bins < MOST_CUTS - 2 * has_base and weight * (bins + 2) ** 3 <= entries:
        bins += 2
    return bins


@step
def draw_sample(values: Array, size: int, sample: Array, ordered: Array) -> int:
    """Sort an evenly spread sample of the values that are present into `ordered`, and return its size."""
    count = 0
    for i in range(min(size, len(values))):
        spot = i * GOLDEN
        sample[count] = values[i if size >= len(values) else int((spot - int(spot)) * len(values))]
        ordered[count] = np.nan
        count += sample[count] == sample[count]
    # Counting the smaller values has no branch to mispredict, and beats a sort at this size.
    for i in range(count):
        value, smaller = sample[i], 0
        for j in range(count):
            smaller += sample[j] < value
        ordered[smaller] = value
    for i in range(1, count):
        ordered[i] = ordered[i] if ordered[i] == ordered[i] else ordered[i - 1]
    return count


@step
def add_cut(cuts: Array, count: int, value: float, above: bool) -> int:
    """Put a cut just below or above `value` among the sorted cuts, and return their new count."""
    if above and value == np.inf:
        return count
    cut = np.nextafter(value, np.inf) if above else value
    for i in range(count):
        if cuts[i] == cut:
            return count
        if cuts[i] > cut:
            cuts[i], cut = cut, cuts[i]
    cuts[count] = cut
    return count + 1


@step
def quantile_cuts(ordered: Array, bins: int, cuts: Array) -> int:
    """Cut at quantiles that lie closer in the tails. A cut among ties moves to the nearer useful end of them."""
    size, count = len(ordered), 0
    for nth in range(1, bins // 2 + 1):
        depth = min(int(size * (1 - math.cos(math.pi * nth / bins)) / 2 + 0.5), (size - 1) // 2)
        for upper in (False, True):
            at = size - 1 - depth if upper else depth
            below = above = 0
            for i in range(size):
                below += ordered[i] < ordered[at]
                above += ordered[i] > ordered[at]
            outer, inner = (above, below) if upper else (below, above)
            outward = outer > 0 and depth - outer <= size - inner - depth
            count = add_cut(cuts, count, ordered[at], outward == upper)
    return count


@step
def fill_bins(values: Array, cuts: Array, count: int, passed: Array, bins: Array) -> None:
    """Count the cuts up to each value. Unused cuts are NaN, and NaN is in bin 0.

    Five cuts at a time over a short run of values vectorise, as a search does not.
    """
    for first in range(0, len(values), len(passed)):
        some, out = values[first : first + len(passed)], bins[first : first + len(passed)]
        for i in range(len(some)):
            passed[i] = some[i] == some[i]
        for at in range(0, count, 5):
            a, b, c, d, e = cuts[at], cuts[at + 1], cuts[at + 2], cuts[at + 3], cuts[at + 4]
            for i in range(len(some)):
                x = some[i]
                passed[i] += int64(x >= a) + int64(x >= b) + int64(x >= c) + int64(x >= d) + int64(x >= e)
        for i in range(len(some)):
            out[i] = passed[i]


@step
def bin_numbers(values: Array, base: float, has_base: bool, scratch: BinScratch, bins: Array) -> tuple[int, int]:
    """Fill `bins` in rising order of value. Return the number of bins and the base's bin."""
    cuts, count = scratch.cuts, 0
    for i in range(MOST_CUTS):
        cuts[i] = np.nan
    wanted = bin_count(len(values), has_base)
    if wanted > 1:
        size = draw_sample(values, wanted * (8 if has_base else 16), scratch.sample, scratch.ordered)
        count = quantile_cuts(scratch.ordered[:size], wanted, cuts) if size else 0
    if base == base:
        for above in (False, True):
            count = add_cut(cuts, count, base, above)
    fill_bins(values, cuts, count, scratch.sample.view(np.int64), bins)
    base_bin = int64(base == base)
    for i in range(count):
        base_bin += base >= cuts[i]
    return count + 2, base_bin


@step
def number_levels(values: Array, table: Array, firsts: Array, counts: Array, levels: Array) -> int:
    """Fill in each entry's level, numbered in order of appearance from 1, with each level's first entry and count.

    Missing is level 0. Return the last level, or -1 once they fill over half of the hash `table`.
    """
    for place in range(len(table)):
        table[place] = 0
    last, size, counts[0] = 0, np.uint64(len(table)), 0
    for i in range(len(values)):
        value, level = values[i] + 0.0, np.uint32(0)  # Adding 0 makes -0 and 0 one value.
        if value == value:
            bits = np.float64(value).view(np.uint64)
            mixed = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
            place = ((mixed >> np.uint64(32)) * size) >> np.uint64(32)
            while table[place] and values[firsts[table[place]]] != value:
                place = (place + np.uint64(1)) % size
            if not table[place]:
                last += 1
                if 2 * last > len(table):
                    return -1
                table[place], firsts[last], counts[last] = last, i, 0
            level = table[place]
        levels[i], counts[level] = level, counts[level] + 1
    return last


@step
def commonest(counts: Array, total: int, room: int) -> tuple[int, int]:
    """Return the count above which a level has a bin, and how many levels of just that count have one too."""
    low, high = SMALLEST_LEVEL, total + SMALLEST_LEVEL
    middle = low
    while True:
        above = 0
        for place in range(len(counts)):
            above += counts[place] > middle
        low, high = (middle + 1, high) if above > room else (low, middle)
        if low == high == middle:
            return middle, room - above
        middle = (low + high) // 2


@step
def bin_categories(values: Array, base: float, tally: Array, bins: Array) -> tuple[int, int, int]:
    """Give the commonest levels a bin each, in order of appearance, and pool the rest.

    Return the number of bins, the base's bin and the number of levels, with each missing value as one.
    """
    size = len(values) + 1
    firsts, counts, levels, table = tally[:size], tally[size : 2 * size], tally[2 * size :], tally[3 * size : 5 * size]
    last, places = -1, min(SMALL_TABLE, len(table))
    while last < 0:
        last, places = number_levels(values, table[:places], firsts, counts, levels), len(table)
    width, missing = RARE + 2, int64(counts[0])
    cutoff, tied = commonest(counts[1 : last + 1], len(values), MOST_BINS - width)
    counts[0] = MISSING
    for level in range(1, last + 1):  # Each count gives way to the level's bin.
        has_bin = counts[level] > cutoff or (counts[level] == cutoff and tied > 0)
        tied -= counts[level] == cutoff
        counts[level], width = width if has_bin else RARE, width + has_bin
    for i in range(len(values)):
        bins[i] = counts[levels[i]]
    return width, RARE + 1 if base == base else MISSING, last + missing


@step
def counts_rows(values: Array, seen: Array) -> bool:
    """Tell a row number, in any order: distinct whole numbers that fill half of the steps from least to most."""
    first, low, high, count, stride = np.nan, np.inf, -np.inf, 0, 0.0
    for i in range(len(values)):
        if values[i] == values[i]:
            if values[i] != np.floor(values[i]) or abs(values[i]) >= EXACT:
                return False
            first = values[i] if count == 0 else first
            low, high, count = min(low, values[i]), max(high, values[i]), count + 1
            rest = abs(values[i] - first)
            while stride != 1 and rest:  # Euclid's algorithm.
                stride, rest = rest, stride % rest
    if count <= 2 or not (count - 1) * stride <= high - low < 2 * count * stride:
        return False
    for i in range(2 * count):
        seen[i] = 0
    for i in range(len(values)):
        if values[i] == values[i]:
            if seen[int((values[i] - low) / stride)]:
                return False
            seen[int((values[i] - low) / stride)] = 1
    return True
