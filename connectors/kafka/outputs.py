"""The decisions and errors topics, read on from where they were left."""

import time
from array import array
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from streamsel.connectors.kafka.cluster import Cluster
from streamsel.connectors.kafka.log import Log
from streamsel.connectors.kafka.placement import partition_count
from streamsel.connectors.messages.parts import Assembler
from streamsel.connectors.messages.schema import MessageError, Part

# A deleted job's tombstone lasts a day by default. After that, its refusals would seem to be of a job never opened.
REFUSAL_SECONDS, MOST_CAUSES = 86_400, 5


class Tail:
    """A topic that is read on from where it was left, also on partitions that were added."""

    def __init__(self, cluster: Cluster, kind: str) -> None:
        self._log = Log(cluster, kind)
        self._offsets: dict[int, int] = {}

    def close(self) -> None:
        self._log.close()

    @property
    def partitions(self) -> int:
        """How many there were at the last reading."""
        return len(self._offsets)

    def news(self, at_least: Mapping[int, int] | None = None) -> Iterator[Any]:
        """Yield the records up to the present end, or wait for those before the offsets `at_least`.

        A reader may stop early, and go on with another call.
        """
        log = self._log
        if added := [number for number in range(partition_count(log)) if number not in self._offsets]:
            self._offsets |= log.beginnings(added)
        ends = {n: max(end, (at_least or {}).get(n, 0)) for n, end in log.ends(self._offsets).items()}
        for record in log.read(dict(self._offsets), ends):
            self._offsets[record.partition] = record.offset + 1
            yield record
        self._offsets = ends


class RefusedMessage(msgspec.Struct):
    partition: int
    offset: int
    cause: str


class ErrorsTopic(Tail):
    """The last day's refusals, by the name of the job."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster, "errors")
        self._times: dict[str, array[int]] = {}
        self._causes: dict[str, dict[str, tuple[int, RefusedMessage]]] = {}

    def read(self, deleted: Mapping[str, int]) -> dict[str, dict[str, Any]]:
        """Return each name's `refused` and `refusals`, since the millisecond at which its job was `deleted`."""
        oldest = int(1000 * (time.time() - REFUSAL_SECONDS))
        for record in self.news():
            if record.key and record.timestamp >= oldest:
                with suppress(msgspec.DecodeError, UnicodeError):
                    refusal = msgspec.json.decode(record.value or b"", type=RefusedMessage)
                    self._take(record.key.decode(), record.timestamp, refusal)
        found = {}
        for name, times in list(self._times.items()):
            if min(times) < (since := max(oldest, deleted.get(name, 0))):
                self._times[name] = times = array("q", (at for at in times if at >= since))
            if times:
                latest = [msgspec.to_builtins(refusal) for at, refusal in self._causes[name].values() if at >= since]
                found[name] = {"refused": len(times), "refusals": latest[::-1]}
            else:
                del self._times[name], self._causes[name]
        return found

    def _take(self, name: str, at: int, refusal: RefusedMessage) -> None:
        """Keep one refusal for each cause, or the messages that follow a refused opening would bury its own."""
        self._times.setdefault(name, array("q")).append(at)
        causes = self._causes.setdefault(name, {})
        causes.pop(refusal.cause, None)
        causes[refusal.cause] = at, refusal
        if len(causes) > MOST_CAUSES:
            del causes[next(iter(causes))]


class StoredDecision(msgspec.Struct):
    sequence: int
    feature: str | int
    outcome: str
    reason: str
    removed: tuple[str | int, ...]


class DecisionsTopic(Tail):
    def __init__(self, cluster: Cluster, job: str) -> None:
        super().__init__(cluster, "decisions")
        self._key, self._parts = job.encode(), Assembler(lambda *_: None)

    def read(self) -> Iterator[StoredDecision | None]:
        """Yield the job's new decisions, and None for each other record, so that a reader can stop at any time."""
        for record in self.news():
            yield self._decision(record.value or b"") if record.key == self._key else None

    def _decision(self, value: bytes) -> StoredDecision | None:
        with suppress(msgspec.DecodeError, UnicodeError):
            return msgspec.json.decode(value, type=StoredDecision)
        with suppress(msgspec.DecodeError, UnicodeError, MessageError):
            if data := self._parts.join("", msgspec.json.decode(value, type=Part)):
                return msgspec.json.decode(data, type=StoredDecision)
        return None
