"""The features of a row or of a batch, as floats."""

import hashlib
import struct
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from streamsel.core.vectors import as_array, as_frame, as_vector, is_pandas, is_sparse, plain_name
from streamsel.streams import Array


class Batch(NamedTuple):
    """An array or CSR matrix. `words` gives, for each column with categories, the rows that hold one."""

    names: list[Hashable]
    X: Any
    words: dict[Hashable, Array]


def category_code(level: Hashable) -> float:
    """Hash a category into a float that holds it exactly, so that no table of levels has to be kept."""
    if isinstance(level, int | float):
        return float(level)
    return int.from_bytes(hashlib.blake2b(repr(level).encode(), digest_size=6).digest()) + 1.0


def pack_mixed(x: Mapping[Any, Any]) -> tuple[bytes, list[Hashable]]:
    """Return the values of a row that holds more than numbers, and the keys of its categories."""
    if not isinstance(x, Mapping):
        raise ValueError(f"x must be a dict of features, not {type(x).__name__}")
    numbers, words = [], []
    for name, value in x.items():
        if type(value) is float:
            numbers.append(value)
            continue
        try:
            number, is_word = _read_value(value)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"feature {name!r}: {error}") from None
        numbers.append(number)
        if is_word:
            words.append(name)
    return struct.pack(f"{len(numbers)}d", *numbers), words


def _read_value(value: Any) -> tuple[float, bool]:
    if value is None:
        return np.nan, False
    if type(value) is str:
        return category_code(value), True
    if isinstance(value, int):
        return float(value), False
    if isinstance(value, complex) or not isinstance(value, Hashable):
        raise ValueError(f"a value must be a number, a category or None, not {value!r:.60}")
    cell = np.empty(1, object)
    cell[0] = plain_name(value)
    values, levels = as_vector(cell)
    return (category_code(levels[0]), True) if levels else (float(values[0]), False)


def read_batch(X: Any) -> Batch:
    """Read a frame, an array or a sparse matrix. Columns without names are 0, 1, 2, ..."""
    if is_pandas(X) and X.ndim == 2:
        return _read_pandas(X)
    if (frame := as_frame(X)) is not None:
        if frame.columns and all(kind.is_integer() or kind.is_float() for kind in frame.schema.dtypes()):
            return Batch(frame.columns, np.asarray(frame.to_numpy(), float), {})
        return _read_columns(frame.columns, [column.to_native() for column in frame.iter_columns()], len(frame))
    matrix = X if is_sparse(X) else as_array(X)
    if matrix.ndim != 2:
        raise ValueError(f"X must be a frame or a matrix of rows by features, not of shape {matrix.shape}")
    names: list[Hashable] = list(range(matrix.shape[1]))
    if is_sparse(matrix):
        matrix = sparse.csr_array(matrix, dtype=float, copy=True)
        matrix.check_format()
        matrix.sum_duplicates()
        return Batch(names, matrix, {})
    if matrix.dtype.kind in "biuf":
        return Batch(names, np.asarray(matrix, float), {})
    return _read_columns(names, list(matrix.T), len(matrix))


def _read_pandas(X: Any) -> Batch:
    names, kinds = X.columns.tolist(), set(X.dtypes.tolist())
    if not X.columns.is_unique:
        raise ValueError(f"several features are named {Counter(names).most_common(1)[0][0]!r}")
    if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
        return Batch(names, X.to_numpy(float), {})
    if all(map(_omits_zeros, kinds)):
        return Batch(names, sparse.csr_array(X.sparse.to_coo(), dtype=float), {})
    return _read_columns(names, [column for _, column in X.items()], len(X))


def _omits_zeros(kind: Any) -> bool:
    return type(kind).__name__ == "SparseDtype" and kind.subtype.kind in "biuf" and kind.fill_value == 0


def _read_columns(names: list[Hashable], columns: Sequence[Any], rows: int) -> Batch:
    vectors: list[Any] = []
    words = {}
    keep_sparse = any(_omits_zeros(column.dtype) for column in columns if hasattr(column, "dtype"))
    for name, column in zip(names, columns, strict=True):
        try:
            values, levels = as_vector(_with_plain_dates(column))
        except (ValueError, OverflowError) as error:
            raise ValueError(f"feature {name!r}: {error}") from None
        if levels is not None:
            words[name] = np.flatnonzero(~np.isnan(values))
            values = np.array([*map(category_code, levels), np.nan])[np.nan_to_num(values, nan=-1).astype(np.intp)]
        values = np.asarray(values, float)
        vectors.append(sparse.csr_array(values[None]) if keep_sparse else values)
    X = sparse.vstack(vectors).T.tocsr() if keep_sparse else np.reshape(vectors, (len(names), rows)).T
    return Batch(names, X, words)


def _with_plain_dates(column: Any) -> Any:
    """Dates must come out in the unit that a single row's do, since one window may hold both."""
    if not str(getattr(column, "dtype", "")).lower().startswith(("date", "timedelta", "duration")):
        return column
    array = np.asarray(column)
    return array.astype(f"{array.dtype.kind}8[us]").astype(object) if array.dtype.kind in "mM" else array
