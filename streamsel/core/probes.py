"""Probes: what the members leave unexplained, alone and in products with them, as a byte a row."""

import math
from typing import NamedTuple

import numpy as np

from streamsel._jit import int64, step
from streamsel.core.binning import MOST_BINS
from streamsel.core.counting import PackedLabels, fill_output, lane_of
from streamsel.core.fine import FINEST
from streamsel.core.regression import Fit
from streamsel.core.slots import NOBODY, Slots
from streamsel.core.terms import Terms, shifted, span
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
