"""The significance, relevance and redundancy-substitution loop (steps S5 to S12 of the patent), and its reserve."""

import math
from typing import Any, NamedTuple

import numpy as np

from streamsel._jit import bare_kernel, by_type, int64, small_step, step
from streamsel._reference import by_reference
from streamsel.core import joint, pairwise
from streamsel.core.binning import IDENTIFIER, Binned, entries_of
from streamsel.core.counting import Counts, PackedLabels
from streamsel.core.decisions import OUTCOMES, Outcome
from streamsel.core.model import Model
from streamsel.core.screening import CEILING, CHANCE, RELEVANCE
from streamsel.core.slots import NO_CODE, NOBODY, Candidate, Slots, free_slot, pack, unpack
from streamsel.data.streams import Array

SIGNIFICANT, ADDED, SUBSTITUTED, IRRELEVANT, REDUNDANT, OUTRANKED, CONSTANT, NUMBERS_ROWS, _ = range(len(OUTCOMES))
assert OUTCOMES[NUMBERS_ROWS] is Outcome.IDENTIFIER
# A tally counts each outcome, and then these. The last three are of the latest review of the reserve: the features
# seen and the share explained, in billionths, at that time, and the changes since.
SEEN, FILLED, RELEVANT, MEMBERS, WAITING, LOGGED, ENTRIES, MOVES, REVIEWED, EXPLAINED, CHANGES, TALLIES = range(9, 21)
assert len(OUTCOMES) == SEEN
# The reserve is reviewed once a change has explained this share of what was left, or enough features have followed it.
LEAP, LEAST_GAP = 0.1, 16
# The free terms with which a feature is judged, and a review begins.
SPARE_TERMS = 24
# A column counts as filled if this share of its rows differ from its commonest value.
LEAST_FILLED = 0.03

type Measures = tuple[float, float, float]
type Rule = Model | pairwise.Pairwise


def _of_rule(name: str) -> Any:
    return by_type({Model: getattr(joint, name), pairwise.Pairwise: getattr(pairwise, name)})


weigh, substitute, explained = map(_of_rule, ("weigh", "substitute", "explained"))
is_probing, residual_chance, refine = map(_of_rule, ("is_probing", "residual_chance", "refine"))


class Bars(NamedTuple):
    """The settings as numbers. `fill` says that spare places are to be filled, `by_chance` that `alpha` applies."""

    places: int
    reserve: int
    fill: bool
    by_chance: bool
    alpha: float
    delta: float


class Stream(NamedTuple):
    """The state beside the rule's. `terms` are the owners of the rule's terms. The last four are room to work."""

    slots: Slots
    tally: Array
    bars: Bars
    target: PackedLabels
    terms: Array
    counts: Counts
    leavers: Array
    before: Array
    room: Binned


class DecisionLog(NamedTuple):
    """Each column's outcome, and the arrival of the member responsible.

    `moves` has (column, arrival) for each member that left, and (column, -arrival) for each that came back.
    `explained` is filled in only for the columns that changed the selection.
    """

    outcomes: Array
    members: Array
    explained: Array
    moves: Array

    @staticmethod
    def empty(columns: int, moves: int) -> DecisionLog:
        lists = np.empty(columns, np.uint8), np.empty(columns, np.int64), np.empty(columns)
        return DecisionLog(*lists, np.empty((moves, 2), np.int64))


@step
def is_relevant(relevance: float, chance: float, tally: Array, bars: Bars) -> bool:
    """The bar on chance rises as the share of relevant arrivals falls, so that endless noise lets almost none in."""
    if not (relevance > bars.delta or (chance < 0 and bars.by_chance and not bars.delta)):
        return False
    share = min((tally[RELEVANT] + 1) / tally[SEEN], 1.0)
    return not bars.by_chance or (chance < 0 and chance <= math.log(bars.alpha * share * (0.1 + 0.9 * share)))


