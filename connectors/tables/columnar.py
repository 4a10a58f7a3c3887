"""Parquet and Arrow files."""

import io
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl

from streamsel.connectors.tables import limits
from streamsel.connectors.tables.errors import TableError, check_limit
from streamsel.connectors.tables.sheets import Sheet
from streamsel.connectors.tables.source import Source, unpacking
from streamsel.data.lazy import select


def read_columnar(source: Source, format: str) -> pl.DataFrame:
    """Read the whole file. Its shape is checked first, since a few bytes can stand for any number of cells."""
    data = _unpacked(source)
    with _decoding(source.file, format):
        if format == "arrow" and not source.head.startswith(b"ARROW1"):
            # A stream has no footer, so its first column tells the rows.
            schema = pl.read_ipc_stream(data, n_rows=0).schema
            _check_shape(source.file, pl.read_ipc_stream(data, columns=[0]).height if schema else 0, schema)
            return pl.read_ipc_stream(data)
        scan = pl.scan_parquet(data) if format == "parquet" else pl.scan_ipc(data)
        _check_shape(source.file, scan.select(pl.len()).collect().item(), scan.collect_schema())
        return scan.collect()


def _unpacked(source: Source) -> bytes:
    data, room = io.BytesIO(), limits.Room(source.file)
    with unpacking(source.file, None):
        while block := source.stream.read(1 << 24):
            check_limit(source.file, None, "bytes", data.tell() + data.write(block), limits.MAX_BYTES)
            room.check(None, data.tell() // 4)
            source.report()
    return data.getvalue()


def _check_shape(file: str, rows: int, schema: pl.Schema) -> None:
    """polars ends the process if it cannot allocate."""
    limits.check_size(file, None, rows, len(schema))
    counts = Counter(schema.values())
    # A truth value takes a bit, so eight rows are measured.
    eight = sum(count * pl.Series(dtype=dtype).clear(8).estimated_size() for dtype, count in counts.items())
    limits.Room(file).check(None, rows * int(eight) // 8)


class Parquet(Sheet):
    """A Parquet file on disk. Its footer is parsed once, and its columns when they are asked for."""

    is_lazy = True

    def __init__(self, file: str, path: str) -> None:
        self._path, self._stamp = path, _stamp(path)
        # polars keeps the footer with the lazy frame.
        self._scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        with _decoding(file, "parquet"):
            self.schema = dict(self._scan.collect_schema())
            self.rows = self._scan.select(pl.len()).collect().item()
        super().__init__(file, "parquet", list(self.schema))
        check_limit(file, None, "columns", len(self.names), limits.MAX_COLUMNS)
        self._places = {name: at for at, name in enumerate(self.names)}

    def prepare(self, inputs: Sequence[str], labels: Sequence[str]) -> None:
        pass

    def cells(self, names: list[str]) -> pl.DataFrame:
        try:
            with _decoding(self.file, "parquet"):
                return select(self._scan, [self._places[name] for name in names])
        finally:
            if _stamp(self._path) != self._stamp:
                raise TableError(self.file, None, "it changed while it was being read")

    def only(self, names: list[str]) -> Sheet:
        return _Elsewhere(self.file, self._path, self._stamp[0])


class _Elsewhere(Sheet):
    """Where a Parquet file is, for another process to open."""

    def __init__(self, file: str, path: str, size: int) -> None:
        super().__init__(file, "parquet", [])
        self._path, self._size = path, size
        self._opened: Parquet | None = None

    def prepare(self, inputs: Sequence[str], labels: Sequence[str]) -> None:
        pass

    def cells(self, names: list[str]) -> pl.DataFrame:
        if self._opened is None:
            if not os.path.isfile(self._path) or _stamp(self._path)[0] != self._size:
                raise TableError(self.file, None, f"a worker finds no such file, or another one, at {self._path}")
            self._opened = Parquet(self.file, self._path)
        return self._opened.cells(names)


def _stamp(path: str) -> tuple[Any, ...]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


@contextmanager
def _decoding(file: str, format: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition(os.linesep)[0]
        raise TableError(file, None, f"the {format.title()} data cannot be read: {cause}") from None
