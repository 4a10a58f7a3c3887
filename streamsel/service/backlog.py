"""Feature messages that wait to be judged together, which is far quicker than one by one."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy import sparse

from streamsel.connectors.messages.blocks import is_orderly, joined
from streamsel.connectors.messages.reading import Packed, all_packed, entries
from streamsel.connectors.messages.schema import MessageError, Vector
from streamsel.service.inbox import Origin

# About what a waiting column takes beside its values: by itself, and in a block.
COLUMN_BYTES, BLOCK_COLUMN_BYTES = 100, 12

type Refuse = Callable[[Origin, str], None]


class Batch(NamedTuple):
    """A pin may be refused, so it is a batch of its own, and `pinned_at` is the origin of its message.

    `levels` has by place the categories of the columns that name them, of which the selector sees only the codes.
    """

    X: Any
    names: Sequence[Hashable]
    categorical: Any
    levels: Mapping[int, Sequence[Hashable]]
    pinned_at: Origin | None


class Backlog:
    """Columns of `length` rows in order of arrival. A message with one bad column is refused whole.

    It makes no tuple or list for each column, since the garbage collector would then cost more than the decoding.
    """

    def __init__(self, length: int) -> None:
        self.length = length
        self.size = self.count = 0
        self._messages: dict[Origin, list[Packed]] = {}
        self._blocks: list[Any] = []
        self._block_names: list[Hashable] = []

    @property
    def takes_blocks(self) -> bool:
        """Blocks are drained first, so none may follow a column that came by itself."""
        return not self._messages

    def add_block(self, matrix: Any, names: Sequence[Hashable]) -> None:
        """Take checked columns in CSC form."""
        self._blocks.append(matrix)
        self._block_names += names
        self.count += len(names)
        self.size += matrix.data.nbytes + BLOCK_COLUMN_BYTES * len(names)

    def add(self, origin: Origin, vectors: Sequence[Vector]) -> None:
        columns = all_packed(vectors, self.length)
        self._messages[origin] = self._messages[origin] + columns if origin in self._messages else columns
        self.count += len(columns)
        for column in columns:
            self.size += len(column.values) + COLUMN_BYTES

    def check(self, vectors: Sequence[Vector]) -> None:
        """Refuse a message now that is too long to be added at once."""
        trial = Backlog(self.length)
        trial.add((0, 0), vectors)
        trial.drain(_raise)

    def drain(self, refuse: Refuse) -> list[Batch]:
        """Return all that waits. `refuse` gets the origin and cause of each message whose row numbers are wrong."""
        messages, self._messages, self.size, self.count = self._messages, {}, 0, 0
        return [*self._joined_blocks(), *self._checked_batches(messages, refuse)]

    def _joined_blocks(self) -> Iterator[Batch]:
        blocks, names, self._blocks, self._block_names = self._blocks, self._block_names, [], []
        if blocks:
            X = sparse.hstack(blocks, "csc") if len(blocks) > 1 else blocks[0]
            yield Batch(X, names, np.zeros(len(names), bool), {}, None)

    def _checked_batches(self, messages: dict[Origin, list[Packed]], refuse: Refuse) -> list[Batch]:
        batches = list(self._batches(messages))
        if all(is_orderly(batch.X) for batch in batches):
            return batches
        sound = {}
        for origin, columns in messages.items():
            try:
                sound[origin] = list(map(self._sorted, columns))
            except MessageError as error:
                refuse(origin, str(error))
        return list(self._batches(sound))

    def _batches(self, messages: dict[Origin, list[Packed]]) -> Iterator[Batch]:
        pins = (origin for origin, columns in messages.items() for column in columns if column.pin)
        columns = chain.from_iterable(messages.values())
        for _, group in groupby(columns, lambda column: object() if column.pin else column.rows is None):
            run = list(group)
            names, categorical = [column.name for column in run], np.array([column.categorical for column in run])
            levels = {at: words for at in np.flatnonzero(categorical).tolist() if (words := run[at].levels)}
            yield Batch(joined(run, self.length), names, categorical, levels, next(pins) if run[0].pin else None)

    def _sorted(self, column: Packed) -> Packed:
        at, values = entries(column, self.length)
        return column if at is None else replace(column, rows=at.tobytes(), values=values.tobytes())


def _raise(_: Origin, cause: str) -> None:
    raise MessageError(cause)
