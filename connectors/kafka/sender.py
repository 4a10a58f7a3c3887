"""Sending records, with each one confirmed and few in flight."""

from collections import deque
from typing import Any

from kafka.errors import KafkaError

from streamsel.connectors.kafka.cluster import BrokerError, Cluster

# The producer's own buffer has no bound.
MOST_BYTES, MOST_RECORDS = 16_000_000, 10_000
CONFIRM_SECONDS = 30


class Sender:
    """Sends to one key of one topic. After a failure it sends nothing more, since the stream has a gap."""

    def __init__(self, cluster: Cluster, kind: str, key: bytes) -> None:
        self._cluster, self._topic, self._key = cluster, cluster.topic(kind), key
        self._producer = cluster.producer(linger_ms=2, batch_size=1 << 18, max_block_ms=10_000)
        self._pending: deque[tuple[Any, int]] = deque()
        self._bytes = 0
        # The partition and offset of the newest confirmed record.
        self.last: tuple[int, int] | None = None
        self._failure: BrokerError | None = None

    def send(self, value: bytes) -> None:
        self._confirm(MOST_RECORDS - 1, MOST_BYTES - len(value))
        try:
            self._pending.append((self._producer.send(self._topic, key=self._key, value=value), len(value)))
        except KafkaError as error:
            raise self._fail(error) from None
        self._bytes += len(value)

    def flush(self) -> None:
        """Return once the broker has confirmed every record. The producer's own flush hides failures."""
        self._confirm(0, 0)

    def close(self) -> None:
        """Drop whatever is not confirmed."""
        self._producer.close(timeout=0)

    def _confirm(self, records: int, size: int) -> None:
        if self._failure:
            raise self._failure
        pending = self._pending
        while pending and (len(pending) > records or self._bytes > size or pending[0][0].is_done):
            try:
                stored = pending[0][0].get(CONFIRM_SECONDS)
            except KafkaError as error:
                raise self._fail(error) from None
            self.last = stored.partition, stored.offset
            self._bytes -= pending.popleft()[1]

    def _fail(self, error: KafkaError) -> BrokerError:
        place = f"topic {self._topic} at {self._cluster.address}"
        self._failure = self._cluster.error(f"a message to {place} was not confirmed: {error}")
        return self._failure