@bare_kernel
def run(
    of_rule: Rule, of_stream: Stream, block: Binned, measures: Array, start: int, done: int, log: DecisionLog
) -> int:
    """Fill the log of the screened columns from `start`. Return how many are `done`: all, unless room runs out.

    With `start` as `NOBODY` nothing arrives, and the reserve is reviewed.
    """
    rule, stream, binned = by_reference(of_rule), by_reference(of_stream), by_reference(block)
    slots, tally, bars, target = stream.slots, stream.tally, stream.bars, stream.target
    can_probe, moves, is_arrival = is_probing(rule, target, slots), -1, start != NOBODY
    for at in range(done, len(log.outcomes)):  # S5, S12
        if moves != tally[MOVES] and not has_room(stream, log):
            return at
        source, column, slot, moves, entries = (
            binned,
            max(start + at, 0),
            int64(NOBODY),
            tally[MOVES],
            tally[ENTRIES],
        )
        tally[SEEN] += is_arrival
        tally[FILLED] += is_arrival and binned.starts[column + 1] - binned.starts[column] >= LEAST_FILLED * target.rows
        probing = can_probe and is_table(tally)
        found, outcome, member = measures_of(measures, column), IRRELEVANT, 0
        if is_arrival and found[CHANCE] != found[CHANCE]:
            outcome = NUMBERS_ROWS if binned.kinds[column] == IDENTIFIER else CONSTANT
        elif is_arrival and (probing or is_relevant(found[RELEVANCE], found[CHANCE], tally, bars)):
            slot = free_slot(slots)
        is_reviewing = False
        if slot != NOBODY or (tally[CHANGES] and is_due(0.0, probing, tally, bars)):
            remember(slots.arrivals, stream.before)
            while True:  # The arrival, and then in a review each runner-up.
                if slot != NOBODY:
                    verdict = judge(rule, stream, source, column, found, slot, probing)
                    outcome, member = (outcome, member) if is_reviewing else verdict
                    probing = is_probing(rule, target, slots) and is_table(tally)
                if not is_reviewing:
                    if not (tally[CHANGES] and is_due(explained(rule, target, slots), probing, tally, bars)):
                        break
                    is_reviewing = True
                    begin_review(tally[SEEN] * is_arrival, stream)
                    if probing:
                        unseat(
                            refine(rule, bars.fill, tally[REVIEWED], stream.room, target, slots, stream.leavers), stream
                        )
                slot = next_offer(stream)
                if slot == NOBODY:
                    tally[REVIEWED], tally[EXPLAINED] = tally[SEEN], np.rint(explained(rule, target, slots) * 1e9)
                    break
                source, column, found = stream.room, int64(0), measures_of(slots.measures, slot)
            if is_reviewing or entries != tally[ENTRIES]:
                log_moves(at, stream, log)
                log.explained[at], can_probe = explained(rule, target, slots), is_probing(rule, target, slots)
        log.outcomes[at], log.members[at] = outcome, member
        tally[outcome] += is_arrival
    return len(log.outcomes)


@step
def judge(
    rule: Rule, stream: Stream, binned: Binned, column: int, measures: Measures, slot: int, probing: bool
) -> tuple[int, int]:
    """Take one feature through the steps. Return its outcome, and the arrival of the member responsible.

    The patent asks about significance (S8) before relevance (S9). Under both rules a significant feature is a
    relevant one, so the cheap question comes first. The rule sees to an empty set (S6, S7).
    """
    slots, tally, bars, target = stream.slots, stream.tally, stream.bars, stream.target
    entries, is_new = entries_of(binned, column), slots.waiting[slot] == 0
    relevance, chance, ceiling = measures
    residual = residual_chance(rule, entries, target, slots) if probing else np.float64(np.nan)
    evidence = -2 * residual if probing else 0.0
    outcome, member = IRRELEVANT, 0
    if is_relevant(relevance, min(chance, residual) if probing else chance, tally, bars):  # S7, S9
        tally[RELEVANT] += is_new
        full, protected = tally[MEMBERS] >= bars.places, tally[REVIEWED] * (not is_new)
        facts = relevance, ceiling, residual, not is_new, full, bars.fill and not full
        f = Candidate(column, tally[SEEN], slot, tally[ENTRIES] + 1, protected, *facts)
        weighing = weigh(rule, f, bars.alpha, binned, target, stream.counts, slots)
        evidence = max(evidence, weighing.evidence)
        if weighing.evidence == NO_CODE:
            outcome = IRRELEVANT
        elif not weighing.significant and weighing.replaced_by != NOBODY:  # S8, S10
            outcome, member = REDUNDANT, slots.arrivals[weighing.replaced_by]
        elif weighing.outranked_by != NOBODY:
            outcome, member = OUTRANKED, slots.arrivals[weighing.outranked_by]
        else:  # S11
            seat(slot, binned, column, measures, stream)
            count = substitute(rule, f, weighing, entries, stream.counts, target, slots, stream.leavers)
            member = slots.arrivals[stream.leavers[0]] if count else 0
            unseat(count, stream)
            return SIGNIFICANT if weighing.significant else SUBSTITUTED if count else ADDED, member
    # What a feature tells alone counts a little, so that the reserve can stand in for a member that is retracted.
    priority = evidence + 2 * math.log1p(2 * target.rows * relevance)
    priority = np.float64(np.float32(priority))  # A fit that was rebuilt from its columns differs in the last digits.
    if not is_new:
        slots.priorities[slot] = priority
    elif make_room(priority, stream):
        hold(slot, binned, column, measures, slots)
        slots.waiting[slot], slots.priorities[slot] = tally[SEEN], priority
    return outcome, member


@small_step
def is_table(tally: Array) -> bool:
    """Tell columns that are mostly filled from words, which are many, and too rare to show on the residuals."""
    return bool(5 * tally[FILLED] >= tally[SEEN])


@small_step
def measures_of(measures: Array, column: int) -> Measures:
    return measures[RELEVANCE, column], measures[CHANCE, column], measures[CEILING, column]


