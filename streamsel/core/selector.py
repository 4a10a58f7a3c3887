"""The public face of the streaming core."""

import numbers
import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any, Self

import numpy as np

from streamsel.core import state
from streamsel.core.blocks import read_column, read_table
from streamsel.core.counting import Target
from streamsel.core.decisions import Decision, Decisions, Outcome, Pick
from streamsel.core.graph import label_weights
from streamsel.core.joint import JointRule
from streamsel.core.labels import LabelMatrix, label_matrix
from streamsel.core.loop import Loop
from streamsel.core.pairwise import PairwiseRule
from streamsel.core.rule import FIRST_SLOTS, Candidate, Rule, Settings
from streamsel.core.screening import Screen
from streamsel.core.vectors import plain_name
from streamsel.files import atomic_write
from streamsel.limits import MAX_K, check_limit
from streamsel.streams import Array

RULES: dict[str, type[Rule]] = {"joint": JointRule, "pairwise": PairwiseRule}
ALPHA = 0.02


class StreamSelector:
    """Keeps the useful features of a column stream: features that arrive one at a time over fixed, labelled rows.

    Parameters
    ----------
    labels
        A 0/1 matrix of rows by labels (dense, sparse or a frame), one target vector, or a `Labels`.
        Rows with a missing label are left out.
    k
        The most features to keep. Without it, the rule decides how many earn a place.
    rule
        `"joint"` weighs a feature against all members together, `"pairwise"` against one at a time.
    alpha
        The chance that a noise column passes for relevant while all before it were. It falls as noise comes in.
    delta
        A floor on relevance, in nats. Under the pairwise rule it takes the place of the test against chance.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> heat, noise = rng.normal(size=(2, 500))
    >>> selector = StreamSelector(np.column_stack([heat > 0, heat > 1]))
    >>> selector.add("celsius", heat).kept, selector.add("noise", noise).kept
    (True, False)
    >>> selector.add("fahrenheit", 1.8 * heat + 32).reason
    "redundant: the members, above all 'celsius', already hold what it has"
    >>> selector.selected
    ['celsius']
    """

    def __init__(
        self,
        labels: Any,
        k: int | None = None,
        rule: str = "joint",
        *,
        alpha: float = ALPHA,
        delta: float | None = None,
    ) -> None:
        settings = checked_settings(k, rule, alpha, delta)
        matrix = label_matrix(labels)
        self._start(matrix, label_weights(matrix), settings)

    def _start(self, labels: LabelMatrix, weights: Array, settings: Settings) -> None:
        self.labels, self.settings = labels, settings
        target = Target.of(labels, weights)
        self._screen = Screen(target)
        self._rule = RULES[settings.rule](target, settings)
        self._rule.resize(FIRST_SLOTS)
        self._loop = Loop(self._rule)
        self._scores: dict[Hashable, float] | None = None

    def add(self, name: Hashable, values: Any) -> Decision:
        """Judge one feature: numbers, booleans or categories, dense or sparse, with None or NaN for missing."""
        name = name if type(name) is str else plain_name(name)
        binned, relevance, chance, ceiling = self._screen(read_column(name, values, self.labels))
        decision = self._loop.arrive(
            Candidate(name, binned, 0, relevance.item(), chance.item(), ceiling.item(), self.seen + 1)
        )
        if decision.removed or decision.kept:
            self._scores = None
        return decision

    def add_many(self, X: Any, names: Any = None, *, categorical: Any = None) -> Decisions:
        """Judge the columns of an array, sparse matrix or frame, exactly as `add` would one by one.

        Unnamed columns are named by their place in the stream, from 0. `categorical` has True for each column
        whose numbers stand for unordered categories.
        """
        table = read_table(X, self.labels, names, categorical)
        names = range(self.seen, self.seen + table.width) if table.names is None else table.names
        outcomes, relevance = np.empty(table.width, np.uint8), np.empty(table.width)
        judged: dict[int, Decision] = {}
        start, self._scores = 0, None
        for make_block in table.blocks:
            block = self._screen(make_block())
            span = slice(start, start + len(block.relevance))
            outcomes[span], decisions = self._loop.run(names[span], block)
            relevance[span] = block.relevance
            judged.update((start + column, decision) for column, decision in decisions.items())
            start = span.stop
        return Decisions(names, outcomes, relevance, judged)

    def remove(self, name: Hashable) -> Decision:
        """Retract a feature. Nothing changes if it is not a member, and those that it replaced do not come back."""
        name = plain_name(name)
        self._loop.counts[Outcome.RETRACTED] += 1
        if (member := self._rule.members.get(name)) is None:
            return Decision(name, Outcome.RETRACTED, 0.0)
        self._rule.remove(member)
        self._scores = None
        return Decision(name, Outcome.RETRACTED, member.relevance, (name,))

    @property
    def selected(self) -> list[Hashable]:
        """The members' names, most useful first."""
        return list(self.scores)

    @property
    def scores(self) -> dict[Hashable, float]:
        """Each member's part of `explained` under the joint rule, or its relevance under the pairwise one."""
        if self._scores is None:
            pairs = zip(self._rule.members, self._rule.scores(), strict=True)
            # Rounding keeps round-off from breaking a tie, which goes to the earlier arrival.
            self._scores = dict(sorted(pairs, key=lambda pair: -round(pair[1], 12)))
        return dict(self._scores)

    @property
    def members(self) -> list[Pick]:
        """The members with their scores and reasons, most useful first."""
        picks = []
        for name, score in self.scores.items():
            member = self._rule.members[name]
            labels = top_labels(member.information, self.labels.names)
            picks.append(Pick(name, score, member.relevance, labels, member.reason))
        return picks

    @property
    def label_weights(self) -> dict[Hashable, float]:
        """Each label's PageRank on the label correlation graph. They sum to 1."""
        return dict(zip(self.labels.names, self._rule.target.weights.tolist(), strict=True))

    @property
    def explained(self) -> float:
        """The share of the labels that the members explain, from 0 to 1."""
        return self._rule.explained()

    @property
    def seen(self) -> int:
        return self._loop.seen

    @property
    def counts(self) -> dict[Outcome, int]:
        """How many features have ended at each stage."""
        return dict(self._loop.counts)

    @property
    def rows(self) -> int:
        """The number of rows with no missing label, on which features are judged."""
        return self.labels.shape[0]

    @property
    def rows_left_out(self) -> int:
        return self.labels.rows - self.rows

    @property
    def shortfall(self) -> str | None:
        """A sentence that says so if fewer than k features were found."""
        k, found = self.settings.k, len(self._rule.members)
        if k is None or found >= k:
            return None
        return f"Found {found:,} of the {k:,} features asked for; noise and copies do not fill places."

    def __repr__(self) -> str:
        k, rule = self.settings[:2]
        return f"<StreamSelector k={k} rule={rule!r}: {len(self._rule.members):,} kept of {self.seen:,} seen>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state to a file, atomically."""
        data = self.to_bytes()
        with atomic_write(path) as file:
            file.write(data)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a saved selector, which goes on exactly as the original would have."""
        try:
            return cls.from_bytes(Path(path).read_bytes())
        except ValueError as error:
            raise ValueError(f"{os.fspath(path)}: {error}") from None

    def to_bytes(self) -> bytes:
        return state.dump(self.labels, self._loop)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        saved, self = state.parse(data), cls.__new__(cls)
        self._start(*state.read_labels(saved), checked_settings(*saved.settings))
        state.restore(saved, self._loop)
        return self

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        return type(self).from_bytes, (self.to_bytes(),)


def checked_settings(k: int | None, rule: str, alpha: float, delta: float | None) -> Settings:
    if k is not None:
        if isinstance(k, bool) or not isinstance(k, numbers.Integral) or k < 1:
            raise ValueError(f"k must be a whole number from 1 up, or None, not {k!r}")
        check_limit("features to keep", k, MAX_K)
    if rule not in RULES:
        raise ValueError(f"rule must be 'joint' or 'pairwise', not {rule!r}")
    if not (isinstance(alpha, numbers.Real) and 1e-100 <= alpha < 1):
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha!r}")
    if delta is not None and not (isinstance(delta, numbers.Real) and delta >= 0):
        raise ValueError(f"delta must be 0 or more, or None, not {delta!r}")
    return Settings(None if k is None else int(k), rule, float(alpha), None if delta is None else float(delta))


def top_labels(information: Array, names: list[Hashable]) -> tuple[Hashable, ...]:
    """Name up to three labels that a feature tells most about."""
    order = np.argsort(-information, kind="stable")[:3]
    return tuple(names[label] for label in order if information[label] > information[order[0]] / 3)
