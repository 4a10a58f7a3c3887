"""The latest rows of a row stream."""

import struct
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain, compress, count
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from streamsel.methods.problem import Problem
from streamsel.transformers.features import Batch
from streamsel.transformers.targets import Lone, as_labels, holds_labels, in_canonical_order, read_target
from streamsel.transformers.values import pack_mixed

MOST_RUNS = 16


class Run(NamedTuple):
    """Consecutive rows, as an array or a CSR matrix. It carries its own names, so they leave when it does."""

    names: list[Hashable]
    X: Any

    @classmethod
    def of(cls, names: Sequence[Hashable], X: Any) -> Run:
        """Copy the rows, without the columns that are all 0: those are the same as absent."""
        if isinstance(X, np.ndarray):
            used = (X != 0).any(axis=0)
            return cls(list(compress(names, used.tolist())), X.compress(used, axis=1).astype(float, copy=False))
        X = X.copy()
        X.eliminate_zeros()
        # A vocabulary may be far larger than these rows, so no Python loop runs over it.
        is_used, places = np.zeros(len(names), bool), np.empty(len(names), X.indices.dtype)
        is_used[X.indices] = True
        used = np.flatnonzero(is_used)
        places[used] = np.arange(len(used))
        X = sparse.csr_array((X.data, places[X.indices], X.indptr), (X.shape[0], len(used)))
        return cls(list(map(names.__getitem__, used.tolist())), X)


class Window:
    """Holds the last `size` rows. A new row is only packed; names are looked up later, for many rows at once."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.seen = 0
        self._runs: list[Run] = []
        self._keys: list[tuple[Hashable, ...]] = []
        self._values: list[bytes] = []
        self._targets: list[Any] = []
        self._last_category: dict[Hashable, int] = {}
        self._has_labels: bool | None = None

    def append(self, x: Mapping[Any, Any], y: Any) -> None:
        """Add one row, or raise and change nothing."""
        target, words = read_target(y), None
        try:
            # Unlike numpy, struct refuses text that looks like a number.
            values = struct.pack(f"{len(x)}d", *x.values())
        except struct.error, TypeError, AttributeError, OverflowError:
            values, words = pack_mixed(x)
        if (type(target) is tuple) is not self._has_labels:
            self._has_labels = holds_labels([target], self._has_labels)
        if words:
            self._last_category.update(dict.fromkeys(words, self.seen))
        keys, earlier = tuple(x), self._keys
        earlier.append(earlier[-1] if earlier and keys == earlier[-1] else keys)
        self._values.append(values)
        self._targets.append(target)
        self.seen += 1
        if len(earlier) >= self.size:
            self._tidy()

    def extend(self, batch: Batch, targets: list[Any], start: int, stop: int) -> None:
        """Add some rows of a batch. The whole batch's targets are checked with its first rows."""
        if start == 0:
            self._has_labels = holds_labels(targets, self._has_labels)
        self._seal()
        for column, rows in batch.words.items():
            if (after := np.searchsorted(rows, stop)) and rows[after - 1] >= start:
                self._last_category[batch.names[column]] = self.seen + int(rows[after - 1]) - start
        self._runs.append(Run.of(batch.names, batch.X[start:stop]))
        self._targets += targets[start:stop]
        self.seen += stop - start
        if len(self._targets) >= 2 * self.size:
            self._tidy()

    def problem(self, first: Iterable[Hashable] = ()) -> tuple[Problem, list[Hashable]]:
        """Return the rows and their columns' names, with `first` in front. Raise if the targets are of no use."""
        self._tidy()
        as_label = self._has_labels is not False
        labels = as_labels([y.resolved(as_label) if type(y) is Lone else y for y in self._targets])
        present = set(chain.from_iterable(run.names for run in self._runs))
        names = [name for name in first if name in present]
        names += in_canonical_order(present.difference(names))
        categorical = np.fromiter(map(self._last_category.__contains__, names), bool, len(names))
        X = self._matrix(names)
        if len(self._runs) > MOST_RUNS:
            # Frequent selections would otherwise join the same small runs again and again.
            self._runs = [Run.of(names, X if isinstance(X, np.ndarray) else X.tocsr())]
        return Problem(X, labels, categorical), names

    def _seal(self) -> None:
        """Turn the packed rows into a run."""
        if not (keys := self._keys):
            return
        values = np.frombuffer(b"".join(self._values))
        if all(row is keys[0] for row in keys):
            run = Run.of(keys[0], values.reshape(len(keys), len(keys[0])))
        else:
            places: dict[Hashable, int] = defaultdict(count().__next__)
            columns = np.fromiter(map(places.__getitem__, chain.from_iterable(keys)), np.int32, len(values))
            starts = np.cumsum([0, *map(len, keys)])
            run = Run.of(list(places), sparse.csr_array((values, columns, starts), (len(keys), len(places))))
        self._runs.append(run)
        self._keys, self._values = [], []

    def _tidy(self) -> None:
        """Seal the new rows and forget those beyond the size."""
        self._seal()
        extra = max(len(self._targets) - self.size, 0)
        del self._targets[:extra]
        self._runs.reverse()
        while extra:
            names, X = self._runs.pop()
            if X.shape[0] > extra:
                self._runs.append(Run.of(names, X[extra:]))
            extra = max(extra - X.shape[0], 0)
        self._runs.reverse()
        oldest = self.seen - self.size
        self._last_category = {name: row for name, row in self._last_category.items() if row >= oldest}

    def _matrix(self, names: list[Hashable]) -> Any:
        """Join the runs. The share of zeros alone decides the layout, so how the rows came cannot matter."""
        places = dict(zip(names, count(), strict=False))
        parts = [(np.fromiter(map(places.__getitem__, run.names), np.int32), run.X) for run in self._runs]
        filled = sum(np.count_nonzero(X != 0) if isinstance(X, np.ndarray) else X.nnz for _, X in parts)
        if 2 * filled >= len(self._targets) * len(names):
            by_column, start = np.zeros((len(names), len(self._targets))), 0
            for columns, X in parts:
                by_column[columns, start : start + X.shape[0]] = (X if isinstance(X, np.ndarray) else X.toarray()).T
                start += X.shape[0]
            return by_column.T
        rows = [(columns, sparse.csr_array(X)) for columns, X in parts]
        wide = [sparse.csr_array((X.data, to[X.indices], X.indptr), (X.shape[0], len(names))) for to, X in rows]
        return sparse.vstack(wide, format="csr").tocsc()
