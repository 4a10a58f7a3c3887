"""The measures of a numeric prediction."""

from typing import NamedTuple

import numpy as np

from streamsel.data.streams import Array


class Errors(NamedTuple):
    """Higher is better for R², lower for the mean absolute and root mean squared errors. NaN is undefined."""

    r2: float
    mae: float
    rmse: float


class Standard(NamedTuple):
    """Each target's mean and standard deviation."""

    mean: Array
    deviation: Array

    @classmethod
    def of(cls, numbers: Array) -> Standard:
        size = np.abs(numbers).max(axis=0, initial=np.finfo(float).tiny)  # Squares of shares cannot overflow.
        deviation = (numbers / size).std(axis=0) * size
        return cls((numbers / size).mean(axis=0) * size, np.where(deviation > 0, deviation, 1))

    def apply(self, numbers: Array) -> Array:
        return np.asarray(numbers / self.deviation - self.mean / self.deviation)

    def undo(self, scaled: Array) -> Array:
        return np.asarray(scaled * self.deviation + self.mean)


def measure_errors(numbers: Array, predicted: Array, standard: Standard) -> Errors:
    """Compare rows by targets with their predictions, and give the mean over the targets.

    The errors of one target are in its own units. Those of several are in each one's standard deviations, so that
    none outweighs the others by its units. R² leaves out a target that does not vary in these rows.
    """
    truth = standard.apply(numbers)
    misses, varies = truth - standard.apply(predicted), (truth != truth[0]).any(axis=0)
    squares, unit = np.mean(misses**2, axis=0), standard.deviation[0] if truth.shape[1] == 1 else 1
    r2 = np.mean(1 - squares[varies] / truth.var(axis=0)[varies]) if varies.any() else np.nan
    return Errors(float(r2), float(unit * np.abs(misses).mean()), float(unit * np.sqrt(squares).mean()))
