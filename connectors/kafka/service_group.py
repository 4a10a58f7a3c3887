"""The service's consumer group, seen from outside: whether it runs, and how far it has got."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from kafka import TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import CoordinatorLoadInProgressError, CoordinatorNotAvailableError, NotCoordinatorError

from streamsel.connectors.kafka.cluster import Cluster
from streamsel.connectors.kafka.log import Log
from streamsel.connectors.kafka.routing import Progress, partition_of

PAUSE = 0.05
# On a new or restarted broker, the group has no coordinator yet.
_NO_COORDINATOR = CoordinatorNotAvailableError, CoordinatorLoadInProgressError, NotCoordinatorError


class ServiceGroup:
    """The group is named by the prefix. A deadline is a time of `time.monotonic`."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._admin: Any = cluster.admin()

    def close(self) -> None:
        self._admin.close()

    def is_running(self) -> bool:
        name = self._cluster.prefix
        with self._cluster.plainly("ask whether the service runs", "Describe"), suppress(*_NO_COORDINATOR):
            group = self._admin.describe_groups([name])[name]
            if denied := self._cluster.denial("ask whether the service runs", ValueError(group["error"]), "Describe"):
                raise denied
            return bool(group["members"])
        return False

    def wait_handled(self, key: bytes, lasts: dict[int, int], deadline: float) -> bool:
        """Wait until what came of a job's records up to `lasts` can be read. Return whether that was in time."""
        with self._cluster.plainly("ask how far the service is", "Describe"):
            if not self._wait_taken(key, lasts, deadline):
                return False
            homes = {partition_of(key, count) for partition in lasts if (count := self._progress(partition).homes)}
            for home in homes if lasts.keys() != homes else ():
                if not self._wait_decided("features", deadline, home):
                    return False
                if not self._wait_taken(key, self._last_waiting(key, home), deadline):
                    return False
            return self._wait_decided("selected", deadline) and self._wait_decided("errors", deadline)

    def may_be_overtaken(self, key: bytes, partition: int, last: int, count: int) -> bool:
        """Tell whether a job's records up to `last` may have yet to be passed on to its home."""
        with self._cluster.plainly("ask how far the service is", "Describe"):
            if homes := next(filter(None, (self._progress(number).homes for number in range(count))), None):
                return partition != partition_of(key, homes) and not self._progress(partition).has_handled(key, last)
        return True

    def _progress(self, partition: int) -> Progress:
        name, place = self._cluster.prefix, TopicPartition(self._cluster.topic("features"), partition)
        with suppress(*_NO_COORDINATOR):
            if (mark := self._admin.list_group_offsets({name: [place]})[name].get(place)) is not None:
                return Progress.from_mark(mark)
        return Progress(None, 0)

    def _wait_taken(self, key: bytes, lasts: dict[int, int], deadline: float) -> bool:
        return _until(lambda: all(self._progress(on).has_handled(key, last) for on, last in lasts.items()), deadline)

    def _last_waiting(self, key: bytes, home: int) -> dict[int, int]:
        """Find the newest of the copies that were forwarded. The end itself may be a transaction's marker."""
        with closing(Log(self._cluster, "features")) as log:
            start = max(self._progress(home).mark().offset or 0, log.beginnings([home])[home])
            records = log.read({home: start}, log.ends([home]))
            return {record.partition: record.offset for record in records if record.key == key}

    def _wait_decided(self, kind: str, deadline: float, only: int | None = None) -> bool:
        """A transaction's offsets can show a moment before its records do."""
        topic = self._cluster.topic(kind)
        count = len(self._admin.describe_topics([topic])[0]["partitions"])
        places = {TopicPartition(topic, n): OffsetSpec.LATEST for n in range(count) if only in (None, n)}

        def ends(isolation: str) -> dict[TopicPartition, int]:
            return {at: found.offset for at, found in self._admin.list_partition_offsets(places, isolation).items()}

        if not places:  # It is missing or hidden, and reading it will say which.
            return True
        written = ends("read_uncommitted")
        return _until(lambda: all(end >= written[at] for at, end in ends("read_committed").items()), deadline)


def _until(done: Callable[[], bool], deadline: float) -> bool:
    while not done():
        if time.monotonic() >= deadline:
            return False
        time.sleep(PAUSE)
    return True
