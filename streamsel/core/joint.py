"""The default rule: a feature is worth what it adds to all the members together."""

import math

import numpy as np

from streamsel._jit import int64, step
from streamsel.core.backfitting import refine, remove, remove_spent, residual_chance
from streamsel.core.basis import (
    COPY,
    commit,
    discard,
    fill_ranks,
    first_line,
    measure_term,
    open_term,
    relate_term,
    try_further_terms,
)
from streamsel.core.binning import ORDERED, Binned, Entries, entries_of
from streamsel.core.coding import fit_code, label_spread
from streamsel.core.counting import FEW_LABELS, Counts, PackedLabels, count_column
from streamsel.core.fine import VALUES
from streamsel.core.model import (
    FREEDOM,
    KIN,
    PENDING,
    Model,
    fill_worths,
    group_terms,
    is_significant,
    largest_gain,
    most_alike,
    noise_unit,
)
from streamsel.core.probes import next_best
from streamsel.core.regression import refit
from streamsel.core.screening import RELEVANCE
from streamsel.core.slots import (
    NO_CODE,
    NOBODY,
    Candidate,
    Slots,
    Weighing,
    cheapest,
    exceeds,
    turned_away,
)
from streamsel.core.terms import HEIGHT
from streamsel.data.streams import Array

__all__ = [
    "explained",
    "fill_probe",
    "is_probing",
    "refine",
    "remove",
    "residual_chance",
    "substitute",
    "weakest_member",
    "weigh",
    "withdraw",
]

REFIT_AFTER = 1024
# With many labels, residuals are probed only once they differ enough from the labels to be worth their cost.
# The best of many terms explains this many times what one of noise does.
ENOUGH_EXPLAINED, OVERFIT = 0.3, 4.0
# A column that the probes find this likely is weighed, however little it explains alone.
PROMISING = math.log(0.01)
# Squares that overstate the G statistic by more than this are those of a rare label.
OVERSTATED = 1.5
# A feature with this many times a member's design effect must be significant to take its place.
FAR_SLOWER = 4.0


@step
def explained(model: Model, target: PackedLabels, slots: Slots) -> float:
    """Return the share of the outputs' variance that the members explain."""
    share = 0.0
    for output in range(len(target.squares)):  # Only the rows in which an output is known can be explained.
        share += (
            target.loss_weights[output]
            * (target.squares[output] - model.fit.unexplained[output])
            / target.known[output]
        )
    # A fit that was rebuilt from its columns differs in the last digits.
    return float(np.rint(min(max(share, 0.0), 1.0) * 1e9) / 1e9)


@step
def is_probing(model: Model, target: PackedLabels, slots: Slots) -> bool:
    is_cheap = len(target.numbers) > 0 or len(target.weights) <= FEW_LABELS
    return (
        is_cheap or explained(model, target, slots) - OVERFIT * model.state[FREEDOM] / target.rows >= ENOUGH_EXPLAINED
    )


@step
def fill_probe(model: Model, probe: int, out: Array) -> bool:
    """Copy a probe's values, and tell whether it is in use."""
    for row in range(len(out)):
        out[row] = model.probes.values[row, probe]
    return bool(model.probes.outputs[probe] != NOBODY)


