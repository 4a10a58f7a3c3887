"""How much of a feature's neighbourhood entropy each earlier pick does not hold.

The rows that are neighbours on two features fill a rectangle in their sorted orders, so this is orthogonal range
counting. One sweep along the candidate's order serves a tile of picks, which share its branches.
"""

import numpy as np

from streamsel._jit import int64, kernel, small_step
from streamsel._simd import VECTOR_BYTES, add_vector
from streamsel.data.streams import Array
from streamsel.methods.granules import DECIMALS, HIGH, LOW, ORDER, PLACE, Granules
from streamsel.methods.presence import popcount

# Picks in a tile. More are no faster, as they outgrow the cache.
LANES = 64
# Words of 64 places in a page, whose counts fill whole vectors.
PAGE = 32


class Novelty:
    """1 - NMI(f; g) / NH(f) of candidates f and picks g. A tile has LOW, HIGH and PLACE by row, a pick to a lane."""

    def __init__(self, granules: Granules) -> None:
        self.granules = granules
        self.picked: list[int] = []
        self.tiles: list[Array] = []

    def add(self, pick: int) -> None:
        runs, lane = self.granules.runs[pick, :ORDER].T, len(self.picked) % LANES
        if not lane:
            self.tiles.append(np.empty((*runs.shape, LANES), runs.dtype))
        self.tiles[-1][..., lane] = runs
        self.picked.append(pick)

    def least(self, feature: int, start: int, stop: int) -> float:
        """Return a feature's least novelty beside the picks from `start` to `stop`."""
        runs, entropies, logs = self.granules
        if not entropies[feature]:
            return 0.0
        (bounds, rows), joint = _rows_by_end(runs[feature]), []
        pages = (0,) * (runs.shape[2] // (64 * PAGE) + 1)
        for first in range(start - start % LANES, stop, LANES):
            tile = np.ascontiguousarray(self.tiles[first // LANES][..., max(start - first, 0) : stop - first])
            joint.append(-_sum_joint_logs(runs[feature, ORDER], bounds, rows, tile, logs, pages) / runs.shape[2])
        least = (np.concatenate(joint) - entropies[self.picked[start:stop]]).min() / entropies[feature]
        return min(max(0.0, round(float(least), DECIMALS)), 1.0)


@kernel
def _sum_joint_logs(
    order: Array, bounds: Array, rows: Array, tile: Array, logs: Array, pages: tuple[int, ...]
) -> Array:
    """Joint neighbourhood entropy with each pick of a tile, times -n: sum the log share of neighbours on both.

    Each pick has `bits` for the places that the swept rows have in its order, and for each word of those a count of
    the bits in `later` words. Only the length of `pages` counts: the compiler knows a tuple's, and unrolls the loops.
    """
    (count, _, lanes), words = tile.shape, PAGE * len(pages)
    bits, shared = np.zeros((lanes, words), np.uint64), np.zeros((count, lanes), tile.dtype)
    width = VECTOR_BYTES // shared.itemsize
    vectors = np.zeros((lanes, words // width, width), tile.dtype)
    later, earlier = vectors.reshape(lanes, words), np.zeros((words, words // width, width), tile.dtype)
    for word in range(words):
        for other in range(word):
            earlier[word, other // width, other % width] = 1
    for swept in range(count):
        _insert(tile[order[swept], PLACE], bits, vectors, earlier)
        for end in range(bounds[swept + 1], bounds[swept + 2]):
            row = rows[end]
            for lane in range(lanes):
                low, high = tile[row, LOW, lane], tile[row, HIGH, lane]
                inside = int64(high) - int64(low)
                if swept + 1 < count:
                    inside = _count_from(low, lane, bits, later) - _count_from(high, lane, bits, later)
                # A run's low end comes first, and leaves the count to take from that at its high end.
                shared[row, lane] = inside - shared[row, lane]
    totals = np.zeros(lanes)
    for row in range(count):
        for lane in range(lanes):
            totals[lane] += logs[shared[row, lane]]
    return totals


@kernel
def _rows_by_end(runs: Array) -> tuple[Array, Array]:
    """Counting sort: `rows[bounds[p] : bounds[p + 1]]` have a run that starts or stops at place p."""
    count = runs.shape[1]
    bounds, rows = np.zeros(count + 2, np.uint32), np.empty(2 * count, np.uint32)
    for side in (LOW, HIGH):
        for end in runs[side]:
            bounds[end] += 1
    for place in range(count + 1):
        bounds[place + 1] += bounds[place]
    for side in (LOW, HIGH):
        for row in range(count):
            bounds[runs[side, row]] -= 1
            rows[bounds[runs[side, row]]] = row
    return bounds, rows


@small_step
def _insert(places: Array, bits: Array, vectors: Array, earlier: Array) -> None:
    for lane in range(len(places)):
        word = np.uint64(places[lane] >> 6)
        bits[lane, word] |= np.uint64(1) << np.uint64(places[lane] & 63)
        for vector in range(vectors.shape[1]):
            add_vector(vectors[lane, vector], earlier[word, vector])


@small_step
def _count_from(place: int, lane: int, bits: Array, later: Array) -> int:
    """Count a pick's swept rows at a place or after it."""
    word = np.uint64(place >> 6)
    return int(later[lane, word] + popcount(bits[lane, word] >> np.uint64(place & 63)))
