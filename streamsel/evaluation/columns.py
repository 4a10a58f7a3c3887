"""Features in the form that histogram gradient boosting takes: dense, finite, and with few categories."""

from typing import Any

import numpy as np

from streamsel.data.streams import Array
from streamsel.evaluation.inputs import as_dense

# With one more for all the others, as many as a histogram has bins.
MOST_LEVELS = 254
LARGEST = 1e299
MOST_CELLS = 250_000_000


class TreeColumns:
    """The `usable` columns, which a tree can split, and the coding of their categories, from the training rows."""

    def __init__(self, X: Any, categorical: Array, leaf: int) -> None:
        # A column with too few values other than 0 to fill a leaf is of no use, which thins out sparse data.
        filled = np.flatnonzero(np.asarray((X != 0).sum(axis=0)) >= leaf)
        if X.shape[0] * len(filled) > MOST_CELLS:
            cause = f"{X.shape[0]:,} rows by {len(filled):,} features are too many for trees, which need them dense"
            raise ValueError(f"{cause}; the limit is {MOST_CELLS:,} cells")
        values = as_dense(X[:, filled])
        missing = np.isnan(values)
        self.usable = filled[(values != values[0]).any(axis=0) & ~missing.all(axis=0)]
        self.categorical = categorical[self.usable]
        self._levels = {
            at: _commonest(values[:, filled.searchsorted(self.usable[at])]) for at in np.flatnonzero(self.categorical)
        }

    def cells(self, X: Any) -> Array:
        cells = as_dense(X[:, self.usable])
        for at, levels in self._levels.items():
            values = cells[:, at]
            codes = np.where(np.isin(values, levels), levels.searchsorted(values), len(levels))
            cells[:, at] = np.where(np.isnan(values), np.nan, codes)
        return np.asarray(cells.clip(-LARGEST, LARGEST, out=cells))


def _commonest(values: Array) -> Array:
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return np.sort(levels[np.argsort(-counts, kind="stable")[:MOST_LEVELS]])