@step
def weigh(
    model: Model, f: Candidate, alpha: float, binned: Binned, target: PackedLabels, counts: Counts, slots: Slots
) -> Weighing:
    """Measure a relevant feature against the members. If it is to be kept, its terms stay on trial.

    A pin is kept, unless it has no code of its own, or must first put out the member that holds what it has.
    """
    weakest = cheapest(model.worths, slots, int64(0)) if f.full else NOBODY
    floor = model.worths[weakest] if weakest != NOBODY and not f.residual < PROMISING else -1.0
    # One that explains less on its own than the weakest member adds is not worth the products.
    if not (len(target.numbers) or exceeds(f.ceiling, floor)):
        return turned_away(NOBODY, weakest, np.nan)
    # A runner-up has been weighed before, and only what the members now leave can change the answer.
    if f.is_waiting and not f.spare and model.state[FREEDOM] and f.residual > 1.5 * PROMISING:
        return turned_away(next_best(model.worths, slots.arrivals, slots.arrivals[:0]), weakest, np.nan)
    column, model.effects[f.slot] = entries_of(binned, f.column), f.effect
    if not exceeds(try_first_term(f, column, binned, target, counts, model, slots, floor), floor):
        withdraw(model)
        return turned_away(NOBODY, weakest, np.nan)
    pending, no_code = int64(1), Weighing(False, NOBODY, NOBODY, NOBODY, NO_CODE, np.nan, NOBODY)
    if not model.terms.scales[model.firsts[f.slot]]:
        withdraw(model)
        return no_code
    novelty = relate_term(pending - 1, column, model)
    group_terms(model.terms, model.groups)
    nearest, likeness = most_alike(f.slot, pending, model, slots)
    is_twin = likeness > 0.1 and has_same_bins(column, slots.bins[nearest], counts.sizes, model.code.steps)
    if novelty <= COPY or (is_twin and not (f.is_pinned and slots.pins[nearest])):
        nearest = unpinned_holder(model, slots) if f.is_pinned and novelty <= COPY else nearest
        withdraw(model)
        return turned_away(nearest, NOBODY, 0.0) if nearest != NOBODY else no_code
    if f.residual == f.residual:
        is_rival = likeness > KIN and (
            f.residual < 3 * PROMISING or exceeds(f.relevance, slots.measures[RELEVANCE, nearest])
        )
        is_rival &= not slots.pins[nearest]
        if is_rival or f.residual < PROMISING:
            pending = try_further_terms(f.slot, nearest if is_rival else NOBODY, pending, column, target, model, slots)
    set_bar(f, alpha, counts, target, model)
    if not f.full:
        fill_slack(f.slot, column.width, counts, target, model)
    fill_worths(pending, target, model, model.tried_worths)
    evidence = model.tried_worths[f.slot] / noise_unit(pending, target, model) / f.effect
    gain, node = largest_gain(f.slot, pending, target, model)
    significant, model.state[PENDING] = is_significant(f.slot, pending, target, model, slots), pending
    if f.spare or f.is_pinned or nearest == NOBODY or (significant and not f.full):  # S7: an empty set takes any.
        return Weighing(significant, NOBODY, NOBODY, NOBODY, evidence, gain, node)
    rival = find_rival(f, pending, target, model, slots)
    if rival == NOBODY or (not (significant or f.full) and f.effect > FAR_SLOWER * model.effects[rival]):
        withdraw(model)
        return Weighing(significant, nearest, weakest, NOBODY, evidence, gain, node)
    if f.full:  # Most lose to a full set, so only the one that is kept pays for this.
        fill_slack(f.slot, column.width, counts, target, model)
    return Weighing(significant, NOBODY, NOBODY, rival, evidence, gain, node)


@step
def withdraw(model: Model) -> None:
    """Free the terms that are on trial."""
    discard(int64(model.state[PENDING]), model)


@step
def unpinned_holder(model: Model, slots: Slots) -> int:
    """Return the unpinned member that has the largest part in the term on trial, if any has a real part."""
    loadings, owners, own = model.trial.loadings[0], model.terms.owners, model.trial.terms[0]
    holder, most = NOBODY, math.sqrt(COPY) * abs(loadings[own])
    for term in range(len(owners)):
        if owners[term] != NOBODY and not slots.pins[owners[term]] and abs(loadings[term]) > most * (1 + 1e-6):
            holder, most = owners[term], abs(loadings[term])
    return holder


@step
def weakest_member(model: Model, slots: Slots) -> int:
    return cheapest(model.worths, slots, int64(0))


