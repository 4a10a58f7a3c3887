"""A user's own topic of events as a row stream."""

import logging
import math
import re
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from typing import Any, NamedTuple

from streamsel.connectors.kafka.cluster import Cluster, as_cluster
from streamsel.connectors.kafka.fields import FEATURE, IGNORED, LABEL, Decode, EventFormat, Fields
from streamsel.connectors.kafka.log import Log
from streamsel.connectors.kafka.merged import MergedLog, last_offsets
from streamsel.connectors.kafka.settings import Config
from streamsel.data.scalars import as_names

# This many bad events are logged one by one, and the latest as many are kept. The rest are summed up now and then.
MOST_TOLD, SUM_UP_EVERY, MOST_CAUSE = 5, 60, 300
# A name that no event has is reported at the topic's end, or after this many events.
PATIENCE_EVENTS = 10_000

logger = logging.getLogger(__name__)


class BadEvent(NamedTuple):
    topic: str
    partition: int
    offset: int
    cause: str

    def __str__(self) -> str:
        return f"topic {self.topic}, partition {self.partition}, offset {self.offset}: {self.cause}"


def iter_kafka_events(
    kafka: str | Cluster | None,
    topic: str,
    labels: str | Iterable[str],
    *,
    ignore: str | Iterable[str] = (),
    follow: bool = False,
    last: int | None = None,
    decode: Decode | None = None,
    config: Config = None,
) -> KafkaEvents:
    """Yield river's `(x, y)` for each labelled event of a topic, from all its partitions in order of time.

    Nested fields have dotted names. A bad event is skipped, logged, and counted on the iterator.

    Args:
        kafka: "HOST:PORT", a `Cluster`, or None for `STREAMSEL_KAFKA`.
        labels: the fields that make `y`, a dict. Each holds a truth value, a class, a number, tags, or an object.
        ignore: fields to drop, with all that is nested in them.
        follow: wait for more, also across a restart of the broker. Otherwise stop at the topic's present end.
        last: begin with the last so many labelled events, and not at the topic's beginning.
        decode: turns a record's bytes into a dict, in place of JSON. It may return None to skip the record.
        config: kafka-python settings, as a dict or a TOML file.
    """
    format = EventFormat(as_names(labels), as_names(ignore), decode=decode)
    return KafkaEvents(EventReader(as_cluster(kafka, config, None), topic, format, follow, last))


class KafkaEvents(Iterator[tuple[Fields, Fields]]):
    """The rows of a topic, with counts of the records read so far.

    `events` were yielded, `unlabelled` had no label, `empty` were tombstones or null, and `bad` could not be read.
    `latest_bad` has the last few of those.
    """

    events = property(lambda self: self._reader.events)
    unlabelled = property(lambda self: self._reader.unlabelled)
    empty = property(lambda self: self._reader.empty)
    bad = property(lambda self: self._reader.bad)
    latest_bad = property(lambda self: list(self._reader.latest_bad))

    def __init__(self, reader: EventReader) -> None:
        # The generator does not refer back to this, so dropping this closes the connection at once.
        self._reader, self._rows = reader, reader.each()

    def __next__(self) -> tuple[Fields, Fields]:
        return next(self._rows)

    def close(self) -> None:
        self._rows.close()


class EventReader:
    """Turns a topic's records into rows, and counts and reports those that make none."""

    def __init__(self, cluster: Cluster, topic: str, format: EventFormat, follow: bool, last: int | None) -> None:
        if not (isinstance(topic, str) and re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic)):
            raise ValueError(
                f"a topic's name is 1 to 249 letters, digits, dots, dashes or underscores, not {topic!r:.60}"
            )
        if last is not None and (type(last) is not int or last < 1):
            raise ValueError(f"last must be a whole number from 1 up, not {last!r:.60}")
        self.topic, self._format, self._follow, self._last = topic, format, follow, last
        self.log = MergedLog(cluster, topic, self._starts)
        self.events = self.unlabelled = self.empty = self.bad = 0
        self.latest_bad: deque[BadEvent] = deque(maxlen=MOST_TOLD)
        self._told, self._told_at, self._has_doubted = 0, -math.inf, False

    def batches(self) -> Generator[list[Any]]:
        """Yield lists of records for `rows`. An empty one comes whenever the topic's end is reached."""
        try:
            with closing(self.log.batches(self._follow)) as batches:
                for batch in batches:
                    yield batch
                    self._report()
        finally:
            self._sum_up()
        if self.events + self.unlabelled and (lacking := self._lacking(LABEL)):
            raise ValueError(" ".join(lacking))

    def rows(self, records: list[Any], skim: bool = False) -> Iterator[tuple[Any, Fields, Fields]]:
        """Yield each labelled event's record, x and y, and count the others. With `skim`, x is left to `features`."""
        read = self._format.row
        for record in records:
            try:
                row = None if record.value is None else read(record.value, skim)
            except ValueError as error:
                self._skip(record, error)
                continue
            if row is None:
                self.empty += 1
            elif row[1] is None:
                self.unlabelled += 1
            else:
                self.events += 1
                yield record, row[0], row[1]

    def features(self, record: Any) -> Fields:
        """Return the whole x of an event that was skimmed."""
        return row[0] if (row := self._format.row(record.value)) else {}

    def refuse(self, record: Any, cause: object) -> None:
        """Count an event that `rows` has yielded as bad after all."""
        self.events -= 1
        self._skip(record, cause)

    def doubts(self) -> list[str]:
        """Return a sentence for each name that was given and that no event has had."""
        has_read = self.events + self.unlabelled
        return [line for role in (LABEL, IGNORED, FEATURE) for line in self._lacking(role)] if has_read else []

    def _lacking(self, role: str) -> list[str]:
        what = {LABEL: "the label {!r}", IGNORED: "the field {!r} to ignore", FEATURE: "the field {!r}"}[role]
        start = f"No event read from topic {self.topic} has {what}"
        hints = {name: self._format.hint(name) for name in self._format.unseen(role)}
        return [f"{start.format(name)}; {hint}{'.' * (hint[-1] != '?')}" for name, hint in hints.items()]

    def each(self) -> Generator[tuple[Fields, Fields]]:
        with closing(self.batches()) as batches:
            for batch in batches:
                for _, x, y in self.rows(batch):
                    yield x, y

    def _starts(self, log: Log) -> dict[int, int]:
        return log.beginnings(log.partitions) if self._last is None else last_offsets(log, self._last, self._is_usable)

    def _is_usable(self, record: Any) -> bool:
        with suppress(ValueError):
            row = None if record.value is None else self._format.row(record.value)
            return row is not None and row[1] is not None
        return False

    def _skip(self, record: Any, cause: object) -> None:
        line = " ".join(str(cause)[:MOST_CAUSE].split())
        self.latest_bad.append(BadEvent(self.topic, record.partition, record.offset, line))
        self.bad += 1
        if self.bad <= MOST_TOLD:
            logger.warning("skipped a bad event: %s", self.latest_bad[-1])
            self._told, self._told_at = self.bad, time.monotonic()

    def _report(self) -> None:
        if time.monotonic() - self._told_at > SUM_UP_EVERY:
            self._sum_up()
        read = self.events + self.unlabelled
        if not self._has_doubted and read and (self.log.is_caught_up or read >= PATIENCE_EVENTS):
            self._has_doubted = True
            for line in self.doubts():
                logger.warning("%s", line)

    def _sum_up(self) -> None:
        if self.bad > self._told:
            logger.warning("skipped %s bad events so far; the latest: %s", f"{self.bad:,}", self.latest_bad[-1])
            self._told, self._told_at = self.bad, time.monotonic()
