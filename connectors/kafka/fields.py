"""One event, which may be nested, as a row of features and labels with dotted names."""

import json
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import msgspec
import numpy as np

from streamsel.limits import check_limit

MAX_EVENT_BYTES, MAX_FIELDS, MAX_DEPTH, MAX_NAME = 8 << 20, 100_000, 32, 1_000
# Events may bring new names without end, so those that were worked out are forgotten at this count.
MOST_REMEMBERED = 200_000
FEATURE, LABEL, IGNORED = "feature", "label", "ignored"

type Fields = dict[str, Any]
type Decode = Callable[[bytes], Mapping[Any, Any] | None]

_SCALARS = frozenset((float, int, str, bool, type(None)))
_COLLECTIONS = list, tuple, set, frozenset, np.ndarray, Mapping
_TEXT = frozenset((str,))
_parse = msgspec.json.Decoder().decode


def decode_json(value: bytes) -> Any:
    try:
        return _parse(value)
    except ValueError:
        pass
    if value[:1] == b"\0":  # A schema registry's header is a zero and the schema's id.
        if value[5:6] != b"{":
            raise ValueError("it is not JSON, and may be Avro or Protobuf; iter_kafka_events takes a decode function")
        value = value[5:]
    try:
        # Python's producers write NaN and Infinity, and Windows' a byte order mark. Only this parser takes them.
        event = json.loads(value)
        msgspec.json.encode(event)  # It also takes half a surrogate pair, which could never be published.
    except ValueError as error:
        raise ValueError(f"it is not JSON: {error}") from None
    return event


class _Field:
    """What is known of one dotted name. `features` has the names of those inside it that are plain features."""

    __slots__ = "features", "inner", "is_dropped", "label", "labels_inside", "name", "role"

    def __init__(self, name: str | None, role: str, label: str, named_inside: dict[str, str]) -> None:
        self.name, self.role, self.label = name, role, label
        self.is_dropped = role == IGNORED and set(named_inside.values()) <= {IGNORED}
        self.labels_inside = [key for key, role in named_inside.items() if role == LABEL and "." not in key]
        self.features: dict[Any, str] = {}
        self.inner: dict[Any, _Field] = {}


