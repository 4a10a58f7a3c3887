"""Score tests of a column against what the members leave unexplained, alone and in a product with a member."""

import math
from typing import NamedTuple

import numpy as np

from streamsel._jit import int64, small_step, step
from streamsel._simd import add_vector
from streamsel.core.binning import MISSING, MOST_BINS, ORDERED, Entries
from streamsel.core.counting import PackedLabels, fill_output, lane_of
from streamsel.core.fine import FINEST
from streamsel.core.information import line_statistic, log_chance, score_statistic
from streamsel.core.regression import Fit
from streamsel.core.slots import NOBODY, Finding, Slots
from streamsel.core.terms import LARGEST_RANK, Terms, shifted, span
from streamsel.data.streams import Array

PROBES, MOST_OUTPUTS = 32, 4
# The worst output is also probed with the pairs among this many members of most worth.
PAIRED = 4
# A probe is a byte a row: this many steps to a standard deviation, and so clipped at four.
UNIT = 31.0
# An output is probed if it has this share of the loss that is left on the worst.
WORTH_PROBING = 0.25
# A split lies between cells of this many fine steps. They divide the range evenly, so a mirror image has the same.
CELL = 5
# So many bytes add up within 16 bits, and their count fits in these.
SHORT_SUM, COUNT_BITS = 255, 8
# The cubes of so many bytes add up within 32 bits.
TILE_ROWS = 960
SUM, VARIANCE, SKEW = range(3)


