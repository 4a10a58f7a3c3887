"""The value of a feature as a float, the same whether it came in a row or in a batch."""

import hashlib
import struct
from collections.abc import Hashable, Mapping
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from streamsel.data.streams import Array
from streamsel.data.vectors import is_missing, plain_name, since_epoch

_MICROSECOND = timedelta(microseconds=1)
_NUMBERS = frozenset((int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_))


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
            number, is_word = (float(value), False) if type(value) in _NUMBERS else read_value(value)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"feature {name!r}: {error}") from None
        numbers.append(number)
        if is_word:
            words.append(name)
    return struct.pack(f"{len(numbers)}d", *numbers), words


def read_value(value: Any) -> tuple[float, bool]:
    """Return a value as a float, and whether that stands for a category."""
    if value is None:
        return np.nan, False
    if type(value) is str:
        return _word_code(value), True
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, complex) or not isinstance(value, Hashable):
        raise ValueError(f"a value must be a number, a category or None, not {value!r:.60}")
    if is_missing(value):
        return np.nan, False
    if isinstance(value, date | timedelta):
        return 1000.0 * (since_epoch(value) // _MICROSECOND), False
    if isinstance(value, Real | Decimal):
        return float(value), False
    return _code(plain_name(value)), True


def read_times(times: Array) -> Array:
    """Return dates or durations in nanoseconds, since a numpy one of that unit passes for a number in a row."""
    return np.where(np.isnat(times), np.nan, 1000.0 * times.astype(f"{times.dtype.kind}8[us]").astype(np.int64))


def _code(level: Hashable) -> float:
    """Hash a category into a float that holds it exactly, so that no table of levels has to be kept."""
    return int.from_bytes(hashlib.blake2b(repr(level).encode(), digest_size=6).digest()) + 1.0


_word_code = lru_cache(maxsize=4096)(_code)
