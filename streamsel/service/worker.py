"""One instance of the service: a member of the consumer group, with a lane for each partition that it is given."""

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
from streamsel.service.desk import BACKLOG_BYTES, MAX_JOBS, Desk
from streamsel.service.health import Health
from streamsel.service.lane import TRANSACTION_SECONDS, DamagedState, Lane, in_background

logger = logging.getLogger(__name__)

# Seconds: between commits under load, before a slow commit holds its input back, and for the last commits at a stop.
COMMIT_EVERY, HOLD_BACK_AFTER, LAST_COMMITS = 0.25, 3.0, 10.0
RETRY_AFTER, JOIN_WAIT = 1.0, 2.0
TAKEOVER_SECONDS = 600


class Worker(ConsumerRebalanceListener):
    """`run` serves until `stop` is called, from any thread or a signal handler.

    Exactly-once does not rest on the group, which only shares out the work. A lane fences its partition's last
    owner and reads offset and state together, so whoever commits, commits on top of the last commit.
    """

    def __init__(
        self, cluster: Cluster, partitions: int = 8, max_jobs: int = MAX_JOBS, skip_aged_out: bool = False
    ) -> None:
        self._cluster, self._new_partitions = cluster, partitions
        self._max_jobs, self._skip_aged_out = max_jobs, skip_aged_out
        self._lanes: dict[TopicPartition, Lane] = {}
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
            for source in list(self._lanes):
                self._drop(source)
            with suppress(TimeoutError):
                in_background(lambda: self._consumer.close(autocommit=False, timeout_ms=3000)).exception(4)

    # The client calls these three on its own thread, where nothing may wait.
    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        """Lanes stay until the next assignment shows which are gone."""

    def on_partitions_lost(self, lost: Collection[TopicPartition]) -> None:
        self._lost.set()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        for source in assigned:
            self._consumer.pause(source)
            self._consumer.seek(source, 0)
        self._rebalanced.set()

    def _turn(self) -> None:
        self.health.beat()
        busy = any(lane.task or (lane.desk and lane.desk.has_news) for lane in self._lanes.values())
        batches = self._poll(5 if busy else 100)
        for source, records in batches.items():
            if source in self._reading and (desk := self._lanes[source].desk):
                for record in records:
                    if record.offset >= desk.offset:  # A rebalance may have just wound the consumer back.
                        desk.handle(record.key, record.value, record.offset)
        if not batches:
            self._pass_markers()
        self._follow_assignment()
        for lane in list(self._lanes.values()):
            self._tend(lane)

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
            if self.health.lags.get(source.partition) and (desk := self._lanes[source].desk):
                with suppress(KeyError, KafkaError):
                    position = self._consumer.position(source, 0) or 0
                    desk.offset = desk.offset if self._rebalanced.is_set() else max(desk.offset, position)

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
        for source in self._lanes.keys() - assigned:
            self._drop(source)
        for partition in {*self.health.lags, *self.health.failing} - {source.partition for source in assigned}:
            self.health.release(partition)
        for source in assigned - self._lanes.keys():
            if self._retries.get(source, 0) <= time.monotonic():
                self._lanes[source] = Lane(self._cluster, source, self._partitions, self._max_jobs)
        if rebalanced:
            numbers = ", ".join(str(source.partition) for source in sorted(assigned)) or "none"
            logger.info("serving %s, partitions: %s", self._cluster.topic("features"), numbers)

    def _tend(self, lane: Lane) -> None:
        """Collect a lane's finished task, read or hold back its input, and start its next commit."""
        waited = time.monotonic() - lane.since
        if lane.task and (lane.task.done() or waited > (TRANSACTION_SECONDS if lane.desk else TAKEOVER_SECONDS)):
            self._collect(lane)
        if lane.desk is None or lane.source not in self._lanes:
            return
        self._read(lane, lane.desk, wanted=lane.task is None or waited < HOLD_BACK_AFTER)
        lag = self._lag(lane.source, lane.desk)
        if lane.task is None and lane.desk.has_news and (not lag or waited >= COMMIT_EVERY):
            lane.commit()
        elif lane.task is None and not lag and waited > HOLD_BACK_AFTER:  # Nothing is left to fail.
            self.health.failing.pop(lane.source.partition, None)

    def _collect(self, lane: Lane) -> None:
        assert lane.task is not None
        try:
            result = lane.task.result(0)
        except DamagedState:
            raise
        except (KafkaError, OSError) as error:
            cause = self._cluster.scrub(str(error) or "the broker did not answer")
            logger.warning("partition %d starts again from its last commit: %s", lane.source.partition, cause)
            self._drop(lane.source)
            self.health.failing.setdefault(lane.source.partition, time.monotonic())
            self._retries[lane.source] = time.monotonic() + RETRY_AFTER
            return
        if lane.desk is None:
            lane.desk = result
        else:
            self.health.metrics.committed(result.tally, time.monotonic() - lane.since)
            self.health.failing.pop(lane.source.partition, None)
        lane.task = None

    def _read(self, lane: Lane, desk: Desk, wanted: bool) -> None:
        with suppress(KeyError, ValueError, KafkaError):  # A rebalance may take the partition at any moment.
            if wanted and lane.source not in self._reading:
                self._consumer.seek(lane.source, desk.offset)
                self._consumer.resume(lane.source)
                self._reading.add(lane.source)
            elif not wanted and lane.source in self._reading:
                self._reading.remove(lane.source)
                self._consumer.pause(lane.source)

    def _lag(self, source: TopicPartition, desk: Desk) -> int:
        lag = 0
        with suppress(KeyError, KafkaError):
            lag = max((self._consumer.highwater(source) or 0) - desk.offset, 0)
        self.health.lags[source.partition] = lag
        return lag

    def _out_of_range(self, source: TopicPartition, offset: int) -> None:
        if source not in self._reading or (desk := self._lanes[source].desk) is None:
            return
        if offset < desk.offset:  # A rebalance has just wound the consumer back, so it must only seek again.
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
        desk.refuse(None, offset, cause)
        desk.offset = first
        self._reading.remove(source)

    def _drop(self, source: TopicPartition) -> None:
        self._lanes.pop(source).abandon()
        self._reading.discard(source)
        with suppress(KeyError, ValueError, KafkaError):
            self._consumer.pause(source)

    def _finish(self) -> None:
        """Commit what has been read. What cannot be is read again by the next owner."""
        deadline = time.monotonic() + LAST_COMMITS
        while time.monotonic() < deadline:
            lanes = [lane for lane in self._lanes.values() if lane.desk and (lane.task or lane.desk.has_news)]
            if not lanes:
                return
            for lane in lanes:
                if lane.task is None:
                    lane.commit()
                elif lane.task.done():
                    self._collect(lane)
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
