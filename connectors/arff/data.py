"""A file's content in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from streamsel.connectors.arff import replay, targets
from streamsel.connectors.arff.choice import Choice
from streamsel.connectors.arff.errors import ArffError, show
from streamsel.connectors.arff.header import Header, Type
from streamsel.data.streams import Array, Categorical, Column, Labels


@dataclass(eq=False, repr=False)
class ArffData:
    """Features and labels. A nominal value is its declared position, and a missing one is NaN.

    Attributes:
        X: rows x features, float64: an array, or a scipy CSC array if the file has sparse rows.
        Y: rows x labels, dense. With several two-valued labels, 1 is the true value.
        categorical: for each feature, whether it is nominal with more than two values.
        weights: each row's weight, or None if all are 1.
        label_source: where the choice of labels came from, in words.
        notices: what was left out or assumed.
    """

    X: Any
    Y: Array
    feature_names: list[str]
    label_names: list[str]
    categorical: Array
    weights: Array | None
    relation: str
    label_source: str
    notices: list[str]
    header: Header
    choice: Choice

    def __repr__(self) -> str:
        rows, features = self.X.shape
        return f"<ArffData {show(self.relation)}: {rows=}, {features=}, labels={self.Y.shape[1]}>"

    def types(self, names: list[str]) -> list[Type]:
        """Return how these attributes are declared."""
        return [self.header.types[self.header.positions[name]] for name in names]

    def labels(self) -> Labels:
        """Return a 0/1 matrix, or one target vector. Raise `ArffError` if these cannot be the labels."""
        if self.choice.problem:
            raise ArffError(*self.choice.problem.args)
        if not len(self.Y):
            raise ArffError(self.header.file, None, "there are no rows after @data")
        names, types = list(self.label_names), self.types(self.label_names)
        if len(types) > 1:
            self._check_binary(types)
            return Labels(self.Y, names)
        if targets.is_flag(types[0]):
            return Labels(1 - self.Y if targets.is_reversed(types[0]) else self.Y, names)
        if types[0].kind == "nominal":
            return Labels(Categorical(self.Y[:, 0], list(types[0].levels)), names)
        return Labels(self.Y[:, 0].astype(float), names)

    def columns(self) -> Iterator[Labels | Column]:
        """Replay as a column stream: the `Labels`, then a `Column` for each feature."""
        return replay.columns(self.labels(), self.X, self.feature_names, self.types(self.feature_names))

    def rows(self, *, shuffle: bool = False, seed: int | None = 0) -> Iterator[replay.Row]:
        """Replay as a row stream of river's `(x, y)`."""
        order = replay.row_order(len(self.Y), shuffle, seed)
        return replay.rows(self.labels(), self.X, self.feature_names, self.types(self.feature_names), order)

    def _check_binary(self, types: list[Type]) -> None:
        for name, declared, values in zip(self.label_names, types, self.Y.T, strict=True):
            if not targets.is_binary(declared, values):
                held = f"{len(declared.levels):,} values" if declared.levels else "numbers other than 0 and 1"
                cause = f"{show(name)} has {held}, so it cannot be one of several labels ({self.label_source})"
                line = self.header.lines[self.header.positions[name]]
                raise ArffError(self.header.file, line, f"{cause}; {targets.HOW_TO_NAME}")
