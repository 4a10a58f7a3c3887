"""Columns as users give them, checked and then cut into small blocks of one layout."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from streamsel.data.sparse import canonical, is_sparse
from streamsel.data.streams import Array
from streamsel.data.targets import Targets
from streamsel.data.vectors import as_array, as_frame, as_vector, is_pandas, plain_name

BLOCK_VALUES = 1 << 18
BLOCK_COLUMNS = 1 << 13
TILE_ROWS = 256


class Block(NamedTuple):
    """Columns end to end, as in CSC. A column with a value for every row needs no `rows`."""

    starts: Array
    rows: Array
    values: Array
    categorical: Array


class Table(NamedTuple):
    """Checked columns. Each of `blocks` makes its block when called, so that only a few exist at a time."""

    width: int
    names: Sequence[Hashable] | None
    blocks: list[Callable[[], Block]]


def read_column(name: Hashable, data: Any, labels: Targets) -> Block:
    """Check one feature against the labels and return it as a block."""
    try:
        length, values, rows, levels = as_vector(data)
        _check_rows(data, length, labels)
    except ValueError as error:
        raise ValueError(f"feature {name!r}: {error}") from None
    categorical, kept = _CATEGORICAL[levels is not None], labels.kept
    if rows is None:
        return _dense_block(values[:, None], categorical, kept)
    if kept is not None:
        places = kept.searchsorted(rows)
        labelled = kept.take(places, mode="clip") == rows
        rows, values = places[labelled], values[labelled]
    return _listed_block(np.array((0, len(rows))), rows, values, categorical)


def read_table(X: Any, labels: Targets, names: Any = None, categorical: Any = None) -> Table:
    """Check an array, sparse matrix or frame. Whatever can be refused is refused here, before any is judged."""
    frame = as_frame(X)
    matrix = X if frame is not None or is_sparse(X) else as_array(X)
    if len(matrix.shape) != 2:
        raise ValueError(f"expected a matrix of rows by features, not shape {matrix.shape}")
    rows, width = matrix.shape
    names = _checked_names(frame.columns if names is None and frame is not None else names, width)
    flags = np.zeros(width, bool) if categorical is None else np.array(categorical)
    if flags.shape != (width,) or (width and flags.dtype != bool):
        raise ValueError(f"categorical must hold True or False for each of the {width:,} features")
    try:
        _check_rows(X, rows, labels)
        if is_sparse(matrix):
            return Table(width, names, list(_sparse_blocks(canonical(matrix, labels.kept), flags)))
    except ValueError as error:
        first = f"feature {names[0]!r} and the others" if names else "the features"
        raise ValueError(f"{first}: {error}") from None
    if is_pandas(X) and len(set(X.dtypes)) == 1 and _is_numeric(X.dtypes.iloc[0]):
        frame, matrix = None, X.to_numpy()
    if _is_numeric(matrix.dtype) if frame is None else _are_floats(frame):
        return Table(width, names, list(_dense_blocks(matrix if frame is None else frame, flags, labels.kept)))
    columns = matrix.T if frame is None else (column.to_native() for column in frame.iter_columns())
    return Table(width, names, list(_mixed_blocks(columns, names or range(width), flags, labels.kept)))


def _are_floats(frame: Any) -> bool:
    return not is_pandas(frame.to_native()) and all(dtype.is_float() for dtype in frame.schema.values())


def _is_numeric(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _checked_names(names: Any, width: int) -> list[Hashable] | None:
    if names is None:
        return None
    if isinstance(names, str):
        raise ValueError("names must be a sequence with a name for each feature, not one string")
    names = list(names)
    if len(names) != width:
        raise ValueError(f"got {len(names):,} names for {width:,} features")
    return names if set(map(type, names)) <= {str, int} else [plain_name(name) for name in names]


def _check_rows(data: Any, rows: int, labels: Targets) -> None:
    if rows != labels.rows:
        raise ValueError(f"it has {rows:,} rows, and the labels have {labels.rows:,}")
    labels.index.check(data)


def _sparse_blocks(matrix: Any, flags: Array) -> Iterator[Callable[[], Block]]:
    load = matrix.indptr + np.arange(len(matrix.indptr)) * (BLOCK_VALUES // BLOCK_COLUMNS)
    edges = np.unique(np.searchsorted(load, np.arange(0, load[-1], BLOCK_VALUES)))
    for start, stop in pairwise([*edges.tolist(), matrix.shape[1]]):
        if start < stop:
            yield partial(_sparse_block, matrix, start, stop, flags[start:stop])


def _dense_blocks(matrix: Any, flags: Array, kept: Array | None) -> Iterator[Callable[[], Block]]:
    step = _dense_step(len(matrix))
    for start in range(0, matrix.shape[1], step):
        yield partial(_dense_block, matrix[:, start : start + step], flags[start : start + step], kept)


def _mixed_blocks(
    columns: Any, names: Sequence[Hashable], flags: Array, kept: Array | None
) -> Iterator[Callable[[], Block]]:
    vectors = []
    for position, column in enumerate(columns):
        if type(getattr(column, "dtype", None)).__name__ == "SparseDtype" and _is_numeric(column.dtype.subtype):
            vectors.append(column)  # Numbers that cannot be refused, and are spread out only with their block.
            continue
        try:
            _, values, _, levels = as_vector(column)
        except ValueError as error:
            raise ValueError(f"feature {names[position]!r}: {error}") from None
        vectors.append(values)
        flags[position] |= levels is not None
    step = _dense_step(len(vectors[0])) if vectors else 1
    for start in range(0, len(vectors), step):
        yield partial(_stacked_block, vectors[start : start + step], flags[start : start + step], kept)


def _dense_step(rows: int) -> int:
    return min(max(BLOCK_VALUES // rows, 1), BLOCK_COLUMNS)


def _stacked_block(vectors: list[Array], categorical: Array, kept: Array | None) -> Block:
    return _dense_block(np.array([_near_zero(np.asarray(v)) for v in vectors], dtype=np.float64).T, categorical, kept)


def _dense_block(matrix: Any, categorical: Array, kept: Array | None) -> Block:
    matrix = np.asarray(matrix)
    values = by_columns(_near_zero(matrix if kept is None else matrix[kept]))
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


def _near_zero(columns: Array) -> Array:
    """Shift whole numbers that are too large for a float to tell apart."""
    if columns.dtype.kind in "iu" and columns.itemsize == 8 and max(int(columns.max()), -int(columns.min())) > 2**53:
        return np.asarray(columns - columns.min(axis=0)).astype(np.uint64)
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
