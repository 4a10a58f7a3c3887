"""The latest rows of a row stream, as a table."""

import math
import struct
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from streamsel.data.scalars import EXACT, as_number, plain_name
from streamsel.data.sparse import is_sparse
from streamsel.data.streams import Array
from streamsel.data.table import Table
from streamsel.data.vectors import Values, decode
from streamsel.data.vocabulary import Vocabulary

MOST_RUNS = 16
LEAST_PRESENT = 0.9
# Words are held among the numbers, as consecutive floats from a range where no data lies.
FIRST_CODE = 1.2345678901e180
LAST_CODE = FIRST_CODE + 2**46 * math.ulp(FIRST_CODE)
# The top bytes of the floats that cannot be a rounded whole number: the small ones, NaN and the infinities.
_UNROUNDED = bytes(top for top in range(256) if top & 0x7F < 0x43 or top & 0x7F == 0x7F)


class Run(NamedTuple):
    """Consecutive rows, as an array or a CSR matrix, and the number in the vocabulary of each of its columns."""

    columns: Array
    X: Any

    @classmethod
    def of(cls, columns: Array, X: Any) -> Run:
        """Copy the rows, without the columns that are all 0: those are the same as absent."""
        if isinstance(X, np.ndarray):
            used = (X != 0).any(axis=0)
            return cls(columns[used], X.compress(used, axis=1).astype(float, copy=False))
        X = X.astype(float)
        X.eliminate_zeros()
        used, places = _compacted(X.indices, len(columns))
        return cls(columns[used], sparse.csr_array((X.data, places, X.indptr), (X.shape[0], len(used))))


class Dictionary(dict[Any, float]):
    """The code of each value that no float holds: a category, or a very large whole number."""

    def __init__(self, codes: Iterable[tuple[Any, float]] = ()) -> None:
        super().__init__(codes)
        self.meanings = {code: value for value, code in self.items()}

    def __missing__(self, value: Hashable) -> float:
        code = self[value] = math.nextafter(next(reversed(self.meanings), FIRST_CODE), math.inf)
        self.meanings[code] = value
        return code

    def number(self, value: Any) -> float:
        if type(value) in (int, bool) and abs(value) < EXACT:
            return float(value)
        number = as_number(value)
        return number if type(number) is float else self[plain_name(value)]

    def shrink(self, size: int) -> None:
        """Forget the latest values, those of rows that were refused."""
        while len(self) > size:
            del self.meanings[self.popitem()[1]]


