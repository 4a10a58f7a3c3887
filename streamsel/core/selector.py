"""The public face of the streaming core."""

import os
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from streamsel._html import summary
from streamsel.core import state
from streamsel.core.blocks import checked_column, column_block, table_blocks
from streamsel.core.counting import PackedLabels
from streamsel.core.decisions import OUTCOMES, Decision, Decisions, Outcome, Pick, Verdicts
from streamsel.core.graph import label_weights
from streamsel.core.loop import MOVES
from streamsel.core.members import Members
from streamsel.core.screening import RELEVANCE, Screen
from streamsel.core.settings import ALPHA, checked_settings
from streamsel.data.scalars import plain_name
from streamsel.data.streams import Array
from streamsel.data.table import as_table
from streamsel.data.targets import Targets, as_targets
from streamsel.data.wording import subject
from streamsel.files import atomic_write


class StreamSelector:
    """Keeps the useful features of a column stream: features that arrive one at a time over fixed, labelled rows.

    Parameters
    ----------
    labels
        A table of labels or targets, one target vector, each row's tags, or a `Labels`.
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
        matrix = as_targets(labels)
        self._start(matrix, Members(PackedLabels.of(matrix, label_weights(matrix)), settings))

    def _start(self, labels: Targets, members: Members) -> None:
        self.labels, self.settings, self.target = labels, members.settings, members.target
        self._members, self._screen = members, Screen(members.target)
        self._ranked: tuple[Any, dict[Hashable, float]] = (None, {})

    def add(self, name: Hashable, values: Any) -> Decision:
        """Judge one feature: numbers, booleans or categories, dense or sparse, with None or NaN for missing."""
        name = name if type(name) is str else plain_name(name)
        block = column_block(checked_column(name, values, self.labels), self.labels.kept)
        return self._members.judge_one(name, self._screen.one(block))

    def add_many(self, X: Any, names: Any = None, *, categorical: Any = None) -> Decisions:
        """Judge the columns of an array, sparse matrix, frame or dict, exactly as `add` would one by one.

        Unnamed columns are named by their place in the stream, from 0. `categorical` has True for each column
        whose numbers stand for unordered categories.
        """
        table = as_table(X, names, categorical)
        names = range(self.seen, self.seen + table.width) if table.names is None else table.names
        start = 0
        verdicts: list[Verdicts] = []
        for block in self._screen.each(table_blocks(table, self.labels)):
            stop = start + block.measures.shape[1]
            verdicts += self._members.judge(names[start:stop], block)
            start = stop
        return Decisions(verdicts)

    def remove(self, name: Hashable) -> Decision:
        """Retract a feature. If it was a member, the reserve is offered its place."""
        return self._members.retract(plain_name(name))

    @property
    def selected(self) -> list[Hashable]:
        """The members' names, most useful first."""
        return list(self.scores)

    @property
    def reserve(self) -> list[Hashable]:
        """The runners-up that may come back, in order of arrival."""
        return list(self._members.reserve)

    @property
    def scores(self) -> dict[Hashable, float]:
        """Each member's part of `explained` under the joint rule, or its relevance under the pairwise one."""
        members = self._members
        if self._ranked[0] != (key := members.tally.item(MOVES)):
            pairs = zip(members.by_name, members.scores(), strict=True)
            # Rounding keeps round-off from breaking a tie, which goes to the earlier arrival.
            self._ranked = key, dict(sorted(pairs, key=lambda pair: -round(pair[1], 12)))
        return dict(self._ranked[1])

    @property
    def members(self) -> list[Pick]:
        """The members with their scores and reasons, most useful first."""
        picks, slots = [], self._members.slots
        for name, score in self.scores.items():
            slot, _, reason = self._members.by_name[name]
            labels = top_labels(slots.information[slot], self.labels)
            picks.append(Pick(name, score, float(slots.measures[RELEVANCE, slot]), labels, reason))
        return picks

    @property
    def information(self) -> dict[Hashable, Array]:
        """Each member's mutual information with every label, in nats, most useful first."""
        members = self._members
        return {name: members.slots.information[members.by_name[name].slot].copy() for name in self.scores}

    @property
    def label_weights(self) -> dict[Hashable, float]:
        """Each label's PageRank on the label correlation graph. They sum to 1."""
        return dict(zip(self.labels.shown, np.bincount(self.labels.nodes, self.target.weights).tolist(), strict=True))

    @property
    def explained(self) -> float:
        """The share of the labels that the members explain, from 0 to 1."""
        return self._members.explained

    @property
    def seen(self) -> int:
        return self._members.seen

    @property
    def counts(self) -> dict[Outcome, int]:
        """How many features have ended at each stage."""
        return dict(zip(OUTCOMES, self._members.outcomes.tolist(), strict=True))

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
        return shortfall(self.settings.k, len(self._members.by_name))

    def __repr__(self) -> str:
        k, rule = self.settings[:2]
        return f"<StreamSelector k={k} rule={rule!r}: {len(self._members.by_name):,} kept of {self.seen:,} seen>"

    def _repr_html_(self) -> str:
        explains = f"explaining {self.explained:.1%} of the {subject(self.labels)}"
        title = f"{len(self.scores):,} of {self.seen:,} features kept, {explains}"
        rows = ((pick.name, pick.score, ", ".join(map(str, pick.labels)), pick.reason) for pick in self.members)
        return summary(title, ("feature", "score", "tells most about", "why"), rows)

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
        return state.dump(self.labels, self._members)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        self = cls.__new__(cls)
        self._start(*state.load(data))
        return self

    def pieces(self) -> dict[str, state.Piece]:
        """Return the state in pieces, for a store that writes only those that have changed."""
        return state.pieces(self.labels, self._members)

    @classmethod
    def from_pieces(cls, pieces: Mapping[str, bytes]) -> Self:
        self = cls.__new__(cls)
        self._start(*state.join(pieces))
        return self

    def __getstate__(self) -> tuple[bytes, list[Hashable]]:
        """A copy or a pickle carries the names that a file cannot."""
        others: list[Hashable] = []
        return state.dump(self.labels, self._members, others), others

    def __setstate__(self, copied: tuple[bytes, list[Hashable]]) -> None:
        self._start(*state.load(*copied))


def shortfall(k: int | None, found: int) -> str | None:
    if k is None or found >= k:
        return None
    return f"Found {found:,} of the {k:,} features asked for; the others would add nothing."


def top_labels(information: Array, labels: Targets) -> tuple[Hashable, ...]:
    """Name up to three labels that a feature tells most about."""
    information, names = np.bincount(labels.nodes, information), labels.shown
    order = np.argsort(-information, kind="stable")[:3]
    return tuple(names[label] for label in order if information[label] > information[order[0]] / 3)
