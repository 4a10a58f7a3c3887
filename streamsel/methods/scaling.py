"""Columns on a common scale, for the methods that measure distances between rows."""

from typing import Any

import numpy as np

from streamsel.core.vectors import is_sparse
from streamsel.methods.problem import Problem
from streamsel.streams import Array

BLOCK_CELLS = 1 << 21


def scaled(problem: Problem, columns: Any, rows: Any = None) -> Array:
    """Return `rows` by `columns`, each column min-max scaled to [0, 1] over all the problem's rows.

    An infinity is the nearest finite value, a constant is 0, NaN stays, and so do the codes of categories.
    """
    columns = np.asarray(columns, dtype=np.intp)
    count = problem.X.shape[0]
    rows = np.arange(count) if rows is None else np.asarray(rows, dtype=np.intp)
    result = np.empty((len(rows), len(columns)))
    width = max(BLOCK_CELLS // max(count, 1), 1)
    for start in range(0, len(columns), width):
        some = columns[start : start + width]
        block = problem.X[:, some]
        values = np.asarray(block.toarray() if is_sparse(block) else block, dtype=np.float64)
        finite = np.isfinite(values)
        low = values.min(axis=0, where=finite, initial=np.inf)
        high = values.max(axis=0, where=finite, initial=-np.inf)
        values = values[rows]
        result[:, start : start + width] = np.where(problem.categorical[some], values, min_max(values, low, high))
    return result


def min_max(values: Array, low: Array, high: Array) -> Array:
    """Map the finite range from `low` to `high` onto [0, 1]. With no finite value, `low` is above `high`."""
    low, high = np.where(low <= high, low, 0.0), np.where(low <= high, high, 0.0)
    # Halves cannot overflow, but they would round the smallest numbers away.
    shrink = np.where(np.maximum(-low, high) > 1, 0.5, 1.0)
    span = high * shrink - low * shrink
    return np.asarray((np.clip(values, low, high) * shrink - low * shrink) / np.where(span > 0, span, 1.0))
