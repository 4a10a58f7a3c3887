"""Blocks of rows joined into the feature and label matrices, both stored by column."""

from typing import Any

import numpy as np

from streamsel.connectors.arff.blocks import RowBlock
from streamsel.data.streams import Array


def join_weights(blocks: list[RowBlock]) -> Array | None:
    """Return every row's weight, or None if all are 1."""
    if all(block.weights is None for block in blocks):
        return None
    weights = np.concatenate([np.ones(b.rows) if b.weights is None else b.weights for b in blocks])
    weights[np.isnan(weights)] = 1
    return weights if (weights != 1).any() else None


def join_blocks(blocks: list[RowBlock], width: int, features: Array, labels: Array) -> tuple[Any, Array]:
    """Return X and Y, emptying `blocks` to free their memory. One sparse row makes X sparse."""
    if all(block.columns is None for block in blocks):
        X, Y = _join_dense(blocks, width, features, labels)
        return X, _compact(Y)
    table = _join_sparse(blocks, width)
    sparse_labels = table[:, labels]
    sparse_labels.data = _compact(sparse_labels.data)
    return table[:, _as_slice(features)], sparse_labels.toarray(order="F")


def _join_dense(blocks: list[RowBlock], width: int, features: Array, labels: Array) -> tuple[Array, Array]:
    end = sum(block.rows for block in blocks)
    X, Y = np.empty((end, len(features)), order="F"), np.empty((end, len(labels)), order="F")
    wanted = _as_slice(features)
    while blocks:
        table = blocks.pop().values.reshape(-1, width)
        start = end - len(table)
        X[start:end], Y[start:end] = table[:, wanted], table[:, labels]
        end = start
    return X, Y


def _join_sparse(blocks: list[RowBlock], width: int) -> Any:
    from scipy import sparse  # Slow to import, and dense files do without it.

    parts = []
    while blocks:
        block = blocks.pop()
        columns = np.tile(np.arange(width, dtype=np.int32), block.rows) if block.columns is None else block.columns
        part = sparse.csr_array((block.values, columns, block.bounds), shape=(block.rows, width))
        part.eliminate_zeros()
        parts.append(part)
    table = sparse.vstack(parts[::-1], format="csr")
    parts.clear()
    return table.tocsc()


def _as_slice(rising: Array) -> Array | slice:
    """Neighbouring columns are copied faster as a slice."""
    if len(rising) and rising[-1] - rising[0] == len(rising) - 1:
        return slice(int(rising[0]), int(rising[-1]) + 1)
    return rising


def _compact(values: Array) -> Array:
    with np.errstate(over="ignore", under="ignore"):
        single = values.astype(np.float32)
    return single if np.array_equal(single, values, equal_nan=True) else values
