"""One column, and what it tells about the outputs on its own."""

import math
from functools import cached_property

import naive
import numpy as np
from naive import log_chance


class Feature:
    """`bins` and `fine` have a value for each row. `listed` is False in the rows that hold the base."""

    def __init__(self, name, arrival, x, categorical, outputs):
        self.name, self.arrival, self.outputs, self.ordered = name, arrival, outputs, not categorical
        base = naive.base_of(x)
        self.listed = np.ones(len(x), bool) if base is None else ~base
        # Codes are 0 in these rows: the base's, or else those where the value is missing.
        self.origin = np.isnan(x) if base is None else base
        self.bins = naive.category_bins(x) if categorical else naive.number_bins(x)
        self.levels, self.missing, self.fine = np.unique(self.bins), self.bins == 0, np.zeros(len(x))
        self.filled, self.present = len(self.levels), np.count_nonzero(self.levels)
        self.width = len(naive.number_cuts(x)) + 2
        self.has_fine = self.ordered and outputs.fineness is not None
        if self.ordered and outputs.fineness == "values":
            self.fine = naive.fine_values(x)
        elif self.ordered and outputs.fineness == "ranks" and base is None:
            self.fine = (x < x[:, None]).sum(axis=1) - (x > x[:, None]).sum(axis=1) * 1.0
        self.sizes = np.bincount(self.bins)[self.bins]
        self.information = np.array([naive.information(self.bins, y) for y in outputs.Y.T])
        self.relevance = outputs.weights @ self.information

    def sums(self, z):
        """Return, in each row, the sum of `z` over that row's bin."""
        return np.bincount(self.bins, z)[self.bins]

    @cached_property
    def mid_ranks(self):
        present = self.bins[~self.missing]
        ranks = np.array([np.sign(b - present).mean() if b else 0 for b in range(self.levels[-1] + 1)])
        return 127 * ranks[self.bins]

    def spreads(self):
        """Return each label's sum of squares between the bins, less what chance would give."""
        labels = self.outputs.centred[:, : self.outputs.labels].T
        return np.array([(naive.bin_means(self.bins, y) ** 2).sum() - (self.filled - 1) * y.var() for y in labels])

    @cached_property
    def chance(self):
        """Return the log of how likely noise is to look as good, in any shape, as a trend, or as a line."""
        outputs = self.outputs
        best, log_tests = 2 * outputs.rows * self.information.max(), outputs.log_tests
        chance = log_chance(best, self.filled - 1) + log_tests
        if self.ordered and self.filled > 3:
            if best > 2 * log_tests:
                chance = min(chance, log_chance(self.trend(), 1) + log_tests)
            chance += math.log(2)
        if self.ordered and outputs.numbers:
            numbers = outputs.centred[:, outputs.labels :].T
            line = max(naive.line_statistic(self.fine, y, y.var(), np.mean(abs(y) ** 3) / y.var()) for y in numbers)
            chance = min(chance + math.log(3), log_chance(line, 1) + math.log(1.5 * len(numbers)))
        return chance

    def trend(self):
        varies = self.outputs.Y.var(axis=0) > 0
        steps, Y = naive.steps_of(self.bins), self.outputs.Y[:, varies]
        scores = np.minimum((steps @ Y) ** 2 / Y.var(axis=0), 2 * len(Y) * self.information[varies])
        y = Y[:, scores.argmax()]
        tilt = steps @ y / y.var() * steps
        return 2 * (tilt @ y - np.log(1 - y.mean() + y.mean() * np.exp(tilt)).sum())

    def has_bins_of(self, other):
        """Tell whether, in 99% of the listed rows, its many bins are another's under other names."""
        pairs = list(zip(self.bins[self.listed], other.bins[self.listed], strict=True))
        names = dict(reversed(pairs))
        strays = sum(names[mine] != theirs for mine, theirs in pairs)
        is_one_to_one = len(set(names.values())) == len(names)
        return self.ordered and self.filled > 4 and 100 * strays <= len(pairs) and is_one_to_one