@step
def try_first_term(
    f: Candidate,
    column: Entries,
    binned: Binned,
    target: PackedLabels,
    counts: Counts,
    model: Model,
    slots: Slots,
    floor: float,
) -> float:
    """Put a feature's own code on trial, unless it is plainly below `floor`. Return what it explains alone."""
    count_column(binned, f.column, target, counts)
    has_numbers, freedom, first, model.state[PENDING] = len(target.numbers) > 0, 1.0, int64(0), 0
    if not has_numbers:
        freedom = fit_code(binned, f.column, target, counts, model.code)
        alone = explains(model.code.cross, target.loss_weights)
        if not exceeds(alone, floor):
            return alone
    term = model.firsts[f.slot] = open_term(f.slot, freedom, first, model)
    model.state[PENDING] = 1
    if has_numbers:
        first_line(term, column, counts.sizes, target, model)
    else:
        for b in range(column.width):
            model.terms.lines[term, HEIGHT, b] = model.code.table[b]
    measure_term(first, column, model.no_hits if has_numbers else counts.hits, target, model, slots)
    return explains(model.terms.cross[term], target.loss_weights)


@step
def explains(cross: Array, loss_weights: Array) -> float:
    share = 0.0
    for output in range(len(cross)):
        share += loss_weights[output] * cross[output] ** 2
    return share


@step
def has_same_bins(column: Entries, theirs: Array, sizes: Array, seen: Array) -> bool:
    """Tell a rising or falling function of a member: in 99% of the rows, its many bins are the member's."""
    filled, strays = 0, 0
    for b in range(column.width):
        filled, seen[b] = filled + (sizes[b] > 0), -1
    if filled <= 4 or column.kind != ORDERED:
        return False
    for i in range(len(column.rows)):
        b, their_bin = column.bins[i], theirs[column.rows[i]]
        seen[b] = their_bin if seen[b] < 0 else seen[b]
        strays += seen[b] != their_bin
        if 100 * strays > len(column.rows):
            return False
    merged = 0
    for b in range(column.width):
        for lower in range(b):
            merged += 0 <= seen[b] == seen[lower]
    return not merged


@step
def set_bar(f: Candidate, alpha: float, counts: Counts, target: PackedLabels, model: Model) -> None:
    """Set what a feature must reach. Squares overstate the evidence on a rare label, so the G statistic caps them."""
    model.bars[f.slot] = math.log(alpha / f.seen)
    for label in range(len(target.weights)):
        alone = model.terms.cross[model.firsts[f.slot], label] ** 2
        ratio = alone / max(2 * counts.information[label] * target.squares[label], 1e-9)
        model.inflation[f.slot, label] = ratio if ratio > OVERSTATED else 1.0


@step
def fill_slack(slot: int, width: int, counts: Counts, target: PackedLabels, model: Model) -> None:
    for label in range(len(target.weights) if target.fineness != VALUES else 0):
        alone = model.terms.cross[model.firsts[slot], label] ** 2
        model.slack[slot, label] = max(label_spread(label, counts.sizes[:width], counts.hits, target) - alone, 0.0)


@step
def find_rival(f: Candidate, pending: int, target: PackedLabels, model: Model, slots: Slots) -> int:
    """Return the member that would cost least with the newcomer in, if that is less than the newcomer adds.

    While there is room, only a member that would no longer be significant can be a rival.
    """
    worths, gain = model.tried_worths, model.tried_worths[f.slot]
    for slot in range(len(worths)):
        if (
            slots.arrivals[slot]
            and not slots.pins[slot]
            and (
                not exceeds(gain, worths[slot]) or (not f.full and is_significant(slot, pending, target, model, slots))
            )
        ):
            worths[slot] = np.inf
    return cheapest(worths, slots, f.protected)


@step
def substitute(
    model: Model,
    f: Candidate,
    weighing: Weighing,
    column: Entries,
    counts: Counts,
    target: PackedLabels,
    slots: Slots,
    out: Array,
) -> int:
    """Keep the feature just weighed, and remove the members that it replaces. List their slots; return their count."""
    commit(int64(model.state[PENDING]), column, model)
    fill_ranks(f.slot, column, counts.sizes, target, model)
    if f.entry % REFIT_AFTER == 0:
        refit(target.squares, model.terms, model.fit, model.trial)
    count = int64(weighing.rival != NOBODY)
    out[0] = weighing.rival
    remove(model, weighing.rival, target, slots)
    return count if f.spare or f.full else remove_spent(f.slot, f.protected, count, target, model, slots, out)
