"""How far the whole group is behind its input. An instance cannot see another's commits fail, but it sees them stop."""

import threading
import time
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.admin import OffsetSpec

from streamsel.connectors.kafka.cluster import Cluster
from streamsel.service.probing import keep_asking


class Waiting(NamedTuple):
    """The `messages` past a partition's last commit, which left this `mark`, and `since` when it has stood so."""

    messages: int
    mark: Any
    since: float


class GroupLag:
    """`waiting` is by partition. It is measured all the time, so that a page knows of a stall as soon as it opens."""

    def __init__(self, cluster: Cluster, ended: threading.Event) -> None:
        self._cluster = cluster
        self.waiting: dict[int, Waiting] = {}
        self.measured_at = time.time()
        keep_asking(cluster, self._measure, ended)

    def _measure(self, admin: Any) -> None:
        name, group = self._cluster.topic("features"), self._cluster.prefix
        places = [TopicPartition(name, n) for n in range(len(admin.describe_topics([name])[0]["partitions"]))]
        ends = admin.list_partition_offsets(dict.fromkeys(places, OffsetSpec.LATEST), "read_committed")
        marks = admin.list_group_offsets({group: places})[group]
        starts = {place: mark.offset for place, mark in marks.items() if mark.offset >= 0}
        if new := [place for place in places if place not in starts and ends[place].offset]:
            firsts = admin.list_partition_offsets(dict.fromkeys(new, OffsetSpec.EARLIEST))
            starts |= {place: first.offset for place, first in firsts.items()}
        now, waiting = time.time(), {}
        for place, start in starts.items():
            if (messages := ends[place].offset - start) > 0:
                before, mark = self.waiting.get(place.partition), marks.get(place)
                since = before.since if before and before.mark == mark else now
                waiting[place.partition] = Waiting(messages, mark, since)
        self.waiting, self.measured_at = waiting, now
