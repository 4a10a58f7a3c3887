"""A user's table as the columns that messages carry."""

from collections.abc import Hashable, Iterator
from typing import Any

from streamsel.data.sparse import canonical, column_entries, is_sparse
from streamsel.data.vectors import Values, as_array, as_frame


def split(table: Any) -> tuple[list[Hashable] | None, int, Iterator[Any]]:
    """Return the names (of a frame), the width and the columns of an array, sparse matrix or frame."""
    if (frame := as_frame(table)) is not None:
        return list(frame.columns), len(frame.columns), (column.to_native() for column in frame.iter_columns())
    matrix = table if is_sparse(table) else as_array(table)
    if len(matrix.shape) != 2:
        raise ValueError(f"expected a matrix of rows by columns, not shape {matrix.shape}")
    length, width = matrix.shape
    if is_sparse(matrix):
        return None, width, (Values(length, values, rows) for rows, values in column_entries(canonical(matrix)))
    return None, width, iter(matrix.T)
