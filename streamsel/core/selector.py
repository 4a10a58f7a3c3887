"""The public face of the streaming core."""

import os
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from streamsel._html import summary
from streamsel.core import state
from streamsel.core.blocks import checked_column, column_block, table_blocks
from streamsel.core.counting import PackedLabels
from streamsel.core.decisions import OUTCOMES, Decision, Decisions, Made, Outcome, Pick, Verdicts
from streamsel.core.explaining import Explainer
from streamsel.core.graph import label_weights
from streamsel.core.members import Members, Room
from streamsel.core.merging import Gist, check_alike, gist_of, take_in
from streamsel.core.notices import Notices
from streamsel.core.screening import RELEVANCE, Screen
from streamsel.core.settings import ALPHA, checked_settings
from streamsel.core.standing import Standing
from streamsel.core.stream import MOVES
from streamsel.data.scalars import as_names, plain_name
from streamsel.data.streams import Array
from streamsel.data.table import Table, as_table
from streamsel.data.targets import Targets, as_targets
from streamsel.data.wording import node_names, subject
from streamsel.files import atomic_write
from streamsel.limits import MAX_K


class StreamSelector:
    """Keeps the useful features of a column stream: features that arrive one at a time over fixed, labelled rows.

    Parameters
    ----------
    labels
        A table of labels or targets, one target vector, each row's tags, or a `Labels`.
        A row counts for each label that it has.
    k
        The most features to keep. Without it, the rule decides how many earn a place.
    rule
        `"joint"` weighs a feature against all members together, `"pairwise"` against one at a time.
    alpha
        The chance that a noise column passes for relevant while all before it were. It falls as noise comes in.
    delta
        A floor on relevance, in nats. Under the pairwise rule it takes the place of the test against chance.
    sample_weight
        How much each row counts. Only the ratios matter, and a row of weight 0 is absent.
    groups
        For each row, the person, shop or other unit that it is of, where rows of one unit resemble each other.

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

    logs_notices = True

    def __init__(
        self,
        labels: Any,
        k: int | None = None,
        rule: str = "joint",
        *,
        alpha: float = ALPHA,
        delta: float | None = None,
        sample_weight: Any = None,
        groups: Any = None,
    ) -> None:
        settings = checked_settings(k, rule, alpha, delta)
        matrix = as_targets(labels, sample_weight, groups)
        self._start(matrix, Members(PackedLabels.of(matrix, label_weights(matrix)), settings))

    def _start(self, labels: Targets, members: Members) -> None:
        self.labels, self.settings, self.target = labels, members.settings, members.target
        self._members, self._screen = members, Screen(members.target)
        members.reasons.nodes, self._explainer = node_names(labels), Explainer(labels, members)
        self._ranked: tuple[Any, dict[Hashable, float]] = (None, {})

    def add(self, name: Hashable, values: Any, *, pin: bool = False) -> Decision:
        """Judge one feature: numbers, booleans or categories, dense or sparse, with None or NaN for missing.

        With `pin` it stays until it is removed, counts toward k, and others are judged by what they add to it.
        """
        name, members = name if type(name) is str else plain_name(name), self._members
        if pin := bool(pin) or (name in members.by_name and name in self.pinned):
            self._check_pins([name])
        block = column_block(checked_column(name, values, self.labels), self.labels.kept)
        decision = members.judge_one(name, self._screen.one(block, pin), pin)
        self.log_notices()
        return decision

    def add_many(self, X: Any, names: Any = None, *, categorical: Any = None, pin: Any = ()) -> Decisions:
        """Judge the columns of an array, sparse matrix, frame or dict, exactly as `add` would one by one.

        Unnamed columns are named by their place in the stream, from 0. `categorical` has True for each column
        whose numbers stand for unordered categories, and `pin` names those to pin. A polars lazy frame is read a few
        columns at a time.
        """
        table = as_table(X, names, categorical)
        names = range(self.seen, self.seen + table.width) if table.names is None else table.names
        verdicts: list[Verdicts] = []
        start = 0
        for at in self._pinned_places(names, pin):
            verdicts += self._judge(table.take(slice(start, at)), names[start:at])
            (block,), start = table_blocks(table.take(slice(at, at + 1)), self.labels), at + 1
            verdicts.append(self._members.judge_pin(names[at], self._screen.one(block(), is_pinned=True)))
        verdicts += self._judge(table.take(slice(start, None)) if start else table, names[start:])
        self.log_notices()
        return Decisions(verdicts)

    def remove(self, name: Hashable) -> Decision:
        """Retract a feature, pinned or not. If it was a member, the reserve is offered its place."""
        decision = self._members.retract(plain_name(name))
        self.log_notices()
        return decision

    def merge(self, other: StreamSelector) -> Decisions:
        """Judge the members and runners-up of a selector with the same labels and settings, which stays as it is.

        The test against chance counts every feature that either has seen, and so does `seen` from then on.
        """
        if not isinstance(other, StreamSelector) or other is self:
            raise ValueError("merge takes another StreamSelector")
        check_alike(self.labels, other.labels, self.settings, other.settings)
        return self.take_in(other.gist()._replace(fates=other._members.recent.fates()))

    def gist(self, but: Container[Hashable] = ()) -> Gist:
        """Return the little that `take_in` needs of this selector, without the features in `but`."""
        return gist_of(self._members, self.selected, but)

    def take_in(self, gist: Gist) -> Decisions:
        self._check_pins(offer.name for offer in gist.offers if offer.is_pinned)
        made = take_in(self._members, gist)
        self._explainer.notices = Notices(self.labels, self._members)  # It knew the members by their old arrivals.
        self.log_notices()
        return Decisions([Made(made)])

    def _judge(self, table: Table, names: Sequence[Hashable]) -> list[Verdicts]:
        verdicts, start = list[Verdicts](), 0
        for part in table.parts():
            for block in self._screen.each(table_blocks(part, self.labels)):
                stop = start + block.measures.shape[1]
                verdicts += self._members.judge(names[start:stop], block)
                start = stop
        return verdicts

    def _pinned_places(self, names: Sequence[Hashable], pin: Any) -> list[int]:
        """Return the places of the columns that are to be pinned, or are new versions of pins."""
        asked = as_names(pin)
        if not (pins := {*asked, *self.pinned}):
            return []
        places = [at for at, name in enumerate(names) if name in pins]
        if absent := [name for name in asked if name not in {names[at] for at in places}]:
            raise ValueError(f"pin: no column is named {absent[0]!r}")
        self._check_pins(asked)
        return places

    def _check_pins(self, names: Iterable[Hashable]) -> None:
        if (count := len({*self.pinned, *names})) > (places := self.settings.k or MAX_K):
            raise ValueError(f"that would pin {count:,} features, and the most to keep is {places:,}")

    def log_notices(self) -> None:
        if self.logs_notices:
            self._explainer.log_notices()

    def why(self, name: Hashable) -> Standing:
        """Say how a feature stands now: a member, a runner-up, or one of the last 1,000 arrivals and retractions."""
        return self._explainer.why(plain_name(name))

    def standings(self, decisions: Iterable[Decision]) -> dict[Hashable, Standing]:
        """Say how every feature stands that some decisions name, given all decisions since the first of them."""
        return self._explainer.standings(decisions)

    @property
    def pinned(self) -> list[Hashable]:
        """The pinned members, in order of arrival."""
        return self._members.pinned

    @property
    def leaks(self) -> list[Hashable]:
        """The members that alone give a label or a target away."""
        return list(self._explainer.notices.leaks())

    @property
    def notices(self) -> list[str]:
        """Sentences on leaks, and on rows that were found to depend on each other."""
        return list(self._explainer.notices.by_subject().values())

    @property
    def selected(self) -> list[Hashable]:
        """The members' names, most useful first."""
        return list(self.scores)

    @property
    def arrivals(self) -> dict[Hashable, int]:
        """Each member's place in the stream, from 1."""
        return {name: member.arrival for name, member in self._members.by_name.items()}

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
        picks, slots, reasons = [], self._members.slots, self._explainer.present_reasons()
        for name, score in self.scores.items():
            slot = self._members.by_name[name].slot
            labels = top_labels(slots.information[slot], self.labels)
            picks.append(Pick(name, score, float(slots.measures[RELEVANCE, slot]), labels, reasons[name]))
        return picks

    @property
    def information(self) -> dict[Hashable, Array]:
        """Each member's mutual information with every label, in nats, most useful first."""
        members, known = self._members, self.target.known[: len(self.labels.names)]
        return {name: members.slots.information[members.by_name[name].slot] / known for name in self.scores}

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
        """The number of rows with some label and some weight, on which features are judged."""
        return self.labels.shape[0]

    @property
    def rows_left_out(self) -> int:
        """The number of rows with no label at all."""
        return self.labels.rows_left_out

    @property
    def shortfall(self) -> str | None:
        """A sentence that says so if fewer than k features were found."""
        return shortfall(self.settings.k, len(self._members.by_name), self.seen)

    @property
    def room(self) -> Room:
        """The places for features and the terms that it has room for, on which its memory depends."""
        return self._members.sizes

    def before_growing(self, ask: Callable[[Room, Room], None]) -> None:
        """Have `ask` called with the old and the new room before more is taken. It may raise."""
        self._members.before_growing = ask

    def __repr__(self) -> str:
        k, rule = self.settings[:2]
        return f"<StreamSelector k={k} rule={rule!r}: {len(self._members.by_name):,} kept of {self.seen:,} seen>"

    def _repr_html_(self) -> str:
        explains = f"explaining {self.explained:.1%} of the {subject(self.labels)}"
        title = f"{len(self.scores):,} of {self.seen:,} features kept, {explains}"
        rows = ((pick.name, pick.score, ", ".join(map(str, pick.labels)), pick.reason) for pick in self.members)
        return summary(
            " ".join([title + "." * bool(self.notices), *self.notices]),
            ("feature", "score", "tells most about", "why"),
            rows,
        )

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


def shortfall(k: int | None, found: int, seen: int) -> str | None:
    if k is None or found >= k:
        return None
    return f"Found {found:,} of the {k:,} features asked for, among the {seen:,} seen."


def top_labels(information: Array, labels: Targets) -> tuple[Hashable, ...]:
    """Name up to three labels that a feature tells most about."""
    information, names = np.bincount(labels.nodes, information), labels.shown
    order = np.argsort(-information, kind="stable")[:3]
    return tuple(names[label] for label in order if information[label] > information[order[0]] / 3)
