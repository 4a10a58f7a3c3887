"""The features of a batch: read from a frame or a matrix, and taken from one."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import count
from typing import Any, NamedTuple

import narwhals
import numpy as np
from scipy import sparse

from streamsel.data.sparse import is_sparse
from streamsel.data.streams import Array
from streamsel.data.vectors import as_array, as_frame, is_pandas
from streamsel.transformers.values import read_times, read_value

_PLAIN_KINDS = {"Boolean", *(f"{kind}{bits}" for kind in ("Int", "UInt", "Float") for bits in (8, 16, 32, 64))}


class Batch(NamedTuple):
    """An array or sparse matrix of numbers. `words` gives, for each column with categories, the rows that hold one."""

    names: Sequence[Hashable]
    X: Any
    words: dict[int, Array]

    @property
    def categorical(self) -> Array:
        return np.isin(np.arange(len(self.names)), list(self.words))


def read_batch(X: Any) -> Batch:
    """Read a frame, an array or a sparse matrix. Columns without names are 0, 1, 2, ..."""
    if (names := column_names(X)) is not None:
        if (numbers := plain_numbers(X)) is not None:
            return Batch(names, numbers, {})
        if is_pandas(X):
            return _read_columns(names, (column.array for _, column in X.items()), len(X))
        return _read_columns(names, map(_as_numpy, as_frame(X).iter_columns()), len(X))
    matrix = _as_matrix(X)
    names = range(matrix.shape[1])
    if not is_sparse(matrix):
        return Batch(names, matrix, {}) if matrix.dtype.kind in "biuf" else _read_columns(names, matrix.T, len(matrix))
    if matrix.dtype.kind == "c":
        raise ValueError("X holds complex numbers, which have no order")
    # A copy, since it is put in order; and checked before any conversion, since scipy's do not check an index.
    matrix = (sparse.csc_array if matrix.format == "csc" else sparse.csr_array)(matrix, dtype=float, copy=True)
    matrix.check_format()
    matrix.sum_duplicates()
    return Batch(names, matrix, {})


def take_columns(X: Any, names: list[Hashable]) -> Any:
    """Return those of `names` that a frame has, or those columns of a matrix. With no names, return them all."""
    if (present := column_names(X)) is not None:
        # By position: pandas takes True and False for a mask, and polars takes "*" and "^a$" for patterns.
        places = dict(zip(present, count(), strict=False))
        chosen = [places[name] for name in names or present if name in places]
        if is_pandas(X):
            return X.take(chosen, axis=1)
        # Polars keeps the count of rows if every column is dropped, but not if none is taken.
        return (as_frame(X)[:, chosen] if chosen else as_frame(X).drop(present)).to_native()
    X = _as_matrix(X)
    if strangers := [name for name in names if not isinstance(name, int) or not 0 <= name < X.shape[1]]:
        raise ValueError(f"feature {strangers[0]!r} is not a column number of X; pass a frame with names")
    if not names:
        return X.copy()
    return (X.tocsr() if is_sparse(X) and X.format != "csc" else X)[:, names]


def column_names(X: Any, what: str = "features") -> Sequence[Hashable] | None:
    """Return the names of a frame's columns, or None for anything but a frame."""
    if not (is_pandas(X) and X.ndim == 2):
        return None if (frame := as_frame(X)) is None else list(frame.columns)
    names: list[Hashable] = X.columns.tolist()
    if not X.columns.is_unique:
        raise ValueError(f"several {what} are named {Counter(names).most_common(1)[0][0]!r}")
    return names


def plain_numbers(X: Any) -> Array | None:
    """Return a frame as one array, if that needs no look at each column."""
    if is_pandas(X):
        kinds = set(X.dtypes.tolist())
        if not all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
            return None
        return np.asarray(X.to_numpy(None if len(kinds) == 1 else float))
    frame = as_frame(X)
    kinds = set(map(str, frame.schema.dtypes()))
    if not kinds or not kinds <= _PLAIN_KINDS:
        return None
    numbers: Array = frame.to_numpy()
    return numbers if numbers.dtype.kind in "biuf" else None


def _as_matrix(X: Any) -> Any:
    matrix = X if is_sparse(X) else as_array(X)
    if matrix.ndim != 2:
        raise ValueError(f"X must be a frame or a matrix of rows by features, not of shape {matrix.shape}")
    return matrix


def _as_numpy(series: Any) -> Array:
    if series.dtype.is_nested():
        raise ValueError(f"feature {series.name!r}: values must be numbers or categories, not {series.dtype}")
    is_number = series.dtype in (narwhals.Boolean, narwhals.Int128)
    return np.asarray((series.cast(narwhals.Float64) if is_number else series).to_native())


def _read_columns(names: Sequence[Hashable], columns: Iterable[Any], rows: int) -> Batch:
    """Read arrays of numpy or pandas. One sparse column makes the matrix sparse."""
    cells: list[tuple[Array | None, Array]] = []
    words = {}
    for place, column in enumerate(columns):
        if hasattr(column, "sp_values") and column.sp_values.dtype.kind in "biuf" and column.fill_value == 0:
            cells.append((column.sp_index.to_int_index().indices, column.sp_values))
            continue
        try:
            values, is_word = _read_column(column)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"feature {names[place]!r}: {error}") from None
        cells.append((None, values))
        if is_word is not None and is_word.any():
            words[place] = np.flatnonzero(is_word)
    return Batch(names, stack_columns(cells, rows), words)


def _read_column(column: Any) -> tuple[Array, Array | None]:
    kind, from_pandas = column.dtype.kind, not isinstance(column, np.ndarray)
    if kind in "biuf":
        return column.to_numpy(float, na_value=np.nan) if from_pandas else column, None
    if kind in "mM" and not str(column.dtype).endswith("[pyarrow]"):
        return read_times(column.to_numpy(f"{kind}8[us]") if from_pandas else column), None
    try:
        codes, levels = column.factorize() if from_pandas else _factorize(column.tolist())
    except TypeError, NotImplementedError:
        codes, levels = np.arange(len(column)), column.tolist()  # The value that cannot be hashed is named next.
    # The last entry is for pandas's code of a missing value, -1.
    numbers, is_word = map(np.array, zip(*map(read_value, levels), (np.nan, False), strict=True))
    return numbers[codes], codes >= 0 if str(column.dtype) == "category" else is_word[codes]


def _factorize(items: list[Any]) -> tuple[Array, Iterable[Any]]:
    places: dict[Any, int] = defaultdict(count().__next__)
    return np.fromiter(map(places.__getitem__, items), np.intp, len(items)), places


def stack_columns(cells: Sequence[tuple[Array | None, Array]], rows: int) -> Any:
    """Join columns, each given as its rows (None for all) and its values, into an array if it can be, else CSC."""
    if all(where is None for where, _ in cells):
        return np.array([values for _, values in cells], float).reshape(len(cells), rows).T
    every = np.arange(rows)
    indices = np.concatenate([every if where is None else where for where, _ in cells], dtype=np.int32)
    starts = np.cumsum([0, *(len(values) for _, values in cells)])
    X = sparse.csc_array((np.concatenate([v for _, v in cells], dtype=float), indices, starts), (rows, len(cells)))
    X.eliminate_zeros()
    return X