class EventFormat:
    """Splits events. A name covers the fields nested in it, and the longest name that covers a field decides.

    `keep` names features that stay although an ignored name covers them.
    """

    def __init__(
        self, labels: Sequence[Any], ignore: Sequence[Any] = (), keep: Sequence[Any] = (), decode: Decode | None = None
    ) -> None:
        if not labels:
            raise ValueError("labels must name at least one field")
        self._roles: dict[str, str] = {}
        for role, names in (LABEL, labels), (IGNORED, ignore), (FEATURE, keep):
            for name in names:
                if not (isinstance(name, str) and name):
                    raise ValueError(f"a field's name must be text, such as 'order.total', not {name!r:.60}")
                if self._roles.setdefault(name, role) != role:
                    raise ValueError(f"{name!r} is named twice, for different uses")
        if not (decode is None or callable(decode)):
            raise ValueError(f"decode must be a function from bytes to a dict, not {decode!r:.60}")
        self._decode = decode
        # A label that an event lacks is unknown. That is no label of its own once it has proved to hold others.
        self._unknown: Fields = dict.fromkeys(labels)
        self._unseen = dict(self._roles)
        self._forget()

    def row(self, value: bytes, skim: bool = False) -> tuple[Fields, Fields | None] | None:
        """Return x, and y if the event has any label. Return None if `decode` does. Raise ValueError for a bad one.

        With `skim`, x may lack features.
        """
        if len(value) > MAX_EVENT_BYTES:
            check_limit("bytes", len(value), MAX_EVENT_BYTES)
        try:
            event = decode_json(value) if self._decode is None else self._decode(value)
        except Exception as error:
            if self._decode is not None:
                raise ValueError(f"decode raised {type(error).__name__}: {error}") from None
            raise _too_deep() if isinstance(error, RecursionError) else error from None
        if type(event) is not dict and not isinstance(event, Mapping):
            if event is None:
                return None
            kind = {"str": "text", "list": "a list"}.get(name := type(event).__name__, f"of type {name}")
            raise ValueError(f"it is {kind}, and not an object with named fields")
        if self._remembered > MOST_REMEMBERED:
            self._forget()
        if skim and self._may_skim(value):
            event = {key: inner for key, inner in event.items() if key not in self._labelless}
        x: Fields = {}
        y: Fields = {}
        self._is_labelled, self._count = False, 0
        self._spread(self._root, event, x, y, 1)
        return x, self._unknown | y if self._is_labelled else None

    def unseen(self, role: str) -> list[str]:
        """Return the names given for this role that no event has had. A label must have had a value."""
        return [name for name, given in self._unseen.items() if given == role]

    def hint(self, name: str) -> str:
        """Point from a name that is not there to those that are."""
        known = {seen.casefold(): seen for seen in self._sample}
        if name in self._sample:
            return "it is always null"
        if close := get_close_matches(name.casefold(), known) or [
            k for k in known if k.endswith(f".{name}".casefold())
        ]:
            return f"did you mean {' or '.join(repr(known[key]) for key in close[:3])}?"
        return f"the fields include {', '.join(map(repr, list(self._sample)[:8]))}" if known else "they have no fields"

    def _may_skim(self, value: bytes) -> bool:
        """Tell that features need no look: no name is missed, and the JSON is too small to pass a limit."""
        is_small = len(value) <= MAX_NAME and value.count(b"{") + value.count(b"[") <= MAX_DEPTH
        return is_small and self._decode is None and not self._unseen

    def _forget(self) -> None:
        self._root, self._remembered = _Field(None, FEATURE, "", {}), 0
        self._sample: dict[str, None] = {}
        # The outermost fields that neither are labels nor hold any.
        self._labelless: set[Any] = set()

    def _spread(self, outer: _Field, inside: Mapping[Any, Any], x: Fields, y: Fields, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise _too_deep()
        self._count += len(inside)  # Objects and lists count too: even an empty one has a name to remember.
        if self._count > MAX_FIELDS:
            raise ValueError(f"it has more than {MAX_FIELDS:,} fields")
        features = outer.features
        for key, value in inside.items():
            if (kind := type(value)) in _SCALARS and key in features:
                x[features[key]] = value
                continue
            field: Any = outer.inner.get(key) or self._field(outer, key)
            if field.is_dropped:
                continue
            if kind is dict or (kind not in _SCALARS and isinstance(value, _COLLECTIONS)):
                if field.role is LABEL:
                    self._unknown.pop(field.name, None)
                    if not len(value):  # No tags at all is an outcome too.
                        self._found(field)
                self._spread(field, value if kind is dict else _as_fields(field, value), x, y, depth + 1)
            elif field.role is FEATURE:
                x[field.name] = value
            elif field.role is LABEL:
                if value is not None and value == value and value != "":
                    y[field.name] = value
                    self._found(field)
                elif field.name != field.label:
                    y[field.name] = None

    def _found(self, field: _Field) -> None:
        self._is_labelled = True
        self._unseen.pop(field.label, None)

    def _field(self, outer: _Field, key: Any) -> _Field:
        name = str(key) if outer.name is None else f"{outer.name}.{key}"
        if len(name) > MAX_NAME:
            raise ValueError(f"the name of field {name[:40]!r}... is longer than {MAX_NAME:,} characters")
        covering = [given for given in self._roles if name == given or name.startswith(f"{given}.")]
        nearest = max(covering, key=len, default="")
        for given in covering:
            if self._roles[given] != LABEL:
                self._unseen.pop(given, None)
        inside = {given[len(name) + 1 :]: role for given, role in self._roles.items() if given.startswith(f"{name}.")}
        field = outer.inner[key] = _Field(name, self._roles.get(nearest, FEATURE), nearest, inside)
        if field.is_dropped:  # What lies in it is never looked at, and is dropped whether it is there or not.
            for inner in inside:
                self._unseen.pop(f"{name}.{inner}", None)
        if field.role == FEATURE:
            outer.features[key] = name
        if outer.name is None and LABEL not in (field.role, *inside.values()):
            self._labelless.add(key)
        self._remembered += 1
        if len(self._sample) < 1000 or name in self._roles:
            self._sample[name] = None
        return field


def _as_fields(field: _Field, value: Any) -> Mapping[Any, Any]:
    """Return a list's tags as true fields, or else its items by position."""
    if type(value) is list and _TEXT.issuperset(map(type, value)) and not field.labels_inside:
        return dict.fromkeys(value, True)
    if isinstance(value, Mapping):
        return value
    items = value.tolist() if isinstance(value, np.ndarray) else value
    kinds = set(map(type, items)) - {type(None)}
    if field.role is LABEL and kinds == {int}:
        is_binary = {0, 1, None}.issuperset(items) and not isinstance(value, set | frozenset)
        if is_binary and len(items) == 2:
            raise ValueError(f"label {field.name!r}: {items!r} could be two tags or two labels")
        are_tags = not is_binary or len(items) == 1
    else:
        are_tags = kinds <= _TEXT
    if not are_tags:
        return dict(enumerate(items))
    absent = {key: False for key in field.labels_inside if kinds or not key.isdigit()}
    return absent | {str(tag): True for tag in items if tag is not None}


def _too_deep() -> ValueError:
    return ValueError(f"it is nested more than {MAX_DEPTH} deep")
