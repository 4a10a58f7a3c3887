"""One instance of the service: a member of the consumer group, with an owner for each partition that it is given."""

import gc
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
from streamsel.connectors.kafka.internals import joined
from streamsel.connectors.kafka.topics import ensure_topics
from streamsel.core.selector import StreamSelector
from streamsel.memory import free_bytes
from streamsel.service.budget import MAX_JOBS, Budget
from streamsel.service.changelog import Place
from streamsel.service.health import Health
from streamsel.service.job import BACKLOG_BYTES
from streamsel.service.layout import Layout
from streamsel.service.partition_jobs import PartitionJobs
from streamsel.service.partition_owner import DamagedState, PartitionOwner, Shared
from streamsel.service.turns import Turns, in_background

logger = logging.getLogger(__name__)

# Seconds: between commits under load, before a slow commit holds its input back, and for the last commits at a stop.
COMMIT_EVERY, HOLD_BACK_AFTER, LAST_COMMITS = 0.25, 3.0, 10.0
RETRY_AFTER, JOIN_WAIT, REST = 1.0, 2.0, 0.025
TAKEOVER_SECONDS = 600
# A transaction that runs out of time gets twice as much, up to what brokers allow by default.
TRANSACTION_SECONDS, MOST_TRANSACTION_SECONDS = 60, 900


