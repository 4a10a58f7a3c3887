"""A hash table of strings in two arrays.

In a dict the strings lie all over memory, and each visit to one waits. This is for row streams with a million names.
"""

from typing import Any

import numpy as np

from streamsel._jit import kernel
from streamsel.data.streams import Array

# A name that finds no slot among so many is left out, so that no choice of names makes a search long.
PROBES = 8
UNKNOWN = -1
NUMBER_BITS = 31
MOST_LETTERS = 1 << 32
FNV_PRIME, GOLDEN = np.uint64(0x100000001B3), np.uint64(0x9E3779B97F4A7C15)


class Spellings:
    """Numbered strings as UTF-8, each ended by a zero. A slot holds a string's first place, and its number."""

    def __init__(self) -> None:
        self.count, self._letters = 0, bytearray()
        self._slots = np.full(1, UNKNOWN, np.int64)

    def extend(self, names: list[Any]) -> bool:
        """Give the next numbers to some names, and tell whether that could be done."""
        if (text := _spell(names)) is None or len(self._letters) + len(text) >= MOST_LETTERS:
            return False
        start, first = len(self._letters), self.count
        self._letters += text
        self.count += len(names)
        if 3 * self.count > len(self._slots):
            self._slots, start, first = np.full(1 << (3 * self.count).bit_length(), UNKNOWN, np.int64), 0, 0
        starts, homes = _hash(bytes(self._letters[start:]), self.count - first, len(self._slots))
        _insert((starts + start) << NUMBER_BITS | np.arange(first, self.count), homes, self._slots)
        return True

    def find(self, names: list[Any]) -> Array:
        """Return each name's number, or UNKNOWN."""
        if (text := _spell(names)) is None:
            return np.full(len(names), UNKNOWN, np.int32)
        letters, (starts, homes) = np.frombuffer(self._letters, np.uint8), _hash(text, len(names), len(self._slots))
        letters.take(self._slots.take(homes) >> NUMBER_BITS)  # These reads overlap, and fill the processor's cache.
        return _find(text, starts, homes, self._slots, letters)


def _spell(names: list[Any]) -> bytes | None:
    """Return None unless all are strings with no zero in them."""
    try:
        text = "\0".join([*names, ""]).encode(errors="surrogatepass")
    except TypeError:
        return None
    return text if text.count(0) == len(names) else None


@kernel
def _hash(text: bytes, count: int, size: int) -> tuple[Array, Array]:
    """Return where each name starts, and its first slot: FNV-1a, spread by Fibonacci hashing."""
    starts, homes, place = np.empty(count, np.int64), np.empty(count, np.int64), 0
    for name in range(count):
        starts[name], code = place, GOLDEN
        while text[place]:
            code = (code ^ np.uint64(text[place])) * FNV_PRIME
            place += 1
        homes[name] = np.int64(code * GOLDEN >> np.uint64(32)) & (size - 1)
        place += 1
    return starts, homes


@kernel
def _insert(entries: Array, homes: Array, slots: Array) -> None:
    for name in range(len(entries)):
        for step in range(PROBES):
            slot = (homes[name] + step) & (len(slots) - 1)
            if slots[slot] == UNKNOWN:
                slots[slot] = entries[name]
                break


@kernel
def _find(text: bytes, starts: Array, homes: Array, slots: Array, letters: Array) -> Array:
    numbers = np.empty(len(starts), np.int32)
    for name in range(len(starts)):
        numbers[name] = UNKNOWN
        for step in range(PROBES):
            entry = slots[(homes[name] + step) & (len(slots) - 1)]
            if entry == UNKNOWN:
                break
            ours, theirs = starts[name], entry >> NUMBER_BITS
            while text[ours] and text[ours] == letters[theirs]:
                ours, theirs = ours + 1, theirs + 1
            if text[ours] == letters[theirs]:
                numbers[name] = entry & ((1 << NUMBER_BITS) - 1)
                break
    return numbers
