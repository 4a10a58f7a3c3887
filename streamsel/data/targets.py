"""Labels and targets as users give them, read into one 0/1 matrix."""

import math
from collections.abc import Hashable, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from streamsel.data.classes import as_classes
from streamsel.data.design import as_groups, as_weights, group_codes, relative_weights
from streamsel.data.index import RowIndex, index_of
from streamsel.data.scalars import as_truth
from streamsel.data.sparse import is_sparse
from streamsel.data.streams import Array, Categorical, Labels
from streamsel.data.table import Table, check_distinct, column_names, encode_table
from streamsel.data.vectors import Values, as_array, decode
from streamsel.limits import MAX_CLASS_CELLS, MAX_LABELS, MAX_ROWS, check_limit

# A numeric target is clipped at this share of each tail, and held as whole numbers up to this size.
TAIL, LARGEST_NUMBER = 0.002, 2**20
LEFT_OUT = "Rows left out for having no label: {:,}."
NO_VARIETY = "the labels are the same, or missing, in every row"


@dataclass(eq=False)
class Targets:
    """The `kept` rows, which have some label and some weight. Row i carries `indices[starts[i]:starts[i + 1]]`.

    A numeric target is a row of `numbers`, named in `number_names`, and also labels for its classes, whose `sources`
    name that row; other labels have -1. It is `coded` if its values are few and whole, and so may be class codes.
    Where a label is `unknown` it is not carried, and a number is its mean. `row_weights` reach 1, and `groups` count
    from 0. Each of the three is None if it would say nothing. `weightless` rows were left out for a weight of 0.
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
    unknown: Array | None = None
    row_weights: Array | None = None
    groups: Array | None = None
    weightless: int = 0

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

    @cached_property
    def known(self) -> Array:
        """For each label, the number of rows in which it is known."""
        rows, count = self.shape
        return np.full(count, rows) if self.unknown is None else np.asarray(rows - self.unknown.sum(axis=0))

    @property
    def varies(self) -> Array:
        return np.asarray((self.positives > 0) & (self.positives < self.known))

    @cached_property
    def is_exclusive(self) -> bool:
        """Whether the labels are the classes of one target."""
        return len(self.names) > 1 and bool((np.diff(self.starts) == 1).all())

    @property
    def rows_left_out(self) -> int:
        return self.rows - self.shape[0] - self.weightless

    @property
    def Y(self) -> Array:
        return self.dense(len(self.names))

    def check(self, rows: int, index: Any) -> None:
        """Refuse features whose rows are not these."""
        if rows != self.rows:
            raise ValueError(f"it has {rows:,} rows, and the labels have {self.rows:,}")
        self.index.check(index)

    def check_variety(self) -> None:
        if not self.varies.any():
            raise ValueError(f"{NO_VARIETY}, so no feature can explain them")

    def complete(self) -> Targets:
        """Return the targets of the kept rows, as if there were no others."""
        return replace(self, rows=self.shape[0], kept=None, index=RowIndex(), weightless=0)

    def only(self, labels: Array) -> Targets:
        """Return the matrix of some of the labels, in the order given."""
        places = np.full(len(self.names), -1)
        places[labels] = np.arange(len(labels))
        entries = np.flatnonzero(places[self.indices] >= 0)
        starts = np.searchsorted(entries, self.starts)
        rows = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        indices = np.sort(rows * len(labels) + places[self.indices[entries]]) % max(len(labels), 1)
        names = [self.names[label] for label in labels]
        some = Targets(starts, indices.astype(np.uint16), names, self.rows, self.kept, self.index)
        unknown = None if self.unknown is None else self.unknown[:, labels]
        return replace(
            some, unknown=unknown, row_weights=self.row_weights, groups=self.groups, weightless=self.weightless
        )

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


def as_targets(labels: Any, sample_weight: Any = None, groups: Any = None) -> Targets:
    """Read a matrix, frame or dict of columns, one vector, a dict or tags for each row, or a `Labels` with any."""
    if isinstance(labels, Targets):
        if sample_weight is not None or groups is not None:
            raise ValueError("these labels were read already, so give sample_weight and groups where they were read")
        return labels
    if isinstance(labels, Labels):
        sample_weight = labels.sample_weight if sample_weight is None else sample_weight
        groups = labels.groups if groups is None else groups
    table, named, known = labels if isinstance(labels, TargetTable) else target_table(labels)
    if not (table.rows and table.width):
        raise ValueError(NO_VARIETY if table.rows else "labels must be a matrix or a vector, and have no rows")
    check_limit("labels", table.width, MAX_LABELS)
    index = RowIndex(table.index)
    weights = None if sample_weight is None else as_weights(sample_weight, table.rows, index)
    targets = _read(table, named, known if weights is None else known & (weights > 0))
    kept = slice(None) if targets.kept is None else targets.kept
    if weights is not None:
        targets.row_weights, targets.weightless = relative_weights(weights[kept]), int(np.sum(weights == 0))
    if groups is not None:
        targets.groups = group_codes(as_groups(groups, table.rows, index)[kept])
    return targets


def _read(table: Table, named: bool | None, known: Array) -> Targets:
    """Read the labels of the `known` rows. A missing value is one entry of NaN, at the first label of its column."""
    if table.rows * table.width > MAX_CLASS_CELLS:
        others = sum(as_label(masked(column, known)) is None for column in table.columns())
        check_limit("values in label columns that are not 0/1", others * table.rows, MAX_CLASS_CELLS)
    amounts: list[Amount] = []
    if is_binary := table.width > 1 and not isinstance(table.storage, list):
        (rows, places, values), names, firsts = _entries(table.storage), list(table.keys), np.arange(table.width)
        is_binary = bool((np.isnan(values) | (values == 1)).all())
    if not is_binary:
        rows, places, values, names, firsts = _column_entries(table, named, known, amounts)
    check_distinct(names, "labels")
    is_gap = np.isnan(values)
    labelled = known & (np.bincount(rows[is_gap], minlength=table.rows) < table.width)
    if not labelled.any():
        raise ValueError(f"none of the {table.rows:,} rows has a label{'' if known.all() else ' and counts'}")
    is_listed, kept = labelled[rows], None if labelled.all() else np.flatnonzero(labelled)
    carried, is_gap = is_listed & ~is_gap, is_listed & is_gap
    starts = np.concatenate(([0], np.bincount(rows[carried], minlength=table.rows)[labelled].cumsum()))
    targets = Targets(starts, places[carried].astype(np.uint16), names, table.rows, kept, RowIndex(table.index))
    if is_gap.any():
        check_limit("rows times labels, with some missing", math.prod(targets.shape), MAX_CLASS_CELLS)
        gaps = np.zeros(targets.shape, bool)
        gaps[(labelled.cumsum() - 1)[rows[is_gap]], places[is_gap]] = True
        targets.unknown = gaps[:, np.repeat(firsts, np.diff(firsts, append=len(names)))]
    sources, numbers = np.full(len(names), -1), list[Array]()
    for name, values, classes, coded in amounts:
        if np.count_nonzero(targets.positives[classes]) > 1 and (whole := _winsorised(values[labelled])).any():
            sources[classes] = len(numbers)
            numbers.append(whole)
            targets.number_names.append(name)
            targets.coded.append(coded)
    return replace(targets, numbers=np.array(numbers), sources=sources) if numbers else targets


def _winsorised(values: Array) -> Array:
    """Clip the tails, unless they are all that varies, and scale to whole numbers. A missing one becomes their mean."""
    finite = values[np.isfinite(values)] / 4  # Quarters cannot overflow.
    low, high = np.quantile(finite, [TAIL, 1 - TAIL], method="nearest") if len(finite) else (0, 0)
    if low == high and len(finite):
        low, high = finite.min(), finite.max()
    scaled = np.rint((np.clip(values / 4, low, high) - low) / (high - low or 1) * LARGEST_NUMBER)
    if (is_missing := np.isnan(scaled)).any():
        scaled[is_missing] = np.rint(scaled[~is_missing].mean())
    return np.asarray(scaled, np.int32)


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
    name = own if isinstance(own := getattr(labels, "name", None), str) and own and is_vector else "target"
    table = encode_table({name: labels} if is_vector else labels, names, "label")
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
) -> tuple[Array, Array, Array, list[Hashable], Array]:
    """Make one label of each column of truth values, and one of each class in the others. List the `amounts`.

    Return the entries, the labels' names, and each column's first label.
    """
    entries, names, firsts = [], list[Hashable](), []
    for name, column, is_categorical in zip(table.keys, table.columns(), table.categorical, strict=True):
        alone = table.width == 1
        firsts.append(len(names))
        is_classes = alone and (named is False or is_categorical or column.levels is not None)
        try:
            if not is_classes and (label := as_label(masked(column, known))) is not None:
                at = np.flatnonzero(label.values)
                entries.append(
                    (at if label.rows is None else label.rows[at], np.full(len(at), len(names)), label.values[at])
                )
                names.append(name)
                continue
            classes, levels, numbers, coded = as_classes(column, bool(is_categorical), known)
        except ValueError as error:
            raise ValueError(f"{'the target' if alone else f'label {name!r}'}: {error}") from None
        levels = levels or ["missing"]  # A column with no value is one label that is never known.
        entries.append((np.arange(table.rows), len(names) + np.maximum(classes, 0), np.where(classes < 0, np.nan, 1)))
        if numbers is not None:
            amounts.append(Amount(name, numbers, slice(len(names), len(names) + len(levels)), coded))
        names += levels if alone else [f"{name}={level}" for level in levels]
        check_limit("classes", len(names), MAX_LABELS)
    rows, places, values = map(np.concatenate, zip(*entries, strict=True))
    order = np.argsort(rows, kind="stable")
    return rows[order], places[order], values[order], names, np.array(firsts)
