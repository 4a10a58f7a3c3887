"""The values that repeat in a column: the one that fills most of it, and a category's commonest levels."""

import numpy as np

from streamsel._jit import step
from streamsel.data.streams import Array

SMALLEST_LEVEL = 3


@step
def same(a: float, b: float) -> bool:
    return (a == b) | ((a != a) & (b != b))


@step
def majority(values: Array, leaders: Array, leads: Array) -> tuple[bool, float]:
    """Find the value that more than half of the entries have (Boyer and Moore's vote).

    One vote is serial, so several are held side by side, and their leaders then vote with their leads.
    """
    repeats, zeros = int(same(values[0], values[-1])), int(values[-1] == 0)
    for i in range(len(values) - 1):
        repeats += same(values[i], values[i + 1])
        zeros += values[i] == 0
    if repeats == 0 or 2 * zeros > len(values):  # The two usual answers.
        return repeats > 0, 0.0
    for poll in range(len(leads)):
        leads[poll] = 0.0
    for first in range(0, len(values), len(leads)):
        some = values[first : first + len(leads)]
        for poll in range(len(some)):
            leader = some[poll] if leads[poll] == 0 else leaders[poll]
            leaders[poll], leads[poll] = leader, leads[poll] + (1.0 if same(some[poll], leader) else -1.0)
    leader, lead, votes = 0.0, 0.0, 0
    for poll in range(min(len(leads), len(values))):
        lead += leads[poll] if same(leaders[poll], leader) else -leads[poll]
        leader, lead = leaders[poll] if lead < 0 else leader, abs(lead)
    for i in range(len(values)):
        votes += same(values[i], leader)
    return 2 * votes > len(values), leader


@step
def number_levels(values: Array, table: Array, firsts: Array, counts: Array, levels: Array) -> int:
    """Fill in each entry's level, numbered in order of appearance from 1, with each level's first entry and count.

    Missing is level 0. Return the last level, or -1 once they fill over half of the hash `table`.
    """
    for entry in range(len(table)):
        table[entry] = 0
    last, size, counts[0] = 0, np.uint64(len(table)), 0
    for i in range(len(values)):
        value, level = values[i] + 0.0, np.uint32(0)  # Adding 0 makes -0 and 0 one value.
        if value == value:
            bits = np.float64(value).view(np.uint64)
            mixed = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
            place = ((mixed >> np.uint64(32)) * size) >> np.uint64(32)
            while table[place] and values[firsts[table[place]]] != value:
                place = (place + np.uint64(1)) % size
            if not table[place]:
                last += 1
                if 2 * last > len(table):
                    return -1
                table[place], firsts[last], counts[last] = last, i, 0
            level = table[place]
        levels[i], counts[level] = level, counts[level] + 1
    return last


@step
def commonest(counts: Array, total: int, room: int) -> tuple[int, int]:
    """Return the count above which a level has a bin, and how many levels of just that count have one too."""
    low, high = SMALLEST_LEVEL, total + SMALLEST_LEVEL
    middle = low
    while True:
        above = 0
        for place in range(len(counts)):
            above += counts[place] > middle
        low, high = (middle + 1, high) if above > room else (low, middle)
        if low == high == middle:
            return middle, room - above
        middle = (low + high) // 2
