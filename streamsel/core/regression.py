"""Least squares of the labels on the members' codes, kept up to date as members come and go.

Each member has a slot. A free slot is all zeros, so no loop needs to skip it. Every loop adds a multiple of one
vector to another, which vectorises without changing the order of any sum.
"""

from typing import NamedTuple

import numpy as np

from streamsel._jit import bare_kernel, step
from streamsel.data.streams import Array

# 127 squared, this many times, fits in 32 bits.
PRODUCT_ROWS = 1 << 17
TOTAL, SCALE, NOVELTY = range(3)
PICKED = -1.0


class Fit(NamedTuple):
    """The members' codes, and their standardised products with each other (`gram`) and the labels (`cross`).

    `inverse` inverts `gram`, `slopes[label, slot]` are the coefficients, and `losses` is what each member's
    leaving would cost.
    """

    codes: Array
    totals: Array
    scales: Array
    gram: Array
    cross: Array
    inverse: Array
    slopes: Array
    losses: Array

    @staticmethod
    def empty(rows: int, labels: int, capacity: int) -> Fit:
        each, square = (capacity,), (capacity, capacity)
        shapes = each, each, square, (capacity, labels), square, (labels, capacity), each
        return Fit._make([np.zeros((rows, capacity), np.int8), *(np.zeros(shape) for shape in shapes)])


class Trial(NamedTuple):
    """A newcomer beside the members: its `correlations` with them, its `loadings` on them, what is `left` of its
    product with each label, and the members' `losses` if it were in. `facts` holds its code's sum and scale, and
    its novelty: the share of it that the members do not hold.
    """

    correlations: Array
    loadings: Array
    left: Array
    losses: Array
    products: Array
    facts: Array

    @staticmethod
    def empty(labels: int, capacity: int) -> Trial:
        floats = np.zeros(capacity), np.zeros(capacity), np.zeros(labels), np.zeros(capacity)
        return Trial(*floats, np.zeros(capacity, np.int32), np.zeros(3))


@step
def correlate(rows: Array, bins: Array, table: Array, total: float, scale: float, fit: Fit, trial: Trial) -> None:
    """Fill in a coded column's correlation with each member. The products are whole numbers, and so exact."""
    products, out, codes = trial.products, trial.correlations, fit.codes
    trial.facts[TOTAL], trial.facts[SCALE] = total, scale
    for slot in range(len(out)):
        out[slot] = 0.0
    for first in range(0, len(rows), PRODUCT_ROWS):
        some_rows, some_bins = rows[first : first + PRODUCT_ROWS], bins[first : first + PRODUCT_ROWS]
        for i in range(len(some_rows)):
            row, value = some_rows[i], table[some_bins[i]]
            for slot in range(len(products)):
                products[slot] += value * codes[row, slot]
        for slot in range(len(out)):
            out[slot] += products[slot]
            products[slot] = 0
    for slot in range(len(out)):
        out[slot] = (out[slot] - total * fit.totals[slot] / len(codes)) * scale * fit.scales[slot]


@step
def project(correlations: Array, cross: Array, fit: Fit, trial: Trial) -> float:
    """Fill in the loadings and what is left. Return the newcomer's novelty."""
    loadings, left, novelty = trial.loadings, trial.left, 1.0
    for slot in range(len(loadings)):
        loadings[slot] = 0.0
    for label in range(len(left)):
        left[label] = cross[label]
    for member in range(len(loadings)):
        if fit.inverse[member, member]:
            correlation = correlations[member]
            for slot in range(len(loadings)):
                loadings[slot] += correlation * fit.inverse[member, slot]
    for member in range(len(loadings)):
        loading = loadings[member]
        if loading:
            novelty -= loading * correlations[member]
            for label in range(len(left)):
                left[label] -= loading * fit.cross[member, label]
    trial.facts[NOVELTY] = novelty
    return novelty


@step
def fill_losses(loss_weights: Array, fit: Fit, trial: Trial, weight: float, out: Array) -> None:
    """Fill in each member's loss, with the newcomer in if `weight` is 1 / its novelty, or without it if 0."""
    for slot in range(len(out)):
        out[slot] = 0.0
    for label in range(len(loss_weights)):
        loss_weight, shift = loss_weights[label], trial.left[label] * weight
        for slot in range(len(out)):
            out[slot] += loss_weight * (fit.slopes[label, slot] - shift * trial.loadings[slot]) ** 2
    for slot in range(len(out)):
        diagonal = fit.inverse[slot, slot]
        out[slot] = out[slot] / (diagonal + trial.loadings[slot] ** 2 * weight) if diagonal else 0.0


