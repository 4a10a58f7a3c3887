"""Files and brokers as column streams and row streams."""

from typing import TYPE_CHECKING

from streamsel._lazy import lazy_names

if TYPE_CHECKING:
    from streamsel.connectors.arff.data import ArffData
    from streamsel.connectors.arff.errors import ArffError
    from streamsel.connectors.arff.reader import iter_arff_columns, iter_arff_rows, read_arff
    from streamsel.connectors.arff.writer import write_arff

__all__ = ["ArffData", "ArffError", "iter_arff_columns", "iter_arff_rows", "read_arff", "write_arff"]

__getattr__ = lazy_names(
    __name__,
    {
        "arff.data": ["ArffData"],
        "arff.errors": ["ArffError"],
        "arff.reader": ["iter_arff_columns", "iter_arff_rows", "read_arff"],
        "arff.writer": ["write_arff"],
    },
)