class Probes(NamedTuple):
    """`values[row, probe]` is the residual of one of the `outputs`, times the ranks of up to two `partners`.

    Those without partners come first, and are in `singles[probe, row]` too. Unused ones have no output.
    `moments` describe each.
    The rest is of the column last tested: its bins' `sizes`, mean fine values, `ranks`, the `sums` of each probe in
    them, and the log `chances` of what each probe found beyond a trend, with the `freedoms` that it took.
    The last seven are room to work.
    """

    values: Array
    singles: Array
    outputs: Array
    partners: Array
    moments: Array
    sizes: Array
    centres: Array
    ranks: Array
    sums: Array
    chances: Array
    freedoms: Array
    cells: Array
    residuals: Array
    coefficients: Array
    short_sums: Array
    sources: Array
    factors: Array
    tile: Array

    @staticmethod
    def empty(rows: int, capacity: int) -> Probes:
        probes = (
            np.zeros((rows, PROBES), np.int8),
            np.zeros((MOST_OUTPUTS, rows), np.int8),
            np.full(PROBES, NOBODY),
            np.full((PROBES, 2), NOBODY),
            np.zeros((3, PROBES)),
        )
        column = np.zeros(MOST_BINS, np.int64), *np.zeros((2, MOST_BINS)), np.zeros((MOST_BINS, PROBES), np.int32)
        return Probes._make(
            [
                *probes,
                *column,
                *np.zeros((2, PROBES)),
                np.zeros((2, 2 * FINEST // CELL + 1), np.int64),
                np.zeros(rows),
                np.zeros(capacity, np.int32),
                np.zeros((MOST_BINS, PROBES), np.int16),
                np.zeros(PROBES, np.int64),
                np.zeros(TILE_ROWS, np.int8),
                np.zeros((PROBES, TILE_ROWS), np.int8),
            ]
        )


@step
def next_best(scores: Array, ties: Array, taken: Array) -> int:
    """Return the place of the highest positive score that is not taken. Of equals, the least of `ties` wins."""
    best = NOBODY
    for place in range(len(scores)):
        if scores[place] > 0 and (
            best == NOBODY
            or scores[place] > scores[best] * (1 + 1e-9)
            or (scores[place] > scores[best] * (1 - 1e-9) and ties[place] < ties[best])
        ):
            is_free = True
            for i in range(len(taken)):
                is_free &= taken[i] != place
            best = place if is_free else best
    return best


@step
def fill_residuals(output: int, target: PackedLabels, terms: Terms, fit: Fit, probes: Probes) -> None:
    """Fill in one output's residuals, in standard deviations. Whole coefficients let the sums vectorise.

    Unknown values shrink the fit by their share. That is undone, and their own residuals are 0.
    """
    top, out, codes, labels = span(terms.owners), probes.residuals, terms.codes, len(target.weights)
    coefficients, largest, intercept = probes.coefficients[:top], 1e-300, 0.0
    for term in range(top):
        largest = max(largest, abs(fit.slopes[term, output] * terms.scales[term]))
    unit = largest / 2**24
    for term in range(top):
        coefficients[term] = np.rint(fit.slopes[term, output] * terms.scales[term] / unit)
        intercept -= unit * coefficients[term] * terms.totals[term] / len(out)
    scale, growth = math.sqrt(len(out) / fit.unexplained[output]), 1 / target.known[output]
    fill_output(output, target, out)
    for row in range(len(out)):
        fitted = 0
        for term in range(top):
            fitted += int64(codes[row, term]) * int64(coefficients[term])
        out[row] = (out[row] - (intercept + unit * fitted) * growth) * scale
    if growth > 1:
        label = output if output < labels else target.sources[output - labels]
        for row in range(len(out)):
            out[row] *= 1 - lane_of(target.gaps, row, label)


@step
def build_probes(
    losses: Array,
    worths: Array,
    ranks: Array,
    target: PackedLabels,
    terms: Terms,
    fit: Fit,
    slots: Slots,
    probes: Probes,
) -> None:
    """Probe the outputs with the most loss left, alone and with the members of most worth. `losses` is room."""
    outputs, partners, sources, count = probes.outputs, probes.partners, probes.sources, 0
    for output in range(len(losses)):
        is_open = fit.unexplained[output] > 1e-6 * target.squares[output]
        losses[output] = target.loss_weights[output] * fit.unexplained[output] * is_open
    for probe in range(PROBES):
        outputs[probe] = partners[probe, 0] = partners[probe, 1] = NOBODY
    while count < MOST_OUTPUTS:
        output = next_best(losses, target.places, outputs[:count])
        if output == NOBODY or (count and losses[output] < WORTH_PROBING * losses[outputs[0]]):
            break
        outputs[count] = output
        fill_residuals(output, target, terms, fit, probes)
        single, residuals = probes.singles[count], probes.residuals
        for row in range(len(single)):
            single[row] = np.int32(np.rint(min(max(residuals[row] * UNIT, -127.0), 127.0)))
        count += 1
    used, chosen = count, 0
    while count and used + count + chosen * (chosen < PAIRED) <= PROBES:
        partner = next_best(worths, slots.arrivals, partners[:used, 0])
        if partner == NOBODY:
            break
        for source in range(used):
            is_pair = chosen < PAIRED and outputs[source] == outputs[0] and partners[source, 1] == NOBODY
            if source < count or is_pair:
                outputs[used], partners[used, 0], partners[used, 1] = outputs[source], partner, partners[source, 0]
                sources[used], used = source, used + 1
        chosen += 1
    fill_values(used, ranks, slots.bins, probes)
    moments = probes.moments
    for probe in range(used):
        effect = target.effects[outputs[probe]]
        moments[SKEW, probe] = moments[SKEW, probe] / max(moments[VARIANCE, probe], 1.0) * effect
        # Rounding to a byte leaves a variance of its own, under which nothing is believed.
        variance = moments[VARIANCE, probe] / target.rows - (moments[SUM, probe] / target.rows) ** 2
        moments[VARIANCE, probe] = max(variance, 1.0) * effect


@step
def fill_values(used: int, ranks: Array, bins: Array, probes: Probes) -> None:
    """Fill in the probes in use, with the sums of their values, squares and absolute cubes as their moments.

    The work is on a tile that has each probe's values side by side, where it vectorises.
    """
    values, moments, partners, factors = probes.values, probes.moments, probes.partners, probes.factors
    for probe in range(PROBES):
        moments[SUM, probe] = moments[VARIANCE, probe] = moments[SKEW, probe] = 0.0
    for first in range(0, len(values), TILE_ROWS):
        some = values[first : first + TILE_ROWS]
        for probe in range(used):
            out, partner = probes.tile[probe], partners[probe, 0]
            if partner == NOBODY:
                source = probes.singles[probe, first:]
                for i in range(len(some)):
                    out[i] = source[i]
            else:
                source, theirs, their_bins = probes.tile[probes.sources[probe]], ranks[partner], bins[partner, first:]
                for i in range(len(some) * (partner != partners[probe - 1, 0])):
                    factors[i] = theirs[their_bins[i]]
                for i in range(len(some)):
                    out[i] = shifted(source[i] * factors[i], 7)
            total = squares = cubes = np.int32(0)
            for i in range(len(some)):
                value = np.int32(out[i])
                total, squares = np.int32(total + value), np.int32(squares + value * value)
                cubes = np.int32(cubes + value * value * abs(value))
            moments[SUM, probe] += total
            moments[VARIANCE, probe] += squares
            moments[SKEW, probe] += cubes
            for i in range(len(some)):
                some[i, probe] = out[i]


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
        cell, value = np.uint16(column.fine[i] + FINEST) // np.uint16(CELL), probes.singles[probe, column.rows[i]]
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
