"""The `y` of each row: a dict of labels, a set or list of tags, a class, a number, or None for missing."""

from collections import deque
from collections.abc import Hashable, Mapping, Set
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from streamsel.data.rows import RowBuffer
from streamsel.data.scalars import EXACT, as_number
from streamsel.data.table import Table
from streamsel.data.vectors import is_pandas

DENSE_CELLS = 1 << 16  # For so few labels, an array costs less than making sparse matrices does.
_BINARY = frozenset((False, True))
_SCALARS = frozenset((str, bool, int, float))
_DIGITS: dict[Any, int] = {"0": 0, "1": 1, 0: 0, 1: 1}


class TargetRows:
    """The last `size` rows' targets. `named` tells labels from one target, and is None until a row has shown which.

    A new row is only checked. Rows are packed many at a time.
    """

    def __init__(self, size: int) -> None:
        self.buffer = RowBuffer(size, "label", DENSE_CELLS)
        self.named: bool | None = None
        self._waiting: list[Any] = []
        self._known: deque[bool] = deque(maxlen=size)
        self._only: Hashable = "y"  # The name under which one target is held.

    def read(self, y: Any) -> Any:
        """Return a tuple of the labels that are 1, a dict if there is more than 0 and 1, one target, or None."""
        if (kind := type(y)) is float or kind is bool or kind is str:
            named, target = False, y if y == y else None
        elif kind is dict or isinstance(y := as_row_target(y), Mapping):
            try:
                truths = y.values() if _BINARY.issuperset(y.values()) else map(_DIGITS.__getitem__, y.values())
                named, target = True, tuple(compress(y, truths))
            except KeyError, TypeError:
                named, target = True, {name: _checked(name, value) for name, value in y.items()}
        else:
            named, target = False, _checked(self._only, y)
        if named is not self.named and target is not None:
            self._check_kind(named)
        return target

    def append(self, target: Any) -> None:
        """Add what `read` returned."""
        if self.named is None and target is not None:
            self.named = type(target) in (tuple, dict)
        self._waiting.append(target)
        if len(self._waiting) >= self.buffer.size:
            self._pack()

    def pack_table(self, table: Table, named: bool | None) -> Table:
        """`named` is None for one column with a name, which may be either kind."""
        self._check_kind(named)
        if isinstance(table.storage, list):
            columns = [c._replace(levels=list(map(_digit, c.levels))) if c.levels else c for c in table.columns()]
            table = replace(table, storage=columns)
        return self.buffer.pack_table(replace(table, names=[self._only]) if False in (named, self.named) else table)

    def extend(self, packed: Table, named: bool | None, known: Any, start: int, stop: int) -> None:
        self._pack()
        self.buffer.extend(packed, start, stop)
        self._known.extend(known[start:stop].tolist())
        if self.named is None:
            self.named, self._only = named, packed.keys[0] if packed.width else self._only

    def table(self) -> tuple[Table, Any]:
        """Return the targets, and for each row whether it has any."""
        self._pack()
        return self.buffer.table(), np.array(self._known, bool)

    def _pack(self) -> None:
        waiting, self._waiting = self._waiting, []
        self._known.extend([target is not None for target in waiting])
        keys: list[tuple[Hashable, ...]]
        if not self.named:
            keys, values = (
                [(self._only,)] * len(waiting),
                [_DIGITS.get(y, y) if type(y) is str else y or 0.0 for y in waiting],
            )
        elif dict in set(map(type, waiting)):
            keys = [tuple(y or ()) for y in waiting]
            values = [
                _digit(value) for y in waiting for value in (y.values() if type(y) is dict else [1] * len(y or ()))
            ]
        else:
            keys = [y or () for y in waiting]
            values = [1.0] * sum(map(len, keys))
        self.buffer.append_all(keys, values)

    def _check_kind(self, named: bool | None) -> None:
        if None not in (named, self.named) and named != self.named:
            raise ValueError("y must be labels in every row, or one target in every row, not a mix of both")


def _checked(name: Hashable, value: Any) -> Any:
    """Return None for missing, and refuse what is no number or category."""
    if type(value) is int and abs(value) < EXACT:
        return value
    try:
        number = as_number(value)
    except ValueError as error:
        raise ValueError(f"label {name!r}: {error}") from None
    return value if number == number else None


def _digit(value: Any) -> Any:
    return _DIGITS.get(value, value) if type(value) is str else value


def as_row_target(y: Any) -> Any:
    """Return tags, or the row of a pandas frame, as a dict of labels. Return anything else as it is."""
    if type(y) in _SCALARS:
        return y
    if is_pandas(y):
        return y.to_dict()
    if not (isinstance(y, Set | list | tuple | np.ndarray) or hasattr(y, "to_list")):
        return y
    try:
        tags = dict.fromkeys(y.tolist() if isinstance(y, np.ndarray) else y, True)
    except TypeError:
        raise ValueError(f"y must be a dict of labels, a set of tags, a class or a number, not {y!r:.60}") from None
    if not isinstance(y, Set) and len(y) > 1 and _BINARY.issuperset(tags):
        raise ValueError(f"y must be a dict of labels or a set of tags: {y!r:.60} could be read as either")
    return tags
