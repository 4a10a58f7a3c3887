"""One input partition on Kafka: take it over, and commit what its jobs bring about."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

import msgspec
from kafka import OffsetAndMetadata, TopicPartition

from streamsel.connectors.kafka.cluster import Cluster
from streamsel.connectors.kafka.compacted import ChunkWriter
from streamsel.connectors.kafka.topics import read_compacted
from streamsel.connectors.messages.codec import in_parts
from streamsel.service.partition_jobs import Flush, PartitionJobs

TRANSACTION_SECONDS = 60
COMPACTED = ("state", "selected")


class DamagedState(ValueError):
    """The state topic holds what this release cannot read. Trying again would not help."""


class PartitionOwner:
    """Its slow work runs on other threads, one `task` at a time. After any failure it is thrown away whole."""

    def __init__(self, cluster: Cluster, source: TopicPartition, partitions: dict[str, int], max_jobs: int) -> None:
        self.source, self._cluster, self._partitions = source, cluster, partitions
        self.jobs: PartitionJobs | None = None
        self._producer: Any = None
        self._writers: dict[str, ChunkWriter] = {}
        self._abandoned = False
        self.since = time.monotonic()
        self.task: Future[Any] | None = in_background(lambda: self._take_over(max_jobs))

    def commit(self) -> None:
        """Start a transaction with all that the jobs have brought about. They may go on meanwhile."""
        assert self.jobs is not None
        flush, self.since = self.jobs.flush(), time.monotonic()
        self.task = in_background(lambda: self._transact(flush))

    def abandon(self) -> None:
        """Let go. A transaction that is left open is aborted by the next owner."""
        self._abandoned = True
        if self._producer is not None:
            in_background(self._producer.abandon)

    def _take_over(self, max_jobs: int) -> PartitionJobs:
        """Fence the last owner first: only then is the state final, and a stalled owner can never add to it."""
        partition = self.source.partition
        self._producer = self._cluster.producer(
            transactional_id=f"{self._cluster.prefix}-{partition}",
            transaction_timeout_ms=TRANSACTION_SECONDS * 1000,
            batch_size=1 << 18,
            retry_backoff_ms=10,
        )
        if self._abandoned:
            self._producer.abandon()
        self._producer.init_transactions()
        tables = {kind: read_compacted(self._cluster, kind, partition % self._partitions[kind]) for kind in COMPACTED}
        self._writers = {kind: ChunkWriter(table) for kind, table in tables.items()}
        try:
            return PartitionJobs(tables["state"], {"topic": self.source.topic, "partition": partition}, max_jobs)
        except (ValueError, msgspec.DecodeError) as error:
            raise DamagedState(f"cannot read {self._cluster.topic('state')}, partition {partition}: {error}") from None

    def _transact(self, flush: Flush) -> Flush:
        """The whole order of a commit: outputs and state, each confirmed, then the offset, then the end."""
        producer = self._producer
        producer.begin_transaction()
        sends = [
            # Each output partition has one writer, so that an open transaction holds up no other jobs' readers.
            producer.send(
                self._cluster.topic(kind), value, key, partition=self.source.partition % self._partitions[kind]
            )
            for kind, key, value in self._records(flush)
        ]
        for send in sends:
            send.get(TRANSACTION_SECONDS)
        offsets = {self.source: OffsetAndMetadata(flush.offset, "", -1)}
        producer.send_offsets_to_transaction(offsets, self._cluster.prefix)
        producer.commit_transaction()
        return flush

    def _records(self, flush: Flush) -> Iterator[tuple[str, bytes | None, bytes | None]]:
        for kind, key, value in flush.outputs:
            if kind in COMPACTED:
                yield from ((kind, *record) for record in self._writers[kind].records(key or b"", value))
            else:
                yield from ((kind, key, part) for part in in_parts(value or b"", "json"))


def in_background[T](work: Callable[[], T]) -> Future[T]:
    """Run on a thread that cannot keep the process alive, since the client waits for a dead broker without end."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True, name="streamsel-owner").start()
    return future
