"""The columns of the least squares. A member owns a few terms, and a product of members belongs to them all.

A term is a line in the fine value within each bin, times the ranks of up to two partners. Its codes are whole
numbers, so that their products are exact and a fit can be rebuilt from its columns alone.
"""

import math
from typing import NamedTuple

import numpy as np

from streamsel._jit import int64, small_step, step
from streamsel._simd import add_to_marked
from streamsel.core.binning import MOST_BINS, Entries
from streamsel.core.counting import LANES, PackedLabels
from streamsel.core.fine import FINEST
from streamsel.core.slots import NOBODY, Slots, list_rows
from streamsel.data.streams import Array

# FINEST squared, and FINEST, fit in 32 bits this many times.
PRODUCT_ROWS, SUM_ROWS = 512, 1 << 20
# Rows take turns on this many sums, so that an addition need not wait for the one before.
TURNS = 4
TERM_STEP = 32
LARGEST_RANK = 127
# A line this steep is a step, from 0 up.
STEEP = 4096.0
HEIGHT, SLOPE = range(2)


class Terms(NamedTuple):
    """Each term's `owners` and two `partners` (slots, or `NOBODY`), `lines`, and degrees of freedom.

    The rest follows from those: the `codes` in every row, their `totals`, the `scales` that standardise them, and
    their standardised products with each other (`gram`) and with the outputs (`cross`).
    """

    owners: Array
    partners: Array
    lines: Array
    freedoms: Array
    codes: Array
    totals: Array
    scales: Array
    gram: Array
    cross: Array

    @staticmethod
    def empty(rows: int, outputs: int, capacity: int) -> Terms:
        owners, partners = np.full(capacity, NOBODY), np.full((capacity, 2), NOBODY)
        lines, codes = np.zeros((capacity, 2, MOST_BINS), np.float32), np.zeros((rows, capacity), np.int16)
        products = np.zeros((capacity, capacity)), np.zeros((capacity, outputs))
        return Terms._make([owners, partners, lines, np.zeros(capacity), codes, *np.zeros((2, capacity)), *products])


