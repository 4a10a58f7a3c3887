"""A job in Kafka as a column stream or a row stream."""

import logging
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, Literal

from streamsel.connectors.kafka.bookmark import Bookmark, group_id
from streamsel.connectors.kafka.cluster import BrokerError, Cluster, as_cluster
from streamsel.connectors.kafka.history import Event, History, Life, Offsets, job_key
from streamsel.connectors.kafka.log import Log
from streamsel.connectors.kafka.routing import partition_of
from streamsel.connectors.kafka.settings import Config
from streamsel.connectors.messages.items import ColumnItems, Items, RowItems
from streamsel.connectors.messages.reading import job_labels
from streamsel.connectors.messages.schema import Close, Delete, MessageError, Open
from streamsel.data.streams import Column, Labels, Retraction

logger = logging.getLogger(__name__)


def iter_kafka_columns(
    kafka: str | Cluster | None,
    job: str,
    *,
    follow: bool = False,
    group: str | None = None,
    errors: Literal["raise", "skip"] = "raise",
    config: Config = None,
    prefix: str | None = None,
) -> Generator[Labels | Column | Retraction]:
    """Yield a job's `Labels`, then each `Column` and `Retraction`, from the topic PREFIX.features.

    Args:
        kafka: "HOST:PORT", a `Cluster`, or None for `STREAMSEL_KAFKA`.
        follow: wait for more, until the job is closed or deleted. Otherwise stop at the topic's present end.
        group: resume after what this group has handled, though the labels always come first.
            An item counts as handled once the next is asked for.
        errors: "skip" logs a bad message and goes on. Otherwise it raises a `MessageError`.
        config: kafka-python settings, as a dict or a TOML file.
    """
    return _columns(_Reader(as_cluster(kafka, config, prefix), job, follow, group, errors))


def iter_kafka_rows(
    kafka: str | Cluster | None,
    job: str,
    *,
    follow: bool = False,
    group: str | None = None,
    errors: Literal["raise", "skip"] = "raise",
    config: Config = None,
    prefix: str | None = None,
) -> Generator[tuple[dict[str, Any], Any]]:
    """Yield river's `(x, y)` from the topic PREFIX.rows. The arguments are those of `iter_kafka_columns`."""
    return _rows(_Reader(as_cluster(kafka, config, prefix), job, follow, group, errors))


