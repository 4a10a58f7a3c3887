"""Labels and targets as users give them, read into one 0/1 matrix."""

from collections.abc import Hashable, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from streamsel.data.index import RowIndex, index_of
from streamsel.data.scalars import as_truth, plain_name
from streamsel.data.sparse import is_sparse
from streamsel.data.streams import Array, Categorical, Labels
from streamsel.data.table import Table, check_distinct, column_names, encode_table
from streamsel.data.vectors import Values, as_array, check_codes, decode, settle
from streamsel.limits import MAX_CLASS_CELLS, MAX_LABELS, MAX_ROWS, check_limit

QUANTILE_CLASSES = 5
MOST_NUMBERED_CLASSES = 100
# A numeric target is clipped at this share of each tail, and held as whole numbers up to this size.
TAIL, LARGEST_NUMBER = 0.002, 2**20
LEFT_OUT = "Rows left out for a missing label: {:,}."
NO_VARIETY = "the labels are the same, or missing, in every row"


@dataclass(eq=False)
class Targets:
    """The rows with no missing label. Row i carries the labels `indices[starts[i]:starts[i + 1]]`.

    A numeric target is a row of `numbers`, named in `number_names`, and also labels for its classes, whose `sources`
    name that row; other labels have -1. It is `coded` if its values are few and whole, and so may be class codes.
    """

    starts: Array
    indices: Array
    names: list[Hashable]
    rows: int
    kept: Array | None = None
    index: RowIndex = field(default_factory=RowIndex)
    numbers: Array = field(default_factory=lambda: np.empty((0, 1), np.int32))
    number_names: list[Hashable] = field(default_factory=list)
    coded: list[bool] = field(default_factory=list)
    sources: Array = field(default_factory=lambda: np.empty(0, np.int64))

    @cached_property
    def nodes(self) -> Array:
        """For each label, its place among `shown`."""
        sources = self.sources if len(self.numbers) else np.full(len(self.names), -1)
        is_amount = np.append(np.logical_not(self.coded), False)[sources]
        return np.asarray(np.cumsum(~is_amount | (np.diff(sources, prepend=-1) != 0)) - 1)

    @cached_property
    def shown(self) -> list[Hashable]:
        """The names that users know: a numeric target's own, in the place of its quantile classes."""
        firsts = np.flatnonzero(np.diff(self.nodes, prepend=-1)).tolist()
        sources = self.sources[firsts].tolist() if len(self.numbers) else [-1] * len(firsts)
        pairs = zip(firsts, sources, strict=True)
        return [
            self.names[at] if source < 0 or self.coded[source] else self.number_names[source] for at, source in pairs
        ]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, len(self.names)

    @cached_property
    def positives(self) -> Array:
        return np.bincount(self.indices, minlength=len(self.names))

    @property
    def Y(self) -> Array:
        return self.dense(len(self.names))

    def check(self, rows: int, index: Any) -> None:
        """Refuse features whose rows are not these."""
        if rows != self.rows:
            raise ValueError(f"it has {rows:,} rows, and the labels have {self.rows:,}")
        self.index.check(index)

    def check_variety(self) -> None:
        if np.isin(self.positives, (0, self.shape[0])).all():
            raise ValueError(f"{NO_VARIETY}, so no feature can explain them")

    def complete(self) -> Targets:
        """Return the targets of the kept rows, as if there were no others."""
        return replace(self, rows=self.shape[0], kept=None, index=RowIndex())

    def only(self, labels: Array) -> Targets:
        """Return the matrix of some of the labels, in the order given."""
        places = np.full(len(self.names), -1)
        places[labels] = np.arange(len(labels))
        entries = np.flatnonzero(places[self.indices] >= 0)
        starts = np.searchsorted(entries, self.starts)
        rows = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        indices = np.sort(rows * len(labels) + places[self.indices[entries]]) % max(len(labels), 1)
        names = [self.names[label] for label in labels]
        return Targets(starts, indices.astype(np.uint16), names, self.rows, self.kept, self.index)

    def dense(self, width: int) -> Array:
        """Return one byte a cell, padded with zeros to `width` columns."""
        matrix = np.zeros((self.shape[0], width), np.uint8)
        matrix[np.repeat(np.arange(len(matrix)), np.diff(self.starts)), self.indices] = 1
        return matrix


class Amount(NamedTuple):
    """A numeric target, and the places of its classes among the labels."""

    name: Hashable
    values: Array
    classes: slice
    coded: bool


class TargetTable(NamedTuple):
    """The columns as they were given, and the rows that have a target at all.

    `named` is False for a bare vector, whose 0 and 1 are two classes, and None for a table of one column.
    """

    table: Table
    named: bool | None
    known: Array


