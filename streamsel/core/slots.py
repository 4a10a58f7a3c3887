"""What the loop and both rules know of the members. A member has a slot, and is known by its place in the stream."""

from typing import NamedTuple

import numpy as np

from streamsel._jit import step
from streamsel.data.streams import Array

NOBODY = -1
TIE = 1e-9


class Slots(NamedTuple):
    """For each slot: its member's arrival, from 1, or 0 if it is free; its relevance; its information on each label."""

    arrivals: Array
    relevance: Array
    information: Array

    @staticmethod
    def empty(labels: int, capacity: int) -> Slots:
        return Slots(np.zeros(capacity, np.int64), np.zeros(capacity), np.zeros((capacity, labels)))


class Candidate(NamedTuple):
    """An arriving feature. If kept it takes `slot`, as the stream's `entry`-th.

    It finds every place taken (`full`), or a `spare` one that k says to fill, or neither.
    """

    column: int
    arrival: int
    slot: int
    entry: int
    relevance: float
    ceiling: float
    full: bool
    spare: bool


class Weighing(NamedTuple):
    """A rule's answers on a relevant feature. The last three are slots, or `NOBODY`.

    `replaced_by` already holds what the feature has, `outranked_by` is the weakest member and still worth more,
    and `rival` is the first to leave if the feature is kept.
    """

    significant: bool
    replaced_by: int
    outranked_by: int
    rival: int


@step
def exceeds(a: float, b: float) -> bool:
    """Compare so that round-off breaks no tie."""
    return a > b * (1 + TIE)


@step
def cheapest(worths: Array, arrivals: Array) -> int:
    """Return the member with the least finite worth. Among equals the latest arrival is the one to go."""
    least, chosen, latest = np.inf, NOBODY, 0
    for slot in range(len(worths)):
        if arrivals[slot] and worths[slot] < least:
            least = worths[slot]
    for slot in range(len(worths)):
        if least < np.inf and not exceeds(worths[slot], least) and arrivals[slot] > latest:
            chosen, latest = slot, arrivals[slot]
    return chosen
