"""Messages to and from bytes."""

import hashlib
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

import msgspec

from streamsel.connectors.messages.schema import (
    MAX_JOB_NAME,
    MAX_MESSAGE_BYTES,
    MAX_PARTS,
    RECORD_BYTES,
    VERSION,
    Message,
    MessageError,
    Part,
)
from streamsel.limits import check_limit

type Format = Literal["json", "msgpack"]
_FAULTS = (msgspec.DecodeError, UnicodeError, RecursionError)
# The first bytes of a MessagePack map.
_MAPS = frozenset((*range(0x80, 0x90), 0xDE, 0xDF))


class _Versioned(msgspec.Struct):
    v: int


_MSGPACK, _JSON = msgspec.msgpack.Decoder(Message), msgspec.json.Decoder(Message)


def decode(data: bytes | None) -> Message:
    """Read JSON or MessagePack, or raise a `MessageError` that names the field at fault."""
    data = (data or b"").removeprefix(BOM_UTF8)
    if not data or data.isspace():
        raise MessageError("the message is empty")
    packed = data[0] in _MAPS
    try:
        message: Message = (_MSGPACK if packed else _JSON).decode(data)
    except _FAULTS as error:
        # Another version may have other fields, and then the version is the cause.
        with suppress(*_FAULTS):
            _check_version((msgspec.msgpack if packed else msgspec.json).decode(data, type=_Versioned).v)
        raise MessageError(f"malformed message: {str(error)[:300]}{_hint(data, error)}") from None
    if message.v != VERSION:
        _check_version(message.v)
    return message


def encode(message: Any, format: Format = "msgpack") -> bytes:
    return msgspec.msgpack.encode(message) if format == "msgpack" else msgspec.json.encode(message)


def in_parts(data: bytes, format: Format = "msgpack", job: str | None = None) -> Iterator[bytes]:
    """Yield an encoded message as records that a broker takes: itself, or else its parts."""
    if len(data) <= RECORD_BYTES:
        yield data
        return
    size = RECORD_BYTES if format == "msgpack" else RECORD_BYTES * 3 // 4  # JSON holds bytes as base64.
    check_limit("bytes in one message", len(data), min(MAX_MESSAGE_BYTES, size * MAX_PARTS))
    name, pieces = hashlib.sha256(data).hexdigest()[:16], chunks(data, size)
    for index, piece in enumerate(pieces):
        yield encode(Part(v=VERSION, job=job, id=name, index=index, count=len(pieces), data=piece), format)


def chunks(data: bytes, size: int) -> list[bytes]:
    """Cut bytes into pieces of at most `size`. No bytes are one empty piece."""
    return [data[start : start + size] for start in range(0, len(data) or 1, size)]


def job_name(key: bytes | None) -> str:
    """Return the job that a record's key names."""
    try:
        name = (key or b"").decode()
    except UnicodeError:
        raise MessageError("the record's key must be the job's name in UTF-8") from None
    if not 0 < len(name) <= MAX_JOB_NAME or "\0" in name:
        raise MessageError(f"the record's key must be the job's name: 1 to {MAX_JOB_NAME} characters, and no NUL")
    if name[0] == "\ufeff":  # The first line of a keyed file would open a job that only looks like the one meant.
        raise MessageError("the job's name starts with a byte order mark; save the file as UTF-8 without one")
    return name


def _hint(data: bytes, error: Exception) -> str:
    """Python's json module writes NaN and Infinity, which are not JSON."""
    place = re.search(r"^JSON is malformed.*\(byte (\d+)\)$", str(error))
    if place and data.startswith((b"NaN", b"Infinity"), int(place[1])):
        return "; JSON has no NaN or Infinity, so write a missing value as null"
    return ""


def _check_version(version: int) -> None:
    if version != VERSION:
        raise MessageError(f"unknown message version {version}; this streamsel reads version {VERSION}")
