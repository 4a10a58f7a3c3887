"""The target of each row: a tuple of the labels that it carries, a class, a number, or None for missing."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain, compress, pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from streamsel.data.sparse import is_sparse
from streamsel.data.streams import Categorical, Labels
from streamsel.data.targets import Targets, as_targets
from streamsel.data.vectors import TRUTH, as_array, as_vector, is_missing, is_pandas, plain_name
from streamsel.limits import MAX_LABELS, check_limit
from streamsel.transformers.features import column_names, plain_numbers

LEFT_OUT = "Rows left out for a missing label: {:,}."
NO_VARIETY = "the labels are the same, or missing, in every row"

_BINARY = frozenset((False, True))
_SPELLINGS: dict[Any, float] = {False: 0.0, True: 1.0, **TRUTH}


class Lone(NamedTuple):
    """A 0 or 1 from a `y` of one column: a label, unless other rows show the column to be one target."""

    name: Hashable
    value: Any

    def resolved(self, as_label: bool) -> Any:
        return read_target({self.name: self.value}) if as_label else self.value


def in_canonical_order(names: set[Any]) -> list[Hashable]:
    """Sort names of any mix of types, so that the order of a dict's keys never matters."""
    if set(map(type, names)) in ({str}, {int}):
        return sorted(names)
    return sorted(map(plain_name, names), key=_place)


def _place(name: Hashable) -> tuple[int, Any]:
    if isinstance(name, str):
        return 1, name
    return (0, name) if isinstance(name, Real) and name == name else (2, repr(name))


def read_target(y: Any) -> Any:
    """Read the `y` of one row."""
    if type(y) is dict or isinstance(y, Mapping):
        try:
            if _BINARY.issuperset(y.values()):
                return tuple(compress(y, y.values()))
            return tuple(compress(y, map(_SPELLINGS.__getitem__, y.values())))
        except KeyError, TypeError:
            pass  # A missing label, a rare spelling, or a bad one that is named below.
        truths = [_truth(name, value) for name, value in y.items()]
        return None if None in truths else tuple(compress(y, truths))
    if type(y) in (float, bool, str):
        return y if y == y else None
    if isinstance(y, tuple | complex) or not isinstance(y, Hashable) or (isinstance(y, int) and y.bit_length() > 1023):
        raise ValueError(f"y must be a dict of labels, a class or a number, not {y!r:.60}")
    return None if is_missing(y) else plain_name(y)


def _truth(name: Hashable, value: Any) -> float | None:
    if isinstance(value, Hashable) and is_missing(value):
        return None
    if not _is_truth(value):
        raise ValueError(f"label {name!r} is {value!r:.60}; labels must be 0, 1 or None")
    return _SPELLINGS[_spelling(value)]


def _is_truth(value: Any) -> bool:
    return isinstance(value, Hashable) and not isinstance(value, tuple) and _spelling(value) in _SPELLINGS


def _spelling(value: Any) -> Any:
    return value.lower().removesuffix(".0") if isinstance(value, str) else value


def check_rows(X: Any, rows: int, y: Any, labelled: int) -> None:
    """Refuse a `y` whose rows are not those of `X`."""
    if rows != labelled:
        raise ValueError(f"X has {rows:,} rows, and y has {labelled:,}")
    y = y.values if isinstance(y, Labels) else y
    if is_pandas(X) and is_pandas(y) and not X.index.equals(y.index):
        raise ValueError("the pandas index of y is not that of X; align it with y.reindex(X.index)")


def read_labels(y: Any) -> Targets:
    """Read the `y` of a whole problem: what `StreamSelector` takes, or a list of dicts."""
    if isinstance(y, list | tuple) and any(isinstance(target, Mapping) for target in y):
        return as_labels(_each_target(y))
    return as_targets(y)


def read_targets(y: Any) -> list[Any]:
    """Read the `y` of a batch of a row stream: a frame or matrix of labels, one target vector, or a list of dicts."""
    y, names = (y.values, y.names) if isinstance(y, Labels) else (y, None)
    if isinstance(y, Categorical):
        codes, levels = as_vector(y).dense().tolist(), y.levels
        if levels and (strays := {code for code in codes if code == code}.difference(range(len(levels)))):
            raise ValueError(f"the target has {len(levels)} levels, and the code {min(strays)}, which is none of them")
        return [None if code != code else levels[int(code)] if levels else str(float(code)) for code in codes]
    if (columns := column_names(y, "labels")) is not None:
        names = columns if names is None else names
        y = y if (numbers := plain_numbers(y)) is None else numbers
    elif not is_sparse(y):
        y = as_array(y)
    shape = y.shape
    if len(shape) not in (1, 2):
        raise ValueError(f"y must be a matrix of rows by labels or one target vector, not of shape {shape}")
    if not shape[0]:
        return []
    if len(shape) == 2 and shape[1] != 1:
        return _label_rows(y, names, shape[0])
    targets = _each_target(as_array(y.toarray() if is_sparse(y) else y).ravel().tolist())
    if len(shape) == 2 and all(target is None or _is_truth(target) for target in set(targets)):
        return [None if target is None else Lone(0 if names is None else names[0], target) for target in targets]
    return targets


def _each_target(values: Iterable[Any]) -> list[Any]:
    targets = []
    try:
        for value in values:
            targets.append(read_target(value))
    except ValueError as error:
        raise ValueError(f"row {len(targets):,}: {error}") from None
    return targets


def holds_labels(targets: Iterable[Any], so_far: bool | None = None) -> bool | None:
    """Tell whether the targets are sets of labels, or None if none of them says. A mix is refused."""
    kinds = {kind is tuple for kind in set(map(type, targets)) - {type(None), Lone}} | ({so_far} - {None})
    if len(kinds) > 1:
        raise ValueError("y must be a dict of labels in every row, or one target in every row, not a mix of both")
    return next(iter(kinds), None)


def _label_rows(y: Any, names: Any, rows: int) -> list[Any]:
    targets: list[Any] = [None] * rows
    try:
        labels = as_targets(Labels(y, names))
    except ValueError as error:
        if str(error).endswith("has a missing label"):
            return targets  # A batch with no complete row is as good a part of a stream as any.
        raise
    carried = [labels.names[label] for label in labels.indices.tolist()]
    kept = range(rows) if labels.kept is None else labels.kept.tolist()
    for row, (start, stop) in zip(kept, pairwise(labels.starts.tolist()), strict=True):
        targets[row] = tuple(carried[start:stop])
    return targets


def as_labels(targets: Sequence[Any]) -> Targets:
    """Return the targets as the methods take them. Targets that tell no two rows apart are refused."""
    known = [target for target in targets if target is not None]
    if not holds_labels(known):
        if len(set(known)) < 2:
            raise ValueError(NO_VARIETY)
        are_numbers = set(map(type, known)) <= {float, int, bool}
        return as_targets(np.array(targets, float if are_numbers else object))
    cells = list(chain.from_iterable(known))
    names = in_canonical_order(set(cells))
    if len(cells) == len(known) * len(names):
        raise ValueError(NO_VARIETY)
    check_limit("labels", len(names), MAX_LABELS)
    places = {name: place for place, name in enumerate(names)}
    sizes = np.fromiter(map(len, known), np.int64, len(known))
    indices = np.fromiter(map(places.__getitem__, cells), np.uint16, len(cells))
    indices = indices[np.lexsort((indices, np.repeat(np.arange(len(known)), sizes)))]
    kept = None if len(known) == len(targets) else np.flatnonzero([target is not None for target in targets])
    return Targets(np.concatenate(([0], sizes.cumsum())), indices, names, len(targets), kept)
