"""The committed records of one topic, read without ever waiting in silence."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from kafka import TopicPartition
from kafka.errors import OffsetOutOfRangeError

from streamsel.connectors.kafka import routing
from streamsel.connectors.kafka.cluster import BrokerError, Cluster

# Seconds of silence before the broker is asked for a sign of life, and that it then has to give one.
QUIET, PATIENCE = 2, 10
# Seconds without progress towards an end that the broker has named.
STUCK = 60
# Records of columns are near a megabyte, and by default each would take a request of its own.
FEATURES_FETCH = 4_000_000


class MissingTopic(BrokerError):
    """The broker has no topic of that name."""


class Log:
    """A consumer that is told where to read, and joins no group. Offsets are dicts by partition number.

    It reads the topic of this `kind` under the prefix, or a user's own, whose full name is `topic`.
    """

    def __init__(self, cluster: Cluster, kind: str = "", group: str | None = None, *, topic: str | None = None) -> None:
        self.cluster, self.kind, self.topic = cluster, kind, cluster.topic(kind) if topic is None else topic
        # A fetch that waits for data holds up every request behind it.
        # kafka-python asks a former leader for offsets again and again, until its metadata grows old.
        # It also waits out a backoff between connecting and its first question about a topic.
        tuning = {"fetch_max_wait_ms": 50, "metadata_max_age_ms": 3000, "retry_backoff_ms": 20}
        tuning |= {"max_partition_fetch_bytes": FEATURES_FETCH} if kind == "features" else {}
        self.consumer: Any = cluster.consumer(group_id=group, **tuning)
        try:
            with cluster.plainly(f"find topic {self.topic}"):
                self.partitions: list[int] = sorted(self.consumer.partitions_for_topic(self.topic) or ())
            if not self.partitions and cluster.is_hidden(self.topic):
                raise cluster.denied(f"read topic {self.topic}", f"Read on topic {self.topic}")
            if not self.partitions:
                advice = "; check the prefix, or run streamsel serve or streamsel replay, which create it"
                raise MissingTopic(f"there is no topic {self.topic} at {cluster.address}{'' if topic else advice}")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.consumer.close(autocommit=False, timeout_ms=1000)

    def partition_of(self, key: bytes) -> int:
        """Return where Java's default partitioner, and kafka-python's, put this key."""
        return self.partitions[routing.partition_of(key, len(self.partitions))]

    def beginnings(self, partitions: Iterable[int]) -> dict[int, int]:
        return self._offsets(self.consumer.beginning_offsets, partitions)

    def ends(self, partitions: Iterable[int]) -> dict[int, int]:
        """Return the offsets before which every transaction is decided."""
        return self._offsets(self.consumer.end_offsets, partitions)

    def read(self, starts: dict[int, int], ends: dict[int, int] | None) -> Iterator[Any]:
        """Yield the records from `starts` up to `ends`, or for ever."""
        for batch in self.batches(starts, ends):
            yield from batch

    def batches(self, starts: dict[int, int], ends: dict[int, int] | None) -> Iterator[list[Any]]:
        """Like `read`, in lists. An empty one comes whenever there is nothing new."""
        left = {TopicPartition(self.topic, n): at for n, at in starts.items() if ends is None or at < ends[n]}
        if not left:
            return
        self.consumer.assign(list(left))
        for place, offset in left.items():
            self.consumer.seek(place, offset)
        moved = heard = time.monotonic()
        while left:
            records, positions = self._poll(left)
            if positions != left:
                moved = heard = time.monotonic()
            elif ends is not None and time.monotonic() - moved > STUCK:
                raise self.cluster.error(f"topic {self.topic} gave nothing for {STUCK} s, short of its end")
            elif time.monotonic() - heard > QUIET:
                self.ends(starts)  # With the broker down, a poll just comes back empty.
                heard = time.monotonic()
            # Transaction markers and compaction leave gaps, so only the position tells the end.
            left = {place: at for place, at in positions.items() if ends is None or at < ends[place.partition]}
            yield records if ends is None else [record for record in records if record.offset < ends[record.partition]]

    def _poll(self, left: dict[TopicPartition, int]) -> tuple[list[Any], dict[TopicPartition, int]]:
        with self.cluster.plainly(f"read topic {self.topic}", "Read"):
            try:
                polled = self.consumer.poll(timeout_ms=50)
            except OffsetOutOfRangeError:
                places = ", ".join(f"partition {place.partition} offset {at}" for place, at in left.items())
                raise self.cluster.error(
                    f"topic {self.topic} no longer has {places}: it has aged out, or the topic was made anew"
                ) from None
            positions = {place: self.consumer.position(place, PATIENCE * 1000) or at for place, at in left.items()}
        return [record for place in left for record in polled.get(place, ())], positions

    def _offsets(self, ask: Any, partitions: Iterable[int]) -> dict[int, int]:
        places = [TopicPartition(self.topic, number) for number in partitions]
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            # The KeyError is kafka-python's, for a partition that has no leader.
            with self.cluster.plainly(f"reach the broker of topic {self.topic}", "Read"), suppress(KeyError):
                return {place.partition: at for place, at in ask(places, timeout_ms=PATIENCE * 1000).items()}
            time.sleep(0.1)
        raise self.cluster.error(f"a partition of topic {self.topic} has had no leader for {PATIENCE} s")