def as_targets(labels: Any) -> Targets:
    """Read a matrix, frame or dict of columns, one vector, a dict or tags for each row, or a `Labels` with any."""
    if isinstance(labels, Targets):
        return labels
    table, named, known = labels if isinstance(labels, TargetTable) else target_table(labels)
    if not (table.rows and table.width):
        raise ValueError(NO_VARIETY if table.rows else "labels must be a matrix or a vector, and have no rows")
    check_limit("labels", table.width, MAX_LABELS)
    amounts: list[Amount] = []
    if is_binary := table.width > 1 and not isinstance(table.storage, list):
        (rows, places, values), names = _entries(table.storage), list(table.keys)
        is_binary = bool((np.isnan(values) | (values == 1)).all())
    if not is_binary:
        rows, places, values, names = _column_entries(table, named, known, amounts)
    check_distinct(names, "labels")
    complete = known & (np.bincount(rows[np.isnan(values)], minlength=table.rows) == 0)
    if not complete.any():
        raise ValueError(f"each of the {table.rows:,} rows has a missing label")
    kept, sizes = None if complete.all() else np.flatnonzero(complete), np.bincount(rows, minlength=table.rows)
    starts = np.concatenate(([0], sizes[complete].cumsum()))
    targets = Targets(starts, places[complete[rows]].astype(np.uint16), names, table.rows, kept, RowIndex(table.index))
    sources, numbers = np.full(len(names), -1), list[Array]()
    for name, values, classes, coded in amounts:
        if np.count_nonzero(targets.positives[classes]) > 1 and (whole := _winsorised(values[complete])).any():
            sources[classes] = len(numbers)
            numbers.append(whole)
            targets.number_names.append(name)
            targets.coded.append(coded)
    return replace(targets, numbers=np.array(numbers), sources=sources) if numbers else targets


def _winsorised(values: Array) -> Array:
    """Clip the tails, unless they are all that varies, and scale to whole numbers."""
    finite = values[np.isfinite(values)] / 4  # Quarters cannot overflow.
    low, high = np.quantile(finite, [TAIL, 1 - TAIL], method="nearest") if len(finite) else (0, 0)
    if low == high and len(finite):
        low, high = finite.min(), finite.max()
    return np.asarray(np.rint((np.clip(values / 4, low, high) - low) / (high - low or 1) * LARGEST_NUMBER), np.int32)


def target_table(labels: Any) -> TargetTable:
    """Read the labels as columns, without deciding yet what each column is."""
    if isinstance(labels, TargetTable):
        return labels
    labels, names = (labels.values, labels.names) if isinstance(labels, Labels) else (labels, None)
    if _has_collections(labels):
        return _from_rows(labels)
    is_vector = isinstance(labels, Categorical | Values)
    if not (is_vector or isinstance(labels, Table) or column_names(labels) is not None):
        labels = labels if is_sparse(labels) or hasattr(labels, "to_numpy") else as_array(labels)
        if len(shape := np.shape(labels)) not in (1, 2):
            raise ValueError(f"labels must be a matrix of rows by labels or one target vector, not of shape {shape}")
        check_limit("rows", shape[0], MAX_ROWS)
        check_limit("labels", shape[-1] if len(shape) == 2 else 1, MAX_LABELS)
        is_vector = len(shape) == 1
    table = encode_table({"target": labels} if is_vector else labels, names, "label")
    check_limit("rows", table.rows, MAX_ROWS)
    named = False if is_vector and names is None else None if table.width == 1 else True
    return TargetTable(table, named, np.ones(table.rows, bool))


def masked(column: Values, known: Array) -> Values:
    """Return a column that is missing in the rows with no target at all."""
    return column if known.all() else Values(len(known), np.where(known, column.dense(), np.nan), None, column.levels)


def as_label(column: Values) -> Values | None:
    """Return a column of truth values, however they are spelled, as 0 and 1. Return None for any other."""
    if column.levels:
        truths = list(map(as_truth, column.levels))
        # Two words for "false" are two classes, as "f" and "n" are.
        spellings = {str(level).strip().lower().removesuffix(".0") for level in column.levels}
        is_label = None not in truths and len(spellings - {"0"}) <= len(set(truths))
        return Values(column.length, decode(column, np.array(truths, float))) if is_label else None
    present = column.values[column.values == column.values]
    if ((present == 0) | (present == 1)).all():
        return column._replace(levels=None)
    if len(column.values) == column.length and (np.abs(present) == 1).all():
        return Values(column.length, np.maximum(column.dense(), 0))
    return None


def _has_collections(labels: Any) -> bool:
    """Tell a dict or tags for each row. Lists of one length are the rows of a matrix."""
    if isinstance(labels, list | tuple):
        kinds = set(map(type, labels))
        if kinds <= {list, tuple, np.ndarray}:
            return len(set(map(len, labels))) > 1
    elif (
        str(getattr(labels, "dtype", "")).lower().startswith(("object", "list", "large_list"))
        and len(labels.shape) == 1
    ):
        kinds = set(map(type, rows := labels.to_list() if hasattr(labels, "to_list") else labels))
        if tuple in kinds and len({len(row) for row in rows if type(row) is tuple}) > 1:
            return True
    else:
        return False
    return any(issubclass(kind, Mapping | Set | list | np.ndarray) for kind in kinds)


