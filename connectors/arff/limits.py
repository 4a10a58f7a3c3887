"""The largest ARFF files that are accepted, beyond the package's limits on rows and labels."""

from streamsel import limits
from streamsel.connectors.arff.errors import ArffError

MAX_ATTRIBUTES = 5_000_000
MAX_HEADER_LINES = 12_000_000
MAX_LINE = 100_000_000  # Characters. Keeps every byte position of a chunk within 32 bits.
MAX_LABEL_CELLS = 1_000_000_000  # The label matrix is dense, however small the sparse file.


def check_limit(file: str, line: int | None, what: str, count: int, limit: int) -> None:
    """Refuse a count above its limit, as a fault of the file."""
    try:
        limits.check_limit(what, count, limit)
    except ValueError as error:
        raise ArffError(file, line, str(error)) from None
