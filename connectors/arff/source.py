"""A file or standard input, compressed or not, as chunks of whole lines."""

import bz2
import gzip
import io
import lzma
import os
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO, NamedTuple, TextIO

from streamsel.connectors.arff import limits
from streamsel.connectors.arff.errors import ArffError, show

type FilePath = str | os.PathLike[str]
type Progress = Callable[[int, int | None], object]

CHUNK = 1 << 19
DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
ARCHIVES = b"PK\x03\x04", b"Rar!", b"7z\xbc\xaf", b"\x28\xb5\x2f\xfd"


class Chunk(NamedTuple):
    """Whole lines in UTF-8, each ending in a line feed."""

    file: str
    first_line: int
    lines: int
    text: bytes

    def error(self, position: int, cause: str) -> ArffError:
        """Blame the line that holds a byte."""
        return ArffError(self.file, self.first_line + self.text.count(b"\n", 0, position), cause)


class _Tap(io.RawIOBase):
    """Shows a stream's first bytes without seeking, which pipes cannot do, and reports progress."""

    def __init__(self, stream: BinaryIO, total: int | None, progress: Progress | None) -> None:
        self.head = stream.read(6)
        self._stream, self._total, self._progress = stream, total, progress
        self._done = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.head[self._done : self._done + len(buffer)] or self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self._done += len(data)
        return len(data)

    def report(self) -> None:
        if self._progress:
            self._progress(self._done, self._total)


def display_name(path: FilePath) -> str:
    """What messages call the file."""
    return "<stdin>" if path == "-" else os.fspath(path)


@contextmanager
def open_chunks(path: FilePath, encoding: str | None, progress: Progress | None) -> Iterator[Iterator[Chunk]]:
    """Open `path`, or standard input for "-". Compression is told by content, not by name."""
    file = display_name(path)
    with ExitStack() as stack:
        if path == "-":
            tap = _Tap(sys.stdin.buffer, None, progress)
        else:
            raw = stack.enter_context(open(path, "rb"))
            status = os.fstat(raw.fileno())
            tap = _Tap(raw, status.st_size if stat.S_ISREG(status.st_mode) else None, progress)
        if tap.head.startswith(ARCHIVES):
            raise ArffError(file, None, "it is packed with zip, rar, 7z or zstd; unpack it, or use gzip, bzip2 or xz")
        stream: Any = io.BufferedReader(tap)
        for magic, decompress in DECOMPRESSORS.items():
            if tap.head.startswith(magic):
                stream = stack.enter_context(decompress(stream))
        try:
            # Undecodable bytes pass as surrogates, so that the line that holds them can be named.
            text = io.TextIOWrapper(stream, encoding or "utf-8", errors="surrogateescape")
        except LookupError, ValueError:
            raise ArffError(file, None, f"unknown text encoding {show(str(encoding))}") from None
        yield _chunks(text, file, tap.report)


def _chunks(stream: TextIO, file: str, report: Callable[[], None]) -> Iterator[Chunk]:
    line = 1
    while text := _read_lines(stream, file, line):
        if line == 1:
            text = text.removeprefix("\ufeff")
        try:
            data = text.encode()
        except UnicodeEncodeError as error:
            raise _undecodable(stream, file, line + text.count("\n", 0, error.start)) from None
        report()
        chunk = Chunk(file, line, data.count(b"\n"), data)
        yield chunk
        line += chunk.lines
    report()


def _read_lines(stream: TextIO, file: str, line: int) -> str:
    try:
        text = stream.read(CHUNK)
        rest = stream.readline(limits.MAX_LINE + 1)
    except UnicodeError:
        raise _undecodable(stream, file, line) from None
    except EOFError:
        raise ArffError(file, line, "the compressed data is cut short, at or after this line") from None
    except (OSError, zlib.error, lzma.LZMAError) as error:
        if getattr(error, "errno", None):  # The disk's fault, not the content's.
            raise
        raise ArffError(file, line, f"the compressed data is corrupt, at or after this line: {error}") from None
    if len(text) - (text.rfind("\n") + 1) + len(rest) - rest.endswith("\n") > limits.MAX_LINE:
        cause = f"the line is longer than the limit of {limits.MAX_LINE:,} characters"
        raise ArffError(file, line + text.count("\n"), cause)
    text += rest
    return text + "\n" if text and not text.endswith("\n") else text


def _undecodable(stream: TextIO, file: str, line: int) -> ArffError:
    advice = "name its encoding with --encoding (encoding= in Python), such as cp1252, gbk or utf-16"
    return ArffError(file, line, f"the text is not valid {stream.encoding}; {advice}")
