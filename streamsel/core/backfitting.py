"""Keep the joint rule's fit in order: probe its residuals, refine its terms, and take members out."""

import numpy as np

from streamsel._jit import bare_kernel, int64, step
from streamsel._reference import by_reference
from streamsel.core import residuals
from streamsel.core.basis import (
    commit,
    try_further_terms,
)
from streamsel.core.binning import Binned, Entries, entries_of
from streamsel.core.counting import PackedLabels
from streamsel.core.model import (
    STALE,
    Model,
    fill_worths,
    group_terms,
    is_significant,
    largest_gain,
    noise_variance,
)
from streamsel.core.regression import leave
from streamsel.core.slots import (
    NOBODY,
    Finding,
    Slots,
    cheapest,
    unpack,
)
from streamsel.core.terms import clear_codes, involves
from streamsel.data.streams import Array


@step
def residual_chance(model: Model, column: Entries, target: PackedLabels, slots: Slots) -> Finding:
    """Find how likely noise is to look as good on what the members leave."""
    if model.state[STALE]:
        terms, fit = model.terms, model.fit
        residuals.build_probes(model.squares, model.worths, model.ranks, target, terms, fit, slots, model.probes)
        model.state[STALE] = False
    return residuals.residual_chance(column, model.probes)


@step
def remove(model: Model, slot: int, target: PackedLabels, slots: Slots) -> None:
    """Take out the terms of a member, if one is named, and bring the worths up to date."""
    terms = model.terms
    for term in range(len(terms.owners) if slot != NOBODY else 0):
        if terms.owners[term] != NOBODY and involves(term, slot, terms):
            clear_codes(term, terms, slots, model.trial.rows)
            leave(term, terms, model.fit, model.trial)
    fill_worths(int64(0), target, model, model.worths)
    model.state[STALE] = True


@bare_kernel
def retract(model: Model, slot: int, target: PackedLabels, slots: Slots) -> None:
    remove(by_reference(model), slot, by_reference(target), by_reference(slots))


@step
def remove_spent(
    newcomer: int, protected: int, count: int, target: PackedLabels, model: Model, slots: Slots, out: Array
) -> int:
    """Remove the members that are no longer significant, cheapest first, and add their slots to the list."""
    while True:
        for slot in range(len(model.worths)):
            is_open = slot != newcomer and model.groups[slot, -1] > 0 and not slots.pins[slot]
            is_spent = is_open and not is_significant(slot, int64(0), target, model, slots)
            model.tried_worths[slot] = model.worths[slot] if is_spent else np.inf
        leaver = cheapest(model.tried_worths, slots, protected)
        if leaver == NOBODY:
            return count
        remove(model, leaver, target, slots)
        out[count], count = leaver, count + 1


@step
def refine(
    model: Model, fill: bool, protected: int, room: Binned, target: PackedLabels, slots: Slots, out: Array
) -> int:
    """Backfit: drop the terms that no longer pay, and let each member, best first, take those that now do.

    Without k, remove the members that this leaves insignificant. List their slots, and return their count.
    """
    changes = prune(target, model, slots)
    none = int64(0)
    for turn in range(len(out)):
        slot = out[turn] = residuals.next_best(model.worths, slots.arrivals, out[:turn])
        if slot == NOBODY:
            break
        unpack(slot, slots, room)
        column = entries_of(room, none)
        model.state[STALE] *= turn == 0  # One set of probes serves the round, since every term is checked.
        residual_chance(model, column, target, slots)
        added = try_further_terms(slot, none + NOBODY, none, column, target, model, slots)
        commit(added, column, model)
        changes += added
    is_stale = changes > 0 or model.state[STALE] > 0
    remove(model, int64(NOBODY), target, slots)
    model.state[STALE] = is_stale  # On many rows, probes are the dearest part.
    return none if fill else remove_spent(int64(NOBODY), protected, none, target, model, slots, out)


@step
def prune(target: PackedLabels, model: Model, slots: Slots) -> int:
    """Drop each further term that explains no more of any output than its freedom would. Return how many."""
    terms, fit, count = model.terms, model.fit, 0
    for term in range(len(terms.owners)):
        if terms.owners[term] != NOBODY and model.firsts[terms.owners[term]] != term:
            pays = False
            for output in range(len(target.squares)):
                variance = model.effects[terms.owners[term]] * noise_variance(output, int64(0), target, model)
                needed = (terms.freedoms[term] + 4) * variance
                pays |= (
                    target.loss_weights[output] > 0 and fit.slopes[term, output] ** 2 > needed * fit.inverse[term, term]
                )
            if not pays:
                clear_codes(term, terms, slots, model.trial.rows)
                leave(term, terms, fit, model.trial)
                model.state[STALE], count = True, count + 1
    return count


@bare_kernel
def fill_gains(model: Model, target: PackedLabels, out: Array) -> None:
    """Fill in each slot's largest gain beyond the others, and its node."""
    gains_by_slot(by_reference(model), by_reference(target), out)


@step
def gains_by_slot(model: Model, target: PackedLabels, out: Array) -> None:
    group_terms(model.terms, model.groups)
    for slot in range(len(out)):
        if model.groups[slot, -1]:
            out[slot, 0], out[slot, 1] = largest_gain(slot, int64(0), target, model)
