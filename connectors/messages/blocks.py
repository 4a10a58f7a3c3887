"""Many columns as one matrix, so that nothing is done for each column."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, cast

import numpy as np

from streamsel.connectors.messages.reading import ROW, VALUE, Packed, entries, refusal, wrong_length
from streamsel.connectors.messages.schema import FeatureBlock, MessageError
from streamsel.data.streams import Array


def block_matrix(block: FeatureBlock, length: int, start: int, stop: int) -> Any:
    """Check the columns from `start` up to `stop`, for a job of `length` rows. Return them as CSC with rising rows."""
    from scipy import sparse

    starts = _starts(block)[start : stop + 1].astype(np.int64)
    if block.length != length:
        raise wrong_length(block.names[start], block.length, length)
    listed = len(block.rows) // ROW.itemsize
    if len(wrong := np.flatnonzero((starts[1:] < starts[:-1]) | (starts[1:] > listed))):
        raise refusal(block.names[start + wrong[0]], "its end in starts is before its start, or past the last of rows")
    span = slice(starts[0], starts[-1])
    rows = np.frombuffer(block.rows, ROW)[span]
    values = np.ones(len(rows)) if block.values is None else np.frombuffer(block.values, VALUE)[span]
    bounds, shape = (starts - starts[0]).astype(np.int32), (length, stop - start)
    matrix = sparse.csc_array((values, rows.view("<i4"), bounds), shape)
    if is_orderly(matrix):
        return matrix
    rows, values = rows.copy(), values.copy()
    for name, (low, high) in zip(block.names[start:stop], pairwise(bounds.tolist()), strict=True):
        column = Packed(name, rows[low:high].tobytes(), values[low:high].tobytes(), False, None, False)
        at, values[low:high] = entries(column, length)
        rows[low:high] = cast(Array, at)
    return sparse.csc_array((values, rows.view("<i4"), bounds), shape)


def joined(columns: Sequence[Packed], length: int) -> Any:
    """Return columns that are all dense or all sparse as one matrix, of which `is_orderly` has yet to be asked."""
    values = np.frombuffer(b"".join([column.values for column in columns]), VALUE)
    if columns[0].rows is None:
        return values.reshape(len(columns), length).T
    from scipy import sparse

    rows = [column.rows or b"" for column in columns]
    starts = (np.cumsum([0, *map(len, rows)]) // ROW.itemsize).astype(np.int32)
    return sparse.csc_array((values, np.frombuffer(b"".join(rows), "<i4"), starts), (length, len(columns)))


def is_orderly(matrix: Any) -> bool:
    """Tell whether each column's rows rise and are in range."""
    if isinstance(matrix, np.ndarray):
        return True
    rows = matrix.indices
    return bool(rows.view(f"u{rows.itemsize}").max(initial=0) < matrix.shape[0] and matrix.has_canonical_format)


def _starts(block: FeatureBlock) -> Any:
    if len(block.starts) != ROW.itemsize * (len(block.names) + 1):
        raise MessageError(f"a block's starts must be {len(block.names) + 1:,} uint32 values, one more than its names")
    starts = np.frombuffer(block.starts, ROW)
    if starts[0] or ROW.itemsize * int(starts[-1]) != len(block.rows):
        raise MessageError("a block's starts must run from 0 to the number of its rows")
    if block.values is not None and len(block.values) != 2 * len(block.rows):
        raise MessageError("a block's rows and values differ in number")
    return starts
