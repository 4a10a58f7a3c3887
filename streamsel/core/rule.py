"""What the loop asks of a rule, and the members that a rule keeps."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamsel.core.binning import Binned
from streamsel.core.counting import Counts, Target
from streamsel.limits import MAX_K
from streamsel.streams import Array

TIE = 1e-9
FIRST_SLOTS = 32


class Settings(NamedTuple):
    k: int | None
    rule: str
    alpha: float
    delta: float | None


class Candidate(NamedTuple):
    """An arriving feature: where its bins are, what screening measured, and its place in the stream, from 1."""

    name: Hashable
    binned: Binned
    column: int
    relevance: float
    chance: float
    ceiling: float
    arrival: int

    @property
    def entries(self) -> tuple[Array, Array]:
        """The listed rows and their bins."""
        span = slice(self.binned.starts[self.column], self.binned.starts[self.column + 1])
        return self.binned.rows[span], self.binned.bins[span]


@dataclass(eq=False, slots=True)
class Member:
    """A kept feature. `information` is its mutual information with each label."""

    name: Hashable
    slot: int
    arrival: int
    relevance: float
    information: Array
    reason: str = ""


class Rule(ABC):
    """Gives meaning to *relevant*, *significant* and *can replace*, and holds what it needs of the members.

    For each relevant candidate the loop calls `weigh` first; the later questions are about that candidate.
    """

    def __init__(self, target: Target, settings: Settings) -> None:
        self.target, self.settings = target, settings
        self.members: dict[Hashable, Member] = {}
        self.seats: list[Member | None] = []
        self.counts = Counts.empty(len(target.weights))
        self.rows = len(target.xlogx) - 1
        self.places = settings.k or MAX_K

    @property
    def full(self) -> bool:
        return len(self.members) >= self.places

    def may_be_relevant(self, relevance: Array, chance: Array) -> Array:
        """Tell which columns would be relevant under the lowest bar that the stream can ever have."""
        return (chance <= math.log(self.settings.alpha)) & (relevance > (self.settings.delta or 0))

    def is_relevant(self, f: Candidate, relevant: int) -> bool:
        """The bar rises as the share of relevant arrivals falls, so that endless noise lets almost none in."""
        share = (relevant + 1) / f.arrival
        bar = self.settings.alpha * share * (0.1 + 0.9 * share)
        return f.chance <= math.log(bar) and f.relevance > (self.settings.delta or 0)

    @abstractmethod
    def weigh(self, f: Candidate) -> Member | None:
        """Measure f against the members, unless it is plainly worth less than the weakest, which is then returned."""

    @abstractmethod
    def is_significant(self, f: Candidate) -> bool: ...

    @abstractmethod
    def replaced_by(self, f: Candidate) -> Member | None:
        """Return the member that can replace f, if any."""

    @abstractmethod
    def outranked_by(self, f: Candidate) -> Member | None:
        """Return the weakest member if f would leave before it, for want of a place."""

    @abstractmethod
    def substitute(self, f: Candidate) -> list[Member]:
        """Keep f, and remove and return the members that it can replace."""

    @abstractmethod
    def scores(self) -> list[float]:
        """Return a score for each member, in order of arrival."""

    @abstractmethod
    def explained(self) -> float:
        """Return the share of the labels that the members explain."""

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """Return, by name, the arrays that hold the rule's state."""

    @abstractmethod
    def allocate(self, slots: int) -> None:
        """Replace the arrays with empty ones for so many slots."""

    @abstractmethod
    def is_sound(self) -> bool:
        """Tell whether arrays that were read from outside agree with the members, and are safe to compute on."""

    def settle(self) -> None:  # noqa: B027
        """Work out whatever follows from the arrays, after they have changed."""

    def remove(self, member: Member) -> None:
        del self.members[member.name]
        self.seats[member.slot] = None

    def seat(self, f: Candidate) -> Member:
        """Make f, whose counts are in `counts`, a member in the first free slot."""
        member = Member(f.name, self.seats.index(None), f.arrival, f.relevance, self.counts.information.copy())
        self.members[f.name] = self.seats[member.slot] = member
        return member

    def make_room(self) -> None:
        """See that a slot is free."""
        if len(self.members) == len(self.seats):
            before, needed = self.arrays(), -(-(self.places + 1) // FIRST_SLOTS) * FIRST_SLOTS
            self.resize(min(2 * len(self.seats), needed))
            for name, array in self.arrays().items():
                array[tuple(map(slice, np.shape(before[name])))] = before[name]
            self.settle()

    def resize(self, slots: int) -> None:
        self.seats += [None] * (slots - len(self.seats))
        self.allocate(slots)

    def at(self, slot: int) -> Member:
        member = self.seats[slot]
        assert member is not None
        return member
