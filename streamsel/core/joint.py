"""The default rule: a feature is worth what it adds to all the members together."""

import math

import numpy as np

from streamsel._jit import bare_kernel, int64, step
from streamsel._reference import by_reference
from streamsel.core import residuals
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
    STALE,
    Model,
    fill_worths,
    group_terms,
    is_significant,
    most_alike,
    noise_unit,
    noise_variance,
    weighted,
)
from streamsel.core.regression import leave, refit
from streamsel.core.screening import RELEVANCE
from streamsel.core.slots import NO_CODE, NOBODY, Candidate, Slots, Weighing, cheapest, exceeds, unpack
from streamsel.core.terms import HEIGHT, clear_codes, involves
from streamsel.data.streams import Array

REFIT_AFTER = 1024
# With many labels, residuals are probed only once they differ enough from the labels to be worth their cost.
# The best of many terms explains this many times what one of noise does.
ENOUGH_EXPLAINED, OVERFIT = 0.3, 4.0
# A column that the probes find this likely is weighed, however little it explains alone.
PROMISING = math.log(0.01)
# Squares that overstate the G statistic by more than this are those of a rare label.
OVERSTATED = 1.5


@step
def explained(model: Model, target: PackedLabels, slots: Slots) -> float:
    """Return the share of the outputs' variance that the members explain."""
    share = weighted(target.squares, target.loss_weights) - weighted(model.fit.unexplained, target.loss_weights)
    # A fit that was rebuilt from its columns differs in the last digits.
    return float(np.rint(min(max(share, 0.0), 1.0) * 1e9) / 1e9)


@step
def is_probing(model: Model, target: PackedLabels, slots: Slots) -> bool:
    is_cheap = len(target.numbers) > 0 or len(target.weights) <= FEW_LABELS
    return (
        is_cheap or explained(model, target, slots) - OVERFIT * model.state[FREEDOM] / target.rows >= ENOUGH_EXPLAINED
    )


@step
def residual_chance(model: Model, column: Entries, target: PackedLabels, slots: Slots) -> float:
    """Return the log of how likely noise is to look as good on what the members leave."""
    if model.state[STALE]:
        terms, fit = model.terms, model.fit
        residuals.build_probes(model.squares, model.worths, model.ranks, target, terms, fit, slots, model.probes)
        model.state[STALE] = False
    return residuals.residual_chance(column, model.probes)


@step
def weigh(
    model: Model, f: Candidate, alpha: float, binned: Binned, target: PackedLabels, counts: Counts, slots: Slots
) -> Weighing:
    """Measure a relevant feature against the members. If it is to be kept, its terms stay on trial."""
    weakest = cheapest(model.worths, slots.arrivals, int64(0)) if f.full else NOBODY
    floor = model.worths[weakest] if weakest != NOBODY and not f.residual < PROMISING else -1.0
    # One that explains less on its own than the weakest member adds is not worth the products.
    if not (len(target.numbers) or exceeds(f.ceiling, floor)):
        return Weighing(False, NOBODY, weakest, NOBODY, 0.0)
    # A runner-up has been weighed before, and only what the members now leave can change the answer.
    if f.is_waiting and not f.spare and model.state[FREEDOM] and f.residual > 1.5 * PROMISING:
        return Weighing(False, cheapest(model.worths, slots.arrivals, int64(0)), weakest, NOBODY, 0.0)
    column = entries_of(binned, f.column)
    if not exceeds(try_first_term(f, column, binned, target, counts, model, slots, floor), floor):
        discard(int64(model.state[PENDING]), model)
        return Weighing(False, NOBODY, weakest, NOBODY, 0.0)
    pending = int64(1)
    if not model.terms.scales[model.firsts[f.slot]]:
        discard(pending, model)
        return Weighing(False, NOBODY, NOBODY, NOBODY, NO_CODE)
    novelty = relate_term(pending - 1, column, model)
    group_terms(model.terms, model.groups)
    nearest, likeness = most_alike(f.slot, pending, model, slots)
    if novelty <= COPY or (
        likeness > 0.1 and has_same_bins(column, slots.bins[nearest], counts.sizes, model.code.steps)
    ):
        discard(pending, model)
        return Weighing(False, nearest, NOBODY, NOBODY, 0.0)
    if f.residual == f.residual:
        is_rival = likeness > KIN and (
            f.residual < 3 * PROMISING or exceeds(f.relevance, slots.measures[RELEVANCE, nearest])
        )
        if is_rival or f.residual < PROMISING:
            pending = try_further_terms(f.slot, nearest if is_rival else NOBODY, pending, column, target, model, slots)
    set_bar(f, alpha, counts, target, model)
    if not f.full:
        fill_slack(f.slot, column.width, counts, target, model)
    fill_worths(pending, target, model, model.tried_worths)
    evidence = model.tried_worths[f.slot] / noise_unit(pending, target, model)
    significant, model.state[PENDING] = is_significant(f.slot, pending, target, model, slots), pending
    if f.spare or nearest == NOBODY or (significant and not f.full):  # S7: an empty set takes any relevant feature.
        return Weighing(significant, NOBODY, NOBODY, NOBODY, evidence)
    rival = find_rival(f, pending, target, model, slots)
    if rival == NOBODY:
        discard(pending, model)
        return Weighing(significant, nearest, weakest, NOBODY, evidence)
    if f.full:  # Most lose to a full set, so only the one that is kept pays for this.
        fill_slack(f.slot, column.width, counts, target, model)
    return Weighing(significant, NOBODY, NOBODY, rival, evidence)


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
        if slots.arrivals[slot] and (
            not exceeds(gain, worths[slot]) or (not f.full and is_significant(slot, pending, target, model, slots))
        ):
            worths[slot] = np.inf
    return cheapest(worths, slots.arrivals, f.protected)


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
            is_open = slot != newcomer and model.groups[slot, -1] > 0
            is_spent = is_open and not is_significant(slot, int64(0), target, model, slots)
            model.tried_worths[slot] = model.worths[slot] if is_spent else np.inf
        leaver = cheapest(model.tried_worths, slots.arrivals, protected)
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
    prune(target, model, slots)
    none = int64(0)
    for turn in range(len(out)):
        slot = out[turn] = residuals.next_best(model.worths, slots.arrivals, out[:turn])
        if slot == NOBODY:
            break
        unpack(slot, slots, room)
        column = entries_of(room, none)
        model.state[STALE] *= turn == 0  # One set of probes serves the round, since every term is checked.
        residual_chance(model, column, target, slots)
        commit(try_further_terms(slot, none + NOBODY, none, column, target, model, slots), column, model)
    remove(model, int64(NOBODY), target, slots)
    return none if fill else remove_spent(int64(NOBODY), protected, none, target, model, slots, out)


@step
def prune(target: PackedLabels, model: Model, slots: Slots) -> None:
    """Drop each further term that explains no more of any output than its freedom would."""
    terms, fit = model.terms, model.fit
    for term in range(len(terms.owners)):
        if terms.owners[term] != NOBODY and model.firsts[terms.owners[term]] != term:
            pays = False
            for output in range(len(target.squares)):
                needed = (terms.freedoms[term] + 4) * noise_variance(output, int64(0), target, model)
                pays |= (
                    target.loss_weights[output] > 0 and fit.slopes[term, output] ** 2 > needed * fit.inverse[term, term]
                )
            if not pays:
                clear_codes(term, terms, slots, model.trial.rows)
                leave(term, terms, fit, model.trial)
                model.state[STALE] = True
