"""All that happens under one job's name, in short turns on a thread. A job that fails, fails alone."""

import logging
import math
import time
from collections.abc import Mapping
from typing import NamedTuple

from streamsel.connectors.messages.parts import Assembler
from streamsel.connectors.messages.schema import (
    Close,
    Delete,
    Feature,
    FeatureBlock,
    Features,
    Message,
    MessageError,
    Open,
    Part,
    Retract,
)
from streamsel.service.budget import Budget, OverBudget
from streamsel.service.changelog import Cursor
from streamsel.service.inbox import Inbox, Received
from streamsel.service.job import Job, opening_size
from streamsel.service.outbox import Outbox, Outputs

logger = logging.getLogger(__name__)

# Seconds: of a turn, between reports under load, and between tries of an opening that waits for room.
SLICE, REPORT_EVERY, RETRY_AFTER = 0.2, 0.25, 0.1
# Shares of a job's time that its reports may take: as a rule, and if the next would then be over a second away.
REPORTING_SHARE, MOST_REPORTING_SHARE = 0.05, 0.2


class Report(NamedTuple):
    """What the messages before `cursor` have brought about since the last report, and the `parts` that wait."""

    outputs: Outputs
    cursor: Cursor
    parts: list[Part]


class Runner:
    """`stored` has the job's pieces, which become a `Job` at its next message. `stray` refuses a new opening."""

    def __init__(
        self, outbox: Outbox, budget: Budget, inbox: Inbox, stored: Mapping[str, bytes], stray: str | None = None
    ) -> None:
        self.inbox, self.partition, self._outbox, self._budget = inbox, outbox.partition, outbox, budget
        self._stored, self._stray, self._resumed = stored if outbox.is_open else {}, stray, inbox.cursor
        self._job: Job | None = None
        self.parts = Assembler(lambda _, cause: outbox.refuse(self._last.origin, cause))
        # The message in hand, and how many of its columns are taken.
        self._message: Message | None = None
        self._last, self._done = Received(-1, b"", (self.partition, inbox.cursor.offset), 0), 0
        self._has_news = self._is_cancelled = False
        self._report_at = self._retry_at = 0.0
        if outbox.head is not None and outbox.is_open:
            budget.inherit(self, outbox.head.size)

    @property
    def ticket(self) -> float:
        if self._message is not None or self.inbox.skipped is not None:
            return self._last.ticket
        try:
            return self.inbox.messages[0].ticket
        except IndexError:
            return math.inf

    @property
    def is_vacant(self) -> bool:
        return self._outbox.head is None and not (self.parts.held or self.inbox.is_behind)

    def wants_turn(self, hurry: bool) -> bool:
        if self._message is not None or self.inbox.messages:
            return time.monotonic() >= self._retry_at
        return self._has_news and (hurry or time.monotonic() >= self._report_at)

    def turn(self, hurry: bool, is_last: bool = False) -> Report | None:
        """Work for a slice of time. Report if that is due, or in a `hurry`, once nothing waits."""
        start = time.monotonic()
        if not self._has_news:
            self._has_news, self._report_at = True, max(self._report_at, start + REPORT_EVERY)
        try:
            while self._step() and time.monotonic() < start + SLICE and not self._is_cancelled:
                pass
            is_idle = self._message is None and not self.inbox.messages
            if not (is_last or (hurry and is_idle) or time.monotonic() >= self._report_at):
                return None
            self._tell()
        except Exception as error:
            self._fail(error)
        finally:
            if self._is_cancelled:
                self._budget.release(self)
        return self.report()

    def report(self) -> Report:
        parts = [part for held in self.parts.held.values() for part in held.values()]
        cursor = max(Cursor(self._last.offset + 1, 0), self._resumed)
        if self._message is not None:
            cursor, parts = Cursor(self._last.offset, self._done), parts + self.parts.last_parts
        elif self.inbox.messages:
            cursor = max(cursor, Cursor(self.inbox.messages[0].offset, 0))
        self._has_news = False
        return Report(self._outbox.empty(), cursor, parts)

    def give_up_parts(self, cause: str) -> None:
        for name in self.parts.forget(self._outbox.name):
            self._outbox.refuse(self._last.origin, f"message {name!r} is given up: {cause}")

    def start_over(self, cause: str, is_closed: bool | None) -> None:
        """Fail a job that has lost messages or state. If only its record is left, that says whether it `is_closed`."""
        self.inbox, self._resumed = Inbox(), Cursor(0, 0)
        self.parts.forget(self._outbox.name)
        if is_closed is not None:
            self._outbox.adopt(is_closed)
        self._end_with(cause)

    def cancel(self) -> None:
        self._is_cancelled = True
        self._budget.release(self)

    def _fail(self, error: Exception) -> None:
        if isinstance(error, OverBudget):
            cause = f"{error}; give it a smaller k, or the service more --memory"
        elif isinstance(error, MemoryError):
            cause = "the system refused it memory; give it a smaller k, or the service more memory"
        else:
            cause = f"{type(error).__name__}: {error}"
        logger.warning("job %r has failed: %s", self._outbox.name, cause)
        if not self._outbox.is_open:
            self._outbox.refuse(self._last.origin, cause)
        self._message = None
        self._end_with(cause)

    def _end_with(self, cause: str) -> None:
        """End an open job with its last reported selection."""
        self._job, self._stored = None, {}
        self._budget.release(self)
        if self._outbox.is_open:
            self._outbox.fail(self._last.origin, cause)

    def _step(self) -> bool:
        """Go on with the message in hand, or take the next. Return whether there was work."""
        if self._message is None and not self.inbox.messages:
            return False
        try:
            if self._message is None:
                self._last = received = self.inbox.take()
                self._done = self._resumed.done if received.offset == self._resumed.offset else 0
                self._message = self.parts.read(self._outbox.name, received.value)
            if self._message is not None and not self._apply(self._message):
                return not isinstance(self._message, Open)
        except MessageError as error:
            self._outbox.refuse(self._last.origin, str(error))
        self._message, self.parts.last_parts = None, []
        return True

    def _apply(self, message: Message) -> bool:
        """Return whether the message is done with. One that is refused changes nothing."""
        outbox = self._outbox
        if type(message) is Feature or type(message) is Features or type(message) is FeatureBlock:
            self._done, is_done = self._running().offer(message, self._last.origin, self._done)
            return is_done
        if isinstance(message, Open):
            return self._open(message)
        if isinstance(message, Retract):
            self._running().retract(message)
        elif isinstance(message, Close) and (outbox.is_open or outbox.head is None):
            self._running().close(message)
            self._end()
        elif isinstance(message, Delete):  # It is no fault without a job, so that a sender may always start with it.
            try:
                self._end()
            except Exception as error:  # What waited cannot stand in the way of this.
                self._fail(error)
            self.parts.forget(outbox.name)
            outbox.delete()
        elif not isinstance(message, Close):
            raise MessageError("a job takes columns; rows belong on the rows topic")
        if isinstance(message, Close):
            self.give_up_parts("the job closed before its last part")
        return True

    def _open(self, message: Open) -> bool:
        if self._outbox.head is not None:
            self._outbox.open_head().check(message)
            return True
        try:
            if self._stray:
                raise MessageError(self._stray)
            size, causes = opening_size(message)
            if not self._budget.admit(self, size, causes):
                self._retry_at = time.monotonic() + RETRY_AFTER
                return False
            self._job = Job.open(message, self._outbox, self._claim)
        except ValueError as error:
            self._budget.release(self)
            raise MessageError(str(error)) from None
        return True

    def _running(self) -> Job:
        if self._job is None:
            self._outbox.open_head()
            self._job, self._stored = Job.restore(self._stored, self._outbox, self._claim), {}
        return self._job

    def _claim(self, size: int, cause: str) -> None:
        self._budget.claim(self, size, cause)
        if self._outbox.head is not None:
            self._outbox.head.size = size

    def _tell(self) -> None:
        if self._job is not None:
            self._job.catch_up()
            start = time.monotonic()
            self._job.tell()
            cost = (now := time.monotonic()) - start
            self._report_at = now + max(REPORT_EVERY, min(cost / REPORTING_SHARE, 1), cost / MOST_REPORTING_SHARE)
        else:
            self._report_at = time.monotonic() + REPORT_EVERY

    def _end(self) -> None:
        self._tell()
        self._job, self._stored = None, {}
        self._budget.release(self)
