"""One column, of any kind, as numbers.

`encode` reads each value by itself, and gives text a code. `settle` then decides, from all the values together,
whether those codes are categories or measurements. A row stream keeps the first, and settles each window.
"""

import math
import sys
from collections import defaultdict
from collections.abc import Hashable, Sequence
from datetime import date, time
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from streamsel.data.scalars import EXACT, as_number, as_years, is_missing, parse_text, plain_name
from streamsel.data.sparse import is_sparse, vector_entries
from streamsel.data.streams import Array, Categorical

# Text such as "1.2" that repeats, and has no more values than this, is a code.
MOST_DECIMAL_CODES = 20


class Values(NamedTuple):
    """Numbers with NaN for missing, at rising `rows` if sparse. With `levels`, even empty, they are codes."""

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


def is_exact(numbers: Array) -> bool:
    """Tell an array of numbers that floats hold without loss."""
    if numbers.dtype.kind in "iu" and numbers.itemsize == 8 and numbers.size:
        return bool(numbers.min() > -EXACT and numbers.max() < EXACT)
    return numbers.dtype.kind in "biuf"


def as_array(data: Any) -> Array:
    """Like `numpy.asarray`, but a masked value is missing, and a list loses nothing to a common type."""
    if type(data).__name__ == "MaskedArray":
        blank: Any = np.nan if is_exact(np.asarray(data)) else None
        return np.where(data.mask, blank, np.asarray(data))
    array = np.asarray(data)
    if isinstance(data, list | tuple) and (
        array.dtype.kind in "US" or (array.dtype.kind == "f" and (np.abs(array) >= EXACT).any())
    ):
        return np.asarray(data, dtype=object)
    return array


def as_vector(data: Any) -> Values:
    """Read a sequence, array, series, sparse vector or `Categorical`. Sparse stays sparse."""
    column, is_categorical = encode(data)
    return column if is_categorical or column.levels is None else settle(column)


def encode(data: Any) -> tuple[Values, bool]:
    """Return a column with codes for whatever is no plain number, and whether its type says "categories"."""
    if type(data) is np.ndarray and data.ndim == 1:
        return Values(len(data), data) if data.dtype.kind in "bf" else _from_array(data), False
    if isinstance(data, Values):
        return data, data.levels is not None
    if isinstance(data, Categorical):
        length, codes, rows, levels = encode(data.codes)[0]
        return Values(length, codes, rows, levels or () if data.levels is None else data.levels), True
    if is_sparse(data):
        _check_one_column(data.shape)
        rows, values = vector_entries(data)
        column = Values(math.prod(data.shape), values, rows)
        return column if is_exact(values) else _from_array(column.dense()), False
    library = type(data).__module__.partition(".")[0]
    if library == "pandas" and data.ndim == 1:
        return _from_pandas(getattr(data, "array", data))
    if library in ("polars", "pyarrow") and not hasattr(type(data), "columns"):
        return _from_polars(data)
    array = as_array(data)
    _check_one_column(array.shape)
    return _from_array(array.reshape(-1)), False


def settle(column: Values) -> Values:
    """Put numbers in the place of codes if every level is a number or a time, or is text that measures something."""
    if (levels := column.levels) is None:
        return column
    parsed = []
    for level in levels:
        parsed.append(parse_text(level) if isinstance(level, str) else level)
        if isinstance(parsed[-1], str) or (parsed[-1] is level and as_number(level) is None):
            return column
    present = np.count_nonzero(column.values == column.values)
    if any(isinstance(level, str) for level in levels) and not _are_measurements(parsed, int(present)):
        return column
    numbers: list[Any] = list(map(as_number, parsed))
    floats = _in_order(np.array(numbers, object)) if int in set(map(type, numbers)) else np.array(numbers, float)
    return Values(column.length, decode(column, floats))


def decode(column: Values, meanings: Any) -> Array:
    """Return what each row's code stands for, given a number for each level."""
    check_codes(column.values, len(meanings))
    return np.asarray(np.append(meanings, np.nan)[np.nan_to_num(column.dense(), nan=-1).astype(np.intp)])


def check_codes(codes: Array, levels: int) -> None:
    if len(strays := codes[(codes < 0) | (codes >= levels) | (codes > np.floor(codes))]):
        raise ValueError(f"it has {levels:,} levels, and the code {strays.min():g}, which is none of them")


def _are_measurements(parsed: list[Any], present: int) -> bool:
    """Tell the numbers that texts spell from codes, which repeat."""
    known = [value for value in parsed if value == value]
    if any(isinstance(value, (date, time)) for value in known) or 2 * len(known) > present:
        return True
    return len(known) > MOST_DECIMAL_CODES and any(value % 1 for value in known)


def _in_order(numbers: Array) -> Array:
    """Return floats in the order of numbers that are too large for them: shifted, and any that still tie moved up."""
    known, floats = numbers == numbers, np.full(len(numbers), np.nan)
    distinct, places = np.unique(numbers[known], return_inverse=True)
    least = next(number for number in distinct if number > -math.inf)
    steps = np.arange(len(distinct))
    bits = (distinct - least).astype(float).view(np.int64)
    floats[known] = (np.maximum.accumulate(bits - steps) + steps).view(float)[places]
    return floats


