"""A user's column, of any kind, as the numbers that a message carries."""

import numbers
from collections.abc import Hashable, Iterator, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from streamsel.streams import Array, Categorical

_BLANKS = {"NoneType", "NAType", "NaTType"}


class Values(NamedTuple):
    """Floats with NaN for missing, at rising `rows` if sparse. With `levels` they are category codes."""

    length: int
    values: Array
    rows: Array | None = None
    levels: Sequence[Hashable] | None = None


def values_of(data: Any) -> Values:
    """Read a sequence, array, series, sparse vector or `Categorical`, by the rules of `StreamSelector.add`."""
    if isinstance(data, Values):
        return data
    if isinstance(data, Categorical):
        return values_of(data.codes)._replace(levels=() if data.levels is None else data.levels)
    if hasattr(data, "tocsc"):
        return _sparse(data)
    kind = getattr(data, "dtype", None)
    array = _array(data)
    _check_shape(array.shape)
    array = array.reshape(-1)
    if type(kind).__name__ == "CategoricalDtype":
        return _categories(np.asarray(data, object).tolist())
    if array.dtype.kind in "biuf":
        return Values(len(array), array.astype(float, copy=False))
    if array.dtype.kind in "mM":
        return Values(len(array), np.where(np.isnat(array), np.nan, array.astype(np.int64)))
    if array.dtype.kind == "c":
        raise ValueError("complex numbers have no order")
    return _objects(array.tolist())


def split(table: Any) -> tuple[list[Hashable] | None, int, Iterator[Any]]:
    """Return the names (of a frame), the width and the columns of an array, sparse matrix or frame."""
    if hasattr(table, "columns"):
        import narwhals

        frame = narwhals.from_native(table, eager_only=True)
        return list(frame.columns), len(frame.columns), (column.to_native() for column in frame.iter_columns())
    matrix = table if hasattr(table, "tocsc") else _array(table)
    if len(matrix.shape) != 2:
        raise ValueError(f"expected a matrix of rows by columns, not shape {matrix.shape}")
    return None, matrix.shape[1], _sparse_columns(matrix) if hasattr(matrix, "tocsc") else iter(matrix.T)


def pandas_index(data: Any) -> Any:
    """Return the index of a pandas series or frame, and None for anything else."""
    return data.index if hasattr(data, "iloc") else None


def is_missing(item: Any) -> bool:
    return type(item).__name__ in _BLANKS or bool(item != item)


def _array(data: Any) -> Array:
    if isinstance(data, np.ma.MaskedArray):
        blank: Any = np.nan if data.dtype.kind in "biuf" else None
        return np.where(data.mask, blank, np.asarray(data))
    array = np.asarray(data)
    # numpy would turn a number or a NaN beside text into text.
    return np.asarray(data, object) if array.dtype.kind in "US" and array is not data else array


def _sparse(vector: Any) -> Values:
    _check_shape(vector.shape)
    if vector.ndim == 1 and vector.format == "csr" and vector.dtype.kind in "biuf":
        rows = vector.indices
        if (rows[1:] > rows[:-1]).all():  # scipy's conversions cost many times more than the message.
            return Values(vector.shape[0], vector.data.astype(float, copy=False), rows)
    return next(_sparse_columns(vector.reshape((-1, 1))))


def _sparse_columns(matrix: Any) -> Iterator[Values]:
    if matrix.dtype.kind not in "biuf":
        raise ValueError(f"{matrix.dtype} values have no order")
    matrix = matrix.tocsc()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    for start, end in pairwise(matrix.indptr.tolist()):
        yield Values(matrix.shape[0], matrix.data[start:end].astype(float, copy=False), matrix.indices[start:end])


def _objects(items: list[Any]) -> Values:
    kinds = {kind for kind in set(map(type, items)) if kind.__name__ not in _BLANKS}
    if all(issubclass(kind, numbers.Real | np.bool_ | Decimal) for kind in kinds):
        return Values(len(items), np.array([np.nan if is_missing(item) else item for item in items], float))
    if all(issubclass(kind, date | timedelta) for kind in kinds):
        return Values(len(items), np.array([np.nan if is_missing(item) else _seconds(item) for item in items]))
    return _categories(items)


def _seconds(moment: date | timedelta) -> float:
    if isinstance(moment, timedelta):
        return moment.total_seconds()
    return moment.timestamp() if isinstance(moment, datetime) else moment.toordinal() * 86_400.0


def _categories(items: list[Any]) -> Values:
    seen: dict[Hashable, int] = {}
    try:
        codes = [np.nan if is_missing(item) else seen.setdefault(item, len(seen)) for item in items]
    except TypeError as error:
        raise ValueError(f"values must be numbers or categories ({error})") from None
    return Values(len(items), np.array(codes, float), levels=list(seen))


def _check_shape(shape: tuple[int, ...]) -> None:
    if not (len(shape) == 1 or (len(shape) == 2 and 1 in shape)):
        raise ValueError(f"expected one value for each row, not an array of shape {shape}")
