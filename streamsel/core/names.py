"""Names of features and labels in a saved selector."""

from collections.abc import Callable, Hashable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

DEEPEST = 100  # Tuples within tuples; far more would exhaust the stack.
_MICROSECOND = timedelta(microseconds=1)


def _period(text: str) -> Hashable:
    import pandas  # type: ignore[import-untyped]

    period: Hashable = pandas.Period(*text.rsplit(" ", 1))
    return period


# What MessagePack has no type for is a map of one kind to its text.
_READERS: dict[str, Callable[[str], Hashable]] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "timedelta": lambda text: int(text) * _MICROSECOND,
    "int": int,
    "Decimal": Decimal,
    "UUID": UUID,
    "Period": _period,
}


def dump_name(name: Any, others: list[Hashable] | None = None) -> Any:
    """Return a name as MessagePack takes it. One that cannot be written goes to `others`, or is refused."""
    if name is None or type(name) in (str, bytes, float, bool) or (type(name) is int and abs(name) < 2**63):
        return name
    if isinstance(name, tuple):
        return [dump_name(part, others) for part in name]
    if others is not None:
        others.append(name)
        return {"other": len(others) - 1}
    for kind in type(name).__mro__:
        if kind.__name__ in _READERS:
            text = str(name // _MICROSECOND if kind is timedelta else int(name) if kind is int else name)
            return {kind.__name__: f"{text} {name.freqstr}" if kind.__name__ == "Period" else text}
    raise ValueError(f"cannot save the name {name!r}: names must be strings, numbers, dates or tuples of them")


def load_name(saved: Any, others: Sequence[Hashable] = (), depth: int = 0) -> Hashable:
    if depth >= DEEPEST:
        raise ValueError("a name is nested too deeply")
    if isinstance(saved, list):
        return tuple(load_name(part, others, depth + 1) for part in saved)
    if saved is None or type(saved) in (str, bytes, float, bool, int):
        return saved  # type: ignore[no-any-return]
    try:
        ((kind, text),) = saved.items()
        name: Hashable = others[text] if kind == "other" else _READERS[kind](text)
        hash(name)
    except AttributeError, ArithmeticError, LookupError, TypeError, ValueError:
        raise ValueError("a name is not a string, a number, a date or a tuple") from None
    return name
