"""ARFF attributes as the columns of a polars frame, and back."""

from collections.abc import Iterator

import polars as pl

from streamsel.connectors.arff.header import Type
from streamsel.connectors.arff.words import quote
from streamsel.data.streams import Array

BATCH_ROWS = 1 << 12


def to_column(values: Array, declared: Type) -> pl.Series:
    """Return nominal values as their words, and whole numbers as integers, so that 1 is not written 1.0."""
    column = pl.Series("", values, pl.Float64, nan_to_null=True)
    if declared.levels:
        return pl.Series("", declared.levels, pl.Enum(declared.levels)).gather(column.cast(pl.UInt32))
    whole = ((column == column.round()) & (column.abs() <= 2**53)).all()
    return column.cast(pl.Int64) if whole else column


def from_frame(frame: pl.DataFrame, labels: list[str]) -> tuple[list[str], Iterator[str]]:
    """Return each column's declaration, and the rows as text."""
    declarations, columns = zip(*(_spelled(column.alias(""), column.name in labels) for column in frame), strict=True)
    cells = pl.DataFrame({str(at): column for at, column in enumerate(columns)}).fill_null("?")
    rows = cells.select(pl.concat_str(pl.all(), separator=",")).iter_slices(BATCH_ROWS)
    return list(declarations), ("\n".join(batch.to_series()) + "\n" for batch in rows)


def _spelled(column: pl.Series, is_label: bool) -> tuple[str, pl.Series]:
    if column.dtype.is_numeric():
        column = column.fill_nan(None) if column.dtype.is_float() else column
        if is_label and column.dtype.is_integer() and column.is_between(0, 1).all():
            return "{0,1}", column.cast(pl.String)  # Mulan and MEKA want their labels nominal.
        return "numeric", column.cast(pl.String).replace({"inf": "Infinity", "-inf": "-Infinity"})
    if column.dtype == pl.Date:
        return "date yyyy-MM-dd", column.cast(pl.String)
    if column.dtype == pl.Datetime:
        return "date \"yyyy-MM-dd'T'HH:mm:ss.SSS\"", column.dt.to_string("%Y-%m-%dT%H:%M:%S%.3f")
    words = column.cast(pl.String)
    spellings = {level: quote(level) for level in words.drop_nulls().unique().sort()}
    return f"{{{','.join(spellings.values())}}}", words.replace(spellings)
