"""Cross-validation in which the selection never sees the rows that it is judged on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamsel.data.streams import Array
from streamsel.evaluation.inputs import as_features, as_labels
from streamsel.evaluation.metrics import Metrics, measure
from streamsel.evaluation.mlknn import MLkNN

# Takes the training rows' features (array or CSC) and 0/1 labels. Returns column positions, or a mask.
type Select = Callable[[Any, Array], Any]


@dataclass(frozen=True)
class Evaluation:
    """Each fold's metrics, and the number of features that it used."""

    folds: tuple[Metrics, ...]
    sizes: tuple[int, ...]

    @property
    def mean(self) -> Metrics:
        """Each metric's mean over the folds where it is defined."""
        return Metrics(*(float(v.mean()) if len(v) else np.nan for v in self._defined()))

    @property
    def deviation(self) -> Metrics:
        """Each metric's sample standard deviation over the same folds."""
        return Metrics(*(float(v.std(ddof=1)) if len(v) > 1 else np.nan for v in self._defined()))

    def _defined(self) -> list[Array]:
        return [values[~np.isnan(values)] for values in np.array(self.folds).T]


def split_rows(rows: int, folds: int = 10, seed: int = 0) -> list[tuple[Array, Array]]:
    """Return each fold's training and test rows.

    Both stay shuffled: ties go to the earlier row, which in a file sorted by label would favour one label.
    """
    if not 2 <= folds <= rows:
        raise ValueError(f"cannot split {rows:,} rows into {folds:,} folds: use from 2 folds to one a row")
    parts = np.array_split(np.random.default_rng(seed).permutation(rows), folds)
    return [(np.concatenate(parts[:i] + parts[i + 1 :]), test) for i, test in enumerate(parts)]


def holdout(
    X: Any, Y: Any, train: Any, test: Any, select: Select | None = None, *, categorical: Any = None
) -> tuple[Metrics, int]:
    """Select and learn on the `train` rows. Return the metrics on the `test` rows, and the features used."""
    X, categorical = as_features(X, categorical)
    Y = as_labels(Y, X.shape[0])
    X_train, X_test = X[train], X[test]
    if select is not None:
        columns = _positions(select(X_train, Y[train]), X.shape[1])
        X_train, X_test = X_train[:, columns], X_test[:, columns]
        categorical = categorical[columns]
    model = MLkNN().fit(X_train, Y[train], categorical)
    return measure(Y[test], model.predict_proba(X_test)), X_train.shape[1]


def cross_validate(
    X: Any,
    Y: Any,
    select: Select | None = None,
    *,
    categorical: Any = None,
    folds: int = 10,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Evaluation:
    """Judge `select`, or else all features, by ML-kNN. `progress` gets the folds done and their number."""
    X, categorical = as_features(X, categorical)
    Y, results = as_labels(Y, X.shape[0]), []
    for train, test in split_rows(X.shape[0], folds, seed):
        results.append(holdout(X, Y, train, test, select, categorical=categorical))
        if progress:
            progress(len(results), folds)
    return Evaluation(*zip(*results, strict=True))


def _positions(chosen: Any, features: int) -> Array:
    chosen = np.asarray(chosen)
    if chosen.dtype == bool and chosen.shape == (features,):
        return np.flatnonzero(chosen)
    if chosen.size and (chosen.dtype.kind not in "iu" or chosen.min() < 0 or chosen.max() >= features):
        raise ValueError(f"a selection must be a mask, or column positions from 0 to {features - 1:,}")
    return np.unique(chosen).astype(np.intp)
