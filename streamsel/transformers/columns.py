"""A column stream, read item by item or gathered for a batch method."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from streamsel.core.blocks import read_column
from streamsel.data.streams import Array, Column, Labels, Retraction
from streamsel.data.targets import Targets
from streamsel.data.vectors import plain_name
from streamsel.methods.problem import Problem
from streamsel.transformers.features import stack_columns
from streamsel.transformers.targets import read_labels


def open_stream(stream: Iterable[Any]) -> tuple[Targets, Iterator[Column | Retraction]]:
    """Return the labels that a column stream starts with, and the rest of it."""
    items = iter(stream)
    first = next(items, None)
    is_pair = isinstance(first, tuple) and len(first) == 2 and np.isscalar(first[0]) and not np.isscalar(first[1])
    if first is None or np.isscalar(first) or is_pair or isinstance(first, Column | Retraction | dict):
        raise ValueError("a column stream must start with its labels, as in chain([Labels(Y)], columns)")
    return read_labels(first), map(_checked_item, items)


def _checked_item(item: Any) -> Column | Retraction:
    if isinstance(item, Retraction):
        return Retraction(plain_name(item.name))
    if isinstance(item, Labels):
        raise ValueError("a column stream has one set of labels, at its start")
    if not (isinstance(item, tuple | list) and len(item) == 2):
        raise ValueError(f"expected a (name, values) pair or a Retraction, not {item!r:.60}")
    return Column(plain_name(item[0]), item[1])


def gather(labels: Targets, items: Iterable[Column | Retraction]) -> tuple[Problem, list[Hashable]]:
    """Hold the last version of each column, in order of arrival. One sparse column makes the matrix sparse."""
    rows = labels.shape[0]
    held: dict[Hashable, tuple[Array | None, Array, bool]] = {}
    for item in items:
        held.pop(item.name, None)
        if isinstance(item, Column):
            block = read_column(item.name, item.values, labels)
            # The source may fill the same buffer again.
            where = None if len(block.values) == rows else block.rows.copy()
            held[item.name] = where, block.values.copy(), block.categorical[0]
    X = stack_columns([(where, values) for where, values, _ in held.values()], rows)
    complete = Targets(labels.starts, labels.indices, labels.names, rows)
    problem = Problem(X, complete, np.array([categorical for _, _, categorical in held.values()], bool))
    problem.rows_left_out = labels.rows - rows
    return problem, list(held)
