"""Feature messages that wait to be judged together, which is far quicker than one by one."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from streamsel.connectors.messages.reading import ROW, VALUE, Buffers, buffers, ordered_rows
from streamsel.connectors.messages.schema import MessageError, Vector


class Batch(NamedTuple):
    X: Any
    names: list[Hashable]
    categorical: Any


class Backlog:
    """Columns of `length` rows in order of arrival. A message with one bad column is refused whole."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.size = 0
        self._messages: list[tuple[int, Sequence[Vector], list[Buffers]]] = []

    def add(self, offset: int, vectors: Sequence[Vector], size: int) -> None:
        self._messages.append((offset, vectors, [buffers(vector, self.length) for vector in vectors]))
        self.size += size

    def drain(self, refuse: Callable[[int, str], None]) -> list[Batch]:
        """Return all that waits. `refuse` gets the offset and cause of each message whose row numbers are wrong."""
        messages, self._messages, self.size = self._messages, [], 0
        names: list[Hashable] = [vector.name for _, vectors, _ in messages for vector in vectors]
        batches = list(self._batches(names, [column for _, _, columns in messages for column in columns]))
        if all(self._is_orderly(batch.X) for batch in batches):
            return batches
        names, columns = [], []
        for offset, vectors, unsorted in messages:
            try:
                columns += list(map(self._sorted, vectors, unsorted))
                names += [vector.name for vector in vectors]
            except MessageError as error:
                refuse(offset, str(error))
        return list(self._batches(names, columns))

    def _batches(self, names: list[Hashable], columns: list[Buffers]) -> Iterator[Batch]:
        start = 0
        for is_dense, run in groupby(columns, lambda column: column[0] is None):
            rows, values, levels = zip(*run, strict=True)
            data, stop = np.frombuffer(b"".join(values), VALUE), start + len(values)
            if is_dense:
                X: Any = data.reshape(len(values), self.length).T
            else:
                starts = (np.cumsum([0, *map(len, rows)]) // ROW.itemsize).astype(np.int32)
                X = sparse.csc_array((data, np.frombuffer(b"".join(rows), "<i4"), starts), (self.length, len(rows)))
            yield Batch(X, names[start:stop], np.array([level is not None for level in levels]))
            start = stop

    def _is_orderly(self, X: Any) -> bool:
        if isinstance(X, np.ndarray) or not X.nnz:
            return True
        return bool(X.indices.min() >= 0 and X.indices.max() < self.length and X.has_canonical_format)

    def _sorted(self, vector: Vector, column: Buffers) -> Buffers:
        rows, values, levels = column
        if rows is None:
            return column
        at, data = ordered_rows(vector, rows, values, self.length)
        return at.tobytes(), data.tobytes(), levels
