"""What one value means: missing, a number, a time, a truth value or a name."""

import math
import re
from collections.abc import Hashable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from streamsel.data.streams import Array

# Above this, a float no longer tells whole numbers apart.
EXACT = 2**53
TRUE = frozenset(("1", "+1", "true", "t", "yes", "y", "positive", "pos", "on", "present"))
FALSE = frozenset(("0", "-1", "false", "f", "no", "n", "negative", "neg", "off", "absent"))
# Times are measured in years. In a unit that left them whole, a run of days would pass for row numbers.
MICROSECONDS_A_YEAR = 31_556_952e6

_BLANK_TYPES = {"NoneType", "NAType", "NaTType"}
_BLANK_TEXTS = {"", "na", "n/a", "nan", "null", "none", "?", "-"}
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
# A leading zero marks a code, such as 007.
_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,300})")
_NUMBER = re.compile(r"[-+]?(((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|inf)")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}(-[0-9]{2}([ t].+)?)?")
_TIME = re.compile(r"([0-9]{1,2})(:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?)")


def is_missing(item: Any) -> bool:
    return item is None or type(item).__name__ in _BLANK_TYPES or bool(item != item)


def as_number(item: Any) -> float | None:
    """Return a number or a time as a float, NaN for missing, and None for a category. A whole number stays exact."""
    if type(item) is str:
        return None
    if type(item) is float:
        return item
    if isinstance(item, np.datetime64 | np.timedelta64):
        return float(as_years(np.asarray(item)))
    if isinstance(item, complex | np.complexfloating) or not isinstance(item, Hashable):
        raise ValueError(f"values must be numbers or categories, not {item!r:.60}")
    if is_missing(item):
        return math.nan
    if isinstance(item, Real | Decimal | np.bool_):
        try:
            number = float(item)
        except OverflowError:
            raise ValueError("it holds a number that does not fit a 64-bit float") from None
        return int(item) if isinstance(item, Integral | Decimal) and EXACT <= abs(number) < math.inf else number
    item = getattr(item, "start_time", item)  # A pandas period.
    if isinstance(item, date | time | timedelta):
        return _since_epoch(item) / _MICROSECOND / MICROSECONDS_A_YEAR
    return None


def as_years(times: Array) -> Array:
    """Return numpy dates or durations as `as_number` does Python's."""
    if np.datetime_data(times.dtype)[0] != "ns":
        try:
            times = times.astype(f"{times.dtype.kind}8[us]")
        except OverflowError:
            raise ValueError("it holds a date or a duration of more than 290,000 years") from None
    spans = times - np.datetime64(0, "us") if times.dtype.kind == "M" else times
    return np.asarray(spans / np.timedelta64(1, "us") / MICROSECONDS_A_YEAR)


def parse_text(text: str) -> Any:
    """Return the number, ISO date or time of day that a text spells, NaN if it says "missing", or else the text."""
    word = text.strip().lower()
    try:
        if _NUMBER.fullmatch(word):
            return int(word) if _WHOLE.fullmatch(word) else float(word)
        if found := _DATE.fullmatch(word):
            return datetime.fromisoformat(word.upper() + ("" if found[1] else "-01"))
        if found := _TIME.fullmatch(word):
            return time.fromisoformat(found[1].zfill(2) + found[2])
    except ValueError:  # It only looks like one, as month 13 does.
        return text
    return math.nan if word in _BLANK_TEXTS else text


def as_truth(level: Hashable) -> bool | None:
    """Return what a label's value says, or None if it is no truth value."""
    word = str(level).strip().lower().removesuffix(".0")
    return True if word in TRUE else False if word in FALSE else None


def plain_name(name: Any) -> Hashable:
    """Return a name as a built-in value, so that it compares, prints and saves as users expect."""
    if type(name) is str or type(name) is int or type(name) is float:
        return name
    if isinstance(name, tuple):
        return tuple(map(plain_name, name))
    if not isinstance(name, Hashable):
        raise ValueError(f"a name must be hashable, such as a string or a number, not {name!r:.60}")
    if isinstance(name, np.datetime64 | np.timedelta64) and isinstance(name.item(), int):
        name = name.astype(f"{name.dtype.kind}8[us]")
    plain: Hashable = name.item() if isinstance(name, np.generic) else name
    return plain


def canonical_order(names: list[Any], guess: list[int] | None = None) -> list[int]:
    """Return the places of plain names, sorted whatever their types, so that the order of a dict never matters.

    A `guess` at the result that is mostly right saves work.
    """
    keys = names if set(map(type, names)) in ({str}, {int}) else list(map(_place, names))
    return sorted(guess or range(len(keys)), key=keys.__getitem__)


def _place(name: Hashable) -> tuple[int, Any]:
    if isinstance(name, str):
        return 1, name
    return (0, name) if isinstance(name, Real) and name == name else (2, repr(name))


def _since_epoch(moment: date | time | timedelta) -> timedelta:
    """Measure from 1970, whatever the machine's time zone. A time of day is on that first day."""
    if isinstance(moment, time):
        moment = datetime.combine(_EPOCH, moment)
    if isinstance(moment, datetime):
        return moment - (_EPOCH if moment.utcoffset() is None else _EPOCH.replace(tzinfo=UTC))
    return moment if isinstance(moment, timedelta) else moment - _EPOCH.date()


def as_names(names: Any) -> list[Hashable]:
    """Read a collection of names. Text or a number stands for itself alone, and None for none."""
    if names is None or isinstance(names, str | bytes) or not hasattr(names, "__iter__"):
        return [] if names is None else [plain_name(names)]
    return list(map(plain_name, names))
