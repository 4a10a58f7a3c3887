"""The forms in which evaluation takes features and labels."""

from typing import Any

import numpy as np
from scipy import sparse

from streamsel.data.streams import Array


def as_features(X: Any) -> Any:
    """Return `X` as a float array, or in CSC form if it is sparse."""
    if np.ndim(X) != 2:
        raise ValueError("the features must be a matrix of rows by features")
    if not _is_sparse(X):
        return np.asarray(X, dtype=np.float64)
    matrix = sparse.csc_array(X, dtype=np.float64)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()  # It may share its arrays with the caller's matrix.
        matrix.sum_duplicates()
    return matrix


def as_labels(Y: Any, rows: int) -> Array:
    """Return `Y` as a dense 0/1 matrix with `rows` rows."""
    labels = as_dense(Y)
    if labels.ndim != 2 or labels.shape[1] == 0 or not ((labels == 0) | (labels == 1)).all():
        raise ValueError("the labels must be a matrix of 0 and 1, with none missing")
    if len(labels) != rows:
        raise ValueError(f"the labels have {len(labels):,} rows, and {rows:,} were expected")
    return labels.astype(np.uint8, copy=False)


def as_dense(matrix: Any) -> Array:
    """Return the values of a dense or sparse matrix as an array."""
    return np.asarray(matrix.toarray() if _is_sparse(matrix) else matrix)


def _is_sparse(matrix: Any) -> bool:
    return sparse.issparse(matrix)
