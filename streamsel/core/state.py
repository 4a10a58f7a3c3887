"""The saved form of a selector: named pieces, each of which changes at its own pace.

A file is a signature, a format version, a checksum, and a MessagePack map of the pieces.
"""

import struct
import zlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from streamsel.core.counting import PackedLabels
from streamsel.core.decisions import KEPT, OUTCOMES, Outcome
from streamsel.core.loop import RELEVANT, SEEN
from streamsel.core.members import Member, Members
from streamsel.core.names import dump_name, load_name
from streamsel.core.settings import checked_settings
from streamsel.data.index import RowIndex
from streamsel.data.streams import Array
from streamsel.data.targets import Targets
from streamsel.limits import MAX_K, MAX_LABELS, MAX_ROWS

SIGNATURE = b"streamsel selector\n"
SLOT_STEP = 32
VERSION = 1
HEADER = struct.Struct(f"<{len(SIGNATURE)}sHI")

Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


class SavedLabels(msgspec.Struct):
    names: Annotated[list[Any], msgspec.Meta(min_length=1, max_length=MAX_LABELS)]
    rows: Annotated[int, msgspec.Meta(ge=1, le=MAX_ROWS)]
    complete: bytes
    sizes: bytes
    indices: bytes
    weights: bytes
    index: str | None


class SavedCounters(msgspec.Struct):
    version: int
    settings: tuple[int | None, str, float, float | None]
    seen: Count
    relevant: Count
    counts: dict[Outcome, Count]


class SavedMembers(msgspec.Struct):
    """`members` has the name, slot and reason of each.

    Arrays are little-endian and deflated. Their types and shapes follow from the other fields.
    """

    slots: Annotated[int, msgspec.Meta(ge=SLOT_STEP, le=MAX_K + SLOT_STEP)]
    members: list[tuple[Any, Count, str]]
    arrays: dict[str, bytes]


class Piece(NamedTuple):
    """A piece has not changed as long as its `stamp` is equal, so one who stores it need not `make` it again."""

    stamp: Hashable
    make: Callable[[], bytes]


def pieces(labels: Targets, members: Members, others: list[Hashable] | None = None) -> dict[str, Piece]:
    """Return the state by name: the labels, the counters, the members, and each member's column."""
    arrays, arrivals = members.arrays(), members.slots.arrivals
    columns, entries = arrays.pop("columns"), int(members.outcomes[: len(KEPT)].sum())
    return {
        "labels": Piece(None, partial(_dump_labels, labels, members.target.weights, others)),
        "counters": Piece(members.outcomes.tobytes(), partial(_dump_counters, members)),
        "members": Piece((entries, arrivals.tobytes()), partial(_dump_members, members, arrays, others)),
        **{f"column {m.slot}": Piece(m.arrival, partial(_pack, columns[m.slot])) for m in members.by_name.values()},
    }


def join(saved: Mapping[str, bytes], others: Sequence[Hashable] = ()) -> tuple[Targets, Members]:
    """Build the state from its pieces."""
    counters = _decode(saved.get("counters", b""), SavedCounters)
    _check_version(counters.version)
    labels, weights = _read_labels(_decode(saved.get("labels", b""), SavedLabels), others)
    return labels, _read_members(saved, counters, PackedLabels.of(labels, weights), others)


def dump(labels: Targets, members: Members, others: list[Hashable] | None = None) -> bytes:
    body = msgspec.msgpack.encode({name: piece.make() for name, piece in pieces(labels, members, others).items()})
    return HEADER.pack(SIGNATURE, VERSION, zlib.crc32(body)) + body


def load(data: bytes, others: Sequence[Hashable] = ()) -> tuple[Targets, Members]:
    if len(data) < HEADER.size or not data.startswith(SIGNATURE):
        raise ValueError("not a saved selector")
    _, version, checksum = HEADER.unpack_from(data)
    _check_version(version)
    body = data[HEADER.size :]
    _require(zlib.crc32(body) == checksum, "its checksum is wrong")
    return join(_decode(body, dict[str, bytes]), others)


def _dump_labels(labels: Targets, weights: Array, others: list[Hashable] | None) -> bytes:
    complete = np.full(labels.rows, labels.kept is None)
    if labels.kept is not None:
        complete[labels.kept] = True
    arrays = _pack(complete), _pack(np.diff(labels.starts).astype(np.uint16)), _pack(labels.indices), _pack(weights)
    names = [_label_name(name, others) for name in labels.names]
    return msgspec.msgpack.encode(SavedLabels(names, labels.rows, *arrays, labels.index.digest))


def _dump_counters(members: Members) -> bytes:
    counts = dict(zip(OUTCOMES, members.outcomes.tolist(), strict=True))
    relevant = int(members.tally[RELEVANT])
    return msgspec.msgpack.encode(SavedCounters(VERSION, members.settings, members.seen, relevant, counts))


