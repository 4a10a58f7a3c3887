"""The members by name, around the loop, which knows only their slots and arrivals."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamsel.core import loop
from streamsel.core.counting import Counts, PackedLabels
from streamsel.core.decisions import OUTCOMES, Decision, Outcome, Verdicts, reason_for
from streamsel.core.joint import Joint
from streamsel.core.loop import LOGGED, MEMBERS, SEEN, TALLIES, Bars, DecisionLog
from streamsel.core.pairwise import Pairwise
from streamsel.core.screening import RELEVANCE, Screened
from streamsel.core.settings import Settings
from streamsel.core.slots import Slots
from streamsel.data.streams import Array
from streamsel.limits import MAX_K

RULES: dict[str, type[loop.Rule]] = {"joint": Joint, "pairwise": Pairwise}
# Slots come in multiples of what one vector instruction takes.
SLOT_STEP = 32


class Member(NamedTuple):
    slot: int
    arrival: int
    reason: str


class Members:
    """The state of one stream. `by_name` is in order of arrival."""

    def __init__(self, target: PackedLabels, settings: Settings, capacity: int = SLOT_STEP) -> None:
        self.target, self.settings = target, settings
        k, rule, alpha, delta = settings
        self._bars = Bars(k or MAX_K, k is not None, rule == "joint" or delta is None, alpha, delta or 0.0)
        self._counts = Counts.empty(len(target.weights))
        self.by_name: dict[Hashable, Member] = {}
        self._names: dict[int, Hashable] = {}
        self.tally = np.zeros(TALLIES, np.int64)
        self.outcomes = self.tally[: len(OUTCOMES)]
        self._one = DecisionLog.empty(1, self._bars.places)
        self._allocate(capacity)

    @property
    def seen(self) -> int:
        return int(self.tally.item(SEEN))

    @property
    def explained(self) -> float:
        return loop.share_explained(self.rule, self.target, self.slots)

    def arrays(self) -> dict[str, Array]:
        """Return, by name, the arrays that hold the members. `columns` has a byte for each slot and row."""
        return self.slots._asdict() | self.rule.arrays()

    def judge(self, names: Sequence[Hashable], block: Screened) -> list[Verdicts]:
        """Judge a screened block. It is cut before each column that may be a new version of a member."""
        cuts = [0, *self._repeats(names), len(names)]
        log = DecisionLog.empty(len(names), len(self.by_name))
        spans = []
        for start, stop in pairwise(cuts):
            part = DecisionLog(
                log.outcomes[start:stop], log.members[start:stop], log.explained[start:stop], log.removals
            )
            spans.append(self._judge_span(names[start:stop], block, start, block.measures[RELEVANCE, start:stop], part))
        return spans

    def judge_one(self, name: Hashable, block: Screened) -> Decision:
        return self._judge_span((name,), block, 0, block.measures, self._one).decision(0)

    def retract(self, name: Hashable) -> Decision:
        self.outcomes[OUTCOMES.index(Outcome.RETRACTED)] += 1
        relevance, removed = 0.0, (name,) if name in self.by_name else ()
        if removed:
            relevance = float(self.slots.relevance[self.by_name[name].slot])
            self._remove(name)
        reason = reason_for(name, Outcome.RETRACTED, removed, None)
        return Decision(name, Outcome.RETRACTED, relevance, removed, reason=reason)

    def restore(self, by_name: dict[Hashable, Member]) -> None:
        self.by_name = by_name
        self._names = {member.arrival: name for name, member in by_name.items()}
        self.tally[MEMBERS] = len(by_name)

    def _repeats(self, names: Sequence[Hashable]) -> list[int]:
        """Return the places, after the first, of the names that a member has or an earlier column had."""
        if isinstance(names, range):
            numbered = (int(name) for name in self.by_name if isinstance(name, int | float) and name % 1 == 0)
            return sorted(name - names.start for name in numbered if name in names[1:])
        if len({*self.by_name, *names}) == len(self.by_name) + len(names):
            return []
        firsts = dict.fromkeys(self.by_name, -1)
        return [at for at, name in enumerate(names) if firsts.setdefault(name, at) != at and at]

    def _judge_span(
        self, names: Sequence[Hashable], block: Screened, start: int, relevance: Array, log: DecisionLog
    ) -> Verdicts:
        """Judge the columns from `start` on, of which only the first may have a member's name."""
        if renewed := names[0] in self.by_name:
            self._remove(names[0])
        first, done = self.seen + 1, 0
        self.tally[LOGGED] = 0
        try:
            while (done := loop.run(*self._state, *block, start, done, log)) < len(names):
                self._grow()
            return self._settle(names, first, relevance, log, renewed)
        except KeyboardInterrupt:  # It arrives as the loop returns, with the slots already changed.
            self._settle(names, first, relevance, log, renewed)
            raise

    def _settle(
        self, names: Sequence[Hashable], first: int, relevance: Array, log: DecisionLog, renewed: bool
    ) -> Verdicts:
        tally = self.tally
        removals: dict[int, list[int]] = {}
        if logged := tally.item(LOGGED):
            for at, arrival in log.removals[:logged].tolist():
                removals.setdefault(at, []).append(arrival)
        verdicts = Verdicts(
            names, first, log.outcomes, relevance, log.members, log.explained, removals, self._names, renewed
        )
        if logged or tally.item(MEMBERS) != len(self.by_name):
            self._follow(verdicts)
        return verdicts

    def _follow(self, verdicts: Verdicts) -> None:
        """Bring the names in line with the slots."""
        by_name = {}
        for arrival, slot in sorted((a, slot) for slot, a in enumerate(self.slots.arrivals.tolist()) if a):
            if arrival < verdicts.first:
                name = self._names[arrival]
                by_name[name] = self.by_name[name]
            else:
                decision = verdicts.decision(arrival - verdicts.first)
                by_name[decision.feature] = Member(slot, arrival, decision.reason)
        self.restore(by_name)

    def _remove(self, name: Hashable) -> None:
        slot = self.by_name.pop(name).slot
        self.rule.remove(slot, self.target)
        self.slots.arrivals[slot] = 0
        self.restore(self.by_name)

    def _grow(self) -> None:
        before, enough = self.arrays(), -(-(self._bars.places + 1) // SLOT_STEP) * SLOT_STEP
        self._allocate(min(2 * len(self.slots.arrivals), enough))
        for name, array in self.arrays().items():
            array[tuple(map(slice, before[name].shape))] = before[name]

    def _allocate(self, capacity: int) -> None:
        rows, labels = self.target.rows, len(self.target.weights)
        self.rule = RULES[self.settings.rule].empty(rows, labels, capacity)
        self.slots = Slots.empty(labels, capacity)
        leavers = np.empty(capacity, np.int64)
        self._state = self.rule, self.slots, self.tally, self._bars, self.target, self._counts, leavers
