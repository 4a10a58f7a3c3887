"""The default rule: a feature is worth what it adds to all the members together."""

import math
from typing import NamedTuple

import numpy as np

from streamsel._jit import bare_kernel, step
from streamsel.core.binning import Binned
from streamsel.core.coding import Code, fit_code
from streamsel.core.counting import Counts, Target, count_column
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
from streamsel.core.roster import NOBODY, Candidate, Roster, Weighing, cheapest, exceeds
from streamsel.core.significance import Hurdles, is_significant, set_hurdles, stays_significant
from streamsel.streams import Array

# A feature of which the members leave less than this share is a copy of them.
COPY = 1e-3
REFIT_AFTER = 1024


class Joint(NamedTuple):
    """The rule's state, then its room for the newcomer."""

    fit: Fit
    hurdles: Hurdles
    trial: Trial
    code: Code

    @staticmethod
    def empty(rows: int, labels: int, slots: int) -> Joint:
        state = Fit.empty(rows, labels, slots), Hurdles.empty(labels, slots)
        return Joint(*state, Trial.empty(labels, slots), Code.empty(labels))

    def arrays(self) -> dict[str, Array]:
        arrays = self.fit._asdict() | self.hurdles._asdict()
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

    def remove(self, slot: int, target: Target) -> None:
        retract(slot, target.stakes, self.fit, self.trial)

    def scores(self, slots: list[int], roster: Roster, target: Target) -> list[float]:
        return forward_gains(self.fit, target.stakes, slots)


retract = bare_kernel(leave)


@step
def weigh(
    rule: Joint, f: Candidate, alpha: float, binned: Binned, target: Target, counts: Counts, roster: Roster
) -> Weighing:
    """Measure a relevant feature against the members."""
    fit, trial, code = rule.fit, rule.trial, rule.code
    weakest = cheapest(fit.losses, roster.arrivals) if f.full else NOBODY
    floor = fit.losses[weakest] if f.full else -1.0
    # One that explains less on its own than the weakest member adds is not worth the products.
    if not exceeds(f.ceiling, floor):
        return Weighing(False, NOBODY, weakest, NOBODY)
    count_column(binned, f.column, target, counts)
    total, scale, freedom = fit_code(binned, f.column, target, counts, code)
    if not exceeds(explains(code.cross, 1.0, target.stakes), floor):
        return Weighing(False, NOBODY, weakest, NOBODY)
    span = slice(binned.starts[f.column], binned.starts[f.column + 1])
    correlate(binned.rows[span], binned.bins[span], code.table, total, scale, fit, trial)
    novelty = project(trial.correlations, code.cross, fit, trial)
    nearest = most_alike(trial.correlations, roster.arrivals)
    if novelty <= COPY:
        return Weighing(False, nearest, NOBODY, NOBODY)
    critical = critical_statistic(math.log(alpha / f.arrival) - target.log_tests, freedom)
    set_hurdles(f.slot, critical, binned.widths[f.column], code.cross, counts, target, fit, rule.hurdles)
    significant = is_significant(f.slot, novelty, trial, rule.hurdles)
    if f.spare or (significant and not f.full):
        return Weighing(significant, NOBODY, NOBODY, NOBODY)
    rival = find_rival(novelty, f.full, target.stakes, fit, trial, rule.hurdles, roster.arrivals)
    if rival == NOBODY:
        return Weighing(significant, nearest, weakest, NOBODY)
    return Weighing(significant, NOBODY, NOBODY, rival)


@step
def substitute(
    rule: Joint, f: Candidate, weighing: Weighing, binned: Binned, target: Target, roster: Roster, out: Array
) -> int:
    """Keep the feature just weighed, and remove the members that it replaces. List their slots; return their count."""
    fit, trial, slot = rule.fit, rule.trial, f.slot
    span = slice(binned.starts[f.column], binned.starts[f.column + 1])
    store(slot, binned.rows[span], binned.bins[span], rule.code.table, rule.code.cross, fit, trial)
    enter(slot, fit, trial)
    if f.entry % REFIT_AFTER == 0:
        refit(fit, trial)
    fill_losses(target.stakes, fit, trial, 0.0, fit.losses)
    count, leaver = 0, weighing.rival
    while True:
        if leaver == NOBODY and not (f.spare or f.full):
            leaver = least_spent(slot, fit, trial, rule.hurdles, roster.arrivals)
        if leaver == NOBODY:
            return count
        leave(leaver, target.stakes, fit, trial)
        out[count], count, leaver = leaver, count + 1, NOBODY


@step
def explained(rule: Joint, target: Target, roster: Roster) -> float:
    """Return the share of the labels' variance that the members explain."""
    share, fit = 0.0, rule.fit
    for slot in range(len(fit.scales)):
        for label in range(len(target.stakes)):
            share += target.stakes[label] * fit.slopes[label, slot] * fit.cross[slot, label]
    return share


@step
def explains(cross: Array, novelty: float, stakes: Array) -> float:
    share = 0.0
    for label in range(len(cross)):
        share += stakes[label] * cross[label] ** 2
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
    novelty: float, full: bool, stakes: Array, fit: Fit, trial: Trial, hurdles: Hurdles, arrivals: Array
) -> int:
    """Return the member that would cost least with the newcomer in, if that is less than the newcomer adds.

    While there is room, only a member that would no longer be significant can be a rival.
    """
    gain, losses = explains(trial.left, novelty, stakes), trial.losses
    fill_losses(stakes, fit, trial, 1 / novelty, losses)
    for slot in range(len(losses)):
        if not exceeds(gain, losses[slot]) or (not full and stays_significant(slot, 1 / novelty, fit, trial, hurdles)):
            losses[slot] = np.inf
    return cheapest(losses, arrivals)


@step
def least_spent(newcomer: int, fit: Fit, trial: Trial, hurdles: Hurdles, arrivals: Array) -> int:
    """Return the cheapest of the older members that are no longer significant."""
    for slot in range(len(fit.losses)):
        spent = slot != newcomer and fit.scales[slot] > 0 and not stays_significant(slot, 0.0, fit, trial, hurdles)
        trial.losses[slot] = fit.losses[slot] if spent else np.inf
    return cheapest(trial.losses, arrivals)