def _from_array(array: Array) -> Values:
    if is_exact(array):
        return Values(len(array), array)
    if array.dtype.kind in "mM":
        return Values(len(array), as_years(array))
    if array.dtype.kind == "c":
        raise ValueError("complex numbers have no order")
    items = array.tolist()
    if set(map(type, items)) <= {float, bool, type(None)}:
        return Values(len(items), np.array(items, float))
    places: dict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(places.__getitem__, items), np.intp, len(items))
    except TypeError as error:
        raise ValueError(f"values must be numbers or categories ({error})") from None
    return _coded(codes, list(places))


def _from_pandas(array: Any) -> tuple[Values, bool]:
    kind, name = array.dtype.kind, array.dtype.name
    if name == "category":  # Faster than its own `factorize`.
        return _renumbered(array.codes, array.categories.tolist()), True
    if hasattr(array, "sp_values") and is_exact(array.sp_values) and array.fill_value == 0:
        return Values(len(array), array.sp_values, array.sp_index.to_int_index().indices), False
    if kind in "biuf":
        numbers = np.asarray(array) if not array.isna().any() else array.to_numpy(float, na_value=np.nan)
        if numbers.dtype.kind in "biu" or kind == "f" or not (np.abs(numbers) >= EXACT).any():
            return _from_array(numbers), False
    if kind in "mM" and not name.endswith("[pyarrow]"):
        return Values(len(array), as_years(array.to_numpy(f"{kind}8[{array.unit}]"))), False
    try:
        codes, levels = array.factorize()
    except TypeError, NotImplementedError:  # The value that cannot be hashed is named next.
        return _from_array(np.fromiter(array, object)), False
    return _coded(codes, levels.tolist()), name.startswith("dictionary")


def _renumbered(codes: Array, levels: list[Any]) -> Values:
    """Number the levels in use in order of appearance, in no wider a type than that needs. -1 is missing."""
    if codes.itemsize == 1:  # Bytes are searched and translated several times as fast as an array.
        text = codes.tobytes()
        has_gaps = b"\xff" in text
        order = sorted(filter(text.__contains__, range(len(levels))), key=text.find)
        numbers = np.frombuffer(text.translate(bytes.maketrans(bytes(order), bytes(range(len(order))))), codes.dtype)
    else:
        firsts, places = np.full(len(levels) + 1, len(codes)), np.full(len(levels) + 1, -1, codes.dtype)
        np.minimum.at(firsts, codes.astype(np.intp), np.arange(len(codes)))
        order = np.argsort(firsts[:-1])[: np.count_nonzero(firsts[:-1] < len(codes))].tolist()
        places[order] = range(len(order))
        numbers, has_gaps = places.take(codes), firsts[-1] < len(codes)
    if has_gaps:
        numbers = numbers.astype(np.promote_types(codes.dtype, np.float32))
        numbers[codes < 0] = np.nan
    return Values(len(codes), numbers, levels=[plain_name(levels[at]) for at in order])


def _from_polars(series: Any) -> tuple[Values, bool]:
    import polars as pl

    series = series.alias("") if isinstance(series, pl.Series) else pl.Series(series)  # A name may look like a pattern.
    dtype = series.dtype
    if dtype.is_nested():
        raise ValueError(f"values must be numbers or categories, not {dtype}")
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        words = series.cast(pl.String)
        levels = words.drop_nulls().unique(maintain_order=True)
        codes = words.cast(pl.Enum(levels)).to_physical().cast(pl.Float64).to_numpy()
        return Values(len(codes), codes, levels=levels.to_list()), dtype != pl.String
    if dtype == pl.Int64 and not series.has_nulls():
        return _from_array(series.to_numpy()), False
    if dtype.is_numeric() or dtype == pl.Boolean:
        numbers = (series if dtype.is_float() else series.cast(pl.Float64)).to_numpy()
        if dtype.is_float() or not (np.abs(numbers) >= EXACT).any():
            return Values(len(numbers), numbers), False
    is_time = dtype in (pl.Date, pl.Datetime, pl.Duration)
    return _from_array(series.to_numpy() if is_time else np.fromiter(series, object)), False


def _coded(codes: Array, levels: list[Any]) -> Values:
    """Take codes in order of appearance, with -1 or a level of its own for missing."""
    present = np.array([not is_missing(level) for level in levels] + [False])
    kept = [
        level if type(level) is str else plain_name(level)
        for level, known in zip(levels, present, strict=False)
        if known
    ]
    return Values(len(codes), np.where(present, present.cumsum() - 1, np.nan)[codes], levels=kept)


def _check_one_column(shape: tuple[int, ...]) -> None:
    if not (len(shape) == 1 or (len(shape) == 2 and 1 in shape)):
        raise ValueError(f"expected one value for each row, not an array of shape {shape}")