class Worker(ConsumerRebalanceListener):
    """`run` serves until `stop` is called, from any thread or a signal handler.

    Exactly-once does not rest on the group, which only shares out the work. An owner fences the last
    one and reads offset and state together, so whoever commits, commits on top of the last commit.
    """

    def __init__(
        self,
        cluster: Cluster,
        partitions: int = 8,
        max_jobs: int = MAX_JOBS,
        skip_aged_out: bool = False,
        recover: bool = False,
        memory: int | None = None,
    ) -> None:
        self._cluster, self._new_partitions = cluster, partitions
        self._max_jobs, self._skip_aged_out, self._recover, self._memory = max_jobs, skip_aged_out, recover, memory
        self._owners: dict[TopicPartition, PartitionOwner] = {}
        self._reading: set[TopicPartition] = set()
        self._retries: dict[TopicPartition, float] = {}
        self._seconds: dict[TopicPartition, float] = {}
        self._stopping, self._rebalanced, self._lost = threading.Event(), threading.Event(), threading.Event()
        self.health = Health(cluster)

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        layout = Layout(self._cluster, ensure_topics(self._cluster, self._new_partitions))
        _load_kernels()
        gc.freeze()  # Each full collection would walk all of numba's objects, which takes a tenth of a second.
        self._turns = Turns()
        # The other half is for messages, reports, and what the estimates miss.
        budget = Budget(self._memory or free_bytes() // 2, self._max_jobs)
        self._shared = Shared(self._cluster, layout, budget, self._recover)
        self._consumer: Any = self._cluster.consumer(
            group_id=self._cluster.prefix,
            session_timeout_ms=6000,
            heartbeat_interval_ms=500,
            fetch_max_wait_ms=100,
            max_poll_records=2000,
            metadata_max_age_ms=3000,  # So that added partitions are soon read.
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
            self._turns.close()
            in_background(layout.close)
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
        busy = any(o.task or (o.jobs and (o.jobs.has_news or o.jobs.is_working)) for o in self._owners.values())
        batches = self._poll(5 if busy else 100)
        self._shared.layout.polled_at = time.monotonic()
        for source, records in batches.items():
            if source in self._reading and (jobs := self._owners[source].jobs):
                try:
                    for record in records:
                        if record.offset >= jobs.position:  # A rebalance may have just wound the consumer back.
                            jobs.handle(record.key, record.value, record.offset, record.headers, record.timestamp)
                except (KafkaError, OSError, MemoryError) as error:
                    self._start_again(self._owners[source], error)
        if not batches:
            self._pass_markers()
            self._rest()
        self._follow_assignment()
        for owner in list(self._owners.values()):
            try:
                self._tend(owner)
            except MemoryError as error:
                self._start_again(owner, error)

    def _poll(self, milliseconds: int) -> Any:
        try:
            return self._consumer.poll(milliseconds) if joined(self._consumer, JOIN_WAIT) else {}
        except OffsetOutOfRangeError as error:
            for source, offset in error.args[0].items():
                self._out_of_range(source, offset)
        except KafkaError as error:
            if denial := self._cluster.denial(f"read {self._cluster.topic('features')}", error, "Read"):
                raise denial from None
            if not error.retriable:
                raise BrokerError(self._cluster.scrub(f"cannot read from {self._cluster.address}: {error}")) from None
            logger.warning("reading failed, and is tried again: %s", self._cluster.scrub(str(error)))
        return {}

    def _pass_markers(self) -> None:
        """Move past the markers that end senders' transactions, or their ageing out would look like lost input."""
        for source in self._reading:
            if (jobs := self._owners[source].jobs) and self._end(source) > jobs.position:
                with suppress(KeyError, KafkaError):
                    position = self._consumer.position(source, 0) or 0
                    jobs.pass_to(0 if self._rebalanced.is_set() else position)

    def _rest(self) -> None:
        """While jobs work and no input is due, empty polls would take a fifth of a core from them."""
        serving = {source: owner.jobs for source, owner in self._owners.items() if owner.jobs}
        is_due = any(self._end(source) > jobs.position for source, jobs in serving.items() if source in self._reading)
        if not is_due and any(jobs.has_turns for jobs in serving.values()):
            self._turns.wait(REST)

    def _follow_assignment(self) -> None:
        if rebalanced := self._rebalanced.is_set():
            self._rebalanced.clear()
            self._reading.clear()
        assigned = set() if self._lost.is_set() else self._consumer.assignment()
        self._lost.clear()
        for source in self._owners.keys() - assigned:
            self._drop(source)
        for partition in {*self.health.committed, *self.health.failing} - {source.partition for source in assigned}:
            self.health.release(partition)
        for source in assigned - self._owners.keys():
            if self._retries.get(source, 0) <= time.monotonic():
                given = self._cluster.setting("transaction_timeout_ms")
                seconds = given / 1000 if given else self._seconds.get(source, TRANSACTION_SECONDS)
                self._owners[source] = PartitionOwner(self._shared, source, seconds)
        if rebalanced:
            numbers = ", ".join(str(source.partition) for source in sorted(assigned)) or "none"
            logger.info("serving %s, partitions: %s", self._cluster.topic("features"), numbers)

    def _tend(self, owner: PartitionOwner) -> None:
        """Collect an owner's finished task, read or hold back its input, give its jobs turns, and start a commit."""
        waited = time.monotonic() - owner.since
        if owner.task and (owner.task.done() or waited > (owner.seconds if owner.jobs else TAKEOVER_SECONDS)):
            self._collect(owner)
        if (jobs := owner.jobs) is None or owner.source not in self._owners:
            return
        is_free = owner.task is None or waited < HOLD_BACK_AFTER
        self._read(owner.source, jobs, jobs.wanted() if is_free else None)
        is_caught_up = self._end(owner.source) <= jobs.position
        if is_free:
            jobs.take_turns(self._turns.submit, hurry=is_caught_up and owner.task is None)
        if owner.task is None and jobs.has_news and (is_caught_up or waited >= COMMIT_EVERY):
            owner.commit()
        elif owner.task is None and is_caught_up and not jobs.is_working and waited > HOLD_BACK_AFTER:
            self.health.recovered(owner.source.partition)  # Nothing is left to fail.

    def _collect(self, owner: PartitionOwner) -> None:
        assert owner.task is not None
        try:
            result = owner.task.result(0)
        except DamagedState:
            raise
        except (KafkaError, OSError, MemoryError) as error:
            self._start_again(owner, error)
            return
        place: Place | None
        if owner.jobs is None:
            owner.jobs, place = result, result.stored_place
        else:
            place = result.place
            self.health.metrics.committed(result.tally, time.monotonic() - owner.since)
            self.health.recovered(owner.source.partition)
        self.health.committed[owner.source.partition] = place.slowest if place else 0
        owner.task = None

    def _start_again(self, owner: PartitionOwner, error: Exception) -> None:
        if denial := self._cluster.denial(f"serve partition {owner.source.partition}", error, None):
            raise denial
        unsaid = "not enough memory" if isinstance(error, MemoryError) else "the broker did not answer"
        source, cause = owner.source, self._cluster.scrub(str(error) or unsaid)
        self._seconds.pop(source, None)
        if owner.jobs and owner.task and time.monotonic() - owner.since > owner.seconds:
            self._seconds[source] = min(2 * owner.seconds, MOST_TRANSACTION_SECONDS)
            cause = f"a commit took more than its {owner.seconds:g} s (transaction_timeout_ms)"
        logger.warning("partition %d starts again from its last commit: %s", source.partition, cause)
        self._drop(source)
        self.health.failed(source.partition, cause)
        self._retries[source] = time.monotonic() + RETRY_AFTER

    def _read(self, source: TopicPartition, jobs: PartitionJobs, wanted: int | None) -> None:
        with suppress(KeyError, ValueError, KafkaError):  # A rebalance may take the partition at any moment.
            if wanted is None and source in self._reading:
                self._reading.remove(source)
                self._consumer.pause(source)
            elif wanted is not None and (source not in self._reading or wanted != jobs.position):
                self._consumer.seek(source, wanted)
                jobs.position = wanted
                self._consumer.resume(source)
                self._reading.add(source)

    def _end(self, source: TopicPartition) -> int:
        with suppress(KeyError, KafkaError):
            if (end := self._consumer.highwater(source)) is not None:
                self.health.ends[source.partition] = end
        return self.health.ends.get(source.partition, 0)

    def _out_of_range(self, source: TopicPartition, offset: int) -> None:
        if source not in self._reading or (jobs := self._owners[source].jobs) is None:
            return
        self._reading.remove(source)
        if offset < jobs.position:  # A rebalance has just wound the consumer back, so it must only seek again.
            return
        with self._cluster.plainly(f"find the oldest message of {source.topic}"):
            first = self._consumer.beginning_offsets([source])[source]
        if offset >= first:  # The takeover finds out what became of the topic.
            self._start_again(self._owners[source], KafkaError(f"{source.topic} ends before offset {offset:,}"))
            return
        place = f"{source.topic}, partition {source.partition}"
        cause = f"offsets {offset:,} to {first - 1:,} of {place} aged out before they were read"
        if not self._skip_aged_out:
            raise BrokerError(f"{cause}; to go on without them, serve with --skip-aged-out")
        logger.warning("%s", cause)
        jobs.refuse(None, (source.partition, offset), cause)
        jobs.pass_to(first)

    def _drop(self, source: TopicPartition) -> None:
        self._owners.pop(source).abandon()
        self._reading.discard(source)
        with suppress(KeyError, ValueError, KafkaError):
            self._consumer.pause(source)

    def _finish(self) -> None:
        """Commit what the jobs have done. The rest is read again by the next owner."""
        deadline, is_busy = time.monotonic() + LAST_COMMITS, True
        while is_busy and time.monotonic() < deadline:
            is_busy = False
            for owner in list(self._owners.values()):
                if owner.jobs is not None:
                    is_busy |= owner.jobs.take_turns(self._turns.submit, hurry=True, is_last=True)
                    is_busy |= owner.task is not None or owner.jobs.has_news
                    if owner.task is None and owner.jobs.has_news:
                        owner.commit()
                    elif owner.task is not None and owner.task.done():
                        self._collect(owner)
            time.sleep(0.01)


def _load_kernels() -> None:
    """Compile before joining the group, so that no job waits for it."""
    labels = np.arange(40) % 2
    for rule in ("joint", "pairwise"):
        selector = StreamSelector(labels, rule=rule)
        selector.logs_notices = False
        selector.add(0, labels)
        StreamSelector.from_bytes(selector.to_bytes()).members  # noqa: B018
        selector.remove(0)
