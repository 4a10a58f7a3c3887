"""What a column stream is made of: one `Labels`, then any number of `Column` and `Retraction`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

type Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Categorical:
    """Numbers that stand for unordered categories.

    `codes` is a dense or sparse vector with NaN for missing. `levels`, if given, names code 0, 1, 2, ...
    """

    codes: Any
    levels: Sequence[Hashable] | None = None


@dataclass(frozen=True, eq=False)
class Labels:
    """A 0/1 matrix with a name for each column, or one target vector with its name. NaN is missing."""

    values: Any
    names: Sequence[Hashable] | None = None


class Column(NamedTuple):
    """One feature: a dense vector, a sparse vector or a `Categorical`, with a value for every row."""

    name: Hashable
    values: Any


@dataclass(frozen=True)
class Retraction:
    """The withdrawal of a feature that came earlier."""

    name: Hashable
