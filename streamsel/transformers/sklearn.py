"""The four methods as one scikit-learn selector."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from streamsel.data.streams import Array
from streamsel.methods.fisher_nrs import fisher_nrs
from streamsel.methods.ig_mrmr import ig_mrmr
from streamsel.methods.mfwig import mfwig
from streamsel.methods.omsfs import omsfs
from streamsel.methods.problem import Problem, Ranking
from streamsel.transformers.features import column_names, read_batch
from streamsel.transformers.targets import LEFT_OUT, check_rows, read_labels

try:
    from sklearn.base import BaseEstimator
    from sklearn.feature_selection import SelectorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError('FeatureSelector needs scikit-learn; in a clone: pip install ".[sklearn]"') from error

METHODS: dict[str, Callable[..., Ranking]] = {
    "omsfs": omsfs,
    "fisher-nrs": fisher_nrs,
    "mfwig": mfwig,
    "ig-mrmr": ig_mrmr,
}


class FeatureSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Selects features for a label matrix or one target, from dense, sparse or frame data with NaN for missing.

    Parameters
    ----------
    k
        The most features to keep. Without it, the method decides.
    method
        `"omsfs"`, `"fisher-nrs"`, `"mfwig"` or `"ig-mrmr"`.
    options
        The method's own keyword arguments, such as `{"rule": "pairwise"}`.
    categorical
        The positions, the names or a mask of the columns whose numbers stand for unordered categories.

    Attributes
    ----------
    selected_, scores_, reasons_
        The chosen columns' positions, most useful first, with a score and a reason for each.
    """

    def __init__(
        self,
        k: int | None = None,
        method: str = "omsfs",
        *,
        options: dict[str, Any] | None = None,
        categorical: Any = None,
    ) -> None:
        self.k = k
        self.method = method
        self.options = options
        self.categorical = categorical

    def fit(self, X: Any, y: Any) -> Self:
        """Select on all the rows. `y` is a 0/1 matrix of rows by labels, or one target vector."""
        if self.method not in list(METHODS):
            raise ValueError(f"method must be one of {', '.join(map(repr, METHODS))}, not {self.method!r}")
        if y is None:
            raise ValueError("FeatureSelector requires y to be passed, but the target y is None")
        (matrix, categorical), labels = self._features(X), read_labels(y)
        check_rows(X, matrix.shape[0], y, labels.rows)
        categorical[self._marked(len(categorical))] = True
        problem = Problem(matrix, labels, categorical)
        ranking = METHODS[self.method](problem, self.k, **(self.options or {}))
        left_out = [LEFT_OUT.format(problem.rows_left_out)] if problem.rows_left_out else []
        for notice in (*left_out, *ranking.notices):
            warnings.warn(notice, stacklevel=2)
        self.selected_ = np.array(ranking.columns, np.intp)
        self.scores_ = np.array(ranking.scores, float)
        self.reasons_ = list(ranking.reasons)
        return self

    def transform(self, X: Any) -> Any:
        """Return the chosen columns, in the input's order."""
        try:
            return super().transform(X)
        except np.exceptions.DTypePromotionError:
            return super().transform(X.astype(object))  # No numpy type holds both dates and numbers.

    def _features(self, X: Any) -> tuple[Any, Array]:
        if column_names(X) is None:
            X = validate_data(self, X, accept_sparse="csc", ensure_all_finite=False)
            return X, np.zeros(X.shape[1], bool)
        # A frame may hold text, which scikit-learn's own conversion refuses.
        validate_data(self, X, skip_check_array=True)
        batch = read_batch(X)
        return batch.X, batch.categorical

    def _marked(self, width: int) -> Array:
        """Return the positions that `categorical` stands for."""
        given = np.asarray([] if self.categorical is None else self.categorical)
        if given.dtype.kind in "UO" and np.isin(given, names := getattr(self, "feature_names_in_", [])).all():
            return np.flatnonzero(np.isin(names, given))
        if given.dtype.kind == "b" and given.shape == (width,):
            return np.flatnonzero(given)
        if not given.size or (given.dtype.kind in "iu" and -width <= given.min() and given.max() < width):
            return given.astype(np.intp)
        raise ValueError(
            f"categorical must be positions, names or a mask of the {width:,} features, not {self.categorical!r:.60}"
        )

    def _get_support_mask(self) -> Array:
        check_is_fitted(self, "selected_")
        return np.isin(np.arange(self.n_features_in_), self.selected_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
