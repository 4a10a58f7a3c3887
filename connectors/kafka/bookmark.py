"""How far a reader has got in a job, kept as a consumer group's offset."""

import logging
import re
import time

from kafka import OffsetAndMetadata, TopicPartition

from streamsel.connectors.kafka.cluster import BrokerError
from streamsel.connectors.kafka.history import History
from streamsel.connectors.kafka.log import PATIENCE

logger = logging.getLogger(__name__)
SAVE_SECONDS = 1


def group_id(group: str | None, job: str) -> str | None:
    """Jobs share partitions, so each has a group of its own: reading one never consumes another."""
    return None if group is None else f"{group}:{job}"


class Bookmark:
    """`next` is the offset and the position in its message of the first item not handled.

    The group's offset is `first`, which stays at a half-read batch and at the first of unfinished parts.
    `next` goes with it as metadata.
    """

    def __init__(self, history: History, kept: bool) -> None:
        self._log, self._kept = history.log, kept
        self._place = TopicPartition(history.log.topic, history.partition)
        self.first: int | None = None
        self.next = -1, 0
        if kept:
            with self._log.cluster.plainly("read the group's offset"):
                saved = self._log.consumer.committed(self._place, metadata=True, timeout_ms=3 * PATIENCE * 1000)
            if saved is not None:
                exact = re.fullmatch(r"([0-9]+)\+([0-9]+)", saved.metadata or "")
                self.first = saved.offset
                self.next = (int(exact[1]), int(exact[2])) if exact else (saved.offset, 0)
        self._saved, self._due = (self.first, self.next), time.monotonic() + SAVE_SECONDS

    def move(self, first: int, offset: int, position: int) -> None:
        if self._kept and (offset, position) >= self.next:
            self.first, self.next = first, (offset, position)
            if time.monotonic() >= self._due:
                self._due = time.monotonic() + SAVE_SECONDS
                try:
                    self.save()
                except BrokerError as error:  # A broker may only be restarting. If it is gone, reading says so.
                    logger.warning("%s; trying again later", error)

    def save(self) -> None:
        if self.first is not None and self._saved != (self.first, self.next):
            mark = OffsetAndMetadata(self.first, "{}+{}".format(*self.next), -1)
            with self._log.cluster.plainly("commit the group's offset"):
                self._log.consumer.commit({self._place: mark}, timeout_ms=PATIENCE * 1000)
        self._saved, self._due = (self.first, self.next), time.monotonic() + SAVE_SECONDS
