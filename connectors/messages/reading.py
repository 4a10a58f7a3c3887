"""The columns of a message as arrays, checked before anything of a declared size is made."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from streamsel.connectors.messages.schema import MAX_JOB_LABELS, MAX_JOB_ROWS, MessageError, Open, Vector
from streamsel.data.classes import MOST_NUMBERED_CLASSES
from streamsel.data.scalars import EXACT
from streamsel.data.sparse import sparse_vector
from streamsel.data.streams import Array, Categorical, Labels
from streamsel.data.table import Table, check_distinct
from streamsel.data.targets import as_targets
from streamsel.data.vectors import Values, as_vector
from streamsel.limits import check_limit

VALUE, ROW = np.dtype("<f8"), np.dtype("<u4")
UNLISTED_ROWS = 10 * MOST_NUMBERED_CLASSES  # More would not change which numbers count as classes.
_ONE = np.ones(1, VALUE).tobytes()


class Packed(Struct, gc=False):
    """A column in one form: bytes, with no `rows` if it is dense. `entries` has yet to check its row numbers."""

    name: str | int | None
    rows: bytes | None
    values: bytes
    categorical: bool
    levels: list[Any] | None
    pin: bool


class Size(NamedTuple):
    """What an opening asks for. Each class of a target is one of the `labels`, and `has_gaps` if any is missing."""

    rows: int
    labels: int
    has_gaps: bool
    is_uneven: bool


def packed(vector: Vector, length: int) -> Packed:
    """Check a column of a job of `length` rows."""
    rows, values, levels = vector.rows, vector.values, vector.levels
    if isinstance(rows, list):
        rows = np.array(rows, ROW).tobytes()
    if isinstance(values, list):
        values, levels = _from_list(vector, values)
    elif values is None:
        if rows is None:
            raise refusal(vector.name, "it has no values")
        values = _ONE * (len(rows) // ROW.itemsize)
    found = vector.length or length
    if rows is None and len(values) != 8 * length:
        if len(values) % 8:
            raise refusal(vector.name, f"its {len(values):,} bytes are no whole number of float64 values")
        found = len(values) // 8
    if found != length:
        raise wrong_length(vector.name, found, length)
    if rows is not None and (len(values) != 2 * len(rows) or len(rows) % 4):
        raise refusal(vector.name, "its rows and values differ in number")
    return Packed(vector.name, rows, values, vector.categorical or levels is not None, levels, vector.pin)


def all_packed(vectors: Sequence[Vector], length: int) -> list[Packed]:
    """Like `packed` for each. Bytes of the right size have that form already, and pass with no call or copy."""
    size = 8 * length
    columns: list[Any] = [
        vector
        if type(values := vector.values) is bytes
        and vector.levels is None
        and (vector.length is None or vector.length == length)
        and (
            len(values) == size
            if (rows := vector.rows) is None
            else type(rows) is bytes and len(values) == 2 * len(rows) and not len(rows) % 4
        )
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
            raise refusal(column.name, f"row {twice[0]:,} is given twice")
    if len(at) and at[-1] >= length:
        raise refusal(column.name, f"row {at[-1]:,} is past the last, which is {length - 1:,}")
    return at, values


def column_values(vector: Vector, length: int) -> Any:
    """Return a dense vector, a sparse vector, or a `Categorical` of either."""
    return unpacked(packed(vector, length), length)


def unpacked(column: Packed, length: int) -> Any:
    values: Any
    at, values = entries(column, length)
    if at is not None:
        values = sparse_vector(at.astype(np.int32), values.copy(), length)
    return Categorical(values, column.levels or None) if column.categorical else values


def numbered(names: Sequence[Hashable], seen: int) -> Sequence[Hashable]:
    """Name each column that has no name by its place in the stream, in which `seen` came before the first."""
    if (unnamed := names.count(None)) == len(names):
        return range(seen, seen + unnamed)
    return [place if name is None else name for place, name in enumerate(names, seen)] if unnamed else names


def job_length(message: Open) -> int:
    """Return the rows of a job, as its first label gives them."""
    first = message.labels[0]
    if first.rows is not None and first.length is None:
        raise refusal(first.name, "a sparse label needs a length")
    values = first.values or b""
    length = first.length or (len(values) // 8 if isinstance(values, bytes) else len(values))
    if not 0 < length <= MAX_JOB_ROWS:
        raise refusal(first.name, f"it has {length:,} rows, and a job has from 1 to {MAX_JOB_ROWS:,}")
    return length


def job_labels(message: Open) -> Labels:
    """Return one target vector, a sparse matrix of numbers, or else the columns by name, with weights and groups."""
    length, names = job_length(message), [vector.name for vector in message.labels]
    columns = _label_columns(message)
    _width(names, columns)
    if len(names) > 1 and all(column.levels is None for column in columns):
        from scipy import sparse

        values: Any = sparse.csc_array(Table(length, columns, np.zeros(len(names), bool)).matrix)
    else:
        vectors = [column_values(vector, length) for vector in message.labels]
        values = vectors[0] if len(names) == 1 else dict(zip(names, vectors, strict=True))
    weights = message.weights and _weights(message.weights, length).dense()
    # As categories, texts such as "07" and "7" stay apart.
    groups = message.groups and _of_rows(replace(message.groups, categorical=True), length).dense()
    labels = Labels(values, names, weights, groups)
    if message.weights or message.groups:
        try:
            as_targets(labels)
        except ValueError as error:
            raise MessageError(str(error)) from None
    return labels


def job_size(message: Open) -> Size:
    """Check the labels of a job, and measure it.

    A sparse numeric target is cut into classes without most of its zeros, so it may count a class more or fewer.
    """
    length, columns = job_length(message), _label_columns(message)
    width = _width([vector.name for vector in message.labels], columns)
    weights = _weights(message.weights, length).values if message.weights else np.empty(0)
    weights = weights[weights > 0]
    has_gaps = len(columns) > 1 and any(np.isnan(column.values).any() for column in columns)
    return Size(length, width, has_gaps, bool((weights != weights[:1]).any()))


def _label_columns(message: Open) -> list[Values]:
    length = job_length(message)
    return [_of_rows(label, length) for label in message.labels]


def _of_rows(vector: Vector, length: int) -> Values:
    """Read a column of an opening."""
    if vector.name is None:
        raise MessageError("only a feature can go without a name")
    if vector.pin:
        raise refusal(vector.name, "only a feature can be pinned")
    at, values = entries(column := packed(vector, length), length)
    return Values(length, values, at, column.levels or () if column.categorical else None)


def _weights(vector: Vector, length: int) -> Values:
    if (column := _of_rows(vector, length)).levels is not None:
        raise refusal(vector.name, "weights must be numbers, not categories")
    return column


def _width(names: list[Any], columns: list[Values]) -> int:
    """Take memory in proportion to the message, not to the length that it declares."""
    try:
        check_distinct(names, "labels")
        values = np.concatenate([column.values for column in columns])
        is_binary = ((values == 0) | (values == 1)).all() and all(column.levels is None for column in columns)
        if is_binary:
            return len(names)
        short = _shortened(columns)
        targets = as_targets(Labels(dict(zip(names, short, strict=True)), names))
        check_limit("classes", len(targets.names), MAX_JOB_LABELS)
        # The last row stands for each of those that were cut off.
        implied = (columns[0].length - short[0].length) * int(targets.starts[-1] - targets.starts[-2])
        check_limit("unlisted values in sparse labels that are not 0/1", implied, MAX_JOB_ROWS)
    except ValueError as error:
        raise MessageError(str(error)) from None
    return len(targets.names)


def _shortened(columns: list[Values]) -> list[Values]:
    """Keep the rows that any sparse column lists, and after them a few of the others, which are all alike."""
    lists = [column.rows for column in columns if column.rows is not None]
    if len(lists) < len(columns):
        return columns
    listed = np.unique(np.concatenate(lists))
    length = min(columns[0].length, len(listed) + UNLISTED_ROWS)
    return [c._replace(length=length, rows=listed.searchsorted(rows)) for c, rows in zip(columns, lists, strict=True)]


def _from_list(vector: Vector, values: list[Any]) -> tuple[bytes, list[Any] | None]:
    kinds = set(map(type, values))
    if str in kinds and kinds - {str, type(None)}:
        raise refusal(vector.name, "it mixes text and numbers; write a missing value as null")
    # In a sparse column, code 0 is the category of the rows that are not listed.
    is_sparse, is_text = vector.rows is not None, str in kinds
    try:
        if is_text and (is_sparse or vector.categorical or vector.levels is not None):
            column = as_vector(Categorical([""] * is_sparse + values))
            return column.values[is_sparse:].tobytes(), list(column.levels or ())
        if not is_text:
            numbers = np.array(values, VALUE)
            if is_sparse or vector.levels or int not in kinds or not (np.abs(numbers) >= EXACT).any():
                return numbers.tobytes(), vector.levels
        column = as_vector(values)
    except (ValueError, OverflowError) as error:
        raise refusal(vector.name, str(error)) from None
    return column.values.astype(VALUE).tobytes(), vector.levels if column.levels is None else list(column.levels)


def refusal(name: str | int | None, cause: str) -> MessageError:
    return MessageError(f"column {name!r:.100}: {cause}")


def wrong_length(name: str | int | None, found: int, length: int) -> MessageError:
    return refusal(name, f"it has {found:,} rows, and the labels have {length:,}")
