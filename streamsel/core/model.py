"""The joint rule's additive model: what each member is worth in it, and whether that is beyond chance."""

import math
from typing import NamedTuple

import numpy as np

from streamsel._jit import small_step, step
from streamsel.core.binning import MOST_BINS
from streamsel.core.coding import Code
from streamsel.core.counting import PackedLabels
from streamsel.core.fine import VALUES
from streamsel.core.information import critical_statistic
from streamsel.core.probes import Probes
from streamsel.core.regression import MOST_TERMS, Fit, Trial, drop_squares
from streamsel.core.slots import NOBODY, Slots
from streamsel.core.terms import Terms
from streamsel.data.streams import Array

# `state` says whether the probes are of an earlier fit, how many terms are on trial, and the freedom of all terms.
STALE, PENDING, FREEDOM = range(3)
# Each further degree of freedom costs a member this many units of noise, as in Mallows's Cp.
PENALTY = 2.0
# Least squares fits a 0/1 label only roughly, so what seems left of its variance is not believed below this share.
LEAST_UNKNOWN = 0.05
# A feature that is much like one member must add this share of what it explains alone: on labels, and on numbers.
FRESH_ON_LABELS, FRESH_ON_NUMBERS = 0.03, 0.003
# Features whose codes share this much of their variance may be two views of one quantity.
KIN = 0.25
# Such a one could be holding products that the other lacks, so its products count only from this share of what is left.
KIN_SHARE = 0.04


class Model(NamedTuple):
    """The terms and their fit. For each slot: its `firsts` term, its `ranks` by bin, and the log chance in `bars`
    that it must reach, with all variances taken `effects` times as large, and each label's `inflation` times. Among
    many labels, of which few are probed, `slack` is what its bins explain of each and its code does not: a noisy copy
    can seem to add that.

    `worths` follow from the fit. `groups` lists each slot's terms, with their count last. The rest is room to work.
    """

    terms: Terms
    fit: Fit
    firsts: Array
    ranks: Array
    bars: Array
    effects: Array
    inflation: Array
    slack: Array
    worths: Array
    groups: Array
    state: Array
    probes: Probes
    trial: Trial
    code: Code
    tried_worths: Array
    squares: Array
    by_node: Array
    subgroup: Array
    no_hits: Array

    @staticmethod
    def empty(target: PackedLabels, slots: int, capacity: int) -> Model:
        rows, labels, outputs = target.rows, len(target.weights), len(target.squares)
        return Model(
            Terms.empty(rows, outputs, capacity),
            Fit.empty(target.squares, capacity),
            np.zeros(slots, np.int64),
            np.zeros((slots, MOST_BINS), np.int8),
            np.zeros(slots),
            np.ones(slots),
            np.ones((slots, labels), np.float32),
            np.zeros((slots, labels), np.float32),
            np.zeros(slots),
            np.zeros((slots, MOST_TERMS + 1), np.int64),
            np.array([1.0, 0.0, 0.0]),
            Probes.empty(rows, capacity),
            Trial.empty(rows, outputs, capacity),
            Code.empty(labels),
            np.zeros(slots),
            np.zeros(outputs),
            np.zeros((2, target.nodes.max() + 1)),
            np.zeros(MOST_TERMS, np.int64),
            np.zeros((0, 0)),
        )


@step
def group_terms(terms: Terms, groups: Array) -> float:
    """List each slot's terms, and return the degrees of freedom of all."""
    for slot in range(len(groups)):
        groups[slot, -1] = 0
    freedom = 0.0
    for term in range(len(terms.owners)):
        if terms.owners[term] != NOBODY:
            freedom += terms.freedoms[term]
            for slot in (terms.owners[term], terms.partners[term, 0], terms.partners[term, 1]):
                if slot != NOBODY:
                    groups[slot, groups[slot, -1]] = term
                    groups[slot, -1] += 1
    return freedom


@small_step
def noise_variance(output: int, pending: int, target: PackedLabels, model: Model) -> float:
    """Return an output's residual variance, with the terms on trial in."""
    unexplained = model.fit.unexplained[output]
    for tried in range(pending):
        unexplained -= model.trial.left[tried, output] ** 2
    least = LEAST_UNKNOWN if output < len(target.weights) else 1e-6
    effect = target.effects[output]
    spare = max(target.rows - effect * (1 + model.state[FREEDOM]), target.rows / 4)
    return float(effect * max(unexplained / spare, least * target.squares[output] / target.rows))


@step
def noise_unit(pending: int, target: PackedLabels, model: Model) -> float:
    """Return the share of the outputs that one term of noise explains."""
    unit = 1e-300
    for output in range(len(target.squares)):
        unit += target.loss_weights[output] * noise_variance(output, pending, target, model)
    return unit


@step
def weighted(squares: Array, loss_weights: Array) -> float:
    total = 0.0
    for output in range(len(squares)):
        total += loss_weights[output] * squares[output]
    return total


@step
def freedom_of(group: Array, terms: Terms) -> float:
    freedom = 0.0
    for term in group:
        freedom += terms.freedoms[term]
    return freedom