class _Reader:
    history: History
    mark: Bookmark

    def __init__(self, cluster: Cluster, job: str, follow: bool, group: str | None, errors: str) -> None:
        job_key(job)
        if errors not in ("raise", "skip"):
            raise ValueError(f"errors must be 'raise' or 'skip', not {errors!r}")
        self.cluster, self.job, self.follow, self.group, self.errors = cluster, job, follow, group, errors

    @contextmanager
    def connected(self, kind: str) -> Iterator[None]:
        log = Log(self.cluster, kind, group_id(self.group, self.job))
        try:
            self.mark = Bookmark(log, job_key(self.job), self.group is not None)
            self.history = History(log, self.job, also=self.mark.places, rereads=True)
            for partition, place in self.mark.places.items():
                if place.next[0] > self.history.ends[partition]:
                    raise self.lost(partition, "is past the end, so the topic was made anew")
            try:
                yield
            except BaseException as error:
                # At exit the client's thread is gone. A failed commit only means that some items come again.
                if not sys.is_finalizing() and not isinstance(error, BrokerError):
                    with suppress(BrokerError):
                        self.mark.save()
                raise
            self.mark.save()
        finally:
            if not sys.is_finalizing():
                log.close()

    def items[Item](self, start: Offsets, items: Items[Item], begun: bool = True) -> Iterator[Item]:
        """Yield what has not been handled. The bookmark moves only when the caller comes back for more.

        Until the job has `begun`, a deletion does not end it: a sender may always start with one.
        Nor does the bookmark move, since the next reader takes a bookmark to mean that the job has begun.
        """
        mark = self.mark
        resumed = {partition: place.next for partition, place in mark.places.items()}
        for event in self.history.events(start, self.follow):
            partition, offset, first, content, _ = event
            if not begun and (content is None or isinstance(content, Delete)):
                continue
            at, handled = resumed.get(partition, (-1, 0))
            if content is None:
                mark.move(partition, first, offset, 0)
                continue
            if offset < at:
                if not isinstance(content, MessageError):
                    items.recall(content)
                continue
            try:
                if isinstance(content, MessageError):
                    raise content
                found = items.of(content)
            except MessageError as error:
                self.refuse(event, error)
                continue
            if type(content) in (Close, Delete):
                mark.move(partition, first, offset, 0)  # Not past it, so that the next reader stops here too.
                return
            skipped = handled if offset == at else 0
            for position, item in enumerate(islice(found, skipped, None), skipped + 1):
                begun = True
                yield item
                items.handled(content)
                mark.move(partition, first, offset, position)

    def refuse(self, event: Event, cause: object) -> None:
        error = self.history.located(event, cause)
        if self.errors == "raise":
            raise error from None
        logger.warning("skipped a message: %s", error)

    def missing(self, life: Life) -> None:
        """Say that the job is not there, and return only if it is to be waited for."""
        log = self.history.log
        partition = partition_of(job_key(self.job), len(log.partitions))
        text = f"there is no job {self.job!r} in partition {partition} of topic {log.topic}"
        if life.deleted:
            text += "; it was deleted"
        elif beginning := self.history.beginnings[partition]:
            text += f"; its start may have aged out, as all before offset {beginning} has"
        if not self.follow:
            raise ValueError(text)
        logger.warning("%s; waiting for it", text)

    def lost(self, partition: int, cause: str) -> BrokerError:
        place = f"topic {self.history.log.topic}, partition {partition}"
        offset = self.mark.places[partition].first
        return self.cluster.error(f"offset {offset} of group {self.group!r} in {place} {cause}")


def _columns(reader: _Reader) -> Generator[Labels | Column | Retraction]:
    with reader.connected("features"):
        life = reader.history.present()
        opening = life.opening or _await_opening(reader, life)
        yield job_labels(opening)
        # Also a group reads on from the opening, since names and repeats depend on all that came before.
        yield from reader.items(life.start, ColumnItems(opening, life.intake))


def _await_opening(reader: _Reader, life: Life) -> Open:
    if life.fault:
        reader.refuse(life.fault, life.fault.content)
    reader.missing(life)
    reached = dict(life.start)
    for event in reader.history.events(life.start, follow=True):
        reached[event.partition] = event.offset + event.is_record
        try:
            if isinstance(event.content, MessageError):
                raise event.content
            if isinstance(event.content, Open):
                life.open(event.content, reached)
                return event.content
        except MessageError as error:
            if not life.fault or event[:2] != life.fault[:2]:
                reader.refuse(event, error)
    raise AssertionError("a followed topic has no end")


def _rows(reader: _Reader) -> Generator[tuple[dict[str, Any], Any]]:
    with reader.connected("rows"):
        history, mark = reader.history, reader.mark
        resumed = {partition: place.first for partition, place in mark.places.items()}
        aged = {
            partition: oldest
            for partition, oldest in history.beginnings.items()
            if resumed.get(partition, oldest) < oldest
        }
        life = history.present(resumed | aged)
        if life.deleted:
            mark.sources.clear()
        elif aged:
            partition, oldest = aged.popitem()
            raise reader.lost(partition, f"has aged out: the oldest is {oldest}. Use a new group to go on from there")
        begun = life.has_rows or (bool(resumed) and not life.deleted)
        if not (begun or life.closed or life.fault):
            reader.missing(life)
        if begun and life.deleted:  # Or the next reader would find the deletion again, and forget the sources.
            for partition, offset in life.start.items():
                mark.move(partition, offset, offset, 0)
        yield from reader.items(life.start, RowItems(mark.sources), begun)
