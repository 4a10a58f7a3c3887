"""A table cut into small blocks of the one layout that the kernels read."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from streamsel.data.index import index_of
from streamsel.data.sparse import is_sparse
from streamsel.data.streams import Array
from streamsel.data.table import Table
from streamsel.data.targets import Targets
from streamsel.data.vectors import Values, as_vector

BLOCK_VALUES = 1 << 18
BLOCK_COLUMNS = 1 << 13
TILE_ROWS = 256


class Block(NamedTuple):
    """Columns end to end, as in CSC. A column with a value for every row needs no `rows`."""

    starts: Array
    rows: Array
    values: Array
    categorical: Array


def checked_column(name: Hashable, data: Any, labels: Targets) -> Values:
    """Read one feature, and check it against the labels."""
    try:
        column = as_vector(data)
        labels.check(column.length, index_of(data))
    except ValueError as error:
        raise ValueError(f"feature {name!r}: {error}") from None
    return column


def column_block(column: Values, kept: Array | None) -> Block:
    _, values, rows, levels = column
    categorical = _CATEGORICAL[levels is not None]
    if rows is None:
        return _dense_block(values[:, None], categorical, kept)
    if kept is not None:
        places = kept.searchsorted(rows)
        labelled = kept.take(places, mode="clip") == rows
        rows, values = places[labelled], values[labelled]
    return _listed_block(np.array((0, len(rows))), rows, values, categorical)


def table_blocks(table: Table, labels: Targets) -> list[Callable[[], Block]]:
    """Check a table against the labels. Each function makes its block when called, so that few exist at a time."""
    try:
        labels.check(table.rows if table.width else labels.rows, table.index)
    except ValueError as error:
        first = f"feature {table.names[0]!r} and the others" if table.names else "the features"
        raise ValueError(f"{first}: {error}") from None
    if is_sparse(matrix := table.storage):
        return list(_sparse_blocks(matrix if labels.kept is None else matrix[labels.kept], table.categorical))
    step = min(max(BLOCK_VALUES // labels.rows, 1), BLOCK_COLUMNS)
    return [partial(_table_block, table, slice(at, at + step), labels.kept) for at in range(0, table.width, step)]


def _sparse_blocks(matrix: Any, flags: Array) -> Iterator[Callable[[], Block]]:
    load = matrix.indptr + np.arange(len(matrix.indptr)) * (BLOCK_VALUES // BLOCK_COLUMNS)
    edges = np.unique(np.searchsorted(load, np.arange(0, load[-1], BLOCK_VALUES)))
    for start, stop in pairwise([*edges.tolist(), matrix.shape[1]]):
        if start < stop:
            yield partial(_sparse_block, matrix, start, stop, flags[start:stop])


def _table_block(table: Table, columns: slice, kept: Array | None) -> Block:
    matrix = (part := table.take(columns)).matrix
    return _dense_block(matrix.toarray() if is_sparse(matrix) else matrix, part.categorical, kept)


def _dense_block(matrix: Array, categorical: Array, kept: Array | None) -> Block:
    values = by_columns(matrix if kept is None else matrix[kept])
    starts = np.arange(0, values.size + 1, values.shape[1])
    return Block(starts, _NO_ROWS, _frozen(values), categorical)


def by_columns(matrix: Array) -> Array:
    """Return the transpose as contiguous floats. Rows that lie far apart are turned a cache's worth at a time."""
    if matrix.shape[1] < 16 or matrix.strides[0] <= matrix.strides[1]:
        return np.ascontiguousarray(matrix.T, dtype=np.float64)
    columns = np.empty(matrix.shape[::-1])
    for start in range(0, len(matrix), TILE_ROWS):
        columns[:, start : start + TILE_ROWS] = matrix[start : start + TILE_ROWS].T
    return columns


def _sparse_block(matrix: Any, start: int, stop: int, categorical: Array) -> Block:
    starts = matrix.indptr[start : stop + 1].astype(np.int64)
    span = slice(starts[0], starts[-1])
    return _listed_block(starts - starts[0], matrix.indices[span], matrix.data[span], categorical)


def _listed_block(starts: Array, rows: Array, values: Array, categorical: Array) -> Block:
    rows = np.ascontiguousarray(rows, dtype=np.int32).view(np.uint32)
    return Block(starts, _frozen(rows), _frozen(np.ascontiguousarray(values, dtype=np.float64)), categorical)


def _frozen(array: Array) -> Array:
    """Return a flat read-only view: numba would compile once for arrays that can be written and once for others."""
    view = array.reshape(-1)
    view.setflags(write=False)
    return view


_NO_ROWS = _frozen(np.empty(0, np.uint32))
_CATEGORICAL = np.array([False]), np.array([True])
