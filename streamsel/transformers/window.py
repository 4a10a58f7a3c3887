"""The latest rows of a row stream, with their targets."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

from streamsel.data.index import RowIndex
from streamsel.data.rows import RowBuffer
from streamsel.data.table import encode_table
from streamsel.data.target_rows import TargetRows
from streamsel.data.targets import TargetTable, as_targets, target_table
from streamsel.methods.problem import Problem


class Window:
    """Holds the last `size` rows. A row or a batch that is refused changes nothing."""

    def __init__(self, size: int) -> None:
        self.features, self._targets = RowBuffer(size, "feature"), TargetRows(size)

    def append(self, x: Mapping[Any, Any], y: Any) -> None:
        features, targets = self.features, self._targets
        target = targets.read(y)
        features.append(x)
        targets.append(target)

    def extend(self, X: Any, y: Any, pauses: Iterable[int]) -> Iterator[None]:
        """Add a batch, and yield whenever the count of rows seen reaches the next of `pauses`."""
        table, (labels, named, known) = encode_table(X), target_table(y)
        if table.rows != labels.rows:
            raise ValueError(f"X has {table.rows:,} rows, and y has {labels.rows:,}")
        if not table.rows:
            return
        sizes = len(self.features.dictionary), len(self._targets.buffer.dictionary)
        try:
            RowIndex(labels.index).check(table.index)
            table, labels = self.features.pack_table(table), self._targets.pack_table(labels, named)
        except ValueError:
            self.features.dictionary.shrink(sizes[0])
            self._targets.buffer.dictionary.shrink(sizes[1])
            raise
        start = 0
        for pause in pauses:
            stop = min(start + pause - self.features.seen, table.rows)
            self.features.extend(table, start, stop)
            self._targets.extend(labels, named, known, start, stop)
            if self.features.seen == pause:
                yield
            if (start := stop) == table.rows:
                return

    def problem(self, first: Iterable[Hashable] = ()) -> Problem:
        """Return the rows, with the columns named in `first` in front. Raise if the targets are of no use."""
        table, known = self._targets.table()
        labels = as_targets(TargetTable(table, self._targets.named, known))
        labels.check_variety()
        return Problem(self.features.table(first), labels)
