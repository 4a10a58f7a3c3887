"""A number for each name of a row stream, so that a window's columns are joined and ordered as arrays."""

import struct
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress, islice, repeat
from typing import Any

import numpy as np

from streamsel.data.scalars import canonical_order, plain_name
from streamsel.data.streams import Array

# A dict of more names than this outgrows the processor's cache.
MANY_NAMES = 1 << 16
CHUNK = 1 << 12
SLOTS_A_NAME = 4
# Up to this share of new names, a search for each one's place is cheaper than a merge.
FEW_NEW = 0.08


class NamesView(Sequence[Hashable]):
    """Some of an array of names. A list of them would visit each, wherever it lies in memory, to be made and freed."""

    def __init__(self, names: Array, numbers: Array) -> None:
        self._names, self._numbers = names, numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, at: Any) -> Any:
        numbers = self._numbers[at]
        return NamesView(self._names, numbers) if isinstance(at, slice) else self._names.item(numbers)

    def __iter__(self) -> Iterator[Hashable]:
        chunks = (self._numbers[start : start + CHUNK] for start in range(0, len(self), CHUNK))
        return chain.from_iterable(self._names.take(numbers).tolist() for numbers in chunks)


class Vocabulary:
    """Numbers names from 0 as they come.

    While every name is a whole number that is its own hash, the hashes stand in for the names. Many strings are
    looked up by their spellings.
    """

    def __init__(self, names: Iterable[Hashable] = ()) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._names, self._hashes, self._slots = np.empty(0, object), np.empty(0, np.int64), np.empty(0, np.int32)
        self._order, self._are_whole, self._are_text = np.empty(0, np.int32), True, True
        self._spellings: Any = None
        self.add(names)

    def __len__(self) -> int:
        return len(self._numbers)

    def add(self, names: Iterable[Hashable]) -> Array:
        """Return each name's number, which is the next one if the name is new."""
        rest, parts = iter(names), [np.empty(0, np.int32)]
        while chunk := list(islice(rest, CHUNK)):
            parts.append(self._look_up(chunk) if len(self) < MANY_NAMES else self._recall(chunk))
        return np.concatenate(parts)

    def find(self, names: Iterable[Hashable]) -> list[int]:
        """Return the numbers of those of `names` that have one."""
        return [self._numbers[name] for name in names if name in self._numbers]

    def names(self, numbers: Array) -> NamesView:
        return NamesView(self._hashes if self._are_whole else self._names, numbers)

    def only(self, kept: Array) -> Vocabulary:
        """Return the names that a mask keeps, numbered anew in the same order."""
        rest = Vocabulary(compress(self._numbers, kept.tolist()))
        rest._order = (kept.cumsum(dtype=np.int32) - 1)[self._order[kept[self._order]]]
        return rest

    def order(self) -> Array:
        """Return all the numbers, in the canonical order of their names."""
        if not len(new := np.arange(len(old := self._order), len(self), dtype=np.int32)):
            return old
        if self._are_whole or (self._are_text and len(new) < FEW_NEW * len(old)):
            names = self._hashes if self._are_whole else self._names
            new = new[names[new].argsort() if self._are_whole else canonical_order(names[new].tolist())]
            self._order = np.insert(old, names[: len(old)].searchsorted(names[new], sorter=old), new)
        else:
            # The sort finds the earlier names in order, and only merges the new ones in.
            order = canonical_order(self._names[: len(self)].tolist(), np.append(old, new).tolist())
            self._order = np.array(order, np.int32)
        return self._order

    def _look_up(self, names: list[Hashable]) -> Array:
        known, before = self._numbers, len(self)
        with suppress(KeyError):
            return np.fromiter(map(known.__getitem__, names), np.int32, len(names))
        sizes = map(len, repeat(known, len(names)))  # Read name by name, so a new one gets the next number.
        numbers = np.fromiter(map(known.setdefault, names, sizes, strict=True), np.int32, len(names))
        self._record(list(islice(reversed(known), len(self) - before))[::-1])
        return numbers

    def _record(self, new: list[Hashable]) -> None:
        """Put the latest names of the dict in the arrays."""
        before, hashes = len(self) - len(new), list(map(hash, new))
        if len(self) > len(self._names):
            self._grow(before)
        if not (kinds := set(map(type, new))) <= {str, int}:
            kinds = set(map(type, new := list(map(plain_name, new))))
        self._are_whole &= kinds == {int} and hashes == new
        self._are_text &= kinds == {str}
        self._names[before : len(self)] = np.fromiter(new, object, len(new))
        self._cache(np.arange(before, len(self)), np.array(hashes, np.int64))

    def _recall(self, names: list[Hashable]) -> Array:
        """Ask a cache first. A dict waits for memory name by name, where an array's reads overlap."""
        if self._are_text and self._spell_new():
            return self._completed(self._spellings.find(names), names)
        whole = _as_whole(names) if self._are_whole else None
        hashes = np.fromiter(map(hash, names), np.int64, len(names)) if whole is None else whole
        numbers = self._slots.take(hashes % len(self._slots))
        hits = self._hashes.take(numbers) == hashes
        if whole is None and self._names.take(numbers[hits]).tolist() != list(compress(names, hits.tolist())):
            hits[:] = False  # Two names have one hash.
        numbers = self._completed(np.where(hits, numbers, -1), names)
        self._cache(numbers[~hits], hashes[~hits])
        return numbers

    def _completed(self, numbers: Array, names: list[Hashable]) -> Array:
        """Ask the dict for the names that a cache lacks."""
        misses = np.flatnonzero(numbers < 0)
        numbers[misses] = self._look_up(list(map(names.__getitem__, misses.tolist())))
        return numbers

    def _spell_new(self) -> bool:
        """Bring the spellings up to date, and tell whether they hold every name."""
        from streamsel.data.spellings import Spellings  # It loads numba, which a client of the service never needs.

        spellings = self._spellings = self._spellings or Spellings()
        self._are_text = spellings.extend(self._names[spellings.count : len(self)].tolist())
        return self._are_text

    def _cache(self, numbers: Array, hashes: Array) -> None:
        self._hashes[numbers], self._slots[hashes % len(self._slots)] = hashes, numbers

    def _grow(self, count: int) -> None:
        """Double the room, and keep what is known of the first `count` names."""
        names, hashes, room = self._names[:count], self._hashes[:count], 2 * len(self)
        self._names, self._hashes = np.empty(room, object), np.zeros(room, np.int64)
        self._names[:count], self._slots = names, np.zeros(SLOTS_A_NAME * room + 1, np.int32)
        self._cache(np.arange(count), hashes)


def _as_whole(names: list[Hashable]) -> Array | None:
    """Unlike numpy, struct refuses a fraction, and text that looks like a number."""
    try:
        return np.frombuffer(struct.pack(f"{len(names)}q", *names), np.int64)
    except struct.error:
        return None
