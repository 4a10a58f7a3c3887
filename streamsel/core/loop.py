"""The significance, relevance and redundancy-substitution loop (steps S5 to S12 of the patent)."""

import math
from typing import NamedTuple

import numpy as np

from streamsel._jit import bare_kernel, by_type, step
from streamsel.core import joint, pairwise
from streamsel.core.binning import IDENTIFIER, Binned
from streamsel.core.counting import Counts, PackedLabels
from streamsel.core.decisions import OUTCOMES, Outcome
from streamsel.core.screening import CEILING, CHANCE, RELEVANCE
from streamsel.core.slots import NOBODY, Candidate, Slots
from streamsel.data.streams import Array

SIGNIFICANT, ADDED, SUBSTITUTED, IRRELEVANT, REDUNDANT, OUTRANKED, CONSTANT, NUMBERS_ROWS, _ = range(len(OUTCOMES))
assert OUTCOMES[NUMBERS_ROWS] is Outcome.IDENTIFIER
# A tally counts each outcome, and then these.
SEEN, RELEVANT, MEMBERS, LOGGED, TALLIES = range(len(OUTCOMES), len(OUTCOMES) + 5)

Rule = joint.Joint | pairwise.Pairwise
weigh = by_type({joint.Joint: joint.weigh, pairwise.Pairwise: pairwise.weigh})
substitute = by_type({joint.Joint: joint.substitute, pairwise.Pairwise: pairwise.substitute})
explained = by_type({joint.Joint: joint.explained, pairwise.Pairwise: pairwise.explained})


class Bars(NamedTuple):
    """The settings as numbers. `fill` says that spare places are to be filled, `by_chance` that `alpha` applies."""

    places: int
    fill: bool
    by_chance: bool
    alpha: float
    delta: float


class DecisionLog(NamedTuple):
    """Each column's outcome and the arrival of the member responsible, and (column, arrival) for each that left.

    `explained` is filled in only for the columns that were kept.
    """

    outcomes: Array
    members: Array
    explained: Array
    removals: Array

    @staticmethod
    def empty(columns: int, members: int) -> DecisionLog:
        removals = np.empty((columns + members, 2), np.int64)
        return DecisionLog(np.empty(columns, np.uint8), np.empty(columns, np.int64), np.empty(columns), removals)


@step
def is_relevant(relevance: float, chance: float, share: float, bars: Bars) -> bool:
    """The bar on chance rises as the `share` of relevant arrivals falls, so that endless noise lets almost none in."""
    if not (relevance > bars.delta and chance == chance):
        return False
    return not bars.by_chance or (chance < 0 and chance <= math.log(bars.alpha * share * (0.1 + 0.9 * share)))


@bare_kernel
def run(
    rule: Rule,
    slots: Slots,
    tally: Array,
    bars: Bars,
    target: PackedLabels,
    counts: Counts,
    leavers: Array,
    binned: Binned,
    measures: Array,
    start: int,
    done: int,
    log: DecisionLog,
) -> int:
    """Fill the log of the screened columns from `start`. Return how many are `done`: all, unless slots run out.

    The patent asks about significance (S8) before relevance (S9). Under both rules a significant feature is a
    relevant one, so the cheap question comes first. An empty set (S6, S7) needs no case of its own.
    """
    for at in range(done, len(log.outcomes)):  # S5, S12
        if tally[MEMBERS] == len(slots.arrivals):
            return at
        column = start + at
        tally[SEEN] += 1
        relevance, chance, member = measures[RELEVANCE, column], measures[CHANCE, column], 0
        if not is_relevant(relevance, chance, (tally[RELEVANT] + 1) / tally[SEEN], bars):  # S7, S9
            useless = NUMBERS_ROWS if binned.kinds[column] == IDENTIFIER else CONSTANT
            outcome = IRRELEVANT if chance == chance else useless
        else:
            f = admit(column, measures, tally, bars, slots.arrivals)
            weighing = weigh(rule, f, bars.alpha, binned, target, counts, slots)
            if not weighing.significant and weighing.replaced_by != NOBODY:  # S8, S10
                outcome, member = REDUNDANT, slots.arrivals[weighing.replaced_by]
            elif weighing.outranked_by != NOBODY:
                outcome, member = OUTRANKED, slots.arrivals[weighing.outranked_by]
            else:  # S11
                seat(f, counts.information, slots)
                count = substitute(rule, f, weighing, binned, target, slots, leavers)
                outcome = SIGNIFICANT if weighing.significant else SUBSTITUTED if count else ADDED
                member = slots.arrivals[leavers[0]] if count else 0
                unseat(at, leavers[:count], slots.arrivals, tally, log.removals)
                log.explained[at] = explained(rule, target, slots)
        log.outcomes[at], log.members[at] = outcome, member
        tally[outcome] += 1
    return len(log.outcomes)


@bare_kernel
def share_explained(rule: Rule, target: PackedLabels, slots: Slots) -> float:
    return float(explained(rule, target, slots))


@step
def admit(column: int, measures: Array, tally: Array, bars: Bars, arrivals: Array) -> Candidate:
    """Count a relevant column, and see what room there is for it."""
    tally[RELEVANT] += 1
    slot, full = 0, tally[MEMBERS] >= bars.places
    while arrivals[slot]:
        slot += 1
    entry = tally[SIGNIFICANT] + tally[ADDED] + tally[SUBSTITUTED] + 1
    relevance, ceiling = measures[RELEVANCE, column], measures[CEILING, column]
    return Candidate(column, tally[SEEN], slot, entry, relevance, ceiling, full, bars.fill and not full)


@step
def seat(f: Candidate, information: Array, slots: Slots) -> None:
    slots.arrivals[f.slot], slots.relevance[f.slot] = f.arrival, f.relevance
    for label in range(len(information)):
        slots.information[f.slot, label] = information[label]


@step
def unseat(column: int, slots: Array, arrivals: Array, tally: Array, removals: Array) -> None:
    """Free the slots of the members that a column has replaced."""
    for i in range(len(slots)):
        removals[tally[LOGGED], 0], removals[tally[LOGGED], 1] = column, arrivals[slots[i]]
        tally[LOGGED] += 1
        arrivals[slots[i]] = 0
    tally[MEMBERS] += 1 - len(slots)
