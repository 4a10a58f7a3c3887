"""Opening files as sheets, in whichever format they are."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from streamsel.connectors.tables import limits
from streamsel.connectors.tables.errors import TableError, check_limit
from streamsel.connectors.tables.folders import is_many, list_files
from streamsel.connectors.tables.formats import KNOWN, FilePath, split_name
from streamsel.connectors.tables.source import Progress, Source, open_source
from streamsel.connectors.tables.text import HOW_TO_DECODE, Chunk, read_chunks

if TYPE_CHECKING:
    from streamsel.connectors.tables.sheets import Sheet

_COLUMNAR = {b"PAR1": "parquet", b"ARROW1": "arrow", b"\xff\xff\xff\xff": "arrow"}
_ARFF = re.compile(rb"(?i)(?:\s|%[^\n]*+)*+@relation")
_OTHER_TEXT = re.compile(rb"\s*(?:(?P<JSON>\{\s*\"|\[\s*[{\[])|(?P<markup><(?:\?xml|!|(?i:html|table))))")


class Opened(NamedTuple):
    """A file whose `format` is known, or is None for CSV or TSV. Text goes on with `rest` after `first`."""

    path: FilePath
    source: Source
    format: str | None
    first: Chunk
    rest: Iterator[Chunk]

    @property
    def chunks(self) -> Iterator[Chunk]:
        return chain([self.first], self.rest)


@dataclass
class Opener:
    """How to read files, as `read_table` is told. `roles` are the columns that describe the rows.

    `alone` says that one table must hold both the features and the labels.
    """

    roles: Mapping[str, str | None] = field(default_factory=dict)
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    date_format: str | None = None
    missing: Iterable[str] | None = None
    progress: Progress | None = None
    alone: bool = True
    met_text: bool = False

    def __post_init__(self) -> None:
        if self.missing is not None:
            self.missing = [self.missing] if isinstance(self.missing, str) else list(self.missing)

    @contextmanager
    def open(self, path: FilePath) -> Iterator[Opened]:
        with open_source(path, self.progress) as source:
            format = next((name for magic, name in _COLUMNAR.items() if source.head.startswith(magic)), None)
            chunks = read_chunks(source, self.encoding)
            first = Chunk(source.file, 1, 0, b"") if format else _first_chunk(source, chunks, self.encoding)
            if not format and (_ARFF.match(first.text) or split_name(path)[1] == ".arff"):
                format = "arff"
            self.met_text |= format is None
            yield Opened(path, source, format, first, chunks)

    def check_options(self, file: str) -> None:
        """Refuse the options for CSV if no file is."""
        given = self.separator, self.decimal, self.skip_rows, self.date_format, self.missing
        if not self.met_text and any(option is not None for option in given):
            options = "--separator, --decimal, --skip-rows, --date-format and --missing"
            raise TableError(file, None, f"it is not CSV or TSV, which {options} are for")

    def sheet(self, opened: Opened) -> Sheet:
        from streamsel.connectors.tables import columnar, delimited, sheets, spelling

        path, source, format, first, rest = opened
        if format == "arff":
            from streamsel.connectors.tables.attributes import arff_sheet

            return arff_sheet(source.file, path, opened.chunks, self.roles)
        if format == "parquet" and source.size:
            return columnar.Parquet(source.file, os.path.abspath(path))
        check_limit(source.file, None, "bytes", source.size or 0, limits.MAX_BYTES)
        if format:
            return sheets.Loaded(source.file, format, columnar.read_columnar(source, format))
        spelled = spelling.Spelling(self.decimal, self.date_format, None if self.missing is None else [*self.missing])
        return sheets.Text(delimited.Delimited(first, rest, self.separator, self.skip_rows, self.alone), spelled)

    def table(self, path: FilePath) -> Sheet:
        """Open a file, a folder or a pattern."""
        if not is_many(path):
            return self._file(path)
        from streamsel.connectors.tables.stacked import Stacked

        listing = list_files(path)
        return Stacked(os.fspath(path), listing, [self._file(file) for file in listing.files])

    def tables(self, paths: Sequence[FilePath]) -> Sheet:
        """Open tables that lie side by side."""
        from streamsel.connectors.tables.joined import Joined

        sheets = [self.table(path) for path in paths]
        return sheets[0] if len(sheets) == 1 else Joined(sheets, self.roles.get("key"))

    def _file(self, path: FilePath) -> Sheet:
        with self.open(path) as opened:
            return self.sheet(opened)


def _first_chunk(source: Source, chunks: Iterator[Chunk], encoding: str | None) -> Chunk:
    """Refuse by name what is no table, before it is taken for a broken one."""
    file = source.file
    if b"\0" in source.head and not encoding:
        raise TableError(file, None, f"the format is unknown, and none of {KNOWN}; if it is text, {HOW_TO_DECODE}")
    first = next(chunks, Chunk(file, 1, 0, b""))
    if other := _OTHER_TEXT.match(first.text):
        raise TableError(file, None, f"it is {'JSON' if other['JSON'] else 'XML or HTML'}; the formats are {KNOWN}")
    return first
