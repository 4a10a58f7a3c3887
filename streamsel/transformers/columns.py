"""A column stream, read item by item or gathered for a batch method."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from streamsel.core.blocks import checked_column
from streamsel.data.scalars import plain_name
from streamsel.data.streams import Column, Labels, Retraction
from streamsel.data.table import Table
from streamsel.data.targets import Targets, as_targets
from streamsel.data.vectors import Values
from streamsel.methods.problem import Problem


def open_stream(stream: Iterable[Any], groups: Hashable = None) -> tuple[Targets, Iterator[Column | Retraction]]:
    """Return the labels that a column stream starts with, and the rest of it. `groups` names its first column."""
    items = iter(stream)
    first = next(items, None)
    is_pair = isinstance(first, tuple) and len(first) == 2 and np.isscalar(first[0]) and not np.isscalar(first[1])
    if first is None or np.isscalar(first) or is_pair or isinstance(first, Column | Retraction):
        raise ValueError("a column stream must start with its labels, as in chain([Labels(Y)], columns)")
    rest = map(_checked_item, items)
    if groups is None:
        return as_targets(first), rest
    if not (isinstance(column := next(rest, None), Column) and column.name == groups):
        raise ValueError(f"the groups, {groups!r}, must be the first column after the labels")
    return as_targets(first, groups=column.values), (_checked_feature(item, groups) for item in rest)


def _checked_feature(item: Column | Retraction, groups: Hashable) -> Column | Retraction:
    if item.name == groups:
        raise ValueError(f"the groups, {groups!r}, cannot change within a column stream")
    return item


def _checked_item(item: Any) -> Column | Retraction:
    if isinstance(item, Retraction):
        return Retraction(plain_name(item.name))
    if isinstance(item, Labels):
        raise ValueError("a column stream has one set of labels, at its start")
    if not (isinstance(item, tuple | list) and len(item) == 2):
        raise ValueError(f"expected a (name, values) pair or a Retraction, not {item!r:.60}")
    return Column(plain_name(item[0]), item[1], isinstance(item, Column) and item.pin)


def gather(labels: Targets, items: Iterable[Column | Retraction]) -> Problem:
    """Hold the last version of each column, in order of arrival. One sparse column makes the matrix sparse."""
    held: dict[Hashable, Values] = {}
    for item in items:
        held.pop(item.name, None)
        if isinstance(item, Column):
            if item.pin:
                raise ValueError(f"the stream pins {item.name!r}, and only OMSFS takes pins")
            length, values, rows, levels = checked_column(item.name, item.values, labels)
            # The source may fill the same buffer again.
            held[item.name] = Values(length, values.copy(), None if rows is None else rows.copy(), levels)
    categorical = np.array([column.levels is not None for column in held.values()], bool)
    return Problem(Table(labels.rows, list(held.values()), categorical, list(held)), labels)
