"""CSV and TSV text as a header and cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import polars as pl

from streamsel.connectors.tables import limits
from streamsel.connectors.tables.errors import TableError, check_limit, show
from streamsel.connectors.tables.text import Chunk, count_byte

SEPARATORS = ",;\t|"
SNIFFED_LINES, SNIFFED_BYTES = 30, 1 << 14
BLOCK = 1 << 18
HOW_TO_FRAME = "--skip-rows N skips the lines above the header, and --separator sets what parts the cells"


class Guess(NamedTuple):
    """The types of columns that seem to be plain numbers, and how those spell missing and the decimal mark."""

    types: Mapping[str, type[pl.DataType]] = {}
    missing: str = "NA"
    decimal: str = "."


class Delimited:
    """The rows of a text file, under the `names` in its header.

    polars reads them. It pads a short row in silence and knows no line numbers, so whenever it fails or its cells
    do not add up, the `csv` module goes through the text, to name the line at fault or to hand it tidy rows.
    """

    def __init__(
        self, first: Chunk, later: Iterator[Chunk], separator: str | None, skip_rows: int | None, alone: bool = True
    ) -> None:
        """A file that is not `alone` in its table may have just one column."""
        self.file, self.notices = first.file, list[str]()
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE))
        self.separator = _sniff(first.text, skip_rows or 0) if separator is None else _one_byte(separator)
        self.header_line, end, header = self._header(first.text, skip_rows, alone)
        self.names = [name.strip() or f"column_{place}" for place, name in enumerate(header, 1)]
        self.unnamed = [name for name, given in zip(self.names, header, strict=True) if not given.strip()]
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise self._error(self.header_line, f"{count} columns are named {show(name)}; give each its own name")
        self._first_line, self._tidy = end + 1, False
        rest = first._replace(text=b"".join(first.text.split(b"\n", end)[end:]))
        self._body = self._original = self._gathered(chain([rest], later))

    def sample(self, rows: int) -> pl.DataFrame | None:
        """Return the first rows as text, if polars can read them as they stand."""
        with suppress(pl.exceptions.PolarsError):
            return self._parse(b"".join(islice(io.BytesIO(self._body), rows)), Guess())
        return None

    def read(self, *guesses: Guess) -> pl.DataFrame:
        """Return the rows that are not empty, in the types of the first guess that holds, or else as text."""
        for guess in (*guesses, Guess()):
            with suppress(pl.exceptions.PolarsError):
                frame = self._parse(self._body, guess)
                # polars takes a point for a decimal mark even when told of commas, and there it groups thousands.
                if guess.decimal == "," and self._outside_text(".", frame):
                    continue
                if not self._tidy and _is_blank(frame[:, -1]).any() and self._drop_empty_lines():
                    return self.read(*guesses)
                if self._tidy or self._is_regular(frame):
                    return frame
                break
        if self._tidy:
            raise self._error(None, "the rows cannot be read as CSV")
        self._body, self._tidy = self._tidied(), True
        return self.read(*guesses)

    def has_leading_zero(self) -> bool:
        """Whether any cell starts like 007. A regular expression would take longer than reading the file."""
        text, starts = np.frombuffer(self._body, np.uint8), list(f'{self.separator}\n"'.encode())
        for start in range(0, len(text), BLOCK):
            block = text[start : start + BLOCK + 2]
            before = block[:-2][(block[1:-1] == ord("0")) & (block[2:] - ord("0") < 10)]
            if np.isin(before, starts).any():
                return True
        return self._body[:1] == b"0" and self._body[1:2].isdigit()

    def line_of(self, name: str, cell: str) -> int | None:
        """Find the first line that has this cell in this column."""
        place = self.names.index(name)
        return next((line for line, row in self._rows() if row[place].strip() == cell), None)

    def line_of_row(self, row: int) -> int | None:
        """Find the line on which a row starts."""
        return next((line for line, _ in islice(self._rows(), row, None)), None)

    def later_header(self, name: str) -> int | None:
        """Find an early line that has a cell with this name."""
        rows = islice(self._split(self._original, self._first_line), SNIFFED_LINES)
        return next((line for line, _, row in rows if name.casefold() in map(str.casefold, row)), None)

    def _gathered(self, chunks: Iterator[Chunk]) -> bytes:
        body, room, separators = io.BytesIO(), limits.Room(self.file), 0
        for chunk in chunks:
            line = chunk.first_line + chunk.lines - 1
            limits.check_size(self.file, line, lines := line + 1 - self._first_line, len(self.names))
            check_limit(self.file, line, "bytes", body.tell() + body.write(chunk.text), limits.MAX_BYTES)
            separators += count_byte(chunk.text, self.separator)
            # Quotes may hold line ends or separators. A cell takes 8 bytes, and no less than a quarter of its text.
            room.check(line, max(8 * min(lines * len(self.names), separators + lines), body.tell() // 4))
        tail = body.getbuffer()[-BLOCK:].tobytes()  # Empty last lines are too common to cost a slow pass.
        body.truncate(body.tell() - max(len(tail) - len(tail.rstrip(b"\n")) - 1, 0))
        return body.getvalue()

    def _parse(self, body: bytes, guess: Guess) -> pl.DataFrame:
        return pl.read_csv(
            body,
            has_header=False,
            separator=self.separator,
            schema={name: guess.types.get(name, pl.String) for name in self.names},
            null_values=dict.fromkeys(guess.types, guess.missing) or None,
            decimal_comma=guess.decimal == ",",
        )

    def _drop_empty_lines(self) -> bool:
        """Take out the lines of only separators and spaces, unless they are in quotes. Tell if there were any."""
        body, parts, start, counted, quotes = b"\n" + self._body, [], 1, 0, 0
        for empty in re.finditer(b"\n[ %b]*+(?=\n)" % re.escape(self.separator.encode()), body):
            quotes, counted = quotes + body.count(b'"', counted, empty.start()), empty.start()
            if quotes % 2 == 0:
                parts.append(memoryview(body)[start : empty.start() + 1])
                start = empty.end() + 1
        if parts:
            self._body = b"".join([*parts, memoryview(body)[start:]])
        return bool(parts)

    def _is_regular(self, frame: pl.DataFrame) -> bool:
        """Whether no row is short or empty. Either would leave a blank in the last column."""
        if b'"' in self._body and f'{self.separator} "'.encode() in self._body:  # polars takes that quote for text.
            return False
        if (blank := _is_blank(frame[:, -1]).arg_true()).is_empty():
            return True
        for column in frame:
            if (blank := blank.filter(_is_blank(column.alias("")[blank]))).is_empty():
                break
        return blank.is_empty() and self._outside_text(self.separator, frame) == frame.height * (frame.width - 1)

    def _outside_text(self, char: str, frame: pl.DataFrame) -> int:
        """Count a character in the file, apart from those in text cells."""
        count, texts = self._body.count(char.encode()), frame.select(pl.col(pl.String)).get_columns()
        if count and texts:
            count -= int(pl.concat(texts).alias("").str.count_matches(char, literal=True).sum())
        return count

    def _tidied(self) -> bytes:
        text = io.StringIO()
        csv.writer(text, delimiter=self.separator, lineterminator="\n").writerows(row for _, row in self._rows())
        return text.getvalue().encode()

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        width = len(self.names)
        named = width - (self.names[-1] in self.unnamed)  # A header may end in a separator that the rows lack.
        for line, _, row in self._split(self._original, self._first_line):
            if len(row) < named or any(map(str.strip, row[width:])):
                cause = f"the row has {len(row):,} cell{'s' * (len(row) > 1)}, and the header on line "
                raise self._error(line, f"{cause}{self.header_line} has {width:,}; mend the row, or: {HOW_TO_FRAME}")
            yield line, [*row, ""][:width]

    def _split(self, text: bytes, first_line: int) -> Iterator[tuple[int, int, list[str]]]:
        """Yield each row that is not empty, after its first and last line."""
        lines = map(bytes.decode, io.BytesIO(text))
        reader, line = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True), first_line
        try:
            for row in reader:
                if any(map(str.strip, row)):
                    yield line, first_line + reader.line_num - 1, row
                line = first_line + reader.line_num
        except csv.Error as error:
            raise self._error(line, f'a quote is not closed at the end of its cell ({error}); write " as ""') from None

    def _header(self, text: bytes, skip_rows: int | None, alone: bool) -> tuple[int, int, list[str]]:
        skipped, title = skip_rows or 0, None
        for line, end, row in self._split(b"".join(text.split(b"\n", skipped)[skipped:]), skipped + 1):
            if any(map(str.strip, row[1:])):
                if title:
                    self.notices.append(f"the header is taken from line {line}, below {show(title[2][0])}")
                return line, end, row
            title = title or (line, end, row[:1])  # One cell cannot name both a feature and a label.
        if title is None:
            raise self._error(None, f"the file is empty{f' below line {skipped}' if skipped else ''}")
        if not alone:
            return title
        raise self._error(None, f"{self.separator!r} parts no line into cells; name the separator with --separator")

    def _error(self, line: int | None, cause: str) -> TableError:
        return TableError(self.file, line, cause)


def _sniff(text: bytes, skip_rows: int) -> str:
    lines = [line for line in text.split(b"\n", skip_rows + SNIFFED_LINES)[skip_rows:-1] if line.strip()]
    # A title or a ragged row leaves the sniffer undecided, so it is asked again further down.
    for start in range(len(lines)):
        sample = b"\n".join(lines[start:])[:SNIFFED_BYTES].decode(errors="ignore")
        with suppress(csv.Error):
            return csv.Sniffer().sniff(sample.rpartition("\n")[0] or sample, SEPARATORS).delimiter
    return ","


def _one_byte(separator: str) -> str:
    separator = "\t" if separator in ("tab", r"\t") else separator
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise ValueError(f"the separator must be one ASCII character other than a quote, or tab, not {show(separator)}")
    return separator


def _is_blank(column: pl.Series) -> pl.Series:
    column = column.alias("")  # polars takes a name such as ^a$ for a pattern.
    return column.str.strip_chars().fill_null("") == "" if column.dtype == pl.String else column.is_null()
