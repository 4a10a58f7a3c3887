"""Sending one job's records in order, with each one confirmed and few in flight."""

import atexit
import os
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterable
from contextlib import closing, suppress
from typing import Any

from kafka.errors import KafkaError

from streamsel.connectors.kafka.cluster import BrokerError, Cluster
from streamsel.connectors.kafka.placement import COUNT
from streamsel.connectors.kafka.routing import LOCAL, partition_of
from streamsel.connectors.kafka.service_group import ServiceGroup

# The producer's own buffer has no bound.
MOST_BYTES, MOST_RECORDS = 16_000_000, 10_000
CONFIRM_SECONDS = 30
ROUTE_SECONDS = 1


class Sender:
    """Sends to one key of one topic. After a failure it sends nothing more, since the stream has a gap.

    Unless it is closed before, it flushes when its `owner` is collected or the process exits.
    """

    def __init__(self, cluster: Cluster, kind: str, key: bytes, owner: object) -> None:
        self._cluster, self._kind, self._topic, self._key = cluster, kind, cluster.topic(kind), key
        self._producer = cluster.producer(
            linger_ms=2, batch_size=1 << 18, max_block_ms=10_000, metadata_max_age_ms=2000
        )
        self._pending: deque[tuple[Any, int]] = deque()
        self._bytes = 0
        self._partition, self._count, self._route_at = -1, 0, 0.0
        self._header = COUNT, b""
        # By partition, the offsets of the oldest and the newest confirmed record.
        self.firsts: dict[int, int] = {}
        self.lasts: dict[int, int] = {}
        self._failure: BrokerError | None = None
        self._process = os.getpid()
        # The last to register runs first, so this precedes the producer's own, which drops what is unsent.
        atexit.register(self._finish)
        self._finalizer = weakref.finalize(owner, self._collected)
        self._finalizer.atexit = False

    @property
    def last(self) -> tuple[int, int]:
        """The partition and offset of the newest record, after a flush."""
        return self._partition, self.lasts[self._partition]

    def send(self, records: Iterable[bytes]) -> None:
        """Send the records of one message, all to one partition."""
        if time.monotonic() >= self._route_at:
            self._route()
        for value in records:
            self._put(value, self._partition, [self._header])

    def send_elsewhere(self, value: bytes) -> None:
        """After a `send`, put a LOCAL record on every other partition, and flush."""
        for partition in range(self._count):
            if partition != self._partition:
                self._put(value, partition, [(COUNT, b"%d" % self._count), (LOCAL, b"1")])
        self.flush()

    def flush(self) -> None:
        """Return once the broker has confirmed every record. The producer's own flush hides failures."""
        self._confirm(0, 0)

    def close(self) -> None:
        """Drop whatever is not confirmed."""
        atexit.unregister(self._finish)
        self._finalizer.detach()
        self._producer.close(timeout=0)

    def _route(self) -> None:
        """Follow added partitions, once nothing that was sent can be overtaken."""
        try:
            self._count = len(self._producer.partitions_for(self._topic))
        except KafkaError as error:
            raise self._fail(error) from None
        if (partition := partition_of(self._key, self._count)) != self._partition:
            self.flush()
            time.sleep(0.002)  # Readers order partitions by timestamp, which is in milliseconds.
        if partition == self._partition or not self._must_stay():
            self._partition, self._header = partition, (COUNT, b"%d" % self._count)
        self._route_at = time.monotonic() + ROUTE_SECONDS

    def _must_stay(self) -> bool:
        """The service passes each partition's records on to the job's home by itself, so a later one could be first."""
        if self._kind != "features" or self._partition not in self.lasts:
            return False
        with suppress(BrokerError), closing(ServiceGroup(self._cluster)) as service:
            return service.may_be_overtaken(self._key, *self.last, self._count)
        return True  # A sender may have no right to ask.

    def _put(self, value: bytes, partition: int, headers: list[tuple[str, bytes]]) -> None:
        self._confirm(MOST_RECORDS - 1, MOST_BYTES - len(value))
        try:
            self._pending.append((self._producer.send(self._topic, value, self._key, headers, partition), len(value)))
        except KafkaError as error:
            raise self._fail(error) from None
        self._bytes += len(value)

    def _confirm(self, records: int, size: int) -> None:
        if self._failure:
            raise self._failure.with_traceback(None)
        pending = self._pending
        while pending and (len(pending) > records or self._bytes > size or pending[0][0].is_done):
            try:
                stored = pending[0][0].get(CONFIRM_SECONDS)
            except KafkaError as error:
                raise self._fail(error) from None
            if stored.partition == self._partition:
                self.firsts.setdefault(stored.partition, stored.offset)
                self.lasts[stored.partition] = stored.offset
            self._bytes -= pending.popleft()[1]

    def _fail(self, error: KafkaError) -> BrokerError:
        place = f"topic {self._topic} at {self._cluster.address}"
        denied = self._cluster.denial(f"write to topic {self._topic}", error, "Write")
        self._failure = denied or self._cluster.error(f"a message to {place} was not confirmed: {error}")
        return self._failure

    def _collected(self) -> None:
        # The collector may be running on one of the producer's threads, which cannot wait for itself.
        if threading.current_thread().daemon:
            threading.Thread(target=self._finish, daemon=False).start()
        else:
            self._finish()

    def _finish(self) -> None:
        if os.getpid() != self._process:  # A fork has the queue, and not the threads that send it.
            return
        try:
            self.flush()
        except BrokerError as error:
            print(f"streamsel: job {self._key.decode()!r} may have lost messages: {error}", file=sys.stderr)
        finally:
            self.close()
