"""Least squares of the outputs on the terms, kept up to date by rank-one changes of the inverse Gram matrix.

A free term is all zeros in the inverse and the slopes, so no loop needs to skip it. Every loop adds a multiple of one
vector to another, which vectorises without changing the order of any sum.
"""

import math
from typing import NamedTuple

import numpy as np

from streamsel._jit import bare_kernel, int64, small_step, step
from streamsel.core.counting import LANES
from streamsel.core.slots import NOBODY
from streamsel.core.terms import TURNS, Terms, span
from streamsel.data.streams import Array

MOST_PENDING, MOST_TERMS = 8, 16


class Fit(NamedTuple):
    """The `inverse` of the terms' Gram matrix, the `slopes[term, output]`, and each output's `unexplained` squares."""

    inverse: Array
    slopes: Array
    unexplained: Array

    @staticmethod
    def empty(squares: Array, capacity: int) -> Fit:
        return Fit(np.zeros((capacity, capacity)), np.zeros((capacity, len(squares))), squares.copy())


class Trial(NamedTuple):
    """Terms that are tried and not yet in the fit, made orthonormal by Gram-Schmidt.

    With them in, the inverse would gain the outer product of each one's `loadings`, and the slopes would lose that
    of its `loadings` and what is `left` of its products with the outputs. The last five are room to work.
    """

    terms: Array
    values: Array
    loadings: Array
    left: Array
    products: Array
    rows: Array
    block: Array
    solved: Array
    sums: Array

    @staticmethod
    def empty(rows: int, outputs: int, capacity: int) -> Trial:
        lists = np.zeros(MOST_PENDING, np.int64), np.zeros((MOST_PENDING, rows), np.int16)
        vectors = np.zeros((MOST_PENDING, capacity)), np.zeros((MOST_PENDING, outputs)), np.zeros(capacity, np.int32)
        return Trial(
            *lists,
            *vectors,
            np.zeros(rows + 1, np.uint32),
            np.zeros((MOST_TERMS, MOST_TERMS)),
            np.zeros((MOST_TERMS, outputs)),
            np.zeros((TURNS, LANES), np.int32),
        )


@small_step
def add_multiple(out: Array, vector: Array, factor: float) -> None:
    if factor:
        for i in range(len(out)):
            out[i] += factor * vector[i]


@step
def project(pending: int, terms: Terms, fit: Fit, trial: Trial) -> float:
    """Orthonormalise a tried term against the fit and those tried before. Return the share of it that is new."""
    term, top = trial.terms[pending], span(terms.owners)
    correlations, loadings, left = terms.gram[term], trial.loadings[pending], trial.left[pending]
    for other in range(len(loadings)):
        loadings[other] = 0.0
    for other in range(top):
        if fit.inverse[other, other]:
            add_multiple(loadings[:top], fit.inverse[other], correlations[other])
    for earlier in range(pending):
        overlap = 0.0
        for other in range(top):
            overlap += trial.loadings[earlier, other] * correlations[other]
        add_multiple(loadings[:top], trial.loadings[earlier], overlap)
    novelty = 1.0
    for output in range(len(left)):
        left[output] = terms.cross[term, output]
    for other in range(top):
        novelty -= loadings[other] * correlations[other]
        add_multiple(left, terms.cross[other], -loadings[other])
    loadings[term], scale = -1.0, 1 / math.sqrt(max(novelty, 1e-12))
    for other in range(top):
        loadings[other] *= scale
    for output in range(len(left)):
        left[output] *= scale
    return novelty


@step
def update(loadings: Array, left: Array, sign: float, fit: Fit) -> None:
    for term in range(len(loadings)):
        add_multiple(fit.inverse[term, : len(loadings)], loadings, sign * loadings[term])
        add_multiple(fit.slopes[term], left, -sign * loadings[term])
    for output in range(len(left)):
        fit.unexplained[output] -= sign * left[output] ** 2


@step
def leave(term: int, terms: Terms, fit: Fit, trial: Trial) -> None:
    """Take a term out of the fit, and free it. Nothing may be on trial."""
    loadings, left, scale = trial.loadings[0, : span(terms.owners)], trial.left[0], fit.inverse[term, term] ** -0.5
    for other in range(len(loadings)):
        loadings[other] = fit.inverse[term, other] * scale
    for output in range(len(left)):
        left[output] = -fit.slopes[term, output] * scale
    update(loadings, left, -1.0, fit)
    for other in range(len(loadings)):
        fit.inverse[term, other] = fit.inverse[other, term] = 0.0
    for output in range(len(left)):
        fit.slopes[term, output] = 0.0
    terms.owners[term] = NOBODY


