"""Gradient-boosted trees, as a judge of selections and as a baseline for them."""

from typing import Any

import numpy as np

from streamsel.data.streams import Array
from streamsel.evaluation.columns import TreeColumns
from streamsel.evaluation.errors import Standard
from streamsel.evaluation.inputs import as_features
from streamsel.evaluation.truth import Truth, read_truth

try:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
except ImportError as error:
    raise ImportError('trees need scikit-learn; in a clone: pip install ".[sklearn]"') from error

LEAF_ROWS, PROBED_ROWS = 20, 1000


class Trees:
    """One boosted model for each label, class and numeric target."""

    def __init__(self, X: Any, truth: Truth, categorical: Array) -> None:
        self._leaf = min(LEAF_ROWS, max(X.shape[0] // 10, 1))
        self.columns, self._standard = TreeColumns(X, categorical, self._leaf), Standard.of(truth.numbers)
        labels, cells = truth.labels, self.columns.cells(X)
        self._exclusive = labels.shape[1] > 1 and bool((labels.sum(axis=1) == 1).all())
        self._paired = self._exclusive and labels.shape[1] == 2
        labels = labels[:, :1] if self._paired else labels
        self._label_count, numbers = labels.shape[1], self._standard.apply(truth.numbers)
        self.outputs = np.column_stack([labels, numbers])
        self._models = [self._boosted(cells, y, HistGradientBoostingClassifier) for y in labels.T]
        self._models += [self._boosted(cells, y, HistGradientBoostingRegressor) for y in numbers.T]

    def predict(self, X: Any) -> tuple[Array, Array]:
        """Return the probability of each label, and the value of each numeric target."""
        probabilities, numbers = np.hsplit(self.estimate(self.columns.cells(X)), [self._label_count])
        if self._paired:
            probabilities = np.hstack([probabilities, 1 - probabilities])
        elif self._exclusive:
            probabilities = probabilities / probabilities.sum(axis=1, keepdims=True)
        return probabilities, self._standard.undo(numbers)

    def estimate(self, cells: Array) -> Array:
        """Predict the `outputs`. One that had nothing to learn from is its mean."""
        estimates = np.tile(self.outputs.mean(axis=0), (len(cells), 1))
        for at, model in enumerate(self._models):
            if model is not None:
                estimates[:, at] = model.predict_proba(cells)[:, 1] if at < self._label_count else model.predict(cells)
        return estimates

    def _boosted(self, cells: Array, y: Array, kind: Any) -> Any:
        if not cells.size or (y == y[0]).all():
            return None
        # Early stopping cannot split a class of one row, and with no penalty the leaves of a rare class diverge.
        model = kind(min_samples_leaf=self._leaf, l2_regularization=1.0, early_stopping=False, random_state=0)
        return model.set_params(categorical_features=self.columns.categorical).fit(cells, y)


def tree_importance(
    X: Any, Y: Any, *, categorical: Any = None, whole_numbers: str | None = None, seed: int = 0
) -> Array:
    """Return how much worse boosted trees fit their training rows when each feature in turn is shuffled.

    The unit is the targets' variance, with numeric targets standardised. A feature that no tree uses has 0.
    """
    (X, categorical), truth = as_features(X, categorical), read_truth(Y, whole_numbers)
    truth.check(X.shape[0])
    trees, rng = Trees(X, truth, categorical), np.random.default_rng(seed)
    rows = rng.permutation(X.shape[0])[:PROBED_ROWS]
    cells, outputs = trees.columns.cells(X[rows]), trees.outputs[rows]
    importance, loss = np.zeros(X.shape[1]), np.mean((trees.estimate(cells) - outputs) ** 2)
    for at, column in enumerate(trees.columns.usable):
        values = cells[:, at].copy()
        cells[:, at] = rng.permutation(values)
        importance[column] = np.mean((trees.estimate(cells) - outputs) ** 2) - loss
        cells[:, at] = values
    return np.asarray(importance / (trees.outputs.var(axis=0).mean() or 1))


def most_important(importance: Array, k: int | None) -> Array:
    """Return at most `k` of the features that the trees use, or without `k` those of at least the mean importance."""
    order = np.argsort(-importance, kind="stable")
    order = order[importance[order] > 0]
    return order[:k] if k or not len(order) else order[importance[order] >= importance.mean()]
