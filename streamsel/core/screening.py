"""Measure each column against the labels alone. This needs no state, and most columns go no further."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np

from streamsel._jit import bare_kernel, step
from streamsel._reference import by_reference
from streamsel.core.binning import IDENTIFIER, ORDERED, UNORDERED, Binned, BinScratch, Entries, bin_columns, entries_of
from streamsel.core.blocks import Block
from streamsel.core.coding import Code, equal_steps, label_products
from streamsel.core.counting import Counts, PackedLabels, count_column
from streamsel.core.fine import NO_FINE
from streamsel.core.information import line_statistic, log_chance
from streamsel.core.resampling import repeated
from streamsel.core.threads import in_order
from streamsel.data.streams import Array

RELEVANCE, CHANCE, CEILING, CLEAREST, MEASURES = range(5)
# The bar has risen this far only after more features than any stream will bring.
BEYOND_DOUBT = -35.0
# A ceiling only saves work, so it is not worked out for columns that the usual bar stops anyway.
PROMISING = -4.0


class Screened(NamedTuple):
    """A block's bins, and the `measures` of each column.

    `RELEVANCE`: its mutual information with each label, summed with the label weights.
    `CHANCE`: the log of how likely noise is to look as good on some label; NaN if it is constant or an identifier.
    `CEILING`: the most that any code of it could explain.
    `CLEAREST`: the output on which its chance is least.
    """

    binned: Binned
    measures: Array


class Screen:
    """Screens blocks in room of its own."""

    def __init__(self, target: PackedLabels) -> None:
        self._target = target
        self._rows = len(target.copies) or target.rows
        self._scratch = BinScratch.empty(self._rows)
        self._counts, self._code = Counts.empty(len(target.weights)), Code.empty(len(target.weights))
        self._one = self.room(1, self._rows)

    def __call__(self, block: Block) -> Screened:
        return self._fill(block, self.room(len(block.categorical), len(block.values)))

    def one(self, block: Block, is_pinned: bool = False) -> Screened:
        """Screen a single column. The result holds until the next call. A pin is never taken for an identifier."""
        return self._fill(block, self._one, is_pinned)

    def room(self, columns: int, values: int) -> Screened:
        return Screened(
            Binned.empty(columns, values, self._rows, self._target.fineness != NO_FINE), np.empty((MEASURES, columns))
        )

    def _fill(self, block: Block, out: Screened, is_pinned: bool = False) -> Screened:
        bin_columns(block, self._scratch, self._target.fineness, out.binned)
        if is_pinned:
            out.binned.kinds[0] = UNORDERED if block.categorical[0] else ORDERED
        if len(self._target.copies):
            out = Screened(repeated(out.binned, self._target.copies), out.measures)
        measure_columns(out.binned, self._target, self._counts, self._code, out.measures)
        return out

    def each(self, blocks: Sequence[Callable[[], Block]]) -> Iterator[Screened]:
        """Screen blocks in order, and ahead of the caller on other threads where there are several."""
        if len(blocks) < 2:
            return (self(make()) for make in blocks)
        screens = threading.local()

        def screen(make: Callable[[], Block]) -> Screened:
            if not hasattr(screens, "own"):
                screens.own = Screen(self._target)
            return cast(Screened, screens.own(make()))

        return in_order(screen, blocks)


@bare_kernel
def measure_columns(binned: Binned, target: PackedLabels, counts: Counts, code: Code, out: Array) -> None:
    # In a step and by reference, as in the loop, so that the steps that they share are compiled once.
    columns, labels, room = by_reference(binned), by_reference(target), by_reference(counts)
    for column in range(len(binned.kinds)):
        measure_column(columns, column, labels, room, code, out)


@step
def measure_column(binned: Binned, column: int, target: PackedLabels, counts: Counts, code: Code, out: Array) -> None:
    rows, log_tests = target.rows, target.log_tests
    filled = count_column(binned, column, target, counts)
    relevance, best, chance, ceiling, clearest = 0.0, 0.0, np.nan, np.inf, 0
    if filled > 1 and binned.kinds[column] != IDENTIFIER:
        for label in range(len(target.weights)):
            relevance += target.weights[label] * counts.information[label]
            if counts.information[label] > best * target.effects[label] * (1 + 1e-9):
                best, clearest = counts.information[label] / target.effects[label], label
        chance = log_chance(2 * rows * best, filled - 1.0) + log_tests
        if filled > 3 and binned.kinds[column] == ORDERED:
            # Two tests share the bar: one for any shape, and one with more power for a plain trend.
            if chance > BEYOND_DOUBT and rows * best > log_tests:
                trend = trend_statistic(binned.widths[column], target, counts, code)
                chance = min(chance, log_chance(trend, 1.0) + log_tests)
            chance += math.log(2)
        if len(target.numbers) and binned.kinds[column] == ORDERED and chance > BEYOND_DOUBT:
            line, output = line_chance(entries_of(binned, column), target)
            clearest = output if line < chance + math.log(2) else clearest
            chance = min(chance + math.log(3), line + math.log(1.5))
    if chance < PROMISING:
        ceiling = 0.0
        for b in range(binned.widths[column]):
            if counts.sizes[b]:
                ceiling += bin_spread(b, target, counts)
    out[RELEVANCE, column], out[CHANCE, column], out[CEILING, column] = relevance, chance, ceiling
    out[CLEAREST, column] = clearest


@step
def line_chance(column: Entries, target: PackedLabels) -> tuple[float, int]:
    """Return the log of how likely noise is to correlate as well with some numeric target, and that output."""
    best, clearest = -1.0, 0
    for number in range(len(target.numbers)):
        output = len(target.weights) + number
        effect = target.effects[output]
        moments = target.means[output], effect * target.squares[output] / target.rows, effect * target.skews[number]
        statistic = line_statistic(column.rows, column.fine, target.numbers[number], *moments)
        if statistic > best:
            best, clearest = statistic, output
    return log_chance(best, 1.0) + math.log(len(target.numbers)), clearest


@step
def trend_statistic(width: int, target: PackedLabels, counts: Counts, code: Code) -> float:
    """Return a likelihood ratio statistic for the clearest rise or fall of a label over the bins.

    It is taken one Newton step from no trend, so it errs low, and holds for rare labels where a z-score does not.
    """
    sizes, steps, rows = counts.sizes[:width], code.steps[:width], target.rows
    equal_steps(sizes, steps)
    label_products(sizes, steps, counts.hits, code.cross)
    rate = slope = score = worth = 0.0
    for label in range(len(code.cross)):
        p, variance, effect = target.means[label], target.squares[label] / rows, target.effects[label]
        # The mutual information vouches for a z-score that a few rows have blown up.
        squared = min(code.cross[label] ** 2 / variance, 2 * rows * counts.information[label]) / effect
        if 0 < p < 1 and squared > score:
            rate, slope, score, worth = p, code.cross[label] / variance, squared, target.known[label] / effect
    statistic = slope**2 * rate * (1 - rate)
    for b in range(width):
        if sizes[b]:
            statistic -= sizes[b] * math.log1p(rate * math.expm1(slope * steps[b]))
    return 2 * statistic * worth


@step
def bin_spread(b: int, target: PackedLabels, counts: Counts) -> float:
    """Return the share of the labels' variance that lies in how far one bin's rates are from the whole's."""
    size, spread = counts.sizes[b], 0.0
    for label in range(len(target.weights)):
        spread += target.loss_weights[label] * (counts.hits[b, label] - size * target.means[label]) ** 2
    return float(spread / size)
