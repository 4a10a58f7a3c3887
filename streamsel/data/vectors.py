"""One column of user data, of any kind, as numbers."""

import hashlib
import math
import numbers
import sys
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from streamsel.data.sparse import is_sparse, vector_entries
from streamsel.data.streams import Array, Categorical

TRUTH = {"0": 0.0, "1": 1.0, "false": 0.0, "true": 1.0, "no": 0.0, "yes": 1.0}
_NUMBERS = (numbers.Real, np.bool_, Decimal)
_BLANKS = {"NoneType", "NAType", "NaTType"}
_EPOCH = datetime(1970, 1, 1)


class Values(NamedTuple):
    """Numbers with NaN for missing, at rising `rows` if sparse. With `levels`, even empty, they are category codes."""

    length: int
    values: Array
    rows: Array | None = None
    levels: Sequence[Hashable] | None = None

    def dense(self) -> Array:
        if self.rows is None:
            return self.values
        values = np.zeros(self.length, self.values.dtype)
        values[self.rows] = self.values
        return values


def is_pandas(data: Any) -> bool:
    module = sys.modules.get("pandas")
    return module is not None and isinstance(data, (module.Series, module.DataFrame))


def as_frame(data: Any) -> Any:
    """Return a narwhals view of a data frame, or None for anything else."""
    if not hasattr(data, "columns"):
        return None
    import narwhals

    try:
        return narwhals.from_native(data, eager_only=True)
    except narwhals.exceptions.DuplicateError:
        name, count = Counter(getattr(data, "column_names", data.columns)).most_common(1)[0]
        raise ValueError(f"{count} columns are named {name!r}; give each its own name") from None


def plain_name(name: Any) -> Hashable:
    """Return a name as a built-in value, so that it compares, prints and saves as users expect."""
    if isinstance(name, tuple):
        return tuple(map(plain_name, name))
    if not isinstance(name, Hashable):
        raise ValueError(f"a name must be hashable, such as a string or a number, not {name!r:.60}")
    return name.item() if isinstance(name, np.generic) else name


def is_plain(name: Hashable) -> bool:
    """Tell a name that can be saved or sent: a string, a number, bytes, or a tuple of them."""
    if isinstance(name, tuple):
        return all(map(is_plain, name))
    return name is None or type(name) in (str, bytes, float, bool) or (type(name) is int and abs(name) < 2**63)


def as_vector(data: Any) -> Values:
    """Read a sequence, array, series, sparse vector or `Categorical`. Sparse stays sparse."""
    if type(data) is np.ndarray and data.ndim == 1 and data.dtype.kind in "biuf":
        return Values(len(data), data)
    if isinstance(data, Values):
        return data
    if isinstance(data, Categorical):
        return as_vector(data.codes)._replace(levels=() if data.levels is None else data.levels)
    if type(data) is not np.ndarray:
        if is_sparse(data):
            _check_one_column(data.shape)
            rows, values = vector_entries(data)
            return Values(math.prod(data.shape), values, rows)
        if str(getattr(data, "dtype", "")) == "category":
            return _categories(np.asarray(data, dtype=object).tolist())
        data = as_array(data)
    _check_one_column(data.shape)
    data = data.reshape(-1)
    if data.dtype.kind in "biuf":
        return Values(len(data), data)
    if data.dtype.kind in "mM":
        return Values(len(data), np.where(np.isnat(data), np.nan, data.astype(np.int64)))
    items = data.tolist()
    kinds = {kind for kind in set(map(type, items)) if kind.__name__ not in _BLANKS}
    if all(issubclass(kind, _NUMBERS) for kind in kinds):
        return Values(len(items), _floats(items))
    if all(issubclass(kind, date | timedelta) for kind in kinds):
        seconds = [np.nan if is_missing(item) else since_epoch(item).total_seconds() for item in items]
        return Values(len(items), np.array(seconds))
    if data.dtype.kind == "c":
        raise ValueError("complex numbers have no order")
    return _categories(items)


def as_label(name: Hashable, column: Values) -> Values:
    """Return one of several labels as numbers. It may spell its truth values as text."""
    if (levels := column.levels) is None:
        return column
    truths = [TRUTH.get(str(level).lower().removesuffix(".0")) for level in levels]
    if None in truths:
        raise ValueError(f"label {name!r} holds {levels[truths.index(None)]!r:.60}; labels must be 0 or 1")
    return Values(column.length, np.array([*truths, np.nan])[np.nan_to_num(column.dense(), nan=-1).astype(np.intp)])


def as_array(data: Any) -> Array:
    """Like `numpy.asarray`, but a masked value is missing and a number beside text stays a number."""
    if type(data).__name__ == "MaskedArray":
        blank: Any = np.nan if data.dtype.kind in "biuf" else None
        return np.where(data.mask, blank, np.asarray(data))
    array = np.asarray(data)
    return np.asarray(data, dtype=object) if array.dtype.kind in "US" and array is not data else array


def is_missing(item: Any) -> bool:
    return item is None or type(item).__name__ in _BLANKS or bool(item != item)


def since_epoch(moment: date | timedelta) -> timedelta:
    """Measure a date or a time from 1970, whatever the machine's time zone. A duration is itself."""
    if isinstance(moment, datetime):
        return moment - (_EPOCH if moment.utcoffset() is None else _EPOCH.replace(tzinfo=UTC))
    return moment if isinstance(moment, timedelta) else moment - _EPOCH.date()


def _floats(items: list[Any]) -> Array:
    try:
        return np.array([np.nan if is_missing(item) else item for item in items], dtype=float)
    except ArithmeticError:
        raise ValueError("it holds a number that does not fit a 64-bit float") from None


def _categories(items: Iterable[Any]) -> Values:
    seen: dict[Hashable, int] = {}
    try:
        codes = np.array([seen.setdefault(item, len(seen)) for item in items], dtype=np.intp)
    except TypeError as error:
        raise ValueError(f"values must be numbers or categories ({error})") from None
    present = np.array([not is_missing(level) for level in seen], dtype=bool)
    levels = [plain_name(level) for level, kept in zip(seen, present, strict=True) if kept]
    return Values(len(codes), np.where(present, present.cumsum() - 1, np.nan)[codes], levels=levels)


def _check_one_column(shape: tuple[int, ...]) -> None:
    if not (len(shape) == 1 or (len(shape) == 2 and 1 in shape)):
        raise ValueError(f"expected one value for each row, not an array of shape {shape}")


class RowIndex:
    """The labels' pandas index. A saved selector keeps its digest alone."""

    def __init__(self, index: Any = None, digest: str | None = None) -> None:
        self._index = index
        self._digest = digest

    @property
    def digest(self) -> str | None:
        if self._digest is None and self._index is not None:
            keys = [int(key) if type(key) is float and key.is_integer() else key for key in self._index.tolist()]
            self._digest = hashlib.sha256(repr(keys).encode()).hexdigest()
        return self._digest

    def check(self, data: Any) -> None:
        """Refuse pandas data whose rows are not the labels' rows in the labels' order."""
        if (self._index is None and self._digest is None) or not is_pandas(data):
            return
        if self._index is None and RowIndex(data.index).digest == self._digest:
            self._index = data.index
        if self._index is None or not self._index.equals(data.index):
            raise ValueError("its pandas index is not the labels' index; align it with .reindex(labels.index)")