def _from_rows(labels: Any) -> TargetTable:
    from streamsel.data.target_rows import TargetRows

    rows = TargetRows(len(labels))
    for at, y in enumerate(labels.to_list() if hasattr(labels, "to_list") else labels):
        try:
            rows.append(rows.read(y))
        except ValueError as error:
            raise ValueError(f"row {at:,}: {error}") from None
    table, known = rows.table()
    return TargetTable(replace(table, index=index_of(labels)), True, known)


def _entries(matrix: Any) -> tuple[Array, Array, Array]:
    """Return the row, column and value of each entry that is not 0, row by row."""
    if is_sparse(matrix):
        entries = matrix.tocsr().tocoo()
        stored = entries.data != 0
        return entries.row[stored], entries.col[stored], entries.data[stored]
    rows, places = np.divmod(np.flatnonzero(matrix != 0), matrix.shape[1])
    return rows, places, matrix[rows, places]


def _column_entries(
    table: Table, named: bool | None, known: Array, amounts: list[Amount]
) -> tuple[Array, Array, Array, list[Hashable]]:
    """Make one label of each column of truth values, and one of each class in the others. List the `amounts`."""
    entries, names, class_cells = [], list[Hashable](), 0
    for name, column, is_categorical in zip(table.keys, table.columns(), table.categorical, strict=True):
        alone = table.width == 1
        is_classes = alone and (named is False or is_categorical or column.levels is not None)
        try:
            if not is_classes and (label := as_label(masked(column, known))) is not None:
                at = np.flatnonzero(label.values)
                entries.append(
                    (at if label.rows is None else label.rows[at], np.full(len(at), len(names)), label.values[at])
                )
                names.append(name)
                continue
            check_limit("values in columns that are not 0/1", class_cells := class_cells + table.rows, MAX_CLASS_CELLS)
            classes, levels, numbers, coded = _classes(column, bool(is_categorical), known)
        except ValueError as error:
            raise ValueError(f"{'the target' if alone else f'label {name!r}'}: {error}") from None
        entries.append((np.arange(table.rows), len(names) + np.maximum(classes, 0), np.where(classes < 0, np.nan, 1)))
        if numbers is not None:
            amounts.append(Amount(name, numbers, slice(len(names), len(names) + len(levels)), coded))
        names += levels if alone else [f"{name}={level}" for level in levels]
        check_limit("classes", len(names), MAX_LABELS)
    rows, places, values = map(np.concatenate, zip(*entries, strict=True))
    order = np.argsort(rows, kind="stable")
    return rows[order], places[order], values[order], names


def _classes(column: Values, is_categorical: bool, known: Array) -> tuple[Array, list[Hashable], Array | None, bool]:
    """Return each row's class, or -1 for missing, the classes' names, any numbers, and whether those may be codes."""
    measured = column if is_categorical else settle(column)
    values = np.where(known, measured.dense(), np.nan)
    distinct = np.unique(values[values == values])
    if not (is_categorical or measured.levels is not None or _are_classes(distinct, len(values))):
        classes, names = _cut_at_quantiles(values, distinct)
        return np.where(values == values, classes, -1), names, values, False
    if measured is not column:
        return _classes(column, True, known)
    names = [int(value) if value.is_integer() else value for value in distinct.tolist()]
    if column.levels:
        check_codes(distinct, len(column.levels))
        names = [plain_name(column.levels[int(code)]) for code in distinct]
    numbers = values if len(distinct) > 2 and not is_categorical and column.levels is None else None
    return np.where(values == values, np.searchsorted(distinct, values), -1), names, numbers, True


def _are_classes(distinct: Array, rows: int) -> bool:
    """Numbers are classes when they are very few, or whole and each has rows enough."""
    whole = bool((distinct == np.round(distinct)).all())
    return len(distinct) <= (min(MOST_NUMBERED_CLASSES, max(rows // 10, 10)) if whole else QUANTILE_CLASSES)


def _cut_at_quantiles(values: Array, distinct: Array) -> tuple[Array, list[Hashable]]:
    shares = np.arange(1, QUANTILE_CLASSES) / QUANTILE_CLASSES
    tops = np.nanquantile(values, shares, method="lower")
    if len(ties := tops[1:][tops[1:] == tops[:-1]]):
        # A value that fills several quantiles, as 0 does among amounts, is one class, and the others are cut anew.
        others = np.nanquantile(values[values != ties[0]], [0.25, 0.5, 0.75], method="lower")
        tops = np.concatenate([others, distinct[distinct <= ties[0]][-2:]])
    tops = np.unique(np.minimum(tops, distinct[-2]))
    edges = [-np.inf, *tops.tolist(), np.inf]
    return np.searchsorted(tops, values), [f"({edges[i]}, {edges[i + 1]}]" for i in range(len(tops) + 1)]