@step
def add_outer(matrix: Array, column: Array, row: Array, factor: float) -> None:
    for i in range(len(column)):
        if column[i]:
            multiple = column[i] * factor
            for j in range(len(row)):
                matrix[i, j] += multiple * row[j]


@step
def store(slot: int, rows: Array, bins: Array, table: Array, cross: Array, fit: Fit, trial: Trial) -> None:
    """Write the newcomer's code and products into a free slot."""
    if len(rows) < len(fit.codes):
        for row in range(len(fit.codes)):
            fit.codes[row, slot] = 0
    for i in range(len(rows)):
        fit.codes[rows[i], slot] = table[bins[i]]
    for other in range(len(fit.gram)):
        fit.gram[slot, other] = fit.gram[other, slot] = trial.correlations[other]
    for label in range(len(cross)):
        fit.cross[slot, label] = cross[label]
    fit.gram[slot, slot], fit.totals[slot], fit.scales[slot] = 1.0, trial.facts[TOTAL], trial.facts[SCALE]


@step
def enter(slot: int, fit: Fit, trial: Trial) -> None:
    """Take the projected newcomer into the inverse and the slopes."""
    trial.loadings[slot] = -1.0
    add_outer(fit.inverse, trial.loadings, trial.loadings, 1 / trial.facts[NOVELTY])
    add_outer(fit.slopes, trial.left, trial.loadings, -1 / trial.facts[NOVELTY])


@step
def leave(slot: int, loss_weights: Array, fit: Fit, trial: Trial) -> None:
    """Take a member out, leave its slot all zeros, and bring the others' losses up to date."""
    for other in range(len(fit.inverse)):
        trial.loadings[other] = fit.inverse[slot, other]
    for label in range(len(trial.left)):
        trial.left[label] = fit.slopes[label, slot]
    factor = -1 / fit.inverse[slot, slot]
    add_outer(fit.inverse, trial.loadings, trial.loadings, factor)
    add_outer(fit.slopes, trial.left, trial.loadings, factor)
    for other in range(len(fit.inverse)):
        fit.inverse[slot, other] = fit.inverse[other, slot] = fit.gram[slot, other] = fit.gram[other, slot] = 0.0
    for label in range(len(trial.left)):
        fit.slopes[label, slot] = fit.cross[slot, label] = 0.0
    fit.totals[slot] = fit.scales[slot] = 0.0
    fill_losses(loss_weights, fit, trial, 0.0, fit.losses)


@step
def refit(fit: Fit, trial: Trial) -> None:
    """Build the inverse and the slopes again from the exact products, which clears their round-off."""
    for slot in range(len(fit.inverse)):
        for other in range(len(fit.inverse)):
            fit.inverse[slot, other] = 0.0
        for label in range(len(fit.slopes)):
            fit.slopes[label, slot] = 0.0
    for slot in range(len(fit.inverse)):
        if fit.scales[slot]:
            project(fit.gram[slot], fit.cross[slot], fit, trial)
            enter(slot, fit, trial)


def forward_gains(fit: Fit, loss_weights: Array, slots: list[int]) -> list[float]:
    """Pick the members greedily, and return what each added when it was picked. Ties go to the earlier slot listed."""
    gains = np.empty(len(slots))
    _pick_greedily(
        fit.gram[np.ix_(slots, slots)], np.ascontiguousarray(fit.cross[slots] * np.sqrt(loss_weights)), gains
    )
    return list(gains.tolist())


@bare_kernel
def _pick_greedily(gram: Array, cross: Array, gains: Array) -> None:
    """Each pick is projected out of the members that still wait, and marked as `PICKED` on the diagonal."""
    for _ in range(len(gains)):
        best, most = 0, 0.0
        for member in range(len(gains)):
            if gram[member, member] > PICKED:
                explained = 0.0
                for product in cross[member]:
                    explained += product * product
                gains[member] = explained / (gram[member, member] if gram[member, member] > 1e-12 else 1e-12)
                most = gains[member] if gains[member] > most else most
        for member in range(len(gains) - 1, -1, -1):
            if gram[member, member] > PICKED and gains[member] >= most * (1 - 1e-9):
                best = member
        pivot, gram[best, best] = gram[best, best], PICKED
        for member in range(len(gains)):
            if gram[member, member] > PICKED and pivot > 1e-12:
                loading = gram[best, member] / pivot
                for label in range(cross.shape[1]):
                    cross[member, label] -= loading * cross[best, label]
                for other in range(len(gains)):
                    gram[member, other] -= loading * gram[best, other]
