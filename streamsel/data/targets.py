"""Labels as users give them, read into one 0/1 matrix."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from streamsel.data.sparse import is_sparse
from streamsel.data.streams import Array, Categorical, Labels
from streamsel.data.vectors import (
    RowIndex,
    Values,
    as_array,
    as_frame,
    as_label,
    as_vector,
    is_pandas,
    is_plain,
    plain_name,
)
from streamsel.limits import MAX_LABELS, MAX_ROWS, check_limit

QUANTILE_CLASSES = 5
MOST_NUMBERED_CLASSES = 100


@dataclass(eq=False)
class Targets:
    """The rows with no missing label. Row i carries the labels `indices[starts[i]:starts[i + 1]]`."""

    starts: Array
    indices: Array
    names: list[Hashable]
    rows: int
    kept: Array | None = None
    index: RowIndex = field(default_factory=RowIndex)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, len(self.names)

    @cached_property
    def positives(self) -> Array:
        return np.bincount(self.indices, minlength=len(self.names))

    @property
    def Y(self) -> Array:
        return self.dense(len(self.names))

    def only(self, labels: Array) -> Targets:
        """Return the matrix of some of the labels, in the order given."""
        places = np.full(len(self.names), -1)
        places[labels] = np.arange(len(labels))
        cells = np.flatnonzero(places[self.indices] >= 0)
        starts = np.searchsorted(cells, self.starts)
        rows = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        indices = np.sort(rows * len(labels) + places[self.indices[cells]]) % max(len(labels), 1)
        names = [self.names[label] for label in labels]
        return Targets(starts, indices.astype(np.uint16), names, self.rows, self.kept, self.index)

    def dense(self, width: int) -> Array:
        """Return one byte a cell, padded with zeros to `width` columns."""
        matrix = np.zeros((self.shape[0], width), np.uint8)
        matrix[np.repeat(np.arange(len(matrix)), np.diff(self.starts)), self.indices] = 1
        return matrix


def as_targets(labels: Any) -> Targets:
    """Read a 0/1 matrix (dense, sparse or a frame), one target vector, or a `Labels` that holds either."""
    if isinstance(labels, Targets):
        return labels
    names = None
    if isinstance(labels, Labels):
        labels, names = labels.values, labels.names
    index = RowIndex(labels.index if is_pandas(labels) else None)
    if (frame := as_frame(labels)) is not None:
        names = frame.columns if names is None else names
        columns = [column.to_native() for column in frame.iter_columns()]
        labels = columns[0] if len(columns) == 1 else _stack(columns, names)
    elif not (is_sparse(labels) or isinstance(labels, Categorical) or hasattr(labels, "to_numpy")):
        labels = as_array(labels)
    shape = np.shape(labels.codes if isinstance(labels, Categorical) else labels)
    if len(shape) not in (1, 2) or 0 in shape:
        raise ValueError(f"labels must be a matrix of rows by labels or one target vector, not of shape {shape}")
    check_limit("rows", shape[0], MAX_ROWS)
    width = shape[1] if len(shape) == 2 else 1
    check_limit("labels", width, MAX_LABELS)
    named = names is not None or len(shape) == 2
    names = _checked_names(names, width)
    if width == 1:
        rows, cells, values, names = _target_cells(labels, names[0] if named else None)
    else:
        rows, cells, values = _matrix_cells(labels, names)
    return _complete_rows(shape[0], rows, cells, values, names, index)


def _checked_names(given: Sequence[Hashable] | None, width: int) -> list[Hashable]:
    names = [plain_name(name) for name in (range(width) if given is None else given)]
    if len(names) != width:
        raise ValueError(f"got {len(names)} label names for {width} labels")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} labels are named {name!r}")
    return names


def _label_vector(column: Any, name: Hashable) -> Values:
    try:
        return as_vector(column)
    except ValueError as error:
        raise ValueError(f"{'the target' if name is None else f'label {name!r}'}: {error}") from None


def _stack(columns: Sequence[Any], names: Sequence[Hashable]) -> Array:
    pairs = zip(columns, names, strict=True)
    numbers = [as_label(name, _label_vector(column, name)).dense() for column, name in pairs]
    return np.column_stack(numbers) if numbers else np.empty((0, 0))


def _matrix_cells(matrix: Any, names: list[Hashable]) -> tuple[Array, Array, Array]:
    """Return the row, label and value of each cell that is not 0, row by row."""
    if is_sparse(matrix):
        matrix = matrix.tocsr(copy=True)
        matrix.check_format()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        cells = matrix.tocoo()
        return cells.row, cells.col, cells.data
    if matrix.dtype.kind not in "biuf":
        matrix = _stack(list(matrix.T), names)
    rows, labels = np.divmod(np.flatnonzero(matrix != 0), matrix.shape[1])
    return rows, labels, matrix[rows, labels]


def _target_cells(target: Any, label: Hashable) -> tuple[Array, Array, Array, list[Hashable]]:
    """Make a label of each class. A 0/1 column that has a `label` name stays one label."""
    column = _label_vector(target, label)
    values, levels = column.dense().astype(float), column.levels
    missing = np.isnan(values)
    distinct = np.unique(values[~missing])
    if label is not None and levels is None and np.isin(distinct, (0, 1)).all():
        rows = np.flatnonzero(values)
        return rows, np.zeros_like(rows), values[rows], [label]
    names: list[Hashable]
    if levels is not None or _are_classes(distinct, len(values)):
        check_limit("classes", len(distinct), MAX_LABELS)
        names = [int(value) if value.is_integer() else value for value in distinct.tolist()]
        if levels is not None and len(levels):
            if not np.isin(distinct, np.arange(len(levels))).all():
                raise ValueError(f"the target has {len(levels)} levels, and a code that is none of them")
            names = [plain_name(levels[int(code)]) for code in distinct]
        classes = np.searchsorted(distinct, values)
    else:
        classes, names = _cut_at_quantiles(values, distinct)
    return np.arange(len(values)), classes, np.where(missing, np.nan, 1), names


def _are_classes(distinct: Array, rows: int) -> bool:
    """Numbers are classes when they are very few, or whole and each has rows enough."""
    whole = bool((distinct == np.round(distinct)).all())
    return len(distinct) <= (min(MOST_NUMBERED_CLASSES, max(rows // 10, 10)) if whole else QUANTILE_CLASSES)


def _cut_at_quantiles(values: Array, distinct: Array) -> tuple[Array, list[Hashable]]:
    shares = np.arange(1, QUANTILE_CLASSES) / QUANTILE_CLASSES
    tops = np.nanquantile(values, shares, method="lower")
    # A value that fills the top quantiles is cut from the values below it.
    tops = np.unique(np.minimum(tops, distinct[-2]))
    edges = [-np.inf, *tops.tolist(), np.inf]
    return np.searchsorted(tops, values), [f"({edges[i]}, {edges[i + 1]}]" for i in range(len(tops) + 1)]


def _complete_rows(
    count: int, rows: Array, labels: Array, values: Array, names: list[Hashable], index: RowIndex
) -> Targets:
    missing = values != values
    if len(wrong := np.flatnonzero((values != 1) & ~missing)):
        at = wrong[0]
        raise ValueError(f"label {names[labels[at]]!r} is {values[at]} in row {rows[at]}; labels must be 0 or 1")
    sizes, kept = np.bincount(rows, minlength=count), None
    if missing.any():
        complete = np.bincount(rows[missing], minlength=count) == 0
        kept = np.flatnonzero(complete)
        if not len(kept):
            raise ValueError(f"each of the {count:,} rows has a missing label")
        sizes, labels = sizes[kept], labels[complete[rows]]
    starts = np.concatenate(([0], sizes.cumsum()))
    names = [name if is_plain(name) else str(name) for name in names]
    return Targets(starts, labels.astype(np.uint16), names, count, kept, index)