@step
def refit(squares: Array, terms: Terms, fit: Fit, trial: Trial) -> float:
    """Build the fit again from the exact products, which clears its round-off. Return the least novelty."""
    for term in range(len(fit.inverse)):
        for other in range(len(fit.inverse)):
            fit.inverse[term, other] = 0.0
        for output in range(len(squares)):
            fit.slopes[term, output], fit.unexplained[output] = 0.0, squares[output]
    least = 1.0
    for term in range(len(fit.inverse)):
        if terms.owners[term] != NOBODY:
            trial.terms[0] = term
            least = min(least, project(int64(0), terms, fit, trial))
            update(trial.loadings[0, : span(terms.owners)], trial.left[0], 1.0, fit)
    return least


@step
def drop_squares(group: Array, pending: int, fit: Fit, trial: Trial, out: Array) -> None:
    """Fill in what each output would lose without a group of terms, with the tried ones in (by Cholesky)."""
    block, solved = trial.block, trial.solved
    for output in range(len(out)):
        out[output] = 0.0
    for i in range(len(group)):
        row = solved[i]
        for output in range(len(out)):
            row[output] = fit.slopes[group[i], output]
        for tried in range(pending):
            add_multiple(row, trial.left[tried], -trial.loadings[tried, group[i]])
        for j in range(i + 1):
            entry = fit.inverse[group[i], group[j]]
            for tried in range(pending):
                entry += trial.loadings[tried, group[i]] * trial.loadings[tried, group[j]]
            for earlier in range(j):
                entry -= block[i, earlier] * block[j, earlier]
            block[i, j] = entry / block[j, j] if j < i else math.sqrt(max(entry, 1e-12))
            if j < i:
                add_multiple(row, solved[j], -block[i, j])
        scale = 1 / block[i, i]
        for output in range(len(out)):
            row[output] *= scale
            out[output] += row[output] ** 2


def forward_gains(terms: Terms, loss_weights: Array, order: Array, slots: list[int]) -> list[float]:
    """Return what each member adds in a forward selection. Ties go to the earlier slot listed.

    `order` lists the terms in use. A product counts for the last of its members.
    """
    places = np.zeros(max(slots, default=0) + 1, np.int64)
    places[slots] = np.arange(len(slots))
    involved = np.vstack([terms.owners[order], terms.partners[order].T])
    needs = places[np.where(involved == NOBODY, involved[0], involved)]
    gains = np.full(len(slots), -1.0)
    cross = np.ascontiguousarray(terms.cross[order] * np.sqrt(loss_weights))
    room = np.empty((MOST_TERMS, len(order) + cross.shape[1])), np.empty((len(slots), MOST_TERMS + 1), np.int64)
    _forward_selection(np.hstack([terms.gram[np.ix_(order, order)], cross]), needs.copy(), *room, gains)
    return list(gains.tolist())


@bare_kernel
def _forward_selection(matrix: Array, needs: Array, room: Array, groups: Array, gains: Array) -> None:
    """`matrix` has each term's products with the terms, then the outputs. Each pick is eliminated from the others."""
    count = len(matrix)
    for _ in range(len(gains)):
        for member in range(len(gains)):
            groups[member, -1] = 0
        for term in range(count):
            member, is_last = NOBODY, True
            for needed in needs[:, term]:
                if gains[needed] < 0 and needed != member:
                    member, is_last = needed, member == NOBODY and is_last
            if member != NOBODY and is_last:
                groups[member, groups[member, -1]] = term
                groups[member, -1] += 1
        best, most = NOBODY, -1.0
        for member in range(len(gains)):
            if gains[member] < 0:
                gain = _block_gain(matrix, groups[member, : groups[member, -1]], room)
                if gain > most + 1e-9 * abs(most):
                    best, most = member, gain
        gains[best] = most
        for term in groups[best, : groups[best, -1]]:
            for other in range(count):
                if other != term and matrix[other, other] > 0 and matrix[term, term] > 1e-12:
                    add_multiple(matrix[other], matrix[term], -matrix[term, other] / matrix[term, term])
            matrix[term, term] = 0.0


@step
def _block_gain(matrix: Array, group: Array, room: Array) -> float:
    """Return what a group of terms explains, by Gaussian elimination on a copy of their products."""
    size, outputs, gain = len(group), matrix.shape[1] - len(matrix), 0.0
    for i in range(size):
        row = room[i, : size + outputs]
        for j in range(size):
            row[j] = matrix[group[i], group[j]]
        for output in range(outputs):
            row[size + output] = matrix[group[i], len(matrix) + output]
        for j in range(i):
            add_multiple(row, room[j], -row[j] / max(room[j, j], 1e-12))
        for output in range(outputs):
            gain += row[size + output] ** 2 / max(row[i], 1e-12)
    return gain
