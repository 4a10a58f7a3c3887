"""What became of each feature, and why."""

from collections.abc import Hashable, Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple, overload

from streamsel.streams import Array


class Outcome(StrEnum):
    """The stage at which a feature's judgement ended."""

    SIGNIFICANT = "significant"
    ADDED = "added"
    SUBSTITUTED = "substituted"
    IRRELEVANT = "irrelevant"
    REDUNDANT = "redundant"
    OUTRANKED = "outranked"
    CONSTANT = "constant"
    IDENTIFIER = "identifier"
    RETRACTED = "retracted"


OUTCOMES = tuple(Outcome)
KEPT = frozenset((Outcome.SIGNIFICANT, Outcome.ADDED, Outcome.SUBSTITUTED))
REASONS = {
    Outcome.SIGNIFICANT: "significant: it tells something new about the labels",
    Outcome.ADDED: "relevant, and no member can replace it",
    Outcome.SUBSTITUTED: "relevant, and does the work of {member!r} better",
    Outcome.IRRELEVANT: "not relevant: it tells too little about the labels to stand out",
    Outcome.REDUNDANT: "redundant: the members, above all {member!r}, already hold what it has",
    Outcome.OUTRANKED: "relevant, but every place is taken and even {member!r} is worth more",
    Outcome.CONSTANT: "constant: its values do not tell rows apart",
    Outcome.IDENTIFIER: "a row identifier: it names or numbers the rows",
    Outcome.RETRACTED: "retracted on request",
}


class Decision(NamedTuple):
    """The verdict on one feature.

    `removed` lists the members that left, its own older version included; apply it before adding the feature.
    `member` is the member responsible: the one that it lost to, or whose place it took.
    """

    feature: Hashable
    outcome: Outcome
    relevance: float
    removed: tuple[Hashable, ...] = ()
    member: Hashable = None

    @property
    def kept(self) -> bool:
        return self.outcome in KEPT

    @property
    def reason(self) -> str:
        words = [REASONS[self.outcome].format(member=self.member)]
        if self.outcome is Outcome.RETRACTED:
            return words[0] if self.removed else "retracted on request, but it was not a member"
        if self.feature in self.removed:
            words.append("its older version left")
        told = (self.feature, self.member) if self.outcome is Outcome.SUBSTITUTED else (self.feature,)
        if others := [repr(name) for name in self.removed if name not in told]:
            words.append(f"it replaced {', '.join(others)}")
        return "; ".join(words)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields and the reason as built-in values, ready for JSON."""
        fields = {"outcome": self.outcome.value, "removed": list(self.removed)}
        return self._asdict() | fields | {"kept": self.kept, "reason": self.reason}


class Decisions(Sequence[Decision]):
    """The decisions on a batch, in order of arrival. Those that needed no member are made when asked for."""

    def __init__(
        self, names: Sequence[Hashable], outcomes: Array, relevance: Array, judged: dict[int, Decision]
    ) -> None:
        self._names, self._outcomes, self._relevance, self._judged = names, outcomes, relevance, judged

    def __len__(self) -> int:
        return len(self._names)

    @overload
    def __getitem__(self, at: int) -> Decision: ...
    @overload
    def __getitem__(self, at: slice) -> list[Decision]: ...
    def __getitem__(self, at: int | slice) -> Decision | list[Decision]:
        if isinstance(at, slice):
            return [self[i] for i in range(len(self))[at]]
        at = range(len(self))[at]
        return self._judged.get(at) or Decision(
            self._names[at], OUTCOMES[self._outcomes[at]], float(self._relevance[at])
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self):,} decisions, of which {sum(1 for _ in self.changes()):,} changed the selection>"

    def changes(self) -> Iterator[Decision]:
        """Yield only the decisions that changed the selection."""
        return (decision for decision in self._judged.values() if decision.kept or decision.removed)


class Pick(NamedTuple):
    """A selected feature: its score, its relevance, the labels that it tells most about, and why it got in."""

    name: Hashable
    score: float
    relevance: float
    labels: tuple[Hashable, ...]
    reason: str
