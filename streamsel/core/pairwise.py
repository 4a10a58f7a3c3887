"""The literature's rule: features are compared two at a time, by mutual information."""

import math
from typing import NamedTuple

import numpy as np

from streamsel._jit import step
from streamsel.core.binning import MOST_BINS, Binned
from streamsel.core.counting import Counts, PackedLabels, count_column
from streamsel.core.information import conditional_entropy, entropy, log_chance
from streamsel.core.slots import NOBODY, Candidate, Slots, Weighing, cheapest, exceeds
from streamsel.data.streams import Array

# Two features share nothing unless chance would give as much this seldom.
UNRELATED = math.log(1e-4)


class Pairwise(NamedTuple):
    """Each member's bin in every row and its rows in each bin, and its information `shared` with the newcomer."""

    bins: Array
    sizes: Array
    shared: Array
    table: Array

    @staticmethod
    def empty(rows: int, labels: int, capacity: int) -> Pairwise:
        state = np.zeros((capacity, rows), np.uint8), np.zeros((capacity, MOST_BINS), np.int64)
        return Pairwise(*state, np.zeros(capacity), np.zeros((MOST_BINS, MOST_BINS), np.int64))

    def arrays(self) -> dict[str, Array]:
        return {"columns": self.bins}

    def is_sound(self, seated: Array) -> bool:
        return bool(self.bins.max() < MOST_BINS)

    def remove(self, slot: int, target: PackedLabels) -> None:
        """A free slot is never read, so there is nothing to undo."""

    def scores(self, chosen: list[int], slots: Slots, target: PackedLabels) -> list[float]:
        return list(slots.relevance[chosen].tolist())


@step
def explained(rule: Pairwise, target: PackedLabels, slots: Slots) -> float:
    """Pairs say nothing of what members add up to, so each label counts its best single member."""
    told, whole = 0.0, 1e-300
    for label in range(len(target.weights)):
        best = 0.0
        for slot in range(len(slots.arrivals)):
            best = max(best, slots.information[slot, label] * (slots.arrivals[slot] > 0))
        told += target.weights[label] * best
        whole += target.weights[label] * target.entropies[label]
    return told / whole


@step
def weigh(
    rule: Pairwise, f: Candidate, alpha: float, binned: Binned, target: PackedLabels, counts: Counts, slots: Slots
) -> Weighing:
    """Measure a relevant feature against each member."""
    weakest = cheapest(slots.relevance, slots.arrivals) if f.full else NOBODY
    if f.full and not exceeds(f.relevance, slots.relevance[weakest]):
        return Weighing(False, NOBODY, weakest, NOBODY)
    count_column(binned, f.column, target, counts)
    sizes = counts.sizes[: binned.widths[f.column]]
    span = slice(binned.starts[f.column], binned.starts[f.column + 1])
    own, holder = entropy(sizes, target.xlogx), NOBODY
    for slot in range(len(slots.arrivals)):
        if slots.arrivals[slot]:
            shared = rule.shared[slot] = share(binned.rows[span], binned.bins[span], sizes, rule, slot, target.xlogx)
            able = not exceeds(f.relevance, min(slots.relevance[slot], shared))
            if able and (holder == NOBODY or exceeds(shared, rule.shared[holder])):
                holder = slot
    # A copy of a strong member is above the mean too, and tells nothing new.
    copy = holder != NOBODY and not exceeds(own, rule.shared[holder])
    return Weighing(is_significant(f.relevance, slots) and not copy, holder, NOBODY, weakest)


@step
def is_significant(relevance: float, slots: Slots) -> bool:
    """Tell whether a feature is more relevant than the members' mean."""
    total, count = 0.0, 0
    for slot in range(len(slots.arrivals)):
        if slots.arrivals[slot]:
            total, count = total + slots.relevance[slot], count + 1
    return exceeds(relevance * count, total)


@step
def substitute(
    rule: Pairwise,
    f: Candidate,
    weighing: Weighing,
    binned: Binned,
    target: PackedLabels,
    slots: Slots,
    out: Array,
) -> int:
    """Keep the feature just weighed, and remove the members that it replaces. List their slots; return their count."""
    slot = f.slot
    for row in range(rule.bins.shape[1]):
        rule.bins[slot, row] = binned.bases[f.column]
    for i in range(binned.starts[f.column], binned.starts[f.column + 1]):
        rule.bins[slot, binned.rows[i]] = binned.bins[i]
    for b in range(MOST_BINS):
        rule.sizes[slot, b] = 0
    count = 0
    for g in range(len(slots.arrivals)):
        weaker = slots.arrivals[g] > 0 and exceeds(f.relevance, slots.relevance[g])
        if weaker and not weighing.significant and not exceeds(slots.relevance[g], rule.shared[g]):
            out[count], count = g, count + 1
    if f.full and not count:
        out[0], count = weighing.rival, 1
    return count


@step
def share(rows: Array, bins: Array, own_sizes: Array, rule: Pairwise, slot: int, xlogx: Array) -> float:
    """Return a column's mutual information with a member, less what chance alone would give them."""
    theirs, sizes, table, width = rule.bins[slot], rule.sizes[slot], rule.table, 0
    used = MOST_BINS
    while used and not sizes[used - 1]:
        used -= 1
    if not used:  # A member's sizes are counted when first needed.
        for row in range(len(theirs)):
            sizes[theirs[row]] += 1
            used = max(used, theirs[row] + 1)
    for i in range(len(rows)):
        table[theirs[rows[i]], bins[i]] += 1
        width = max(width, bins[i] + 1)
    own = entropy(own_sizes, xlogx)
    shared = max(own - conditional_entropy(sizes[:used], table, width, xlogx), 0.0)
    for their_bin in range(used):
        for b in range(width):
            table[their_bin, b] = 0
    if not exceeds(min(own, entropy(sizes[:used], xlogx)), shared):  # One of the two follows from the other.
        return shared
    freedom = (filled(own_sizes) - 1.0) * (filled(sizes[:used]) - 1.0)
    related = log_chance(2 * len(theirs) * shared, freedom) < UNRELATED
    return shared - freedom / (2 * len(theirs)) if related else 0.0


@step
def filled(sizes: Array) -> int:
    count = 0
    for b in range(len(sizes)):
        count += sizes[b] > 0
    return count
