"""The columns of a message as arrays, checked before anything of a declared size is made."""

from typing import Any, TypeAlias

import numpy as np

from streamsel.connectors.messages.schema import MAX_JOB_ROWS, MessageError, Open, Vector
from streamsel.streams import Array, Categorical, Labels

VALUE, ROW = np.dtype("<f8"), np.dtype("<u4")
# The rows (None if dense) and values as bytes, and the levels if they are categories.
Buffers: TypeAlias = tuple[bytes | None, bytes, list[Any] | None]


def buffers(vector: Vector, length: int) -> Buffers:
    """Return a column of a job of `length` rows in one form. `ordered_rows` has yet to check its row numbers."""
    rows, values, levels = vector.rows, vector.values, vector.levels
    if isinstance(rows, list):
        rows = np.array(rows, ROW).tobytes()
    if isinstance(values, list):
        values, levels = _from_list(vector, values)
    elif values is None:
        if rows is None:
            raise _refusal(vector, "it has no values")
        values = np.ones(len(rows) // ROW.itemsize, VALUE).tobytes()
    found = vector.length or length
    if rows is None and len(values) != 8 * length:
        if len(values) % 8:
            raise _refusal(vector, f"its {len(values):,} bytes are no whole number of float64 values")
        found = len(values) // 8
    if found != length:
        raise _refusal(vector, f"it has {found:,} rows, and the labels have {length:,}")
    if rows is not None and (len(values) != 2 * len(rows) or len(rows) % 4):
        raise _refusal(vector, "its rows and values differ in number")
    return rows, values, [] if levels is None and vector.categorical else levels


def ordered_rows(vector: Vector, rows: bytes, values: bytes, length: int) -> tuple[Array, Array]:
    """Return the entries of a sparse column by rising row."""
    at = np.frombuffer(rows, ROW)
    order = np.argsort(at, kind="stable")
    at = at[order]
    if len(at) and at[-1] >= length:
        raise _refusal(vector, f"row {at[-1]:,} is past the last, which is {length - 1:,}")
    if len(twice := at[1:][at[1:] == at[:-1]]):
        raise _refusal(vector, f"row {twice[0]:,} is given twice")
    return at, np.frombuffer(values, VALUE)[order]


def column_values(vector: Vector, length: int) -> Any:
    """Return a dense vector, a sparse vector, or a `Categorical` of either."""
    rows, values, levels = buffers(vector, length)
    column: Any = np.frombuffer(values, VALUE)
    if rows is not None:
        from scipy import sparse

        at, data = ordered_rows(vector, rows, values, length)
        column = sparse.csr_array((data, at.astype(np.int32), np.array([0, len(at)], np.int32)), (length,))
    return column if levels is None else Categorical(column, levels or None)


def job_length(message: Open) -> int:
    """Return the rows of a job, as its first label gives them."""
    first = message.labels[0]
    if first.rows is not None and first.length is None:
        raise _refusal(first, "a sparse label needs a length")
    values = first.values or b""
    length = first.length or (len(values) // 8 if isinstance(values, bytes) else len(values))
    if not 0 < length <= MAX_JOB_ROWS:
        raise _refusal(first, f"it has {length:,} rows, and a job has from 1 to {MAX_JOB_ROWS:,}")
    return length


def job_labels(message: Open) -> Labels:
    """Return one target vector, or a sparse 0/1 matrix."""
    from scipy import sparse

    length, names = job_length(message), [vector.name for vector in message.labels]
    if len(names) == 1:
        return Labels(column_values(message.labels[0], length), names)
    entries = []
    for vector in message.labels:
        rows, values, levels = buffers(vector, length)
        if levels is not None:
            raise _refusal(vector, "each of several labels must be 0 or 1, not categories")
        dense = np.frombuffer(values, VALUE)
        entries.append(
            (np.flatnonzero(dense), dense[dense != 0]) if rows is None else ordered_rows(vector, rows, values, length)
        )
    starts = np.cumsum([0, *(len(at) for at, _ in entries)])
    at, data = (np.concatenate(side) for side in zip(*entries, strict=True))
    return Labels(sparse.csc_array((data, at.astype(np.int64), starts), (length, len(names))), names)


def _from_list(vector: Vector, values: list[Any]) -> tuple[bytes, list[Any] | None]:
    kinds = set(map(type, values))
    if str not in kinds:
        return np.array(values, VALUE).tobytes(), vector.levels
    if kinds - {str, type(None)}:
        raise _refusal(vector, "it mixes text and numbers; write a missing value as null")
    # In a sparse column, code 0 is the category of the rows that are not listed.
    codes: dict[Any, int] = {} if vector.rows is None else {"": 0}
    numbers = [None if value is None else codes.setdefault(value, len(codes)) for value in values]
    return np.array(numbers, VALUE).tobytes(), list(codes)


def _refusal(vector: Vector, cause: str) -> MessageError:
    return MessageError(f"column {vector.name!r:.100}: {cause}")
