"""ML-kNN (Zhang and Zhou, 2007): a label's probability, given how many of a row's neighbours carry it."""

from typing import Any, Self

import numpy as np

from streamsel.data.streams import Array
from streamsel.evaluation.inputs import as_features, as_labels
from streamsel.evaluation.neighbours import nearest
from streamsel.evaluation.space import Space


class MLkNN:
    """The classifier with which the multi-label literature compares selections."""

    def __init__(self, neighbours: int = 10, smoothing: float = 1.0) -> None:
        if neighbours < 1 or not smoothing > 0:
            raise ValueError("ML-kNN needs at least one neighbour, and smoothing above 0")
        self.neighbours = neighbours
        self.smoothing = smoothing

    def fit(self, X: Any, Y: Any, categorical: Any = None) -> Self:
        """Learn from dense or sparse `X` and 0/1 `Y`. `categorical` has a flag for each feature."""
        X, flags = as_features(X, categorical)
        rows, self._features = X.shape
        if rows == 0:
            raise ValueError("there are no rows to learn from")
        self._Y = as_labels(Y, rows)
        self._space = Space(X, flags)
        self._points = self._space.points(X)
        # With no neighbours every row has 0 votes, and the posterior is the prior.
        self._k = min(self.neighbours, rows - 1) if self._features else 0
        self._posterior = self._learn_posterior(self._votes(None))
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each label for each row."""
        X = as_features(X)[0]
        if X.shape[1] != self._features:
            raise ValueError(f"there are {X.shape[1]:,} features, and {self._features:,} were learnt")
        return np.take_along_axis(self._posterior, self._votes(X), axis=0)

    def _votes(self, X: Any) -> Array:
        """Count the neighbours that carry each label, for the rows of `X` or else the training rows."""
        queries = self._points if X is None else self._space.points(X)
        votes = np.zeros((len(queries.norms), self._Y.shape[1]), dtype=np.min_scalar_type(self._k))
        if self._k:
            for neighbour in nearest(queries, self._points, self._k, skip_self=X is None).T:
                votes += self._Y[neighbour]
        return votes

    def _learn_posterior(self, votes: Array) -> Array:
        """Return P(label | votes), as votes by labels."""
        s, size = self.smoothing, self._k + 1
        counts = np.empty((2, size, self._Y.shape[1]))
        for label, carried in enumerate(self._Y.T):
            cells = carried.astype(np.intp) * size + votes[:, label]
            counts[:, :, label] = np.bincount(cells, minlength=2 * size).reshape(2, size)
        totals = counts.sum(axis=1, keepdims=True)
        absent, present = (s + totals) / (2 * s + len(votes)) * (s + counts) / (s * size + totals)
        posterior: Array = present / (present + absent)
        return posterior
