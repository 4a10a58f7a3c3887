"""The columns of a message as arrays, checked before anything of a declared size is made."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from streamsel.connectors.messages.schema import MAX_JOB_LABELS, MAX_JOB_ROWS, MessageError, Open, Vector
from streamsel.data.sparse import sparse_vector
from streamsel.data.streams import Array, Categorical, Labels

VALUE, ROW = np.dtype("<f8"), np.dtype("<u4")
_ONE = np.ones(1, VALUE).tobytes()


class Packed(Struct, gc=False):
    """A column in one form: bytes, with no `rows` if it is dense. `entries` has yet to check its row numbers."""

    name: str | int
    rows: bytes | None
    values: bytes
    categorical: bool
    levels: list[Any] | None


def packed(vector: Vector, length: int) -> Packed:
    """Check a column of a job of `length` rows."""
    rows, values, levels = vector.rows, vector.values, vector.levels
    if isinstance(rows, list):
        rows = np.array(rows, ROW).tobytes()
    if isinstance(values, list):
        values, levels = _from_list(vector, values)
    elif values is None:
        if rows is None:
            raise _refusal(vector, "it has no values")
        values = _ONE * (len(rows) // ROW.itemsize)
    found = vector.length or length
    if rows is None and len(values) != 8 * length:
        if len(values) % 8:
            raise _refusal(vector, f"its {len(values):,} bytes are no whole number of float64 values")
        found = len(values) // 8
    if found != length:
        raise _refusal(vector, f"it has {found:,} rows, and the labels have {length:,}")
    if rows is not None and (len(values) != 2 * len(rows) or len(rows) % 4):
        raise _refusal(vector, "its rows and values differ in number")
    return Packed(vector.name, rows, values, vector.categorical or levels is not None, levels)


def all_packed(vectors: Sequence[Vector], length: int) -> list[Packed]:
    """Like `packed` for each. Dense bytes of the right size have that form already, and pass with no call or copy."""
    size = 8 * length
    columns: list[Any] = [
        vector
        if vector.rows is None
        and vector.length is None
        and vector.levels is None
        and type(vector.values) is bytes
        and len(vector.values) == size
        else packed(vector, length)
        for vector in vectors
    ]
    return columns


def entries(column: Packed, length: int) -> tuple[Array | None, Array]:
    """Return the rising rows, if the column is sparse, and the values."""
    values = np.frombuffer(column.values, VALUE)
    if column.rows is None:
        return None, values
    at = np.frombuffer(column.rows, ROW)
    if np.count_nonzero(at[1:] <= at[:-1]):
        order = np.argsort(at, kind="stable")
        at, values = at[order], values[order]
        if len(twice := at[1:][at[1:] == at[:-1]]):
            raise _refusal(column, f"row {twice[0]:,} is given twice")
    if len(at) and at[-1] >= length:
        raise _refusal(column, f"row {at[-1]:,} is past the last, which is {length - 1:,}")
    return at, values


def column_values(vector: Vector, length: int) -> Any:
    """Return a dense vector, a sparse vector, or a `Categorical` of either."""
    column = packed(vector, length)
    values: Any
    at, values = entries(column, length)
    if at is not None:
        values = sparse_vector(at.astype(np.int32), values.copy(), length)
    return Categorical(values, column.levels or None) if column.categorical else values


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


def job_width(message: Open) -> int:
    """Return the labels of a job. Each class of a single categorical target makes one."""
    if len(message.labels) > 1 or not (target := packed(message.labels[0], length := job_length(message))).categorical:
        return len(message.labels)
    codes = np.frombuffer(target.values, VALUE)
    classes = np.union1d(codes[~np.isnan(codes)], [0] if len(codes) < length else [])
    if len(classes) > MAX_JOB_LABELS:
        raise _refusal(target, f"it has {len(classes):,} classes, and the limit is {MAX_JOB_LABELS:,}")
    if target.levels and not np.isin(classes, np.arange(len(target.levels))).all():
        raise _refusal(target, f"it has {len(target.levels):,} levels, and a code that is none of them")
    return len(classes)


def job_labels(message: Open) -> Labels:
    """Return one target vector, or a sparse 0/1 matrix."""
    from scipy import sparse

    length, names = job_length(message), [vector.name for vector in message.labels]
    if len(names) == 1:
        job_width(message)
        return Labels(column_values(message.labels[0], length), names)
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise MessageError(f"{count} labels are named {name!r:.100}")
    cells = [_label_cells(packed(vector, length), length) for vector in message.labels]
    starts = np.cumsum([0, *(len(at) for at, _ in cells)])
    at, data = (np.concatenate(side) for side in zip(*cells, strict=True))
    return Labels(sparse.csc_array((data, at.astype(np.int64), starts), (length, len(names))), names)


def _label_cells(label: Packed, length: int) -> tuple[Array, Array]:
    if label.categorical:
        raise _refusal(label, "each of several labels must be 0 or 1, not categories")
    rows, values = entries(label, length)
    at = np.flatnonzero(values)
    rows, values = at if rows is None else rows[at], values[at]
    if len(wrong := np.flatnonzero((values != 1) & ~np.isnan(values))):
        raise _refusal(label, f"it is {values[wrong[0]]} in row {rows[wrong[0]]:,}; labels must be 0 or 1")
    return rows, values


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


def _refusal(vector: Vector | Packed, cause: str) -> MessageError:
    return MessageError(f"column {vector.name!r:.100}: {cause}")
