"""Pieces as bytes. Arrays are little-endian and deflated, and their types and shapes follow from other fields."""

import zlib
from collections.abc import Callable, Hashable, Sequence
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from streamsel.core.names import load_name
from streamsel.core.settings import Settings, checked_settings
from streamsel.data.streams import Array

Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
SavedSettings = tuple[int | None, str, float, float | None]


class Piece(NamedTuple):
    """A piece has not changed as long as its `stamp` is equal, so one who stores it need not `make` it again."""

    stamp: Hashable
    make: Callable[[], bytes]


def decode[T](data: bytes | None, kind: type[T]) -> T:
    require(data is not None, "a piece is missing")
    try:
        return msgspec.msgpack.decode(data or b"", type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise damaged(error) from None


def pack(array: Array) -> bytes:
    return zlib.compress(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data, 1)


def unpack(data: bytes, dtype: Any, count: int) -> Array:
    little = np.dtype(dtype).newbyteorder("<")
    try:
        raw = zlib.decompressobj().decompress(data, count * little.itemsize + 1)
    except zlib.error:
        raw = b"?"
    require(len(raw) == count * little.itemsize, "an array has the wrong size")
    return np.frombuffer(raw, little).astype(dtype)


def unpack_into(data: bytes, out: Array) -> None:
    out[...] = unpack(data, out.dtype, out.size).reshape(out.shape)


def read_name(saved: Any, others: Sequence[Hashable]) -> Hashable:
    try:
        return load_name(saved, others)
    except ValueError as error:
        raise damaged(error) from None


def read_settings(saved: SavedSettings) -> Settings:
    try:
        return checked_settings(*saved)
    except ValueError as error:
        raise damaged(error) from None


def within(array: Array, least: float, most: float) -> bool:
    """NaN is within nothing."""
    return not array.size or bool(least <= array.min() and array.max() <= most)


def require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise damaged(otherwise)


def damaged(cause: object) -> ValueError:
    return ValueError(f"the saved selector is damaged: {cause}")
