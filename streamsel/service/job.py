"""One open job: a selector that takes its columns a stride at a time, within its share of memory."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Self

from streamsel.connectors.messages.blocks import block_matrix
from streamsel.connectors.messages.intake import digest
from streamsel.connectors.messages.reading import job_labels, job_size, numbered
from streamsel.connectors.messages.schema import (
    VERSION,
    Close,
    Feature,
    FeatureBlock,
    Offer,
    Open,
    Retract,
    column_count,
)
from streamsel.core import state
from streamsel.core.decisions import Decision
from streamsel.core.resampling import MOST_EXACT
from streamsel.core.selector import StreamSelector
from streamsel.core.settings import ALPHA
from streamsel.data.table import Table
from streamsel.service.backlog import Backlog, Batch
from streamsel.service.budget import expected_room, footprint
from streamsel.service.inbox import Origin
from streamsel.service.outbox import Head, Outbox
from streamsel.views.document import Story

BACKLOG_BYTES = 4_000_000
# A stride is the columns that are judged together. It follows the job's pace, to take about these seconds.
FIRST_STRIDE, MOST_STRIDE, STRIDE_SECONDS = 64, 16_384, 0.2

# Asks for so many bytes in all, for this cause, or raises `OverBudget`.
type Claim = Callable[[int, str], None]


def opening_size(message: Open) -> tuple[int, str]:
    """Check an opening. Return the bytes that its job is likely to need, and for what."""
    rows, labels, has_gaps, is_uneven = job_size(message)
    size = footprint(rows * (MOST_EXACT if is_uneven else 1), labels, has_gaps, *expected_room(message.k, message.rule))
    return size, f"the job's rows, {'uneven weights, ' * is_uneven}labels and k"


class Job:
    def __init__(self, head: Head, selector: StreamSelector, outbox: Outbox, claim: Claim) -> None:
        self.head, self.selector, self._outbox, self._claim = head, selector, outbox, claim
        selector.logs_notices = False  # The job's record has them.
        labels = selector.labels
        # With uneven weights, the core holds each row several times.
        shape = max(labels.rows, selector.target.rows), len(labels.names), labels.unknown is not None
        self._footprint = partial(footprint, *shape)
        self._size, self._expected = (
            self._footprint(*selector.room),
            self._footprint(*expected_room(*selector.settings[:2])),
        )
        self._backlog, self._stride = Backlog(labels.rows), FIRST_STRIDE
        self._story = Story(selector, head.trace)
        self._decisions: list[dict[str, Any]] = []
        self._counted = Counter[str](selector.counts)
        self._has_news = True
        selector.before_growing(partial(_ask, claim, self._footprint, self._expected))

    @classmethod
    def open(cls, message: Open, outbox: Outbox, claim: Claim) -> Self:
        alpha = ALPHA if message.alpha is None else message.alpha
        selector = StreamSelector(job_labels(message), message.k, message.rule, alpha=alpha, delta=message.delta)
        head = Head(opening=digest(message), index=message.index, tells_all=message.decisions == "all")
        job = cls(head, selector, outbox, claim)
        claim(size := max(job._size, job._expected), "its rows and labels")
        head.size = size
        outbox.begin(head, job._selection())
        return job

    @classmethod
    def restore(cls, pieces: Mapping[str, bytes], outbox: Outbox, claim: Claim) -> Self:
        claim(size := max(footprint(*state.shape_of(pieces)), outbox.open_head().size), "its stored rows and members")
        job = cls(outbox.open_head(), StreamSelector.from_pieces(pieces), outbox, claim)
        claim(max(job._size, size), "its stored rows and members")
        if state.version_of(pieces) == state.VERSION:
            outbox.changelog.note(job.selector.pieces())
        job._has_news = False
        return job

    def offer(self, message: Offer, origin: Origin, done: int) -> tuple[int, bool]:
        """Take a stride of a message's columns, of which some are `done`. Return how many now are, and whether all."""
        backlog, head = self._backlog, self.head
        if message.opening or message.index:
            head.check(message)
        start = max(done, head.repeats(message))
        width = column_count(message)
        is_barred = isinstance(message, FeatureBlock) and not backlog.takes_blocks
        if is_barred or backlog.count + width - start > self._stride:
            self.catch_up()
        stop = min(start + self._stride, width)
        if isinstance(message, FeatureBlock):
            if not done and stop < width:  # One bad column refuses all.
                block_matrix(message, backlog.length, start, width)
            if start < stop:
                backlog.add_block(block_matrix(message, backlog.length, start, stop), message.names[start:stop])
        else:
            vectors = (message,) if isinstance(message, Feature) else message.columns
            if not done and stop < width:
                backlog.check(vectors)
            if start < stop:
                backlog.add(origin, vectors[start:stop])
        if start < stop:
            head.took(message, stop)
        if backlog.size >= BACKLOG_BYTES or backlog.count >= self._stride:
            self.catch_up()
        return stop, stop == width

    def catch_up(self) -> None:
        """Judge the features that wait."""
        if count := self._backlog.count:
            self._judge(self._backlog.drain(self._outbox.refuse), count)

    def _judge(self, batches: Iterable[Batch], count: int) -> None:
        """A pin for which there is no place is refused alone."""
        start, selector, refuse = time.monotonic(), self.selector, self._outbox.refuse
        for X, names, categorical, levels, pinned_at in batches:
            names = numbered(names, selector.seen)
            table = Table(selector.labels.rows, X, categorical, names)
            try:
                decisions = selector.add_many(table, pin=() if pinned_at is None else list(names))
            except ValueError as error:
                if pinned_at is None:
                    raise
                refuse(pinned_at, f"column {names[0]!r:.100} alone is refused: {error}")
                continue
            told = list(decisions if self.head.tells_all else decisions.changes())
            self._story.note(table, told, levels)
            self._follow(told)
        if (size := self._footprint(*selector.room)) != self._size:
            self._size = size
            self._claim(max(size, self._expected), "its rows and members")
        paced = int(count * STRIDE_SECONDS / max(time.monotonic() - start, 1e-6))
        self._stride = max(min(paced, 4 * self._stride, MOST_STRIDE), 1)

    def retract(self, message: Retract) -> None:
        self.head.check(message)
        self.catch_up()
        self._follow([self.selector.remove(message.name)])

    def close(self, message: Close) -> None:
        self.head.check(message)
        self.catch_up()
        self._has_news = True
        self.tell(is_last=True)

    def tell(self, is_last: bool = False) -> None:
        """Hand over the decisions made since the last call, the counts so far, the selection and the state."""
        if self._has_news:
            counts, selection = self.selector.counts, self._selection(is_last)
            news = [*self._decisions, self._document("counts") | {"seen": self.selector.seen, "counts": counts}]
            pieces = None if is_last else self.selector.pieces()
            self._outbox.tell(news, selection, pieces, Counter[str](counts) - self._counted)
            self._decisions, self._counted, self._has_news = [], Counter[str](counts), False

    def _selection(self, closed: bool = False) -> dict[str, Any]:
        return {"decisions": "all" if self.head.tells_all else "changes"} | self._story.document(
            self._outbox.name, closed
        )

    def _follow(self, decisions: Iterable[Decision]) -> None:
        decisions, self._has_news = list(decisions), True
        self.head.trace.follow(decisions, self.selector)
        for decision in decisions:
            self._decisions.append(self._document("decision") | {"sequence": self.head.sequence} | decision.to_dict())
            self.head.sequence += 1

    def _document(self, kind: str) -> dict[str, Any]:
        return {"v": VERSION, "type": kind, "job": self._outbox.name}


def _ask(claim: Claim, size_of: Callable[..., int], expected: int, old: tuple[int, int], new: tuple[int, int]) -> None:
    """While its room grows, a selector holds the old and the new. A method would keep the job alive in a cycle."""
    both = size_of(old[0] + new[0], 0) + size_of(0, old[1]) + size_of(0, new[1]) - 2 * size_of(0, 0)
    claim(max(both, expected), f"its rows and {new[0]:,} places for features")
