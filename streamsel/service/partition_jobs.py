"""The jobs of one input partition: messages in, outputs and state out. It has no Kafka client."""

import itertools
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

import msgspec

from streamsel.connectors.kafka.routing import FORWARDED, LOCAL
from streamsel.connectors.messages.codec import encode, in_parts, job_name
from streamsel.connectors.messages.parts import MAX_HELD_BYTES, MAX_UNFINISHED
from streamsel.connectors.messages.schema import Part
from streamsel.core.state import Piece
from streamsel.service.budget import Budget
from streamsel.service.changelog import FORMAT, OWN, Changelog, Cursor, Place, by_owner, read_place
from streamsel.service.inbox import Inbox, Origin, Received
from streamsel.service.outbox import Outbox, Output, Outputs, refusal
from streamsel.service.router import Router
from streamsel.service.runner import Report, Runner

# The bytes of messages that a partition's jobs hold together, and that each may hold however many they are.
INBOX_BYTES, LEAST_INBOX_BYTES = 64_000_000, 1_000_000
# Seconds for which the offset alone is no news while a job is at work.
PATIENCE = 1.0
_tickets = itertools.count(1)

type Submit = Callable[[Callable[[], Report | None]], Future[Report | None]]


class Flush(NamedTuple):
    """What must be stored together or not at all: the outputs, which include the `place`."""

    outputs: list[Output]
    place: Place
    tally: Counter[str]


def checksum(key: bytes | None, value: bytes | None, timestamp: int) -> int:
    return zlib.crc32(value or b"", zlib.crc32(b"%d %b" % (timestamp, key or b"")))


