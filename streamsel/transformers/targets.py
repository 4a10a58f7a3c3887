"""The target of each row: a tuple of the labels that it carries, a class, a number, or None for missing."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain, compress, pairwise
from numbers import Real
from typing import Any

import numpy as np

from streamsel.core.labels import TRUTH, LabelMatrix, label_matrix
from streamsel.core.vectors import as_array, as_frame, as_vector, is_pandas, is_sparse, plain_name
from streamsel.limits import MAX_LABELS, check_limit
from streamsel.streams import Categorical, Labels

_BINARY = frozenset((False, True))
_SPELLINGS: dict[Any, float] = {False: 0.0, True: 1.0, **TRUTH}


def in_canonical_order(names: Iterable[Any]) -> list[Hashable]:
    """Sort names of any mix of types, so that the order of a dict's keys never matters."""
    words: list[str] = []
    numbers: list[Hashable] = []
    others: list[Hashable] = []
    for name in names:
        if isinstance(name, str):
            words.append(name)
        else:
            (numbers if isinstance(name, Real) else others).append(plain_name(name))
    return [*sorted(numbers, key=_as_float), *sorted(words), *sorted(others, key=repr)]


def _as_float(number: Any) -> tuple[float, str]:
    return float(number), repr(number)


def read_target(y: Any) -> Any:
    """Read the `y` of one row."""
    if type(y) is dict or isinstance(y, Mapping):
        try:
            if _BINARY.issuperset(y.values()):
                return tuple(compress(y, y.values()))
        except TypeError:
            pass  # The label that cannot be hashed is named below.
        truths = [_truth(name, value) for name, value in y.items()]
        return None if None in truths else tuple(compress(y, truths))
    if isinstance(y, tuple | complex) or not isinstance(y, Hashable):
        raise ValueError(f"y must be a dict of labels, a class or a number, not {y!r:.60}")
    return None if _is_missing(y) else plain_name(y)


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _truth(name: Hashable, value: Any) -> float | None:
    if isinstance(value, Hashable):
        if _is_missing(value):
            return None
        spelling = value.lower().removesuffix(".0") if isinstance(value, str) else value
        if spelling in _SPELLINGS:
            return _SPELLINGS[spelling]
    raise ValueError(f"label {name!r} is {value!r:.60}; labels must be 0, 1 or None")


def read_targets(y: Any, X: Any) -> list[Any]:
    """Read the `y` of a batch: a frame or matrix of labels, one target vector, or a list of dicts."""
    if is_pandas(X) and is_pandas(y) and len(X) == len(y) and not X.index.equals(y.index):
        raise ValueError("the pandas index of y is not that of X; align it with y.reindex(X.index)")
    names = None
    if isinstance(y, Labels):
        y, names = y.values, y.names
    if (frame := as_frame(y)) is not None:
        names = frame.columns if names is None else names
    elif not (is_sparse(y) or isinstance(y, Categorical) or hasattr(y, "to_numpy")):
        y = as_array(y)
    shape = np.shape(y.codes if isinstance(y, Categorical) else y)
    if len(shape) not in (1, 2):
        raise ValueError(f"y must be a matrix of rows by labels or one target vector, not of shape {shape}")
    if not shape[0]:
        return []
    if len(shape) == 2 and shape[1] != 1:
        return _label_rows(y, names, shape[0])
    if isinstance(y, Categorical):
        codes, levels = as_vector(y)
        return [None if code != code else levels[int(code)] if levels else str(code) for code in codes.tolist()]
    targets = [read_target(value) for value in as_array(y.toarray() if is_sparse(y) else y).ravel().tolist()]
    if len(shape) == 2 and all(target is None or target in (0, 1, "0", "1") for target in targets):
        return [read_target({0 if names is None else names[0]: target}) for target in targets]
    return targets


def _label_rows(y: Any, names: Any, rows: int) -> list[Any]:
    targets: list[Any] = [None] * rows
    try:
        labels = label_matrix(Labels(y, names))
    except ValueError as error:
        if str(error).endswith("has a missing label"):
            return targets  # A batch with no complete row is as good a part of a stream as any.
        raise
    carried = [labels.names[label] for label in labels.indices.tolist()]
    kept = range(rows) if labels.kept is None else labels.kept.tolist()
    for row, (start, stop) in zip(kept, pairwise(labels.starts.tolist()), strict=True):
        targets[row] = tuple(carried[start:stop])
    return targets


def as_labels(targets: Sequence[Any]) -> LabelMatrix | None:
    """Return the targets as the methods take them, or None if they do not tell any two rows apart."""
    known = [target for target in targets if target is not None]
    if not known:
        return None
    if type(known[0]) is not tuple:
        return label_matrix(np.array(targets, object)) if len(set(known)) > 1 else None
    cells = list(chain.from_iterable(known))
    names = in_canonical_order(set(cells))
    if len(cells) == len(known) * len(names):
        return None
    check_limit("labels", len(names), MAX_LABELS)
    places = {name: place for place, name in enumerate(names)}
    sizes = np.fromiter(map(len, known), np.int64, len(known))
    indices = np.fromiter(map(places.__getitem__, cells), np.uint16, len(cells))
    indices = indices[np.lexsort((indices, np.repeat(np.arange(len(known)), sizes)))]
    kept = None if len(known) == len(targets) else np.flatnonzero([target is not None for target in targets])
    return LabelMatrix(np.concatenate(([0], sizes.cumsum())), indices, names, len(targets), kept)
