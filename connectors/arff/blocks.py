"""The data section, one chunk of rows at a time."""

from typing import NamedTuple

import numpy as np

from streamsel.connectors.arff import scan, words
from streamsel.connectors.arff.values import Converter
from streamsel.connectors.tables.errors import show
from streamsel.connectors.tables.text import Chunk
from streamsel.data.streams import Array

_FAULTS = {
    scan.TOO_FEW: "the row has {found:,} of {width:,} values; "
    "separate values with commas, write a missing one as ?, and close each quote",
    scan.TOO_MANY: "the row has more than {width:,} values, from {word} on; "
    "quote values that hold spaces or commas, and write decimals with a point",
    scan.BAD_INDEX: "{word} is not an attribute index from 0 to {last}; write pairs such as {{0 1.5, 2 yes}}",
    scan.UNORDERED: "index {word} is repeated or out of order; the indices of a sparse row must rise",
    scan.NO_VALUE: "the last index of the sparse row has no value",
    scan.UNCLOSED: "the sparse row is not closed by }}",
    scan.BAD_ENDING: "unexpected {word} after the row; only a weight such as {{2}} may follow",
}


class RowBlock(NamedTuple):
    """Rows in compressed form. If all are dense, `values` holds every cell and `columns` is None."""

    bounds: Array
    columns: Array | None
    values: Array
    weights: Array | None

    @property
    def rows(self) -> int:
        """How many rows there are."""
        return len(self.bounds) - 1


def read_block(chunk: Chunk, width: int, converter: Converter) -> RowBlock:
    """Parse a chunk's rows, or raise for its first fault."""
    cells = np.empty((min(len(chunk.text), chunk.lines * (width + 1)), 3), np.int32)
    bounds = np.zeros(chunk.lines + 1, np.int32)
    rows, sparse, at, count, fault = scan.scan_rows(np.frombuffer(chunk.text, np.uint8), width, cells, bounds)
    # An earlier row's bad value comes before the fault. In the faulty row, values may be under the wrong attribute.
    values = converter.convert(chunk, cells[: bounds[rows]])
    if fault != scan.FINE:
        tokens = words.split(chunk.text[at : at + 400].decode(errors="ignore").partition("\n")[0])
        word, found = show(tokens[0] if tokens else ""), count - bounds[rows]
        raise chunk.error(at, _FAULTS[fault].format(word=word, found=found, width=width, last=width - 1))
    columns, bounds, weights = cells[:count, 0], bounds[: rows + 1], None
    weight_cells = np.flatnonzero(columns == width)
    if len(weight_cells):
        weights = np.ones(rows)
        weights[np.searchsorted(bounds, weight_cells, "right") - 1] = values[weight_cells]
        bounds -= np.searchsorted(weight_cells, bounds).astype(np.int32)
        columns, values = np.delete(columns, weight_cells), np.delete(values, weight_cells)
    return RowBlock(bounds.copy(), columns.copy() if sparse else None, values, weights)
