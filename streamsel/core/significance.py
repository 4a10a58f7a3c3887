"""Whether a feature, given the members, still explains some label beyond chance (the joint rule)."""

from typing import NamedTuple

import numpy as np

from streamsel._jit import step
from streamsel.core.coding import label_spread
from streamsel.core.counting import Counts, PackedLabels
from streamsel.core.regression import Fit, Trial
from streamsel.data.streams import Array

# To be significant on a label, a feature must still tell this share of what it tells on its own.
FRESH = 0.03
# Codes that correlate this much may be two views of one quantity.
KIN = 0.3
# Least squares fits a 0/1 label only roughly, so what seems left of its variance is not believed below this share.
LEAST_UNKNOWN = 0.5


class Thresholds(NamedTuple):
    """Sums of squares by slot and label.

    `needs` is what a feature must add to be significant. `slack` is what its bins explain and its one code does
    not: a noisy copy of it can seem to add that much, while it knows nothing new.
    """

    needs: Array
    slack: Array

    @staticmethod
    def empty(labels: int, capacity: int) -> Thresholds:
        return Thresholds(np.zeros((capacity, labels)), np.zeros((capacity, labels)))


@step
def set_thresholds(
    slot: int,
    critical: float,
    width: int,
    cross: Array,
    counts: Counts,
    target: PackedLabels,
    fit: Fit,
    out: Thresholds,
) -> None:
    """Turn a critical statistic into the sum of squares that reaches it on each label."""
    rows = target.rows
    for label in range(len(cross)):
        statistic, rate = 2 * rows * counts.information[label], target.positives[label] / rows
        need, slack, alone = np.inf, 0.0, cross[label] ** 2
        if statistic > critical:
            known = 0.0
            for member in range(len(fit.scales)):
                known += fit.slopes[label, member] * fit.cross[member, label]
            unknown = max(1 - known / (rows * rate * (1 - rate)), LEAST_UNKNOWN)
            # Squares overstate the evidence on a rare label, so the G statistic caps it.
            need = max(unknown * critical * max(rate * (1 - rate), alone / statistic), alone * FRESH)
            slack = max(label_spread(label, counts.sizes[:width], counts.hits, target) - alone, 0.0)
        out.needs[slot, label], out.slack[slot, label] = need, slack


@step
def clears(squares: float, slot: int, label: int, correlations: Array, thresholds: Thresholds) -> bool:
    excess = squares - thresholds.needs[slot, label]
    if not excess > 0:
        return False
    for other in range(len(correlations)):
        if other != slot and abs(correlations[other]) > KIN and thresholds.slack[other, label] > excess:
            return False
    return True


@step
def is_significant(slot: int, novelty: float, trial: Trial, thresholds: Thresholds) -> bool:
    """Ask it of the newcomer, whose thresholds are in a free slot."""
    for label in range(len(trial.left)):
        if clears(trial.left[label] ** 2 / novelty, slot, label, trial.correlations, thresholds):
            return True
    return False


@step
def stays_significant(slot: int, weight: float, fit: Fit, trial: Trial, thresholds: Thresholds) -> bool:
    """Ask it of a member, with the newcomer in if `weight` is 1 / its novelty, or without it if 0."""
    loading = trial.loadings[slot]
    diagonal = fit.inverse[slot, slot] + loading**2 * weight
    for label in range(len(trial.left)):
        slope = fit.slopes[label, slot] - loading * trial.left[label] * weight
        if clears(slope**2 / diagonal, slot, label, fit.gram[slot], thresholds):
            return True
    return False