class RowBuffer:
    """Holds the last `size` rows. A new row is only packed; names are looked up later, for many rows at once.

    A table is checked by `pack_table`, so that `extend` never fails. `noun` is what messages call a column.
    Up to `dense_cells`, rows are an array however many zeros they have.
    """

    def __init__(self, size: int, noun: str, dense_cells: int = 0) -> None:
        self.size, self.seen, self.dictionary, self._noun = size, 0, Dictionary(), noun
        self._dense_cells = dense_cells
        self._runs: list[Run] = []
        self._vocabulary = Vocabulary()
        self._keys: list[tuple[Hashable, ...]] = []
        self._values: list[bytes] = []
        self._held = 0
        self._in_batch = False  # While more of a packed table is to come, its codes must stay.
        self._last_categorical: dict[Hashable, int] = {}

    def append(self, row: Mapping[Any, Any]) -> None:
        """Add one row, or refuse it and change nothing."""
        try:
            # Unlike numpy, struct refuses text that looks like a number.
            packed = struct.pack(f"{len(row)}d", *row.values())
        except struct.error, TypeError, AttributeError, OverflowError:
            if not isinstance(row, Mapping):
                raise ValueError(f"x must be a dict of features, not {type(row).__name__}") from None
            packed = None
        if packed is None or packed[7::8].translate(None, _UNROUNDED):
            packed = self._pack_each(row.items())
        self._values.append(packed)
        keys, earlier = tuple(row), self._keys
        earlier.append(earlier[-1] if earlier and keys == earlier[-1] else keys)
        self.seen += 1
        if len(earlier) >= self.size:
            self._tidy()

    def append_all(self, keys: list[tuple[Hashable, ...]], values: list[Any]) -> None:
        """Add rows, given the keys of each and all their values end to end."""
        is_plain = set(map(type, values)) <= {float, bool}
        cells = zip(chain.from_iterable(keys), values, strict=True)
        self._values.append(np.array(values, float).tobytes() if is_plain else self._pack_each(cells))
        self._keys += keys
        self.seen += len(keys)
        if len(self._keys) >= self.size:
            self._tidy()

    def pack_table(self, table: Table) -> Table:
        """Return a table that is yet to be settled as an array or a CSR matrix, with this buffer's codes."""
        if isinstance(table.storage, list):
            columns = list(table.columns())
            for at, column in enumerate(columns):
                if column.levels:
                    numbers = [self._number(table.keys[at], level) for level in column.levels]
                    try:
                        columns[at] = Values(table.rows, decode(column, numbers))
                    except ValueError as error:
                        raise ValueError(f"{self._noun} {table.keys[at]!r}: {error}") from None
            table = replace(table, storage=columns)
        return replace(table, storage=sparse.csr_array(X) if is_sparse(X := table.matrix) else X)

    def extend(self, packed: Table, start: int, stop: int) -> None:
        """Add some rows of a packed table."""
        self._seal()
        used, X = Run.of(np.arange(packed.width), packed.storage[start:stop])
        self._runs.append(Run(self._vocabulary.add(map(packed.keys.__getitem__, used.tolist())), X))
        self._held += stop - start
        self.seen += stop - start
        self._in_batch = stop < packed.rows
        self._last_categorical |= {packed.keys[at]: self.seen for at in np.flatnonzero(packed.categorical).tolist()}
        if self._held >= 2 * self.size:
            self._tidy()

    def table(self, first: Iterable[Hashable] = (), always: Sequence[Hashable] = ()) -> Table:
        """Return the rows, yet to be settled. In front are `always`, even if absent, and then those of `first`."""
        self._tidy()
        vocabulary = self._vocabulary
        pinned, front = vocabulary.add(always).tolist(), vocabulary.find(first)
        present = self._present()
        front = list(dict.fromkeys([*pinned, *(number for number in front if present[number])]))
        present[front] = False
        columns = np.append(np.array(front, np.int32), (order := vocabulary.order())[present[order]])
        X = self._matrix(columns)
        if len(self._runs) > MOST_RUNS:
            # Frequent selections would otherwise join the same small runs again and again.
            self._runs = [Run.of(columns, X if isinstance(X, np.ndarray) else X.tocsr())]
        categorical = np.zeros(len(vocabulary), bool)
        categorical[vocabulary.find(self._last_categorical)] = True
        table = Table(self._held, X, categorical[columns], vocabulary.names(columns))
        if self.dictionary:
            meanings = self.dictionary.meanings
            table.storage = [_with_levels(column, meanings) for column in table.columns()]
        return table

    def _pack_each(self, cells: Iterable[tuple[Hashable, Any]]) -> bytes:
        codes, size = self.dictionary, len(self.dictionary)
        try:
            numbers = [
                codes[value] if type(value) is str else value if type(value) is float else self._number(name, value)
                for name, value in cells
            ]
        except ValueError:
            codes.shrink(size)
            raise
        return struct.pack(f"{len(numbers)}d", *numbers)

    def _number(self, name: Hashable, value: Any) -> float:
        try:
            return self.dictionary.number(value)
        except ValueError as error:
            raise ValueError(f"{self._noun} {name!r}: {error}") from None

    def _seal(self) -> None:
        """Turn the packed rows into a run."""
        if not (keys := self._keys):
            return
        values = np.frombuffer(b"".join(self._values))
        if keys.count(keys[0]) == len(keys):
            run = Run.of(self._vocabulary.add(keys[0]), values.reshape(len(keys), len(keys[0])))
        else:
            numbers = self._vocabulary.add(chain.from_iterable(keys))
            sizes, shape = np.fromiter(map(len, keys), np.intp, len(keys)), (len(keys), len(self._vocabulary))
            if math.prod(shape) <= self._dense_cells:
                X: Any = np.zeros(shape)
                X[np.arange(len(keys)).repeat(sizes), numbers] = values
            else:
                # Wide starts would widen the column numbers too.
                starts = np.append(0, sizes.cumsum()).astype(sparse.get_index_dtype(maxval=len(values)))
                X = sparse.csr_array((values, numbers, starts), shape)
            run = Run.of(np.arange(shape[1], dtype=np.int32), X)
        self._runs.append(run)
        self._held += len(keys)
        self._keys, self._values = [], []

    def _tidy(self) -> None:
        """Seal the new rows, and forget those beyond the size with their names and words."""
        self._seal()
        extra = max(self._held - self.size, 0)
        self._held -= extra
        self._runs.reverse()
        while extra:
            columns, X = self._runs.pop()
            if X.shape[0] > extra:
                self._runs.append(Run.of(columns, X[extra:]))
            extra = max(extra - X.shape[0], 0)
        self._runs.reverse()
        self._forget_names()
        oldest = self.seen - self.size
        self._last_categorical = {name: row for name, row in self._last_categorical.items() if row > oldest}
        if self.dictionary and not self._in_batch:
            held = (X if isinstance(X, np.ndarray) else X.data for _, X in self._runs)
            used = set(chain.from_iterable(np.unique(values[_are_codes(values)]).tolist() for values in held))
            self.dictionary = Dictionary(pair for pair in self.dictionary.items() if pair[1] in used)

    def _present(self) -> Array:
        present = np.zeros(len(self._vocabulary), bool)
        for run in self._runs:
            present[run.columns] = True
        return present

    def _forget_names(self) -> None:
        """Number the names anew once enough have left, so that the vocabulary follows the window."""
        if np.count_nonzero(present := self._present()) < LEAST_PRESENT * len(present):
            self._vocabulary = self._vocabulary.only(present)
            numbers = present.cumsum() - 1
            self._runs = [Run(numbers[columns], X) for columns, X in self._runs]

    def _matrix(self, order: Array) -> Any:
        """Join the runs. Size and share of zeros alone decide the layout, so how the rows came cannot matter."""
        places = np.empty(len(self._vocabulary), np.int32)
        places[order] = np.arange(len(order))
        parts = [(places[columns], X) for columns, X in self._runs]
        filled = sum(np.count_nonzero(X != 0) if isinstance(X, np.ndarray) else X.nnz for _, X in parts)
        if self._held * len(order) <= max(2 * filled, self._dense_cells):
            by_column, start = np.zeros((len(order), self._held)), 0
            for columns, X in parts:
                by_column[columns, start : start + X.shape[0]] = (X if isinstance(X, np.ndarray) else X.toarray()).T
                start += X.shape[0]
            return by_column.T
        rows = [(columns, sparse.csr_array(X)) for columns, X in parts]
        wide = [sparse.csr_array((X.data, to[X.indices], X.indptr), (X.shape[0], len(order))) for to, X in rows]
        return sparse.vstack(wide, format="csr").tocsc()


def _compacted(numbers: Array, limit: int) -> tuple[Array, Array]:
    """Like `numpy.unique` with `return_inverse`, for numbers below `limit`, and with no sort."""
    is_used, places = np.zeros(limit, bool), np.empty(limit, np.int32)
    is_used[numbers] = True
    used = np.flatnonzero(is_used)
    places[used] = np.arange(len(used))
    return used, places[numbers]


def _are_codes(values: Array) -> Array:
    return (values > FIRST_CODE) & (values < LAST_CODE)


def _with_levels(column: Values, meanings: dict[float, Any]) -> Values:
    """Return a column that holds words as `encode` would give it."""
    if not _are_codes(column.values).any():
        return column
    values = column.dense()
    distinct = np.unique(values)
    places, firsts = distinct.searchsorted(values), np.full(len(distinct), len(values))
    np.minimum.at(firsts, places, np.arange(len(values)))
    order = np.argsort(firsts[distinct == distinct])
    codes = np.full(len(distinct), np.nan)
    codes[order] = np.arange(len(order))
    return Values(column.length, codes[places], None, [meanings.get(code, code) for code in distinct[order].tolist()])
