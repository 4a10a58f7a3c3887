"""Score tests of a column against what the members leave unexplained, alone and in a product with a member."""

import math

import numpy as np

from streamsel._jit import int64, small_step, step
from streamsel._simd import add_vector
from streamsel.core.binning import MISSING, ORDERED, Entries
from streamsel.core.fine import FINEST
from streamsel.core.information import line_statistic, log_chance, score_statistic
from streamsel.core.probes import CELL, PROBES, SKEW, SUM, VARIANCE, Probes
from streamsel.core.slots import NOBODY, Finding
from streamsel.core.terms import LARGEST_RANK
from streamsel.data.streams import Array

# So many bytes add up within 16 bits, and their count fits in these.
SHORT_SUM, COUNT_BITS = 255, 8


@step
def sum_probes(column: Entries, probes: Probes) -> None:
    """Fill in the bins' sizes and mean fine values, and each probe's sum in each bin."""
    sizes, sums, values, centres, rows, bins = (
        probes.sizes,
        probes.sums,
        probes.values,
        probes.centres,
        column.rows,
        column.bins,
    )
    totals, packed, short_sums = probes.cells[0], probes.cells[1], probes.short_sums
    for b in range(column.width):
        sizes[b] = totals[b] = packed[b] = 0
        for probe in range(PROBES):
            sums[b, probe] = 0
    for first in range(0, len(rows), SHORT_SUM):
        some_rows, some_bins = rows[first : first + SHORT_SUM], bins[first : first + SHORT_SUM]
        fine = column.fine[first : first + SHORT_SUM]
        for i in range(len(some_rows)):  # One number holds a bin's count, and above it the sum of its fine values.
            b = some_bins[i]
            packed[b] += 1 + (int64(fine[i]) << COUNT_BITS if len(fine) else 0)
            add_vector(short_sums[b], values[some_rows[i]])
        for b in range(column.width):
            add_vector(sums[b], short_sums[b])
            add_vector(sums[b, PROBES // 2 :], short_sums[b, PROBES // 2 :])
            for probe in range(PROBES):
                short_sums[b, probe] = 0
            sizes[b], totals[b] = sizes[b] + (packed[b] & SHORT_SUM), totals[b] + (packed[b] >> COUNT_BITS)
            packed[b] = 0
    if len(rows) < len(values):
        sizes[column.base] = len(values) - len(rows)
        for probe in range(PROBES):
            rest = probes.moments[SUM, probe]
            for b in range(column.width):
                rest -= sums[b, probe]
            sums[column.base, probe] = rest
    for b in range(column.width):
        centres[b] = totals[b] / max(sizes[b], 1)


@step
def mid_ranks(sizes: Array, out: Array) -> None:
    """Fill in each bin's middle rank, centred and with missing as average."""
    present, below = 0, 0
    for b in range(MISSING + 1, len(sizes)):
        present += sizes[b]
    out[MISSING] = 0.0
    for b in range(MISSING + 1, len(sizes)):
        out[b] = LARGEST_RANK * (2 * below + sizes[b] - present) / max(present, 1)
        below += sizes[b]


@small_step
def probe_statistic(product: float, squares: float, cubes: float, probe: int, moments: Array) -> float:
    return score_statistic(product, squares, cubes, moments[VARIANCE, probe], moments[SKEW, probe])


@step
def rank_statistic(width: int, probe: int, probes: Probes) -> float:
    product = squares = cubes = 0.0
    for b in range(width):
        rank = probes.ranks[b]
        product += rank * probes.sums[b, probe]
        squares += probes.sizes[b] * rank**2
        cubes += probes.sizes[b] * rank**3
    return probe_statistic(product, squares, cubes, probe, probes.moments)


@step
def residual_chance(column: Entries, probes: Probes) -> Finding:
    """Find how likely noise is to look as good as a column on some probe."""
    sum_probes(column, probes)
    width, sizes, moments = column.width, probes.sizes[: column.width], probes.moments
    mid_ranks(sizes, probes.ranks)
    filled, alone, paired, singles, pairs, best_alone, best_paired = 0, 0.0, 0.0, 0, 0, 0, 0
    for b in range(width):
        filled += sizes[b] > 0
    is_ordered = (column.kind == ORDERED and filled - (sizes[MISSING] > 0) > 1) or (filled == 2 and not sizes[MISSING])
    for probe in range(PROBES):
        probes.chances[probe] = 0.0
        if probes.outputs[probe] == NOBODY:
            break
        trend = rank_statistic(width, probe, probes) if is_ordered else 0.0
        spread, mean = 0.0, moments[SUM, probe] / len(probes.values)
        for b in range(width):
            spread += probe_statistic(
                probes.sums[b, probe] - sizes[b] * mean, float(sizes[b]), float(sizes[b]), probe, moments
            )
        if probes.partners[probe, 0] != NOBODY:
            plain, shaped = log_chance(trend, 1.0), log_chance(spread, filled - 1.0) + 2
            probes.chances[probe], probes.freedoms[probe] = min(plain, shaped), 1 if plain <= shaped else filled
            best_paired = probe if probes.chances[probe] < paired else best_paired
            paired, pairs = min(paired, probes.chances[probe]), pairs + 1
            continue
        line = trend
        if len(column.fine) and column.kind == ORDERED:
            spreads = moments[VARIANCE, probe], moments[SKEW, probe]
            line = line_statistic(column.rows, column.fine, probes.singles[probe], mean, *spreads)
        if filled > 2:
            probes.chances[probe] = log_chance(spread - (line if is_ordered else 0.0), filled - 1.0 - is_ordered)
        chance = min(log_chance(line, 1.0), log_chance(spread, filled - 1.0) + math.log(2))
        best_alone = probe if chance < alone else best_alone
        alone, singles = min(alone, chance), singles + 1
    of_singles, of_pairs = math.log(1.5 * max(singles, 1)), math.log(4 * max(pairs, 1))
    if paired + of_pairs < alone + of_singles:
        return Finding(min(paired + of_pairs, 0.0), best_paired, of_pairs)
    return Finding(min(alone + of_singles, 0.0), best_alone, of_singles)


@step
def best_split(column: Entries, probe: int, probes: Probes) -> tuple[float, float]:
    """Return the statistic and the fine value of a regression stump on a probe. Missing goes with 0."""
    sizes, sums, rows = probes.cells[0], probes.cells[1], len(probes.values)
    for cell in range(len(sizes)):
        sizes[cell] = sums[cell] = 0
    total = rest = probes.moments[SUM, probe]
    for i in range(len(column.fine)):
        cell = int64(np.uint16(column.fine[i] + FINEST) // np.uint16(CELL))  # Without a sign, it is a multiplication.
        value = probes.singles[probe, column.rows[i]]
        sizes[cell], sums[cell], rest = sizes[cell] + 1, sums[cell] + value, rest - value
    sizes[FINEST // CELL] += rows - len(column.fine)
    sums[FINEST // CELL] += int64(rest)
    best, split, below, product, last = 0.0, 0.0, 0, 0.0, 0
    for cell in range(len(sizes)):
        if sizes[cell]:
            squares = below * (1 - below / rows)
            if product**2 > best * squares * probes.moments[VARIANCE, probe]:
                statistic = probe_statistic(product, squares, squares * (1 - 2 * below / rows), probe, probes.moments)
                if statistic > best:
                    best, split = statistic, (last + 1 + cell) // 2 * CELL - FINEST - 0.5
            below, product, last = below + sizes[cell], product + sums[cell] - sizes[cell] * total / rows, cell
    return best, split


@step
def residual_statistic(rows: Array, codes: Array, total: float, scale: float, output: int, probes: Probes) -> float:
    """Return the undamped score statistic of a term's codes, with their `total` and `scale`, on an output's probe."""
    probe, product = 0, 0
    while probes.outputs[probe] != output:
        probe += 1
    single = probes.singles[probe]
    for i in range(len(rows)):
        product += codes[i] * single[rows[i]]
    centred = product - total * probes.moments[SUM, probe] / len(single)
    return float((centred * scale) ** 2 / probes.moments[VARIANCE, probe])
