"""A sheet of typed columns as features and labels."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from streamsel.connectors.tables import limits
from streamsel.connectors.tables.data import TableData
from streamsel.connectors.tables.delimited import Delimited
from streamsel.connectors.tables.errors import check_limit
from streamsel.connectors.tables.names import LabelSpec, find, find_labels
from streamsel.connectors.tables.roles import Roles, find_roles, other_uses
from streamsel.connectors.tables.sheets import Loaded, Sheet, Text
from streamsel.data.lazy import LazyTable, lazy_table
from streamsel.data.room import check_fits
from streamsel.data.streams import Array, Labels
from streamsel.data.table import Table, as_table
from streamsel.data.targets import as_label, target_table
from streamsel.limits import MAX_LABELS, MAX_ROWS


@dataclass(eq=False, repr=False, kw_only=True)
class FrameData(TableData):
    """A table with its `sheet` of typed columns."""

    sheet: Sheet

    @property
    def text(self) -> Delimited | None:
        """The one CSV file that it came from, if so."""
        return self.sheet.text if isinstance(self.sheet, Text) else None

    @cached_property
    def Y(self) -> Array:
        table, _, known = target_table(self.labels())
        columns = [as_label(column) or column for column in table.settled().columns()]
        return np.where(known[:, None], np.column_stack([column.dense() for column in columns]), np.nan)

    @cached_property
    def _label_cells(self) -> pl.DataFrame:
        return self.cells(self.label_names)

    def labels(self) -> Labels:
        return Labels(self._label_cells, list(self.label_names))

    def levels(self) -> dict[str, Sequence[Hashable]]:
        table = self.table.take(np.flatnonzero(self.categorical).tolist())
        pairs = zip(map(str, table.keys), table.columns(), strict=True)
        return {name: column.levels for name, column in pairs if column.levels is not None}

    def portable(self, places: Sequence[int]) -> Table:
        table = self.table.take(places)
        return replace(table, read=self.sheet.only(table.storage).cells) if isinstance(table, LazyTable) else table

    def cells(self, names: list[str]) -> pl.DataFrame:
        limits.check_size(self.file, None, self.table.rows, len(names))
        return self.sheet.cells(names)


def loaded(sheet: Sheet, names: list[str]) -> Sheet:
    """Return these columns of a prepared sheet, in memory."""
    limits.check_size(sheet.file, None, sheet.rows, len(names))
    check_fits(sheet.rows, len(names), f"{sheet.file} would be loaded whole", advice="pass lazy=True")
    return Loaded(sheet.file, sheet.format, sheet.cells(names))


def features_of(sheet: Sheet, names: list[str]) -> Table:
    """Return these columns of a prepared sheet. What is on disk stays there."""
    check_limit(sheet.file, None, "rows", sheet.rows, MAX_ROWS)
    if sheet.is_lazy:
        return lazy_table(sheet.cells, {name: sheet.schema[name] for name in names}, sheet.rows, sheet.breadth)
    check_limit(sheet.file, None, "rows x columns", sheet.rows * len(names), limits.MAX_CELLS)
    return as_table(sheet.cells(names) if names else {})


class Split(NamedTuple):
    """What each column is for. `others` says why each of the rest is no feature."""

    features: list[str]
    labels: list[str]
    label_source: str
    roles: Roles
    others: dict[str, str]


def split_columns(
    file: str, names: list[str], labels: LabelSpec, ignore: Iterable[str], wanted: Mapping[str, str | None]
) -> Split:
    """Sort the columns by what the user says of them."""
    label_names, source = find_labels(file, labels, names)
    check_limit(file, None, "labels", len(label_names), MAX_LABELS)
    roles = find_roles(file, wanted, names, label_names)
    others = other_uses(label_names, roles, find(file, ignore, names, "--ignore"))
    return Split([name for name in names if name not in others], label_names, source, roles, others)
