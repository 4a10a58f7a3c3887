"""What a job's messages give a reader, by the rules that the service follows."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from streamsel.connectors.messages.blocks import block_matrix, is_orderly, joined
from streamsel.connectors.messages.intake import Intake
from streamsel.connectors.messages.reading import all_packed, job_length, numbered, unpacked
from streamsel.connectors.messages.schema import (
    Close,
    Delete,
    Feature,
    FeatureBlock,
    Features,
    Message,
    MessageError,
    Open,
    Retract,
    Row,
    Vector,
)
from streamsel.data.sparse import sparse_vectors
from streamsel.data.streams import Column, Retraction

# To make a sparse matrix costs as much as to check about so many columns one by one.
LEAST_JOINED = 16


class Items[Item]:
    """Takes a job's messages in order."""

    def of(self, message: Message) -> Iterable[Item]:
        """Return what is new in a message, or refuse it whole."""
        raise NotImplementedError

    def handled(self, message: Message) -> None:
        """Hear that the reader is done with an item of this message."""

    def recall(self, message: Message) -> None:
        """Take a message that an earlier reader has handled."""


class ColumnItems(Items[Column | Retraction]):
    """It must be given every message since the opening."""

    def __init__(self, opening: Open, intake: Intake) -> None:
        self._length, self._k, self._intake = job_length(opening), opening.k, intake
        self._seen = 0
        self._pins: set[Hashable] = set()

    def of(self, message: Message) -> Iterable[Column | Retraction]:
        if isinstance(message, Open | Feature | Features | FeatureBlock | Retract | Close):
            self._intake.check(message)
        if isinstance(message, FeatureBlock):
            return self._of_block(message)
        if isinstance(message, Feature | Features):
            return self._of_vectors(message)
        if isinstance(message, Retract):
            self._pins.discard(message.name)
            return [Retraction(message.name)]
        if isinstance(message, Row):
            raise MessageError("a row does not belong in a column stream")
        return []

    def recall(self, message: Message) -> None:
        with suppress(MessageError):
            self.of(message)

    def _of_block(self, block: FeatureBlock) -> Iterable[Column]:
        """All are checked now, and each is made when it is asked for: a list would keep the garbage collector busy."""
        start, width = self._intake.repeats(block), len(block.names)
        vectors = sparse_vectors(block_matrix(block, self._length, start, width)) if start < width else ()
        names = self._names(block.names[start:])
        self._intake.took(block, width)
        return map(Column, names, vectors, strict=True)

    def _of_vectors(self, message: Feature | Features) -> Iterable[Column]:
        vectors = message.columns if isinstance(message, Features) else [message]
        new = vectors[self._intake.repeats(message) :]
        values = self._values(new)
        self._intake.took(message, len(vectors))
        if any(vector.pin for vector in new):
            return [self._column(*pair) for pair in zip(new, values, strict=True)]
        return map(Column, self._names([vector.name for vector in new]), values, strict=True)

    def _values(self, vectors: Sequence[Vector]) -> Iterable[Any]:
        """Many sparse columns of numbers are checked as one block."""
        columns = all_packed(vectors, self._length)
        is_block = len(columns) >= LEAST_JOINED and not any(it.rows is None or it.categorical for it in columns)
        if is_block and is_orderly(matrix := joined(columns, self._length)):
            return sparse_vectors(matrix)
        return [unpacked(column, self._length) for column in columns]

    def _column(self, vector: Vector, values: Any) -> Column:
        """A pin beyond k is refused by the service, and takes no place in the stream."""
        (name,) = self._names([vector.name])
        if vector.pin and self._k is not None:
            if name in self._pins or len(self._pins) < self._k:
                self._pins.add(name)
            else:
                self._seen -= 1
        return Column(name, values, vector.pin)

    def _names(self, given: Sequence[Hashable]) -> Sequence[Hashable]:
        names = numbered(given, self._seen)
        self._seen += len(names)
        return names


class RowItems(Items[tuple[dict[str, Any], Any]]):
    """It keeps in `sources` how many rows of each are handled, so that a reader can resume in mid-stream."""

    def __init__(self, sources: dict[str, int]) -> None:
        self._intake = Intake(sources=sources)

    def of(self, message: Message) -> list[tuple[dict[str, Any], Any]]:
        if isinstance(message, Row):
            return [] if self._intake.repeats(message) else [(message.x, message.y)]
        if not isinstance(message, Close | Delete):
            raise MessageError("a row stream holds only row, close and delete messages")
        return []

    def handled(self, message: Message) -> None:
        if isinstance(message, Row):
            self._intake.took(message, 1)
