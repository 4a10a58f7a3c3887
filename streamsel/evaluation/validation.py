"""Cross-validation in which the selection never sees the rows that it is judged on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streamsel.data.streams import Array
from streamsel.evaluation.errors import Errors, Standard, measure_errors
from streamsel.evaluation.inputs import as_features
from streamsel.evaluation.metrics import Metrics, measure
from streamsel.evaluation.mlknn import MLkNN
from streamsel.evaluation.truth import Truth, read_truth

# Takes the training rows' features (array or CSC) and `Truth.given`. Returns column positions, or a mask.
type Select = Callable[[Any, Array], Any]


class MixedMetrics(NamedTuple):
    """The `Metrics` of the labels and classes, and the `Errors` of the numeric targets beside them."""

    average_precision: float
    coverage: float
    hamming_loss: float
    ranking_loss: float
    one_error: float
    micro_f1: float
    r2: float
    mae: float
    rmse: float


type Scores = Metrics | Errors | MixedMetrics


@dataclass(frozen=True)
class Evaluation:
    """Each fold's metrics, and the number of features that it used."""

    folds: tuple[Scores, ...]
    sizes: tuple[int, ...]

    @property
    def mean(self) -> Scores:
        """Each metric's mean over the folds where it is defined."""
        return type(self.folds[0])(*(float(v.mean()) if len(v) else np.nan for v in self._defined()))

    @property
    def deviation(self) -> Scores:
        """Each metric's sample standard deviation over the same folds."""
        return type(self.folds[0])(*(float(v.std(ddof=1)) if len(v) > 1 else np.nan for v in self._defined()))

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
    X: Any,
    Y: Any,
    train: Any,
    test: Any,
    select: Select | None = None,
    *,
    categorical: Any = None,
    model: str = "ml-knn",
    whole_numbers: str | None = None,
) -> tuple[Scores, int]:
    """Select and learn on the `train` rows. Return the metrics on the `test` rows, and the features used."""
    if model not in JUDGES:
        raise ValueError(f"model must be 'ml-knn' or 'trees', not {model!r}")
    (X, categorical), truth = as_features(X, categorical), read_truth(Y, whole_numbers)
    truth.check(X.shape[0])
    X_train, X_test = X[train], X[test]
    if select is not None:
        columns = _positions(select(X_train, truth.take(train).given), X.shape[1])
        X_train, X_test = X_train[:, columns], X_test[:, columns]
        categorical = categorical[columns]
    return JUDGES[model](X_train, X_test, categorical, truth, train, test), X_train.shape[1]


def cross_validate(
    X: Any,
    Y: Any,
    select: Select | None = None,
    *,
    categorical: Any = None,
    model: str = "ml-knn",
    whole_numbers: str | None = None,
    folds: int = 10,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Evaluation:
    """Judge `select`, or else all features, by a `model`. `progress` gets the folds done and their number.

    "ml-knn" predicts the classes of a numeric target, and "trees" its values. `whole_numbers` tells trees whether
    a target with few values is "classes" or "numbers".
    """
    X, categorical = as_features(X, categorical)
    truth, results = read_truth(Y, whole_numbers), []
    for train, test in split_rows(X.shape[0], folds, seed):
        results.append(holdout(X, truth, train, test, select, categorical=categorical, model=model))
        if progress:
            progress(len(results), folds)
    return Evaluation(*zip(*results, strict=True))


def _by_neighbours(X_train: Any, X_test: Any, categorical: Array, truth: Truth, train: Any, test: Any) -> Scores:
    return measure(truth.Y[test], MLkNN().fit(X_train, truth.Y[train], categorical).predict_proba(X_test))


def _by_trees(X_train: Any, X_test: Any, categorical: Array, truth: Truth, train: Any, test: Any) -> Scores:
    from streamsel.evaluation.trees import Trees

    probabilities, numbers = Trees(X_train, truth.take(train), categorical).predict(X_test)
    if not numbers.size:
        return measure(truth.labels[test], probabilities)
    errors = measure_errors(truth.numbers[test], numbers, Standard.of(truth.numbers))
    return MixedMetrics(*measure(truth.labels[test], probabilities), *errors) if probabilities.size else errors


JUDGES = {"ml-knn": _by_neighbours, "trees": _by_trees}


def _positions(chosen: Any, features: int) -> Array:
    chosen = np.asarray(chosen)
    if chosen.dtype == bool and chosen.shape == (features,):
        return np.flatnonzero(chosen)
    if chosen.size and (chosen.dtype.kind not in "iu" or chosen.min() < 0 or chosen.max() >= features):
        raise ValueError(f"a selection must be a mask, or column positions from 0 to {features - 1:,}")
    return np.unique(chosen).astype(np.intp)
