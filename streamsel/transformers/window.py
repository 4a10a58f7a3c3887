"""The latest rows of a row stream."""

import struct
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain, compress, count
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from streamsel.methods.problem import Problem
from streamsel.transformers.features import Batch, pack_mixed
from streamsel.transformers.targets import as_labels, in_canonical_order, read_target


class Run(NamedTuple):
    """Consecutive rows, as an array or a CSR matrix. It carries its own names, so they leave when it does."""

    names: list[Hashable]
    X: Any

    @classmethod
    def of(cls, names: Sequence[Hashable], X: Any) -> "Run":
        """Copy the rows, without the columns that are all 0: those are the same as absent."""
        if isinstance(X, np.ndarray):
            used = (X != 0).any(axis=0)
            return cls(list(compress(names, used.tolist())), X.compress(used, axis=1))
        X = X.copy()
        X.eliminate_zeros()
        used = np.bincount(X.indices, minlength=len(names)) > 0
        return cls(list(compress(names, used.tolist())), X if used.all() else X[:, used])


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
        except (struct.error, TypeError, AttributeError, OverflowError):
            values, words = pack_mixed(x)
        if (type(target) is tuple) is not self._has_labels:
            self._settle_kind([target])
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
            self._settle_kind(targets)
        self._seal()
        for name, rows in batch.words.items():
            if (after := np.searchsorted(rows, stop)) and rows[after - 1] >= start:
                self._last_category[name] = self.seen + int(rows[after - 1]) - start
        self._runs.append(Run.of(batch.names, batch.X[start:stop]))
        self._targets += targets[start:stop]
        self.seen += stop - start
        self._tidy()

    def problem(self, first: Iterable[Hashable] = ()) -> tuple[Problem, list[Hashable]] | None:
        """Return the rows and their columns' names, with `first` in front; or None if the targets never vary."""
        self._tidy()
        if (labels := as_labels(self._targets)) is None:
            return None
        present = set(chain.from_iterable(run.names for run in self._runs))
        names = [name for name in first if name in present]
        names += in_canonical_order(present.difference(names))
        categorical = np.fromiter(map(self._last_category.__contains__, names), bool, len(names))
        return Problem(self._matrix(names), labels, categorical), names

    def _settle_kind(self, targets: list[Any]) -> None:
        kinds = {type(target) is tuple for target in targets if target is not None}
        if self._has_labels is not None:
            kinds.add(self._has_labels)
        if len(kinds) > 1:
            raise ValueError("y must be a dict of labels in every row, or one target in every row, not a mix of both")
        self._has_labels = next(iter(kinds), None)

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
        while extra:
            names, X = self._runs.pop(0)
            if X.shape[0] > extra:
                self._runs.insert(0, Run.of(names, X[extra:]))
            extra = max(extra - X.shape[0], 0)
        oldest = self.seen - self.size
        self._last_category = {name: row for name, row in self._last_category.items() if row >= oldest}

    def _matrix(self, names: list[Hashable]) -> Any:
        """Join the runs. The share of zeros alone decides the layout, so how the rows came cannot matter."""
        places = {name: place for place, name in enumerate(names)}
        parts = [(np.array([places[name] for name in run.names], np.int32), run.X) for run in self._runs]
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