class PartitionJobs:
    """`stored` and `selected` are what earlier flushes left of those kinds.

    All before `offset` has been read once. Reading goes on at `position`, which is earlier while a job reads again.
    """

    def __init__(
        self,
        stored: Mapping[bytes, bytes],
        selected: Mapping[bytes, bytes] | None = None,
        router: Router | None = None,
        budget: Budget | None = None,
    ) -> None:
        self._router, self._budget = router or Router(), budget or Budget()
        self._runners: dict[bytes | None, Runner] = {}
        self._behind: dict[bytes, Runner] = {}
        self._skipping: set[Inbox] = set()
        self._turns: dict[bytes, Future[Report | None]] = {}
        self._parted: set[bytes] = set()
        self._parts: dict[bytes, list[Part]] = {}
        self._outputs, self._changelog = Outputs([], Counter()), Changelog(OWN)
        self._limit = min(INBOX_BYTES, self._budget.limit // 32)
        self._latest: tuple[int, bytes | None, bytes | None, int] | None = None
        self.stored_place = self._restore(by_owner(stored), selected or {})
        self._flushed = self.stored_place or Place(FORMAT, 0)
        self.offset = self.position = self._flushed.offset
        self._has_reports, self._due = False, 0.0

    @property
    def has_news(self) -> bool:
        """While a job works on what was read, its report is waited for."""
        has_moved = self.offset != self._flushed.offset or bool(self._flushed.behind)
        is_awaited = self._behind and (self.offset == self._flushed.offset or time.monotonic() < self._due)
        return self._has_reports or bool(self._outputs.records) or (has_moved and not is_awaited)

    @property
    def is_working(self) -> bool:
        return bool(self._behind)

    @property
    def has_turns(self) -> bool:
        return bool(self._turns)

    def wanted(self) -> int | None:
        """Return the offset to read from, or None while a job that is about to have room is waited for."""
        inboxes, limit = [runner.inbox for runner in self._behind.values()], self._inbox_limit()
        if any(inbox.skipped is None and inbox.is_full(limit) and not inbox.is_slow(limit) for inbox in inboxes):
            return None
        hungry = (inbox.skipped for inbox in self._skipping if inbox.skipped is not None and not inbox.is_full(limit))
        return min(hungry, default=self.offset)

    def handle(
        self,
        key: bytes | None,
        value: bytes | None,
        offset: int,
        headers: Sequence[tuple[str, bytes]] = (),
        timestamp: int = 0,
    ) -> None:
        """Put a message in its job's inbox, pass it on, or refuse it."""
        self.pass_to(offset)
        runner, origin, is_local = self._runners.get(key), (self._router.partition, offset), False
        if headers:
            origin, is_local = _read_headers(dict(headers), origin)
        is_new = offset >= self.offset
        if is_new:
            self._latest = offset, key, value, timestamp
            runner = runner if runner or is_local else self._route(key, value, origin)
        if runner and key and not (is_local and self._router.is_home(key)):
            inbox, limit = runner.inbox, self._inbox_limit()
            if inbox.skipped == offset or (is_new and inbox.skipped is None):
                if inbox.is_slow(limit) or (inbox.skipped == offset and inbox.is_full(limit)):
                    inbox.skipped = offset
                    self._skipping.add(inbox)
                    return self.pass_to(offset + 1, inbox)
                inbox.put(Received(offset, value or b"", origin, next(_tickets)), limit)
                self._due = self._due if self._behind else time.monotonic() + PATIENCE
                self._behind[key] = runner
        return self.pass_to(offset + 1)

    def pass_to(self, offset: int, but: Inbox | None = None) -> None:
        """Note that there is nothing more to read from `position` up to `offset`."""
        if offset <= self.position:
            return
        start, self.position, self.offset = self.position, offset, max(self.offset, offset)
        for inbox in list(self._skipping) if self._skipping else ():
            if inbox is not but and inbox.skipped is not None and start <= inbox.skipped < offset:
                inbox.skipped = offset
                if offset == self.offset:
                    inbox.skipped = None
                    self._skipping.remove(inbox)

    def refuse(self, job: str | None, origin: Origin, cause: str) -> None:
        self._outputs.records.append(refusal(job, self._router.topic, origin, cause))
        self._outputs.tally["refused"] += 1

    def take_turns(self, submit: Submit, hurry: bool, is_last: bool = False) -> bool:
        """Collect the turns that have ended, and start those that are due. Return whether any is under way.

        With `is_last`, each job goes on only until it has reported once.
        """
        for key, runner in list(self._behind.items()):
            if key in self._turns:
                if not self._turns[key].done():
                    continue
                if report := self._turns.pop(key).result():
                    self._collect(key, report)
                    self._parted |= {key} if is_last else set()
            if not runner.inbox.is_behind:
                del self._behind[key]
                if runner.is_vacant:
                    del self._runners[key]
            elif key not in self._parted and runner.wants_turn(hurry):
                self._turns[key] = submit(partial(runner.turn, hurry, is_last))
        return bool(self._turns)

    def flush(self) -> Flush:
        """Return all that has been reported since the last flush."""
        behind = {key.decode(): r.inbox.cursor for key, r in self._behind.items() if r.inbox.is_behind}
        last = (self._latest[0], checksum(*self._latest[1:])) if self._latest else self._flushed.last
        self._flushed = place = Place(FORMAT, self.offset, behind, last)
        self._due = time.monotonic() + PATIENCE
        changes = self._changelog.changes(self._own_pieces(place))
        (records, tally), self._outputs, self._has_reports = self._outputs, Outputs([], Counter()), False
        return Flush([*records, *(Output("state", *change) for change in changes)], place, tally)

    def start_over(self, offset: int, cause: str, orphans: Mapping[bytes, bool]) -> None:
        """Go on from `offset` after a loss. Jobs that were behind fail, and so do the `orphans` that are not closed."""
        self.refuse(None, (self._router.partition, offset), cause)
        for key, runner in list(self._runners.items()):
            if key and (key in orphans or runner.inbox.is_behind):
                runner.start_over(cause, orphans.get(key))
                self._collect(key, runner.report())
        self._skipping, self._behind = set(), {}
        self._flushed, self.offset, self.position = Place(FORMAT, offset), offset, offset

    def cancel(self) -> None:
        for runner in self._runners.values():
            runner.cancel()

    def _inbox_limit(self) -> int:
        return max(self._limit // (len(self._behind) or 1), LEAST_INBOX_BYTES)

    def _route(self, key: bytes | None, value: bytes | None, origin: Origin) -> Runner | None:
        name = None
        try:
            name, key = job_name(key), key or b""
            if self._router.is_home(key):
                return self._add(name, {}, None, None)
            if not self._router.is_on_its_way(key):
                raise ValueError(self._router.astray)
            self._outputs.records.extend([Output("features", key, part, origin) for part in _fitted(value or b"")])
        except ValueError as error:
            self.refuse(name, origin, str(error))
        return None

    def _add(self, name: str, pieces: Mapping[str, bytes], record: bytes | None, cursor: Cursor | None) -> Runner:
        """An older release took jobs on any partition. Those go on there, but cannot be opened there again."""
        router, key = self._router, name.encode()
        outbox, stray = (
            Outbox(name, router.topic, router.partition, pieces, record),
            None if router.is_home(key) else router.astray,
        )
        self._runners[key] = runner = Runner(outbox, self._budget, Inbox(cursor), pieces, stray)
        if cursor:
            self._behind[key] = runner
            self._skipping.add(runner.inbox)
        return runner

    def _collect(self, key: bytes, report: Report) -> None:
        self._outputs.records.extend(report.outputs.records)
        self._outputs.tally.update(report.outputs.tally)
        self._runners[key].inbox.cursor, self._has_reports = report.cursor, True
        if report.parts:
            self._parts[key] = report.parts
            self._give_up_parts()
        else:
            self._parts.pop(key, None)

    def _give_up_parts(self) -> None:
        """Senders that died leave parts under many names. Past the limits, the oldest go."""
        for key in [key for key in self._parts if not self._runners[key].inbox.is_behind and key not in self._turns]:
            held = [(job, part) for job, parts in self._parts.items() for part in parts]
            count, size = len({(job, part.id) for job, part in held}), sum(len(part.data) for _, part in held)
            if count > MAX_UNFINISHED or size > MAX_HELD_BYTES:
                self._runners[key].give_up_parts("the unfinished are too many or too large")
                self._collect(key, self._runners[key].report())
                self._behind[key] = self._runners[key]

    def _own_pieces(self, place: Place) -> dict[str, Piece]:
        data = encode(place)
        return {self._router.place_name: Piece(data, lambda: data), **dict(self._part_pieces())}

    def _part_pieces(self) -> Iterator[tuple[str, Piece]]:
        for key, parts in self._parts.items():
            for part in parts:
                name = f"part {key.hex()} {part.id.encode().hex()} {part.index}"
                yield name, Piece(part, partial(encode, (key.decode(), part)))

    def _restore(self, owners: dict[str, dict[str, bytes]], selected: Mapping[bytes, bytes]) -> Place | None:
        own, router = owners.pop(OWN, {}), self._router
        place = read_place(own[router.place_name]) if router.place_name in own else None
        if router.partition >= router.homes:
            return place
        behind, names = place.behind if place else {}, sorted(name for name in own if name.startswith("part "))
        parts = [msgspec.msgpack.decode(own[name], type=tuple[str, Part]) for name in names]
        for name in dict.fromkeys([*behind, *owners, *(job for job, _ in parts), *map(bytes.decode, selected)]):
            self._add(name, owners.get(name, {}), selected.get(name.encode()), behind.get(name))
        for job, part in parts:
            self._runners[job.encode()].parts.add(job, part)
            self._parts.setdefault(job.encode(), []).append(part)
        self._changelog.note_outdated(names)
        return place


def _read_headers(headers: dict[str, bytes], own: Origin) -> tuple[Origin, bool]:
    match (headers.get(FORWARDED) or b"").split():
        case [partition, offset] if partition.isdigit() and offset.isdigit() and len(partition + offset) < 19:
            return (int(partition), int(offset)), False
    return own, LOCAL in headers


def _fitted(value: bytes) -> Iterator[bytes]:
    """A full part is a little over the size at which a message is cut, and cannot be cut again."""
    return iter([value]) if len(value) < 950_000 else in_parts(value)
