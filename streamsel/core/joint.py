"""The default rule: a feature is worth what it adds to all the members together."""

import math
from typing import NamedTuple

import numpy as np

from streamsel._jit import bare_kernel, step
from streamsel.core.binning import Binned
from streamsel.core.coding import Code, fit_code
from streamsel.core.counting import Counts, PackedLabels, count_column
from streamsel.core.information import critical_statistic
from streamsel.core.regression import (
    Fit,
    Trial,
    correlate,
    enter,
    fill_losses,
    forward_gains,
    leave,
    project,
    refit,
    store,
)
from streamsel.core.significance import Thresholds, is_significant, set_thresholds, stays_significant
from streamsel.core.slots import NOBODY, Candidate, Slots, Weighing, cheapest, exceeds
from streamsel.data.streams import Array

# A feature of which the members leave less than this share is a copy of them.
COPY = 1e-3
REFIT_AFTER = 1024


class Joint(NamedTuple):
    """The rule's state, then its room for the newcomer."""

    fit: Fit
    thresholds: Thresholds
    trial: Trial
    code: Code

    @staticmethod
    def empty(rows: int, labels: int, capacity: int) -> Joint:
        state = Fit.empty(rows, labels, capacity), Thresholds.empty(labels, capacity)
        return Joint(*state, Trial.empty(labels, capacity), Code.empty(labels))

    def arrays(self) -> dict[str, Array]:
        arrays = self.fit._asdict() | self.thresholds._asdict()
        return {"columns": arrays.pop("codes").T} | arrays

    def is_sound(self, seated: Array) -> bool:
        fit = self.fit
        products = fit.totals, fit.scales, fit.gram, fit.cross, fit.inverse, fit.slopes, fit.losses
        return (
            all((np.abs(array) < 1e30).all() for array in products)
            and np.array_equal(fit.scales > 0, seated)
            and np.allclose(fit.gram @ fit.inverse, np.diag(seated), atol=1e-3)
            and not fit.inverse[~seated].any()
        )

    def remove(self, slot: int, target: PackedLabels) -> None:
        retract(slot, target.loss_weights, self.fit, self.trial)

    def scores(self, chosen: list[int], slots: Slots, target: PackedLabels) -> list[float]:
        return forward_gains(self.fit, target.loss_weights, chosen)


retract = bare_kernel(leave)


@step
def weigh(
    rule: Joint, f: Candidate, alpha: float, binned: Binned, target: PackedLabels, counts: Counts, slots: Slots
) -> Weighing:
    """Measure a relevant feature against the members."""
    fit, trial, code = rule.fit, rule.trial, rule.code
    weakest = cheapest(fit.losses, slots.arrivals) if f.full else NOBODY
    floor = fit.losses[weakest] if f.full else -1.0
    # One that explains less on its own than the weakest member adds is not worth the products.
    if not exceeds(f.ceiling, floor):
        return Weighing(False, NOBODY, weakest, NOBODY)
    count_column(binned, f.column, target, counts)
    total, scale, freedom = fit_code(binned, f.column, target, counts, code)
    if not exceeds(explains(code.cross, 1.0, target.loss_weights), floor):
        return Weighing(False, NOBODY, weakest, NOBODY)
    span = slice(binned.starts[f.column], binned.starts[f.column + 1])
    correlate(binned.rows[span], binned.bins[span], code.table, total, scale, fit, trial)
    novelty = project(trial.correlations, code.cross, fit, trial)
    nearest = most_alike(trial.correlations, slots.arrivals)
    if novelty <= COPY:
        return Weighing(False, nearest, NOBODY, NOBODY)
    critical = critical_statistic(math.log(alpha / f.arrival) - target.log_tests, freedom)
    set_thresholds(f.slot, critical, binned.widths[f.column], code.cross, counts, target, fit, rule.thresholds)
    significant = is_significant(f.slot, novelty, trial, rule.thresholds)
    if f.spare or (significant and not f.full):
        return Weighing(significant, NOBODY, NOBODY, NOBODY)
    rival = find_rival(novelty, f.full, target.loss_weights, fit, trial, rule.thresholds, slots.arrivals)
    if rival == NOBODY:
        return Weighing(significant, nearest, weakest, NOBODY)
    return Weighing(significant, NOBODY, NOBODY, rival)


@step
def substitute(
    rule: Joint, f: Candidate, weighing: Weighing, binned: Binned, target: PackedLabels, slots: Slots, out: Array
) -> int:
    """Keep the feature just weighed, and remove the members that it replaces. List their slots; return their count."""
    fit, trial, slot = rule.fit, rule.trial, f.slot
    span = slice(binned.starts[f.column], binned.starts[f.column + 1])
    store(slot, binned.rows[span], binned.bins[span], rule.code.table, rule.code.cross, fit, trial)
    enter(slot, fit, trial)
    if f.entry % REFIT_AFTER == 0:
        refit(fit, trial)
    fill_losses(target.loss_weights, fit, trial, 0.0, fit.losses)
    count, leaver = 0, weighing.rival
    while True:
        if leaver == NOBODY and not (f.spare or f.full):
            leaver = least_spent(slot, fit, trial, rule.thresholds, slots.arrivals)
        if leaver == NOBODY:
            return count
        leave(leaver, target.loss_weights, fit, trial)
        out[count], count, leaver = leaver, count + 1, NOBODY


@step
def explained(rule: Joint, target: PackedLabels, slots: Slots) -> float:
    """Return the share of the labels' variance that the members explain."""
    share, fit = 0.0, rule.fit
    for slot in range(len(fit.scales)):
        for label in range(len(target.loss_weights)):
            share += target.loss_weights[label] * fit.slopes[label, slot] * fit.cross[slot, label]
    return share


@step
def explains(cross: Array, novelty: float, loss_weights: Array) -> float:
    share = 0.0
    for label in range(len(cross)):
        share += loss_weights[label] * cross[label] ** 2
    return share / novelty


@step
def most_alike(correlations: Array, arrivals: Array) -> int:
    nearest, closeness = NOBODY, -1.0
    for slot in range(len(arrivals)):
        if arrivals[slot] and abs(correlations[slot]) > closeness:
            nearest, closeness = slot, abs(correlations[slot])
    return nearest


@step
def find_rival(
    novelty: float, full: bool, loss_weights: Array, fit: Fit, trial: Trial, thresholds: Thresholds, arrivals: Array
) -> int:
    """Return the member that would cost least with the newcomer in, if that is less than the newcomer adds.

    While there is room, only a member that would no longer be significant can be a rival.
    """
    gain, losses = explains(trial.left, novelty, loss_weights), trial.losses
    fill_losses(loss_weights, fit, trial, 1 / novelty, losses)
    for slot in range(len(losses)):
        if not exceeds(gain, losses[slot]) or (
            not full and stays_significant(slot, 1 / novelty, fit, trial, thresholds)
        ):
            losses[slot] = np.inf
    return cheapest(losses, arrivals)


@step
def least_spent(newcomer: int, fit: Fit, trial: Trial, thresholds: Thresholds, arrivals: Array) -> int:
    """Return the cheapest of the older members that are no longer significant."""
    for slot in range(len(fit.losses)):
        spent = slot != newcomer and fit.scales[slot] > 0 and not stays_significant(slot, 0.0, fit, trial, thresholds)
        trial.losses[slot] = fit.losses[slot] if spent else np.inf
    return cheapest(trial.losses, arrivals)
