"""Parquet and Arrow files."""

import io
import os

import polars as pl

from streamsel.connectors.tables import limits
from streamsel.connectors.tables.errors import TableError, check_limit
from streamsel.connectors.tables.source import Source, unpacking


def read_columnar(source: Source, format: str) -> pl.DataFrame:
    """Read the whole file. Its size is checked first, from the metadata."""
    data = io.BytesIO()
    with unpacking(source.file, None):
        while block := source.stream.read(1 << 24):
            data.write(block)
            check_limit(source.file, None, "bytes", data.tell(), limits.MAX_BYTES)
            source.report()
    data.seek(0)
    try:
        if format == "parquet":
            scan = pl.scan_parquet(data)
        else:
            scan = pl.scan_ipc(data) if source.head.startswith(b"ARROW1") else pl.read_ipc_stream(data).lazy()
        limits.check_size(source.file, None, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        return scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition(os.linesep)[0]
        raise TableError(source.file, None, f"the {format.title()} data cannot be read: {cause}") from None
