"""Columns on a common scale, for the methods that measure distances between rows."""

from typing import Any

import numpy as np

from streamsel._jit import kernel
from streamsel.core.blocks import by_columns
from streamsel.data.sparse import is_sparse
from streamsel.data.streams import Array
from streamsel.methods.problem import Problem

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
        values = by_columns(block.toarray() if is_sparse(block) else block)
        for place in np.flatnonzero(~problem.categorical[some]):
            min_max(values[place], count)
        result[:, start : start + width] = values[:, rows].T
    return result


@kernel
def min_max(values: Array, rows: int) -> float:
    """Map a column's finite range onto [0, 1], in place. Rows beyond those listed are 0: return what that becomes."""
    low = 0.0 if len(values) < rows else np.inf
    high = -low
    for value in values:
        low, high = value if -np.inf < value < low else low, value if high < value < np.inf else high
    if low > high:
        low = high = 0.0
    # Halves cannot overflow, but they would round the smallest numbers away.
    shrink = 0.5 if max(-low, high) > 1 else 1.0
    span = high * shrink - low * shrink if high > low else 1.0
    for i in range(len(values)):
        value = low if values[i] < low else high if values[i] > high else values[i]
        values[i] = (value * shrink - low * shrink) / span
    return (min(max(0.0, low), high) * shrink - low * shrink) / span