@step
def span(owners: Array) -> int:
    """Return how many terms a loop must visit, in multiples of what one vector instruction takes."""
    top = len(owners)
    while top and owners[top - 1] == NOBODY:
        top -= 1
    return min((top + TERM_STEP - 1) // TERM_STEP * TERM_STEP, len(owners))


@step
def involves(term: int, slot: int, terms: Terms) -> bool:
    return bool(slot == terms.owners[term] or slot == terms.partners[term, 0] or slot == terms.partners[term, 1])


@small_step
def shifted(product: int, bits: int) -> int:
    """Divide by a power of two and round halves away from 0, so that a mirrored feature has mirrored codes."""
    return (product + (1 << (bits - 1)) - (product < 0)) >> bits


@step
def evaluate(term: int, column: Entries, terms: Terms, slots: Slots, ranks: Array, out: Array) -> None:
    """Fill in a term's code in each listed row. It is 0 in the others."""
    heights, slopes, partner = terms.lines[term, HEIGHT], terms.lines[term, SLOPE], terms.partners[term, 0]
    rows, bins, fine = column.rows, column.bins, column.fine
    if partner != NOBODY:
        theirs, their_bins = ranks[partner], slots.bins[partner]
        for i in range(len(rows)):
            out[i] = shifted(np.int32(heights[bins[i]]) * theirs[their_bins[rows[i]]], 3)
        partner = terms.partners[term, 1]
        for i in range(len(rows) if partner != NOBODY else 0):
            out[i] = shifted(out[i] * ranks[partner, slots.bins[partner, rows[i]]], 7)
    elif len(fine):
        least = 0 if abs(slopes[0]) == STEEP else -FINEST
        for i in range(len(rows)):
            out[i] = np.rint(min(max(heights[bins[i]] + slopes[bins[i]] * fine[i], least), FINEST))
    else:
        for i in range(len(rows)):
            out[i] = heights[bins[i]]


@step
def dot(first: Array, second: Array) -> int:
    total = 0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@step
def standardise_term(term: int, values: Array, terms: Terms) -> None:
    total = 0
    for i in range(len(values)):
        total += values[i]
    squares = dot(values, values) - float(total) ** 2 / len(terms.codes)
    terms.totals[term], terms.scales[term] = total, 1 / math.sqrt(squares) if squares > 0.25 else 0.0


@step
def correlate(term: int, rows: Array, values: Array, terms: Terms, products: Array) -> None:
    """Fill in a term's row of `gram` with its raw products with the codes. `products` is room to add them up."""
    out, codes, top = terms.gram[term], terms.codes, span(terms.owners)
    for other in range(len(out)):
        out[other] = 0.0
    for first in range(0, len(rows), PRODUCT_ROWS):
        some_rows, some_values = rows[first : first + PRODUCT_ROWS], values[first : first + PRODUCT_ROWS]
        for i in range(0, len(some_rows) - 3, 4):  # Four rows at a time spare three loads and stores of the sums.
            a, b, c, d = some_rows[i], some_rows[i + 1], some_rows[i + 2], some_rows[i + 3]
            p, q, r, s = some_values[i], some_values[i + 1], some_values[i + 2], some_values[i + 3]
            for other in range(top):
                products[other] += p * codes[a, other] + q * codes[b, other] + r * codes[c, other] + s * codes[d, other]
        for i in range(len(some_rows) // 4 * 4, len(some_rows)):
            row, value = some_rows[i], some_values[i]
            for other in range(top):
                products[other] += value * codes[row, other]
        for other in range(top):
            out[other] += products[other]
            products[other] = 0


@step
def standardise_products(term: int, terms: Terms) -> None:
    """The two sides of each product are treated alike, so that it does not matter which term came first."""
    out, totals, scales, rows = terms.gram[term], terms.totals, terms.scales, len(terms.codes)
    for other in range(span(terms.owners)):
        centred = (out[other] - totals[term] * totals[other] / rows) * (scales[term] * scales[other])
        out[other] = centred if terms.owners[other] != NOBODY else 0.0
    out[term] = 1.0


@step
def add_by_lane(rows: Array, values: Array, lanes: Array, sums: Array, out: Array) -> None:
    """Add to each label the values of the rows in which its lane is set. `sums` is room, and is left all 0."""
    for block in range(len(lanes)):
        for first in range(0, len(rows), SUM_ROWS):
            some_rows, some_values = rows[first : first + SUM_ROWS], values[first : first + SUM_ROWS]
            for i in range(len(some_rows)):
                add_to_marked(sums[i & (TURNS - 1)], lanes[block, some_rows[i]], some_values[i])
            for turn in range(TURNS):
                for lane in range(min(LANES, len(out) - block * LANES)):
                    out[block * LANES + lane] += sums[turn, lane]
                    sums[turn, lane] = 0


@step
def fill_cross(
    term: int, column: Entries, values: Array, hits: Array, target: PackedLabels, terms: Terms, sums: Array
) -> None:
    """Fill in a term's products with the outputs. With `hits`, the term must be level within each bin."""
    out, rows, labels = terms.cross[term], column.rows, len(target.weights)
    for output in range(len(out)):
        out[output] = 0.0
    if len(hits):
        for b in range(column.width):
            height = np.float64(terms.lines[term, HEIGHT, b])
            if height != 0:
                for label in range(labels):
                    out[label] += height * hits[b, label]
    else:
        add_by_lane(rows, values, target.gaps, sums, out[:labels])
        for label in range(labels):
            out[label] *= target.means[label]
        add_by_lane(rows, values, target.lanes, sums, out[:labels])
        for i in range(0 if len(target.lanes) else len(rows)):
            for at in range(target.starts[rows[i]], target.starts[rows[i] + 1]):
                out[target.indices[np.uint64(at)]] += values[i]
    for number in range(len(target.numbers)):
        total, amounts = 0, target.numbers[number]
        for i in range(len(rows)):
            total += values[i] * int64(amounts[rows[i]])
        out[labels + number] = total
    for output in range(len(out)):
        out[output] = (out[output] - terms.totals[term] * target.means[output]) * terms.scales[term]


@step
def clear_codes(term: int, terms: Terms, slots: Slots, room: Array) -> None:
    """Leave a term's codes all 0, so that the next one need write only the rows that it lists."""
    for i in range(list_rows(terms.owners[term], slots, room)):
        terms.codes[room[i], term] = 0


@step
def store_codes(term: int, rows: Array, values: Array, terms: Terms) -> None:
    codes = terms.codes
    for i in range(len(rows)):
        codes[rows[i], term] = values[i]
    for other in range(len(terms.gram)):
        terms.gram[other, term] = terms.gram[term, other]
