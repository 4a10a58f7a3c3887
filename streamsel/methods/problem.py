"""What every batch method starts from, and what it gives back."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from streamsel._jit import bare_kernel
from streamsel.core.blocks import table_blocks
from streamsel.core.counting import Counts, PackedLabels, count_column
from streamsel.core.graph import label_weights
from streamsel.core.screening import CHANCE, MEASURES, RELEVANCE, Screen, Screened
from streamsel.data.room import check_fits
from streamsel.data.sparse import canonical, is_sparse
from streamsel.data.streams import Array
from streamsel.data.table import Table, as_table
from streamsel.data.targets import as_targets


class Ranking(NamedTuple):
    """The chosen `columns`, best first, with a score and a reason for each. `notices` say what users should know.

    `why`, if the method has it, returns a reason for every column.
    """

    columns: Sequence[int]
    scores: Sequence[float]
    reasons: Sequence[str]
    notices: Sequence[str] = ()
    why: Callable[[], list[str]] | None = None


class Problem:
    """Features and labels over the rows that have some label and some weight.

    The arguments are whatever `StreamSelector` and its `add_many` take. `X` is then an array or a CSC matrix.
    """

    def __init__(self, X: Any, labels: Any, categorical: Any = None) -> None:
        given, table = as_targets(labels), as_table(X, categorical=categorical)
        try:
            given.check(table.rows if table.width else given.rows, table.index)
        except ValueError as error:
            raise ValueError(f"X: {error}") from None
        _check_room(table, given.kept is not None)
        self.X = table.matrix if given.kept is None else table.matrix[given.kept]
        self.names, self.categorical, self.labels = table.keys, table.categorical, given.complete()
        self.rows_left_out = given.rows_left_out
        # By position, what the codes of a column stand for, if it came with names for them.
        stored = enumerate(table.storage) if isinstance(table.storage, list) else ()
        self.levels: dict[Hashable, Any] = {at: it.levels for at, it in stored if getattr(it, "levels", None)}
        # Scores that a method keeps, since a row stream asks it again with a larger k.
        self.memo: dict[Hashable, Array] = {}

    def table(self, columns: Any = None) -> Table:
        """Return some columns, or all, named by position."""
        X, flags = (self.X, self.categorical) if columns is None else (self.X[:, columns], self.categorical[columns])
        return Table(self.labels.rows, canonical(X) if is_sparse(X) else X, flags)

    @cached_property
    def target(self) -> PackedLabels:
        """The labels with their PageRank `weights`, as the core's kernels read them."""
        return PackedLabels.of(self.labels, label_weights(self.labels))

    def screen(self, columns: Any = None) -> Iterator[Screened]:
        """Bin and measure some columns, or all, as the core does, block by block."""
        return Screen(self.target).each(table_blocks(self.table(columns), self.labels))

    @cached_property
    def _measures(self) -> Array:
        return np.concatenate([np.empty((MEASURES, 0)), *(block.measures for block in self.screen())], axis=1)

    @property
    def relevance(self) -> Array:
        """Each column's mutual information with the labels, summed with their weights."""
        return np.asarray(self._measures[RELEVANCE])

    @property
    def chance(self) -> Array:
        """The log of how likely noise is to look as good as each column; NaN if it is constant or an identifier."""
        return np.asarray(self._measures[CHANCE])

    @property
    def usable(self) -> Array:
        """The columns that are neither constant nor a row identifier."""
        return np.flatnonzero(~np.isnan(self.chance))

    def relevant(self, alpha: float = 0.01) -> Array:
        """Return the columns that are beyond chance, of which a share `alpha` may be noise (Benjamini and Hochberg)."""
        usable = self.usable
        order = usable[np.argsort(self.chance[usable], kind="stable")]
        bars = np.log(alpha * np.arange(1, len(order) + 1) / max(len(order), 1))
        return np.sort(order[: np.flatnonzero(self.chance[order] <= bars).max(initial=-1) + 1])

    def information(self, columns: Sequence[int]) -> Iterator[Array]:
        """Yield each column's mutual information with every label."""
        counts = Counts.empty(len(self.labels.names))
        for binned, _ in self.screen(np.array(columns, np.intp)):
            for column in range(len(binned.kinds)):
                _count_column(binned, column, self.target, counts)
                yield counts.information.copy()


def _check_room(table: Table, drops_rows: bool) -> None:
    """Refuse before loading. An array or a sparse matrix is in memory already."""
    if not isinstance(table.storage, list) or any(
        getattr(column, "rows", None) is not None for column in table.storage
    ):
        return
    advice = "select with omsfs, which takes a few columns at a time"
    check_fits(table.rows, table.width, "a batch method needs every feature in memory", 1 + drops_rows, advice)


_count_column = bare_kernel(count_column)