@step
def is_due(share: float, probing: bool, tally: Array, bars: Bars) -> bool:
    """Tell whether to review, given the share explained after a change. This depends on the stream alone."""
    before, gap = tally[EXPLAINED] / 1e9, tally[SEEN] - tally[REVIEWED]
    if not probing:
        growth = 2 if is_table(tally) else 8  # Among words a review gains little.
        return bool(bars.reserve > 0 and gap >= max(4 * LEAST_GAP, growth * tally[REVIEWED]))
    is_small = tally[SEEN] <= bars.reserve
    return bool(is_small or share - before >= LEAP * (1 - before) or gap >= max(LEAST_GAP, tally[SEEN] // 12))


@step
def begin_review(protected: int, stream: Stream) -> None:
    """Line up the reserve. The arrival in hand, which is `protected`, and those that it replaced stay as they are."""
    slots, tally = stream.slots, stream.tally
    tally[REVIEWED], tally[CHANGES], tally[MOVES] = protected, 0, tally[MOVES] + 1
    for slot in range(len(slots.waiting)):
        is_offered = 0 < slots.waiting[slot] != protected and not stream.before[slot]
        slots.offers[slot] = slots.priorities[slot] + 1 if is_offered else 0.0


@step
def next_offer(stream: Stream) -> int:
    """Unpack the most promising runner-up that is yet to be offered, and return its slot."""
    slots, best = stream.slots, 0
    for slot in range(len(slots.offers)):
        slots.offers[slot] *= slots.waiting[slot] > 0
        best = slot if slots.offers[slot] > slots.offers[best] + 1e-6 else best
    if not (slots.offers[best] and free_terms(stream.terms)):
        return NOBODY
    slots.offers[best] = 0.0
    unpack(best, slots, stream.room)
    return best


@bare_kernel
def share_explained(rule: Rule, target: PackedLabels, slots: Slots) -> float:
    return float(explained(by_reference(rule), by_reference(target), by_reference(slots)))


@step
def free_terms(owners: Array) -> int:
    count = 0
    for term in range(len(owners)):
        count += owners[term] == NOBODY
    return count


@step
def has_room(stream: Stream, log: DecisionLog) -> bool:
    tally, slots = stream.tally, len(stream.slots.arrivals)
    has_terms = not len(stream.terms) or free_terms(stream.terms) >= SPARE_TERMS
    return has_terms and tally[MEMBERS] + tally[WAITING] < slots and tally[LOGGED] + slots <= len(log.moves)


@step
def remember(arrivals: Array, before: Array) -> None:
    for slot in range(len(arrivals)):
        before[slot] = arrivals[slot]


@step
def log_moves(column: int, stream: Stream, log: DecisionLog) -> None:
    """Log the members that have left, and the older features that have come back, since they were remembered."""
    arrivals, before, tally = stream.slots.arrivals, stream.before, stream.tally
    for slot in range(len(arrivals)):
        if arrivals[slot] != before[slot]:
            log.moves[tally[LOGGED], 0], log.moves[tally[LOGGED], 1] = column, before[slot] or -arrivals[slot]
            tally[LOGGED] += 1


@step
def hold(slot: int, binned: Binned, column: int, measures: Measures, slots: Slots) -> None:
    pack(slot, entries_of(binned, column), slots)
    for measure in range(3):
        slots.measures[measure, slot] = measures[measure]


@step
def seat(slot: int, binned: Binned, column: int, measures: Measures, stream: Stream) -> None:
    slots, tally = stream.slots, stream.tally
    if not slots.waiting[slot]:
        hold(slot, binned, column, measures, slots)
    tally[WAITING] -= slots.waiting[slot] > 0
    slots.arrivals[slot], slots.waiting[slot] = slots.waiting[slot] or tally[SEEN], 0
    for label in range(slots.information.shape[1]):
        slots.information[slot, label] = stream.counts.information[label]
    for counter in (MEMBERS, ENTRIES, CHANGES, MOVES):
        tally[counter] += 1


@step
def unseat(count: int, stream: Stream) -> None:
    """Move the members that were replaced to the reserve. They stand well there until they are next offered."""
    slots = stream.slots
    for slot in stream.leavers[:count]:
        arrival, slots.arrivals[slot] = slots.arrivals[slot], 0
        priority = 10 + 2 * math.log1p(2 * stream.target.rows * slots.measures[RELEVANCE, slot])
        stream.tally[MEMBERS] -= 1
        if make_room(priority, stream):
            slots.waiting[slot], slots.priorities[slot] = arrival, priority


@step
def make_room(priority: float, stream: Stream) -> bool:
    """Free a place in the reserve for a feature, unless all that wait there have more promise."""
    slots, tally, weakest = stream.slots, stream.tally, NOBODY
    if tally[WAITING] < stream.bars.reserve:
        tally[WAITING] += 1
    else:
        for slot in range(len(slots.waiting)):
            if slots.waiting[slot] and slots.priorities[slot] < priority - 1e-6:
                weakest, priority = slot, slots.priorities[slot]
        if weakest == NOBODY:
            return False
        slots.waiting[weakest] = 0
    tally[MOVES] += 1
    return True