@step
def fill_worths(pending: int, target: PackedLabels, model: Model, out: Array) -> None:
    """Fill in what the fit would lose without each slot's terms, less what their freedom gives to noise.

    Beside one term on trial, a member that is sure to be worth more than that gets only a lower bound.
    """
    groups, terms, fit, trial, squares = model.groups, model.terms, model.fit, model.trial, model.squares
    freedom, unit, largest, gain = group_terms(terms, groups), 0.0, 0.0, 0.0
    if not pending:
        model.state[FREEDOM] = freedom
    for output in range(len(squares)):
        noise = target.loss_weights[output] * noise_variance(output, pending, target, model)
        unit, largest = unit + noise, max(largest, noise)
        gain += target.loss_weights[output] * trial.left[0, output] ** 2
    largest *= target.fineness == VALUES  # Elsewhere nearly all shapes are bends, which are shrunk already.
    for slot in range(len(out)):
        out[slot], size, term = 0.0, groups[slot, -1], groups[slot, 0]
        if size == 1 and pending == 1 and fit.inverse[term, term]:
            diagonal, loading = fit.inverse[term, term], abs(trial.loadings[0, term])
            root = math.sqrt(model.worths[slot] * diagonal) - loading * math.sqrt(gain)  # The triangle inequality.
            price = model.effects[slot] * largest * (terms.freedoms[term] - 1)
            out[slot] = max(root, 0.0) ** 2 / (diagonal + loading**2) - PENALTY * price
            if out[slot] > 1.01 * gain:
                continue
        if size:
            drop_squares(groups[slot, :size], pending, fit, trial, squares)
            # A term takes noise from every output, and its shape was chosen on one.
            price = (size - 1) * unit + (freedom_of(groups[slot, :size], terms) - size) * largest
            loss = weighted(squares, target.loss_weights)
            out[slot] = max(loss - PENALTY * model.effects[slot] * price, loss / 100, 1e-300)


@step
def largest_gain(slot: int, pending: int, target: PackedLabels, model: Model) -> tuple[float, int]:
    """Return the share of a label or target that a slot's terms add to the others', where that counts most."""
    gains, wholes, best = model.by_node[0], model.by_node[1], 0
    drop_squares(model.groups[slot, : model.groups[slot, -1]], pending, model.fit, model.trial, model.squares)
    for node in range(len(gains)):
        gains[node] = wholes[node] = 0.0
    for output in range(len(model.squares)):
        gains[target.nodes[output]] += target.loss_weights[output] * model.squares[output] / target.known[output]
        wholes[target.nodes[output]] += target.loss_weights[output] * target.squares[output]
    for node in range(len(gains)):
        best = node if gains[node] > gains[best] * (1 + 1e-6) or not wholes[best] else best
    # A fit that was rebuilt from its columns differs in the last digits.
    return float(np.rint(min(gains[best] / max(wholes[best], 1e-300), 1.0) * 1e7) / 1e7), best


@step
def most_alike(slot: int, pending: int, model: Model, slots: Slots) -> tuple[int, float]:
    """Return the member whose first term is most like a slot's, and the square of their correlation."""
    nearest, likeness, gram, own = NOBODY, -1.0, model.terms.gram, model.firsts[slot]
    for other in range(len(slots.arrivals)):
        if other != slot and model.groups[other, -1]:
            theirs = model.firsts[other]
            squared = (gram[theirs, own] if pending and theirs == model.trial.terms[0] else gram[own, theirs]) ** 2
            if squared > likeness:
                nearest, likeness = other, squared
    return nearest, max(likeness, 0.0)


@step
def is_significant(slot: int, pending: int, target: PackedLabels, model: Model, slots: Slots) -> bool:
    """Tell whether a slot's terms together, given all others, explain some output beyond chance.

    The test of relevance has kept noise out. The full bar is for the many copies that a member may have.
    """
    group, (nearest, likeness) = model.groups[slot, : model.groups[slot, -1]], most_alike(slot, pending, model, slots)
    bar = model.bars[slot] * (1.0 if likeness > KIN else 0.6) - target.log_tests
    count = 0
    for term in group:
        model.subgroup[count] = term
        count += model.terms.partners[term, 0] == NOBODY
    share = KIN_SHARE if likeness > KIN and count < len(group) else 0.0
    if clears(group, slot, bar, nearest, likeness, share, pending, target, model):
        return True
    return count < len(group) and clears(
        model.subgroup[:count], slot, bar, nearest, likeness, 0.0, pending, target, model
    )


@step
def clears(
    group: Array,
    slot: int,
    bar: float,
    nearest: int,
    likeness: float,
    share: float,
    pending: int,
    target: PackedLabels,
    model: Model,
) -> bool:
    """Wald's test of a group of terms on each output. It must also explain a `share` of what is left."""
    squares, labels, alone = model.squares, len(target.weights), model.terms.cross[model.firsts[slot]]
    drop_squares(group, pending, model.fit, model.trial, squares)
    critical = model.effects[slot] * critical_statistic(bar, freedom_of(group, model.terms))
    for output in range(len(squares)):
        fresh = (FRESH_ON_LABELS if output < labels else FRESH_ON_NUMBERS) * likeness * alone[output] ** 2
        if target.loss_weights[output] and squares[output] > max(fresh, target.least[output]):
            variance = noise_variance(output, pending, target, model)
            if output < labels and model.inflation[slot, output] > 1:
                variance = model.inflation[slot, output] * target.effects[output] * target.squares[output] / target.rows
            slack = model.slack[nearest, output] if output < labels and likeness > KIN / 4 else 0.0
            if squares[output] > max(critical, share * target.rows / target.effects[output]) * variance + slack:
                return True
    return False
