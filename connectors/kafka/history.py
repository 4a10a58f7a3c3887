"""One job's messages in an input topic, and where its present life begins."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from streamsel.connectors.kafka.log import Log
from streamsel.connectors.messages.codec import job_name
from streamsel.connectors.messages.parts import Assembler
from streamsel.connectors.messages.reading import job_labels
from streamsel.connectors.messages.schema import Close, Delete, Message, MessageError, Open, Row


class Event(NamedTuple):
    """What the record at `offset` completes, if anything. Reading from `first` finds all the parts it needs."""

    offset: int
    first: int
    content: Message | MessageError | None


@dataclass
class Life:
    """A job since its last deletion.

    `start` is where to read from, `opened` the offset that completes `opening`, and `last` that of the newest message.
    """

    partition: int
    start: int
    opening: Open | None = None
    opened: int = -1
    has_rows: bool = False
    closed: bool = False
    deleted: bool = False
    fault: Event | None = None
    last: int | None = None


def job_key(job: str) -> bytes:
    """Return the key of a job's records, or refuse the name."""
    if not isinstance(job, str):
        raise ValueError(f"a job's name must be text, not {job!r:.60}")
    job_name(key := job.encode())
    return key


class History:
    """Reads the one partition that holds a job."""

    def __init__(self, log: Log, job: str) -> None:
        self.log, self.job, self._key = log, job, job_key(job)
        self.partition = log.partition_of(self._key)
        self.beginning = log.beginnings([self.partition])[self.partition]
        self.end = log.ends([self.partition])[self.partition]

    def events(self, start: int, follow: bool = False) -> Iterator[Event]:
        """Yield an event for each record of the job, and an empty one after each poll."""
        dropped: list[str] = []
        assembler = Assembler(lambda _, cause: dropped.append(cause))
        firsts: dict[tuple[str, str], int] = {}
        last = start - 1
        for batch in self.log.batches({self.partition: start}, None if follow else {self.partition: self.end}):
            for record in batch:
                last = record.offset
                if record.key == self._key:
                    first = min(firsts.values(), default=last)
                    content = self._content(record.value, assembler)
                    firsts = {key: firsts.get(key, last) for key in assembler.held}
                    while dropped:
                        yield Event(last, first, MessageError(dropped.pop()))
                    yield Event(last, first, content)
            yield Event(last + 1, min(firsts.values(), default=last + 1), None)

    def present(self, start: int | None = None) -> Life:
        """Read to the end, since any later message could delete the job."""
        life = Life(self.partition, self.beginning if start is None else start)
        for event in self.events(life.start):
            message = event.content
            if isinstance(message, Delete):
                life = Life(self.partition, event.offset + 1, deleted=True)
            elif isinstance(message, Close):
                life.closed = life.opening is not None or self.log.kind == "rows"
            elif isinstance(message, Row):
                life.has_rows = True
            elif isinstance(message, MessageError):
                life.fault = life.fault or event
            elif isinstance(message, Open) and life.opening is None:
                try:
                    job_labels(message)
                    life.opening, life.opened = message, event.offset
                except MessageError as error:
                    life.fault = life.fault or event._replace(content=error)
            if message is not None:
                life.last = event.offset
        return life

    def located(self, offset: int, cause: object) -> MessageError:
        return MessageError(f"topic {self.log.topic}, partition {self.partition}, offset {offset}: {cause}")

    def _content(self, data: bytes | None, assembler: Assembler) -> Message | MessageError | None:
        try:
            return assembler.read(self.job, data)
        except MessageError as error:
            return error
