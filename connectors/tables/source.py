"""Files and the standard streams as bytes, compressed or not."""

import bz2
import gzip
import io
import lzma
import os
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any, BinaryIO, NamedTuple

from streamsel.connectors.tables.errors import TableError
from streamsel.connectors.tables.formats import WORKBOOKS, FilePath, split_name
from streamsel.files import atomic_write

type Progress = Callable[[int, int | None], object]

HEAD = 128
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_COMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    # Without a name or a time, the same data gives the same bytes.
    ".gz": lambda file: gzip.GzipFile("", "wb", 6, file, mtime=0),
    ".bz2": partial(bz2.open, mode="wb"),
    ".xz": partial(lzma.open, mode="wb"),
    ".zst": partial(zstd.open, mode="wb", options={zstd.CompressionParameter.checksum_flag: 1}),
}
_ARCHIVES = b"PK\x03\x04", b"Rar!", b"7z\xbc\xaf"
_WORKBOOK_MARKS = b"\xd0\xcf\x11\xe0", b"[Content_Types].xml", b"docProps/", b"xl/w", b"opendocument.spreadsheet"


class Source(NamedTuple):
    """An open file: what messages call it, its unpacked bytes, the first of them, and a call that reports progress.

    It has a `size` if it is on disk and not compressed, so that any part of it can be read.
    """

    file: str
    stream: BinaryIO
    head: bytes
    report: Callable[[], None]
    size: int | None


class _Tap(io.RawIOBase):
    """Shows a stream's first bytes without seeking, which pipes cannot do, and counts those read."""

    def __init__(self, stream: BinaryIO) -> None:
        self.head, self.done, self._stream = stream.read(HEAD), 0, stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.head[self.done : self.done + len(buffer)] or self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self.done += len(data)
        return len(data)


@contextmanager
def open_source(path: FilePath, progress: Progress | None = None) -> Iterator[Source]:
    """Open `path`, or standard input for "-". Compression is told by content, not by name."""
    file = "<stdin>" if path == "-" else os.fspath(path)
    with ExitStack() as stack:
        raw, total = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb")), None
        if path != "-" and stat.S_ISREG((status := os.fstat(raw.fileno())).st_mode):
            total = status.st_size
        tap = packed = _Tap(raw)
        for magic, decompress in _DECOMPRESSORS.items():
            if packed.head.startswith(magic):
                with unpacking(file, 1):
                    tap = _Tap(stack.enter_context(decompress(io.BufferedReader(packed))))
        if tap.head.startswith((*_ARCHIVES, _WORKBOOK_MARKS[0])):
            if split_name(path)[1] in WORKBOOKS or any(mark in tap.head for mark in _WORKBOOK_MARKS):
                raise TableError(file, None, "it is a workbook; save the sheet as CSV")
            raise TableError(file, None, "it is packed with zip, rar or 7z; unpack it, or use gzip, bzip2, xz or zstd")

        def report() -> None:
            if progress:
                progress(packed.done, total)

        yield Source(file, io.BufferedReader(tap), tap.head, report, total if tap is packed else None)


@contextmanager
def unpacking(file: str, line: int | None) -> Iterator[None]:
    """Blame the file for what a decompressor raises."""
    place = ", at or after this line" if line else ""
    try:
        yield
    except EOFError:
        raise TableError(file, line, f"the compressed data is cut short{place}") from None
    except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        if getattr(error, "errno", None):  # The disk's fault, not the content's.
            raise
        raise TableError(file, line, f"the compressed data is corrupt{place}: {error}") from None


@contextmanager
def open_output(path: FilePath) -> Iterator[BinaryIO]:
    """Yield standard output for "-", or a file that appears whole or not at all, compressed as its name says."""
    if path == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with atomic_write(path) as file, _COMPRESSORS.get(split_name(path)[2], nullcontext)(file) as stream:
        yield stream