def _dump_members(members: Members, arrays: dict[str, Array], others: list[Hashable] | None) -> bytes:
    arrivals = members.slots.arrivals
    if sorted(arrivals[arrivals > 0].tolist()) != [member.arrival for member in members.by_name.values()]:
        raise ValueError("cannot save a selector that was interrupted while its members were changing")
    listed = [(dump_name(name, others), member.slot, member.reason) for name, member in members.by_name.items()]
    packed = {name: _pack(array) for name, array in arrays.items()}
    return msgspec.msgpack.encode(SavedMembers(len(arrivals), listed, packed))


def _check_version(version: int) -> None:
    if version != VERSION:
        raise ValueError(f"saved in format {version}, and this streamsel reads format {VERSION}; upgrade it")


def _decode[T](data: bytes, kind: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise _damaged(error) from None


def _read_labels(labels: SavedLabels, others: Sequence[Hashable]) -> tuple[Targets, Array]:
    """Return the labels and their weights. The kernels trust indices, so each is checked here."""
    count = len(labels.names)
    kept = np.flatnonzero(_unpack(labels.complete, np.uint8, labels.rows))
    sizes = _unpack(labels.sizes, np.uint16, len(kept)).astype(np.int64)
    starts = np.concatenate(([0], sizes.cumsum()))
    indices = _unpack(labels.indices, np.uint16, int(starts[-1]))
    cells = np.repeat(np.arange(len(kept)) * count, sizes) + indices
    _require(
        len(kept) > 0 and (indices < count).all() and (np.diff(cells) > 0).all(),
        "its labels are out of range",
    )
    weights = _unpack(labels.weights, np.float64, count)
    _require(((weights >= 0) & (weights <= 1 + 1e-9)).all(), "its label weights are out of range")
    names = [_name(name, others) for name in labels.names]
    index = RowIndex(digest=labels.index)
    return Targets(starts, indices, names, labels.rows, kept if len(kept) < labels.rows else None, index), weights


def _read_members(
    stored: Mapping[str, bytes], counters: SavedCounters, target: PackedLabels, others: Sequence[Hashable]
) -> Members:
    saved = _decode(stored.get("members", b""), SavedMembers)
    try:
        settings = checked_settings(*counters.settings)
    except ValueError as error:
        raise _damaged(error) from None
    members = Members(target, settings, saved.slots)
    members.tally[SEEN], members.tally[RELEVANT] = counters.seen, counters.relevant
    members.outcomes[:] = [counters.counts.get(outcome, 0) for outcome in OUTCOMES]
    arrays = members.arrays()
    columns = arrays.pop("columns")
    for name, array in arrays.items():
        array[...] = _unpack(saved.arrays.get(name, b""), array.dtype, array.size).reshape(array.shape)
    arrivals, relevance, information = members.slots
    slots = [slot for slot in np.argsort(arrivals).tolist() if arrivals[slot]]
    _require([slot for _, slot, _ in saved.members] == slots, "its members are not in their slots")
    for slot in slots:
        columns[slot] = _unpack(stored.get(f"column {slot}", b""), columns.dtype, columns.shape[1])
    by_name = {_name(name, others): Member(slot, int(arrivals[slot]), reason) for name, slot, reason in saved.members}
    distinct = len(by_name) == len({member.arrival for member in by_name.values()}) == len(slots)
    within = len(slots) <= (members.settings.k or MAX_K) and ((arrivals >= 0) & (arrivals <= counters.seen)).all()
    finite = all((np.abs(array) < 100).all() for array in (relevance, information))
    # Among negative worths the loop would find no weakest member, and take -1 for a slot.
    ranked = (relevance >= 0).all() and (arrays.get("losses", relevance) >= 0).all()
    _require(distinct and within and finite and ranked, "its members do not add up")
    _require(members.rule.is_sound(arrivals > 0), "its members' arrays do not agree")
    members.restore(by_name)
    return members


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise _damaged(otherwise)


def _damaged(cause: object) -> ValueError:
    return ValueError(f"the saved selector is damaged: {cause}")


def _label_name(name: Hashable, others: list[Hashable] | None) -> Any:
    """A class may be any value. Nothing is looked up by a label's name, so its text will do."""
    try:
        return dump_name(name, others)
    except ValueError:
        return str(name)


def _name(saved: Any, others: Sequence[Hashable]) -> Hashable:
    try:
        return load_name(saved, others)
    except ValueError as error:
        raise _damaged(error) from None


def _pack(array: Array) -> bytes:
    return zlib.compress(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data, 1)


def _unpack(data: bytes, dtype: Any, count: int) -> Array:
    little = np.dtype(dtype).newbyteorder("<")
    try:
        raw = zlib.decompressobj().decompress(data, count * little.itemsize + 1)
    except zlib.error:
        raw = b"?"
    _require(len(raw) == count * little.itemsize, "an array has the wrong size")
    return np.frombuffer(raw, little).astype(dtype)
