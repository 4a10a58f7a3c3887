"""A column stream, read item by item or gathered for a batch method."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from streamsel.core.blocks import Block, read_column
from streamsel.core.labels import LabelMatrix, label_matrix
from streamsel.core.vectors import plain_name
from streamsel.methods.problem import Problem
from streamsel.streams import Column, Labels, Retraction


def open_stream(stream: Iterable[Any]) -> tuple[LabelMatrix, Iterator[Column | Retraction]]:
    """Return the labels that a column stream starts with, and the rest of it."""
    items = iter(stream)
    first = next(items, None)
    is_pair = isinstance(first, tuple) and len(first) == 2 and np.isscalar(first[0]) and not np.isscalar(first[1])
    if first is None or is_pair or isinstance(first, Column | Retraction | dict):
        raise ValueError("a column stream must start with its labels, as in chain([Labels(Y)], columns)")
    return label_matrix(first), map(_checked_item, items)


def _checked_item(item: Any) -> Column | Retraction:
    if isinstance(item, Retraction):
        return Retraction(plain_name(item.name))
    if isinstance(item, Labels):
        raise ValueError("a column stream has one set of labels, at its start")
    if not (isinstance(item, tuple | list) and len(item) == 2):
        raise ValueError(f"expected a (name, values) pair or a Retraction, not {item!r:.60}")
    return Column(plain_name(item[0]), item[1])


def gather(labels: LabelMatrix, items: Iterable[Column | Retraction]) -> tuple[Problem, list[Hashable]]:
    """Hold the last version of each column, in order of arrival. One sparse column makes the matrix sparse."""
    held: dict[Hashable, Block] = {}
    for item in items:
        held.pop(item.name, None)
        if isinstance(item, Column):
            block = read_column(item.name, item.values, labels)
            # The source may fill the same buffer again.
            held[item.name] = block._replace(rows=block.rows.copy(), values=block.values.copy())
    rows, blocks = labels.shape[0], list(held.values())
    X: Any
    if all(len(block.values) == rows for block in blocks):
        X = np.reshape([block.values for block in blocks], (len(blocks), rows)).T
    else:
        every = np.arange(rows, dtype=np.uint32)
        indices = np.concatenate([every if len(block.values) == rows else block.rows for block in blocks])
        starts = np.cumsum([0, *(len(block.values) for block in blocks)])
        values = np.concatenate([block.values for block in blocks])
        X = sparse.csc_array((values, indices.astype(np.int32), starts), (rows, len(blocks)))
        X.eliminate_zeros()
    complete = LabelMatrix(labels.starts, labels.indices, labels.names, rows)
    problem = Problem(X, complete, np.array([block.categorical[0] for block in blocks], bool))
    problem.rows_left_out = labels.rows - rows
    return problem, list(held)
