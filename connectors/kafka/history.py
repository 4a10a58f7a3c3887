"""One job's messages in an input topic, and where its present life begins."""

import heapq
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

from streamsel.connectors.kafka.log import Log
from streamsel.connectors.kafka.placement import job_partitions, partition_count, partitions_between
from streamsel.connectors.kafka.routing import FORWARDED, LOCAL
from streamsel.connectors.messages.codec import job_name
from streamsel.connectors.messages.intake import Intake
from streamsel.connectors.messages.parts import Assembler
from streamsel.connectors.messages.reading import job_labels
from streamsel.connectors.messages.schema import Close, Delete, Message, MessageError, Open, Row

type Offsets = dict[int, int]
# Seconds between looks at several partitions, and that the one a job has left gets to show its last records.
PAUSE, SETTLE = 0.1, 1
# The most that is held between two readings, and about what a record takes beside its value.
HELD_BYTES, RECORD_OVERHEAD = 64_000_000, 600


class Event(NamedTuple):
    """What the record at `offset` completes, if anything. Reading from `first` finds all the parts it needs.

    Unless it `is_record`, it only says that the partition is read up to `offset`.
    """

    partition: int
    offset: int
    first: int
    content: Message | MessageError | None = None
    is_record: bool = True


class _Reached(NamedTuple):
    """Stands among records for how far a partition is read. Its timestamp lets it pass at once."""

    partition: int
    offset: int
    timestamp: int = -1


@dataclass
class _Held:
    """The job's records from offset `start` of a partition up to `stop`."""

    start: int
    stop: int
    records: deque[Any] = field(default_factory=deque)


@dataclass
class Life:
    """A job since its last deletion.

    `start` is where to read from, after the `opening` if there is one, and `lasts` has its newest records.
    """

    start: Offsets
    lasts: Offsets = field(default_factory=dict)
    opening: Open | None = None
    intake: Intake = field(default_factory=Intake)
    has_rows: bool = False
    closed: bool = False
    deleted: bool = False
    fault: Event | None = None

    def open(self, message: Open, start: Offsets) -> None:
        job_labels(message)
        self.opening, self.intake, self.start = message, Intake.of(message), dict(start)


def job_key(job: str) -> bytes:
    """Return the key of a job's records, or refuse the name."""
    if not isinstance(job, str):
        raise ValueError(f"a job's name must be text, not {job!r:.60}")
    job_name(key := job.encode())
    return key


