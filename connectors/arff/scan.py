"""Kernels that find the cells of dense and sparse rows.

The text ends in a line feed and no loop passes one, which keeps every index in bounds.
"""

import numpy as np

from streamsel._jit import kernel
from streamsel.data.streams import Array

NEWLINE, COMMENT, OPEN, CLOSE, BACKSLASH, ZERO, NINE = b"\n%{}\\09"

# Classes of bytes, ordered so that one comparison tells whether a word starts or goes on.
LETTER, ESCAPE, QUOTE, MARK, GAP = range(5)
CLASSES = np.full(256, LETTER, np.uint8)
CLASSES[[*range(33), ord(",")]] = GAP
CLASSES[[NEWLINE, COMMENT, OPEN, CLOSE]] = MARK
CLASSES[list(b"'\"")] = QUOTE
CLASSES[BACKSLASH] = ESCAPE

FINE, TOO_FEW, TOO_MANY, BAD_INDEX, UNORDERED, NO_VALUE, UNCLOSED, BAD_ENDING = range(8)


@kernel
def next_token(text: Array, at: int) -> int:
    """Pass white space, commas and a comment."""
    while CLASSES[text[at]] == GAP:
        at += 1
    if text[at] == COMMENT:
        while text[at] != NEWLINE:
            at += 1
    return at


@kernel
def word_end(text: Array, at: int) -> int:
    """Pass one bare or quoted word."""
    first = text[at]
    if CLASSES[first] != QUOTE:
        while CLASSES[text[at]] <= ESCAPE:
            if text[at] == BACKSLASH and CLASSES[text[at + 1]] == QUOTE:
                at += 1
            at += 1
        return at
    at += 1
    while text[at] != first:
        if text[at] == BACKSLASH:
            at += 1
        if text[at] == NEWLINE:
            return at
        at += 1
    return at + 1


@kernel
def read_index(text: Array, at: int, width: int) -> tuple[int, int]:
    """Return a sparse cell's attribute, or `width` if there is no such attribute, and where it ends."""
    start, index = at, 0
    while ZERO <= text[at] <= NINE and index < width:
        index = index * 10 + (text[at] - ZERO)
        at += 1
    if at == start or CLASSES[text[at]] <= ESCAPE:
        index = width
    return min(index, width), at


@kernel
def scan_values(text: Array, at: int, sparse: bool, width: int, cells: Array, n: int) -> tuple[int, int, int]:
    """Append a row's cells as (attribute, start, end). Return the position, the cell count and a fault."""
    column = -1
    while CLASSES[text[at]] != MARK:
        if sparse:
            index, end = read_index(text, at, width)
            if index == width or index <= column:
                return at, n, BAD_INDEX if index == width else UNORDERED
            column, at = index, next_token(text, end)
            if CLASSES[text[at]] == MARK:
                return at, n, NO_VALUE
        else:
            column += 1
            if column == width:
                return at, n, TOO_MANY
        end = word_end(text, at)
        cells[n, 0], cells[n, 1], cells[n, 2] = column, at, end
        at, n = next_token(text, end), n + 1
    if not sparse:
        return at, n, FINE if column == width - 1 else TOO_FEW
    if text[at] != CLOSE:
        return at, n, UNCLOSED
    return next_token(text, at + 1), n, FINE


@kernel
def scan_weight(text: Array, at: int, width: int, cells: Array, n: int) -> tuple[int, int, int]:
    """Append the `{weight}` that ends a row as a cell of attribute `width`."""
    if text[at] != OPEN:
        return at, n, BAD_ENDING
    start = next_token(text, at + 1)
    end = word_end(text, start)
    close = next_token(text, end)
    if start == end or text[close] != CLOSE:
        return at, n, BAD_ENDING
    cells[n, 0], cells[n, 1], cells[n, 2] = width, start, end
    at = next_token(text, close + 1)
    return at, n + 1, FINE if text[at] == NEWLINE else BAD_ENDING


@kernel
def scan_rows(text: Array, width: int, cells: Array, bounds: Array) -> tuple[int, bool, int, int, int]:
    """Fill `cells`, and `bounds` with the cell count after each row, up to the first fault.

    Return the row count, whether any row was sparse, the position, the cell count and the fault.
    """
    at = n = rows = len(text) * 0  # A literal 0 would have the kernels above compiled twice.
    any_sparse, fault = False, FINE
    while at < len(text):
        at = next_token(text, at)
        if text[at] != NEWLINE:
            sparse = text[at] == OPEN
            any_sparse |= sparse
            at, n, fault = scan_values(text, next_token(text, at + sparse), sparse, width, cells, n)
            if fault == FINE and text[at] != NEWLINE:
                at, n, fault = scan_weight(text, at, width, cells, n)
            if fault != FINE:
                break
            rows += 1
            bounds[rows] = n
        at += 1
    return rows, any_sparse, at, n, fault
