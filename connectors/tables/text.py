"""A text file as chunks of whole lines."""

import io
from collections.abc import Iterator
from typing import NamedTuple, TextIO

import numpy as np

from streamsel.connectors.tables import limits
from streamsel.connectors.tables.errors import TableError, show
from streamsel.connectors.tables.source import Source, unpacking

CHUNK = 1 << 19
HOW_TO_DECODE = "name its encoding with --encoding (encoding= in Python), such as cp1252, gbk or utf-16"


class Chunk(NamedTuple):
    """Whole lines in UTF-8, each ending in a line feed."""

    file: str
    first_line: int
    lines: int
    text: bytes

    def error(self, position: int, cause: str) -> TableError:
        """Blame the line that holds a byte."""
        return TableError(self.file, self.first_line + self.text.count(b"\n", 0, position), cause)


def read_chunks(source: Source, encoding: str | None) -> Iterator[Chunk]:
    """Decode a file, without its byte order mark and whatever its line endings."""
    file, report = source.file, source.report
    try:
        # Undecodable bytes pass as surrogates, so that the line that holds them can be named.
        stream = io.TextIOWrapper(source.stream, encoding or "utf-8", errors="surrogateescape")
    except LookupError, ValueError:
        raise TableError(file, None, f"unknown text encoding {show(str(encoding))}") from None
    line = 1
    while text := _read_lines(stream, file, line):
        if line == 1:
            text = text.removeprefix("\ufeff")
        try:
            data = text.encode()
        except UnicodeEncodeError as error:
            raise _undecodable(stream, file, line + text.count("\n", 0, error.start)) from None
        report()
        chunk = Chunk(file, line, count_byte(data, "\n"), data)
        yield chunk
        line += chunk.lines
    report()


def count_byte(data: bytes, char: str) -> int:
    """Ten times as fast as bytes.count."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(char)))


def _read_lines(stream: TextIO, file: str, line: int) -> str:
    try:
        with unpacking(file, line):
            text = stream.read(CHUNK)
            rest = stream.readline(limits.MAX_LINE + 1)
    except UnicodeError:
        raise _undecodable(stream, file, line) from None
    if len(text) - (text.rfind("\n") + 1) + len(rest) - rest.endswith("\n") > limits.MAX_LINE:
        cause = f"the line is longer than the limit of {limits.MAX_LINE:,} characters"
        raise TableError(file, line + text.count("\n"), cause)
    text += rest
    return text + "\n" if text and not text.endswith("\n") else text


def _undecodable(stream: TextIO, file: str, line: int) -> TableError:
    return TableError(file, line, f"the text is not valid {stream.encoding}; {HOW_TO_DECODE}")
