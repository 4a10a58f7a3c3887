"""The largest files that are accepted, beyond the package's limits on rows and labels."""

from streamsel.connectors.tables.errors import check_limit
from streamsel.limits import MAX_ROWS

MAX_LINE = 100_000_000  # Characters. Keeps every byte position of a chunk within 32 bits.
MAX_COLUMNS = 1_000_000
MAX_CELLS = 2_000_000_000
MAX_BYTES = 16_000_000_000  # Unpacked.


def check_size(file: str, line: int | None, rows: int, columns: int) -> None:
    """Refuse a table of this shape, if it is too large."""
    check_limit(file, line, "rows", rows, MAX_ROWS)
    check_limit(file, line, "columns", columns, MAX_COLUMNS)
    check_limit(file, line, "rows x columns", rows * columns, MAX_CELLS)
