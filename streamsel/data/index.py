"""The check that pandas data has the labels' rows in the labels' order."""

import hashlib
from typing import Any

from streamsel.data.vectors import is_pandas


def index_of(data: Any) -> Any:
    return data.index if is_pandas(data) else None


class RowIndex:
    """The labels' pandas index. A saved selector keeps its digest alone."""

    def __init__(self, index: Any = None, digest: str | None = None) -> None:
        self._index = index
        self._digest = digest

    @property
    def digest(self) -> str | None:
        if self._digest is None and self._index is not None:
            keys = [int(key) if type(key) is float and key.is_integer() else key for key in self._index.tolist()]
            self._digest = hashlib.sha256(repr(keys).encode()).hexdigest()
        return self._digest

    def check(self, index: Any, of: str = "the labels") -> None:
        """Refuse another index. Only the user knows whether the keys or the positions are right."""
        if index is None or (self._index is None and self._digest is None):
            return
        if self._index is None and RowIndex(index).digest == self._digest:
            self._index = index
        if self._index is None or not self._index.equals(index):
            raise ValueError(
                f"its pandas index is not that of {of}, so it is unclear which rows belong together; "
                "give both the same rows in the same order, under one index"
            )
