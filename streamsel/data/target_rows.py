"""The `y` of each row: a dict of labels, a set or list of tags, a class, a number, or None for missing."""

import struct
from collections import deque
from collections.abc import Hashable, Mapping, Set
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from streamsel.data.rows import RowBuffer
from streamsel.data.scalars import is_missing
from streamsel.data.table import Table
from streamsel.data.vectors import is_pandas

type PackedRow = tuple[tuple[Hashable, ...], bytes, bool | None]

_ONE = struct.pack("d", 1)
_BINARY = frozenset((False, True))
_SCALARS = frozenset((str, bool, int, float))
_DIGITS: dict[Any, int] = {"0": 0, "1": 1, 0: 0, 1: 1}


class TargetRows:
    """The last `size` rows' targets. `named` tells labels from one target, and is None until a row has shown which."""

    def __init__(self, size: int) -> None:
        self.buffer = RowBuffer(size, "label")
        self.named: bool | None = None
        self._known: deque[bool] = deque(maxlen=size)
        self._only: Hashable = "y"  # The name under which one target is held.

    def pack(self, y: Any) -> PackedRow:
        """Return a row's names, its values, and whether it has labels: None if it has no target at all."""
        if type(y) is dict or isinstance(y := as_row_target(y), Mapping):
            try:
                truths = y.values() if _BINARY.issuperset(y.values()) else map(_DIGITS.__getitem__, y.values())
                keys = tuple(compress(y, truths))
                row = keys, _ONE * len(keys), True
            except KeyError, TypeError:  # More than 0 and 1.
                row = tuple(y), self.buffer.pack({name: _digit(value) for name, value in y.items()}), True
        elif is_missing(y):
            return (), b"", None
        else:
            row = (self._only,), self.buffer.pack({self._only: _digit(y)}), False
        if row[2] is not self.named:
            self._check_kind(row[2])
        return row

    def append(self, keys: tuple[Hashable, ...], packed: bytes, named: bool | None) -> None:
        self.buffer.append(keys, packed)
        self._known.append(named is not None)
        if named is not None:
            self.named = named

    def pack_table(self, table: Table, named: bool | None) -> Table:
        """`named` is None for one column with a name, which may be either kind."""
        self._check_kind(named)
        if isinstance(table.storage, list):
            columns = [c._replace(levels=list(map(_digit, c.levels))) if c.levels else c for c in table.columns()]
            table = replace(table, storage=columns)
        return self.buffer.pack_table(replace(table, names=[self._only]) if False in (named, self.named) else table)

    def extend(self, packed: Table, named: bool | None, known: Any, start: int, stop: int) -> None:
        self.buffer.extend(packed, start, stop)
        self._known.extend(known[start:stop].tolist())
        if self.named is None:
            self.named, self._only = named, packed.keys[0] if packed.width else self._only

    def table(self) -> tuple[Table, Any]:
        """Return the targets, and for each row whether it has any."""
        return self.buffer.table(), np.array(self._known, bool)

    def _check_kind(self, named: bool | None) -> None:
        if None not in (named, self.named) and named != self.named:
            raise ValueError("y must be labels in every row, or one target in every row, not a mix of both")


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
