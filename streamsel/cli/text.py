"""Plain words and JSON, with no library to load."""

import json
import math
import re
import sys
from collections.abc import Sequence
from typing import Any

# Control characters, line separators, and the marks that reverse the direction of text.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(value: object) -> str:
    """Return `value` as one line that a terminal shows and does not obey."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(value))


def say(line: str = "") -> None:
    """Print a line of the result."""
    print(printable(line), flush=True)


def notice(line: str) -> None:
    """Print a line that is not part of the result."""
    print(f"streamsel: {printable(line)}", file=sys.stderr)


def counted(count: int, noun: str) -> str:
    """Return words such as "1 row" or "5,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[object], most: int = 8) -> str:
    """Return the first few names, and how many more there are."""
    shown = ", ".join(map(str, names[:most]))
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def to_json(value: Any, indent: int | None = None) -> str:
    """Return strict JSON: a number that is not finite becomes null."""
    try:
        return json.dumps(value, indent=indent, allow_nan=False)
    except ValueError:
        return json.dumps(_finite(value), indent=indent, allow_nan=False)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
