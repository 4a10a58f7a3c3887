"""One instance of the service: a member of the consumer group, with an owner for each partition that it is given."""

import logging
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
from kafka import ConsumerRebalanceListener, TopicPartition
from kafka.errors import KafkaError, OffsetOutOfRangeError

from streamsel.connectors.kafka.cluster import BrokerError, Cluster
from streamsel.connectors.kafka.topics import ensure_topics
from streamsel.core.selector import StreamSelector
from streamsel.service.health import Health
from streamsel.service.partition_jobs import BACKLOG_BYTES, MAX_JOBS, PartitionJobs
from streamsel.service.partition_owner import TRANSACTION_SECONDS, DamagedState, PartitionOwner, in_background

logger = logging.getLogger(__name__)

# Seconds: between commits under load, before a slow commit holds its input back, and for the last commits at a stop.
COMMIT_EVERY, HOLD_BACK_AFTER, LAST_COMMITS = 0.25, 3.0, 10.0
RETRY_AFTER, JOIN_WAIT = 1.0, 2.0
TAKEOVER_SECONDS = 600


class Worker(ConsumerRebalanceListener):
    """`run` serves until `stop` is called, from any thread or a signal handler.

    Exactly-once does not rest on the group, which only shares out the work. An owner fences the last
    one and reads offset and state together, so whoever commits, commits on top of the last commit.
    """

    def __init__(
        self, cluster: Cluster, partitions: int = 8, max_jobs: int = MAX_JOBS, skip_aged_out: bool = False
    ) -> None:
        self._cluster, self._new_partitions = cluster, partitions
        self._max_jobs, self._skip_aged_out = max_jobs, skip_aged_out
        self._owners: dict[TopicPartition, PartitionOwner] = {}
        self._reading: set[TopicPartition] = set()
        self._retries: dict[TopicPartition, float] = {}
        self._stopping, self._rebalanced, self._lost = threading.Event(), threading.Event(), threading.Event()
        self.health = Health(cluster)

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        self._partitions = ensure_topics(self._cluster, self._new_partitions)
        _load_kernels()
        _reuse_buffers()
        self._consumer: Any = self._cluster.consumer(
            group_id=self._cluster.prefix,
            session_timeout_ms=6000,
            heartbeat_interval_ms=500,
            fetch_max_wait_ms=100,
            max_poll_records=2000,
            max_partition_fetch_bytes=BACKLOG_BYTES,  # So that the next backlog arrives while one is judged.
        )
        try:
            self._consumer.subscribe([self._cluster.topic("features")], listener=self)
            with self.health.watching():
                while not self._stopping.is_set():
                    self._turn()
            self._finish()
        finally:
            for source in list(self._owners):
                self._drop(source)
            with suppress(TimeoutError):
                in_background(lambda: self._consumer.close(autocommit=False, timeout_ms=3000)).exception(4)

    # The client calls these three on its own thread, where nothing may wait.
    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        """Owners stay until the next assignment shows which are gone."""

    def on_partitions_lost(self, lost: Collection[TopicPartition]) -> None:
        self._lost.set()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        for source in assigned:
            self._consumer.pause(source)
            self._consumer.seek(source, 0)
        self._rebalanced.set()

    def _turn(self) -> None:
        self.health.beat()
        busy = any(owner.task or (owner.jobs and owner.jobs.has_news) for owner in self._owners.values())
        batches = self._poll(5 if busy else 100)
        for source, records in batches.items():
            if source in self._reading and (jobs := self._owners[source].jobs):
                for record in records:
                    if record.offset >= jobs.offset:  # A rebalance may have just wound the consumer back.
                        jobs.handle(record.key, record.value, record.offset)
        if not batches:
            self._pass_markers()
        self._follow_assignment()
        for owner in list(self._owners.values()):
            self._tend(owner)

    def _poll(self, milliseconds: int) -> Any:
        try:
            return self._consumer.poll(milliseconds) if self._joined() else {}
        except OffsetOutOfRangeError as error:
            for source, offset in error.args[0].items():
                self._out_of_range(source, offset)
        except KafkaError as error:
            if not error.retriable:
                raise BrokerError(self._cluster.scrub(f"cannot read from {self._cluster.address}: {error}")) from None
            logger.warning("reading failed, and is tried again: %s", self._cluster.scrub(str(error)))
        return {}

    def _pass_markers(self) -> None:
        """Move past the markers that end senders' transactions, or their ageing out would look like lost input."""
        for source in self._reading:
            if self.health.lags.get(source.partition) and (jobs := self._owners[source].jobs):
                with suppress(KeyError, KafkaError):
                    position = self._consumer.position(source, 0) or 0
                    jobs.offset = jobs.offset if self._rebalanced.is_set() else max(jobs.offset, position)

    def _joined(self) -> bool:
        """Wait a while for a rebalance, if there is one.

        kafka-python forgets a join that ends between two polls. It then starts another rebalance, or, if a change
        of metadata was the cause, never reads again. No public call waits for the join alone.
        """
        group = self._consumer._coordinator
        if group.rejoining:
            group.request_rejoin()
        return not group.need_rejoin() or bool(group.poll(JOIN_WAIT * 1000))

    def _follow_assignment(self) -> None:
        if rebalanced := self._rebalanced.is_set():
            self._rebalanced.clear()
            self._reading.clear()
        assigned = set() if self._lost.is_set() else self._consumer.assignment()
        self._lost.clear()
        for source in self._owners.keys() - assigned:
            self._drop(source)
        for partition in {*self.health.lags, *self.health.failing} - {source.partition for source in assigned}:
            self.health.release(partition)
        for source in assigned - self._owners.keys():
            if self._retries.get(source, 0) <= time.monotonic():
                self._owners[source] = PartitionOwner(self._cluster, source, self._partitions, self._max_jobs)
        if rebalanced:
            numbers = ", ".join(str(source.partition) for source in sorted(assigned)) or "none"
            logger.info("serving %s, partitions: %s", self._cluster.topic("features"), numbers)

    def _tend(self, owner: PartitionOwner) -> None:
        """Collect an owner's finished task, read or hold back its input, and start its next commit."""
        waited = time.monotonic() - owner.since
        if owner.task and (owner.task.done() or waited > (TRANSACTION_SECONDS if owner.jobs else TAKEOVER_SECONDS)):
            self._collect(owner)
        if owner.jobs is None or owner.source not in self._owners:
            return
        self._read(owner, owner.jobs, wanted=owner.task is None or waited < HOLD_BACK_AFTER)
        lag = self._lag(owner.source, owner.jobs)
        if owner.task is None and owner.jobs.has_news and (not lag or waited >= COMMIT_EVERY):
            owner.commit()
        elif owner.task is None and not lag and waited > HOLD_BACK_AFTER:  # Nothing is left to fail.
            self.health.failing.pop(owner.source.partition, None)

    def _collect(self, owner: PartitionOwner) -> None:
        assert owner.task is not None
        try:
            result = owner.task.result(0)
        except DamagedState:
            raise
        except (KafkaError, OSError) as error:
            cause = self._cluster.scrub(str(error) or "the broker did not answer")
            logger.warning("partition %d starts again from its last commit: %s", owner.source.partition, cause)
            self._drop(owner.source)
            self.health.failing.setdefault(owner.source.partition, time.monotonic())
            self._retries[owner.source] = time.monotonic() + RETRY_AFTER
            return
        if owner.jobs is None:
            owner.jobs = result
        else:
            self.health.metrics.committed(result.tally, time.monotonic() - owner.since)
            self.health.failing.pop(owner.source.partition, None)
        owner.task = None

    def _read(self, owner: PartitionOwner, jobs: PartitionJobs, wanted: bool) -> None:
        with suppress(KeyError, ValueError, KafkaError):  # A rebalance may take the partition at any moment.
            if wanted and owner.source not in self._reading:
                self._consumer.seek(owner.source, jobs.offset)
                self._consumer.resume(owner.source)
                self._reading.add(owner.source)
            elif not wanted and owner.source in self._reading:
                self._reading.remove(owner.source)
                self._consumer.pause(owner.source)

    def _lag(self, source: TopicPartition, jobs: PartitionJobs) -> int:
        lag = 0
        with suppress(KeyError, KafkaError):
            lag = max((self._consumer.highwater(source) or 0) - jobs.offset, 0)
        self.health.lags[source.partition] = lag
        return lag

    def _out_of_range(self, source: TopicPartition, offset: int) -> None:
        if source not in self._reading or (jobs := self._owners[source].jobs) is None:
            return
        if offset < jobs.offset:  # A rebalance has just wound the consumer back, so it must only seek again.
            self._reading.remove(source)
            return
        with self._cluster.plainly(f"find the oldest message of {source.topic}"):
            first = self._consumer.beginning_offsets([source])[source]
        place = f"{source.topic}, partition {source.partition}"
        if offset >= first:
            raise BrokerError(f"{place} ends before offset {offset:,}, where its stored state is: it was made anew")
        cause = f"offsets {offset:,} to {first - 1:,} of {place} aged out before they were read"
        if not self._skip_aged_out:
            raise BrokerError(f"{cause}; to go on without them, serve with --skip-aged-out")
        logger.warning("%s", cause)
        jobs.refuse(None, offset, cause)
        jobs.offset = first
        self._reading.remove(source)

    def _drop(self, source: TopicPartition) -> None:
        self._owners.pop(source).abandon()
        self._reading.discard(source)
        with suppress(KeyError, ValueError, KafkaError):
            self._consumer.pause(source)

    def _finish(self) -> None:
        """Commit what has been read. What cannot be is read again by the next owner."""
        deadline = time.monotonic() + LAST_COMMITS
        while time.monotonic() < deadline:
            owners = [owner for owner in self._owners.values() if owner.jobs and (owner.task or owner.jobs.has_news)]
            if not owners:
                return
            for owner in owners:
                if owner.task is None:
                    owner.commit()
                elif owner.task.done():
                    self._collect(owner)
            time.sleep(0.01)


def _load_kernels() -> None:
    """Compile before joining the group, so that no job waits for it."""
    labels = np.arange(40) % 2
    for rule in ("joint", "pairwise"):
        selector = StreamSelector(labels, rule=rule)
        selector.add(0, labels)
        selector.remove(0)


def _reuse_buffers() -> None:
    """Once glibc has freed a block this large, it keeps smaller ones, and a fetch need not fault in new pages."""
    np.empty(7 * BACKLOG_BYTES, np.uint8)
