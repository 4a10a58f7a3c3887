"""What the loop and the rules know of the members and the reserve. Each has a slot, and is known by its arrival."""

from typing import NamedTuple

import numpy as np

from streamsel._jit import int64, small_step, step
from streamsel.core.binning import Binned, Entries
from streamsel.core.screening import MEASURES
from streamsel.data.streams import Array

NOBODY = -1
TIE = 1e-7
# The evidence of a feature whose code is the same in every row, so that no fit can use it.
NO_CODE = -1.0
# A pin is idle while the fit has no use for it: it is constant, or other pins hold all that it has.
PINNED, IDLE = 1, 2


class Slots(NamedTuple):
    """For each slot: its member's arrival, from 1, or else in `waiting` that of its runner-up, with a priority.

    It holds the feature's `measures` from screening, its `information` on each label, and its column: the `bins`
    and any `fine` value in every row, and in `layouts` the rows listed, the base, the width and the kind.
    `pins` marks those that never leave.
    """

    arrivals: Array
    waiting: Array
    priorities: Array
    measures: Array
    information: Array
    layouts: Array
    bins: Array
    fine: Array
    offers: Array
    pins: Array

    @staticmethod
    def empty(rows: int, labels: int, has_fine: bool, capacity: int) -> Slots:
        facts = np.zeros(capacity), np.zeros((MEASURES, capacity)), np.zeros((capacity, labels))
        columns = np.zeros((capacity, rows), np.uint8), np.zeros((capacity, rows * has_fine), np.int16)
        places, layouts = np.zeros((2, capacity), np.int64), np.zeros((capacity, 4), np.int64)
        return Slots._make([*places, *facts, layouts, *columns, np.zeros(capacity), np.zeros(capacity, np.uint8)])


class Candidate(NamedTuple):
    """A feature in `slot`, offered after `seen` arrivals. If kept it is the stream's `entry`-th.

    It may not replace the member whose arrival is `protected`. `residual` is its log chance on the residuals, or
    NaN. It finds every place taken (`full`), or a `spare` one that k says to fill, or neither.
    Dependent rows overstate its evidence by the design `effect`.
    """

    column: int
    seen: int
    slot: int
    entry: int
    protected: int
    relevance: float
    ceiling: float
    residual: float
    is_waiting: bool
    full: bool
    spare: bool
    is_pinned: bool
    effect: float


class Finding(NamedTuple):
    """A column's log `chance` on the best of several tests, the `probe` of that one, and the log of their number."""

    chance: float
    probe: int
    log_tests: float


class Weighing(NamedTuple):
    """A rule's answers on a relevant feature. The three in the middle are slots, or `NOBODY`.

    `replaced_by` already holds what the feature has, `outranked_by` is the weakest member and still worth more,
    and `rival` is the first to leave if the feature is kept. `evidence` is what it adds, in units of noise,
    and `gain` as a share of the `node` for which it adds most; NaN if that was not worked out.
    """

    significant: bool
    replaced_by: int
    outranked_by: int
    rival: int
    evidence: float
    gain: float
    node: int


@small_step
def turned_away(replaced_by: int, outranked_by: int, gain: float) -> Weighing:
    return Weighing(False, int64(replaced_by), int64(outranked_by), int64(NOBODY), 0.0, gain, int64(NOBODY))


@step
def free_slot(slots: Slots) -> int:
    slot = 0
    while slots.arrivals[slot] or slots.waiting[slot]:
        slot += 1
    return slot


@step
def pack(slot: int, column: Entries, slots: Slots) -> None:
    """Hold a column in a slot."""
    bins, fine, layout, rows = slots.bins[slot], slots.fine[slot], slots.layouts[slot], column.rows
    layout[0], layout[1], layout[2], layout[3] = len(rows), column.base, column.width, column.kind
    for row in range(len(bins)):
        bins[row] = column.base
    for row in range(len(fine)):
        fine[row] = 0
    for i in range(len(rows)):
        bins[rows[i]] = column.bins[i]
    for i in range(len(column.fine)):
        fine[rows[i]] = column.fine[i]


@step
def list_rows(slot: int, slots: Slots, out: Array) -> int:
    """Fill in the rows that a slot's column lists, and return their count."""
    bins, base, count = slots.bins[slot], np.uint8(slots.layouts[slot, 1]), np.uint64(0)
    if slots.layouts[slot, 0] == len(bins):
        for row in range(len(bins)):
            out[row] = row
        return len(bins)
    words, all_base = bins[: len(bins) // 8 * 8].view(np.uint64), base * np.uint64(0x0101010101010101)
    for word in range(len(words)):  # Eight rows at a time, since most are in the base.
        if words[word] != all_base:
            for row in range(8 * word, 8 * word + 8):
                out[count] = row
                count += np.uint64(bins[row] != base)
    for row in range(len(bins) // 8 * 8, len(bins)):
        out[count] = row
        count += np.uint64(bins[row] != base)
    return int64(count)


@step
def pick(values: Array, rows: Array, out: Array) -> None:
    if len(rows) == len(values):
        for row in range(len(values)):
            out[row] = values[row]
    else:
        for i in range(len(rows)):
            out[i] = values[rows[i]]


@step
def unpack(slot: int, slots: Slots, out: Binned) -> None:
    """List the column in a slot as screening did."""
    bins, fine, layout, rows = slots.bins[slot], slots.fine[slot], slots.layouts[slot], out.rows
    count = list_rows(slot, slots, rows)
    pick(bins, rows[:count], out.bins)
    pick(fine, rows[: count if len(fine) else 0], out.fine)
    out.starts[1], out.bases[0], out.widths[0], out.kinds[0] = count, layout[1], layout[2], layout[3]


@step
def exceeds(a: float, b: float) -> bool:
    """Compare so that round-off breaks no tie."""
    return a > b * (1 + TIE)


@step
def cheapest(worths: Array, slots: Slots, protected: int) -> int:
    """Return the unpinned member with the least finite worth. Among equals the latest arrival is the one to go."""
    least, chosen, latest, arrivals = np.inf, NOBODY, 0, slots.arrivals
    for slot in range(len(worths)):
        if 0 < arrivals[slot] != protected and worths[slot] < least and not slots.pins[slot]:
            least = worths[slot]
    for slot in range(len(worths)):
        is_least = least < np.inf and not exceeds(worths[slot], least) and not slots.pins[slot]
        if is_least and latest < arrivals[slot] != protected:
            chosen, latest = slot, arrivals[slot]
    return chosen