class History:
    """Reads the partition that holds a job, or in order of time the several that do since the topic grew.

    It reads the partitions in `also` whether or not they still seem to. With `rereads`, it holds the first records that
    it finds, so that a job of a moderate size is fetched only once.
    """

    def __init__(self, log: Log, job: str, also: Iterable[int] = (), rereads: bool = False) -> None:
        self.log, self.job, self._key = log, job, job_key(job)
        self._count = len(log.partitions)
        self.beginnings = log.beginnings({*also, *job_partitions(log, self._key)})
        self.ends = log.ends(self.beginnings)
        self._reading: object = None
        self._held: dict[int, _Held] = {}
        self._room = HELD_BYTES * rereads

    def events(self, start: Offsets, follow: bool = False) -> Iterator[Event]:
        """Yield an event for each record of the job, and an empty one after each poll."""
        dropped: list[str] = []
        assembler = Assembler(lambda _, cause: dropped.append(cause))
        # By unfinished message and partition, the offset of the first part.
        firsts: dict[tuple[tuple[str, str], int], int] = {}
        for record in self._follow(start) if follow else self._merged(self.beginnings | start, self.ends):
            partition, offset = record.partition, record.offset
            first = min((at for (_, on), at in firsts.items() if on == partition), default=offset) if firsts else offset
            if type(record) is _Reached:
                yield Event(partition, offset, first, is_record=False)
                continue
            content = self._content(record.value, assembler)
            if type(content) is Delete:
                assembler.forget(self.job)
            elif type(content) is Close:  # A reader that takes it needs no parts but its own.
                own = (at for (key, on), at in firsts.items() if on == partition and key not in assembler.held)
                first = min(own, default=offset)
            if firsts or assembler.held:
                held = {place: at for place, at in firsts.items() if place[0] in assembler.held}
                firsts = {(key, partition): offset for key in assembler.held} | held
            while dropped:
                yield Event(partition, offset, first, MessageError(dropped.pop()))
            yield Event(partition, offset, first, content)

    def present(self, start: Offsets | None = None) -> Life:
        """Read to the end, since any later message could delete the job."""
        reached = self.beginnings | (start or {})
        life = Life(dict(reached))
        for event in self.events(life.start):
            partition, message = event.partition, event.content
            reached[partition] = event.offset + event.is_record
            if type(message) is Row:
                life.has_rows = True
            elif isinstance(message, Delete):
                life = Life(dict(reached), deleted=True)
            elif isinstance(message, Close) and (life.opening is not None or self.log.kind == "rows"):
                with suppress(MessageError):
                    life.intake.check(message)
                    life.closed = True
            elif isinstance(message, MessageError):
                life.fault = life.fault or event
            elif isinstance(message, Open) and life.opening is None:
                try:
                    life.open(message, reached)
                except MessageError as error:
                    life.fault = life.fault or event._replace(content=error)
            if event.is_record:
                life.lasts[partition] = event.offset
            elif partition not in life.lasts:  # What holds nothing of the job is not read twice.
                life.start[partition] = event.offset
        self._room = 0
        return life

    def located(self, event: Event, cause: object) -> MessageError:
        return MessageError(f"topic {self.log.topic}, partition {event.partition}, offset {event.offset}: {cause}")

    def _follow(self, start: Offsets) -> Iterator[Any]:
        reached, settled, current = self.beginnings | start, self.ends, None
        if len(reached) == 1:
            for record in self._records(*next(iter(reached.items())), None):
                yield record
                if type(record) is _Reached and self._grow() and len(self.beginnings) > 1:
                    reached[record.partition] = record.offset
                    break
        while True:
            self._grow()
            reached = self.beginnings | reached
            ends, pause = self.log.ends(reached), PAUSE
            for record in self._merged(reached, ends):
                partition, is_record = record.partition, type(record) is not _Reached
                if is_record and partition != current and record.offset >= settled.get(partition, 0):
                    settled, pause = ends, SETTLE
                    break
                current = partition if is_record else current
                reached[partition] = record.offset + is_record
                yield record
            time.sleep(pause)

    def _grow(self) -> bool:
        """Take in the partitions that the job may have moved to. Return whether the topic has grown."""
        if (count := partition_count(self.log)) <= self._count:
            return False
        self.beginnings = self.log.beginnings(partitions_between(self._key, self._count, count)) | self.beginnings
        self._count = count
        return True

    def _merged(self, start: Offsets, ends: Offsets) -> Iterator[Any]:
        runs = [self._records(partition, start[partition], ends) for partition in ends]
        return heapq.merge(*runs, key=attrgetter("timestamp"))

    def _records(self, partition: int, at: int, ends: Offsets | None) -> Iterator[Any]:
        """The partitions share a consumer, so this seeks again whenever another has had it."""
        if (held := self._held.pop(partition, None)) and held.start <= at < held.stop:
            while held.records:
                if (record := held.records.popleft()).offset >= at:
                    yield record
            at = held.stop
        while ends is None or at < ends[partition]:
            self._reading = batches = self.log.batches({partition: at}, ends)
            for batch in batches:
                own = [record for record in batch if record.key == self._key and _is_original(record)]
                start, at = at, batch[-1].offset + 1 if batch else at
                if self._room > 0:
                    held = self._held.setdefault(partition, _Held(start, at))
                    held.records += own
                    held.stop = at
                    self._room -= sum(len(record.value or b"") + RECORD_OVERHEAD for record in own)
                yield from own
                yield _Reached(partition, at)
                if self._reading is not batches:
                    break
            else:
                at = at if ends is None else ends[partition]
        yield _Reached(partition, at)

    def _content(self, data: bytes | None, assembler: Assembler) -> Message | MessageError | None:
        try:
            return assembler.read(self.job, data)
        except MessageError as error:
            return error


def _is_original(record: Any) -> bool:
    """A forwarded record and a local deletion are each a copy of one on the job's own partition."""
    headers = dict(record.headers)
    return FORWARDED not in headers and LOCAL not in headers
