"""What the values of a label mean."""

import numpy as np

from streamsel.connectors.arff.header import Type
from streamsel.data.streams import Array, Categorical

HOW_TO_NAME = (
    "name the labels with --labels (labels= in Python): names, a Mulan XML file, or a count, negative for last"
)

_TRUE = {"1", "1.0", "+1", "true", "t", "yes", "y", "positive", "pos", "on", "present"}
_FALSE = {"0", "0.0", "-1", "-1.0", "false", "f", "no", "n", "negative", "neg", "off", "absent"}


def is_flag(declared: Type) -> bool:
    """Whether an attribute is declared {0,1} or {1,0}."""
    return declared.levels in (("0", "1"), ("1", "0"))


def _says(levels: tuple[str, ...], first: set[str], second: set[str]) -> bool:
    pairs = zip(levels, (first, second), strict=False)
    return 0 < len(levels) <= 2 and all(level.lower() in meanings for level, meanings in pairs)


def is_reversed(declared: Type) -> bool:
    """Whether the true value is declared first, as in {1,0} or {YES,NO}."""
    return _says(declared.levels, _TRUE, _FALSE)


def is_unclear(declared: Type) -> bool:
    """Whether there are two values and their words do not tell which is true."""
    return len(declared.levels) == 2 and not is_reversed(declared) and not _says(declared.levels, _FALSE, _TRUE)


def is_binary(declared: Type, values: Array) -> bool:
    """Whether an attribute is a 0/1 label when it is one of several."""
    if declared.kind == "nominal":
        return len(declared.levels) <= 2
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def one_of_several(declared: Type, values: Array) -> Array | Categorical:
    """Return a label or a numeric target as numbers, and any other as classes."""
    return Categorical(values, list(declared.levels)) if len(declared.levels) > 2 else values.astype(float)


def flip_reversed(Y: Array, types: list[Type]) -> None:
    """Turn declared positions into truth values, or back, in place. One target keeps its positions."""
    if len(types) > 1:
        for column, declared in enumerate(types):
            if is_reversed(declared):
                Y[:, column] = 1 - Y[:, column]
