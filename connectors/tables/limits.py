"""The largest files that are accepted, beyond the package's limits on rows and labels."""

from streamsel.connectors.tables.errors import TableError, check_limit
from streamsel.data.room import SMALL_BYTES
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


class Room:
    """Refuses a file as soon as what it needs outgrows the free memory, which may be well before a limit."""

    def __init__(self, file: str) -> None:
        self._file, self._next = file, SMALL_BYTES

    def check(self, line: int | None, needed: int) -> None:
        """`needed` is the least, in bytes, that what has been read will take beyond what it holds now."""
        if needed < self._next:
            return
        from streamsel import memory

        if needed > (free := memory.free_bytes()):
            sizes = f"at least {needed / 1e6:,.0f} MB more are needed, and {free / 1e6:,.0f} MB are free"
            advice = "a .parquet file on disk can be read a few columns at a time"
            raise TableError(self._file, line, f"the table does not fit in memory: {sizes}; {advice}")
        self._next = needed + needed // 64  # Asking the system costs about as much as reading a chunk.
