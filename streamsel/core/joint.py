"""The default rule: a feature is worth what it adds to all the members together."""

import math
from typing import NamedTuple

import numpy as np

from streamsel._jit import bare_kernel
from streamsel.core import regression
from streamsel.core.binning import Binned
from streamsel.core.coding import Code, fit_code
from streamsel.core.counting import Target, Counts, count_column
from streamsel.core.information import critical_statistic
from streamsel.core.regression import Fit, Trial, correlate, enter, fill_losses, leave, project
from streamsel.core.rule import TIE, Candidate, Member, Rule, Settings
from streamsel.streams import Array
import os

# A feature of which the members leave less than this share is a copy of them.
COPY = 1e-3
# To be significant on a label, a feature must still tell this share of what it tells on its own.
FRESH = float(os.environ.get("FRESH",.1))
REFIT_AFTER = 256


class Standing(NamedTuple):
    """For each slot: its member's arrival, and the sum of squares on each label that makes it significant."""

    arrivals: Array
    needs: Array


class JointRule(Rule):
    def __init__(self, target: Target, settings: Settings) -> None:
        super().__init__(target, settings)
        labels = len(target.weights)
        self._code, self._needs = Code.empty(labels), np.empty(labels)
        self._log_alpha = math.log(settings.alpha / max(np.count_nonzero(target.stakes), 1))
        self._entries = np.zeros(1, np.int64)
        self._weakest, self._least = -1, 0.0

    def weigh(self, f: Candidate) -> Member | None:
        floor = self._least * (1 + TIE) if self.full else -1.0
        if f.ceiling <= floor:
            return self.seats[self._weakest]
        self.make_room()
        log_bar = self._log_alpha - math.log(f.arrival)
        alone, self._total, self._scale = describe(
            f.binned, f.column, log_bar, self.target, self.counts, self._code, self._needs
        )
        if alone <= floor:
            return self.seats[self._weakest]
        rows, bins = f.entries
        correlate(rows, bins, self._code.table, self._total, self._scale, self._fit, self._trial)
        self._novelty, self._significant, self._nearest, self._rival = assess(
            self._code.cross, self._needs, self.target.stakes, self._fit, self._trial, self._standing, self.full
        )
        return None

    def is_significant(self, f: Candidate) -> bool:
        return self._significant

    def replaced_by(self, f: Candidate) -> Member | None:
        fills_a_place = self.settings.k is not None and not self.full and self._novelty > COPY
        return None if fills_a_place or self._rival >= 0 or not self.members else self.at(self._nearest)

    def outranked_by(self, f: Candidate) -> Member | None:
        return self.at(self._weakest) if self.full and self._rival < 0 else None

    def substitute(self, f: Candidate) -> list[Member]:
        swaps = self.full or (self.settings.k is None and not self._significant and self._rival >= 0)
        slot, fit = self.seat(f).slot, self._fit
        rows, bins = f.entries
        store(slot, rows, bins, self._code, fit, self._trial)
        fit.totals[slot], fit.scales[slot] = self._total, self._scale
        self._standing.arrivals[slot], self._standing.needs[slot] = f.arrival, self._needs
        enter(slot, self._novelty, fit, self._trial)
        removed = []
        if swaps:
            removed.append(self.at(self._rival))
            self.remove(removed[-1])
        else:
            self.settle()
        while self.settings.k is None and (spent := least_spent(slot, fit, self._trial, self._standing)) >= 0:
            removed.append(self.at(spent))
            self.remove(removed[-1])
        self._entries += 1
        if self._entries[0] >= REFIT_AFTER + len(self.members):
            self._entries[0] = 0
            regression.refit(fit, self._trial, self._slots())
            self.settle()
        return removed

    def remove(self, member: Member) -> None:
        super().remove(member)
        leave(member.slot, self._fit, self._trial)
        self.settle()

    def settle(self) -> None:
        self._weakest, self._least = weakest(self.target.stakes, self._fit, self._trial, self._standing.arrivals)

    def scores(self) -> list[float]:
        return regression.forward_gains(self._fit, self.target.stakes, self._slots())

    def explained(self) -> float:
        return float(np.einsum("l,ls,sl->", self.target.stakes, self._fit.slopes, self._fit.cross))

    def arrays(self) -> dict[str, Array]:
        return self._fit._asdict() | self._standing._asdict() | {"entries": self._entries}

    def allocate(self, slots: int) -> None:
        labels = len(self.target.weights)
        self._fit, self._trial = Fit.empty(self.rows, labels, slots), Trial.empty(labels, slots)
        self._standing = Standing(np.zeros(slots, np.int64), np.zeros((slots, labels)))

    def is_sound(self) -> bool:
        fit, seated = self._fit, np.array([member is not None for member in self.seats])
        finite = all((np.abs(array) < 1e30).all() for array in (fit.totals, fit.scales, fit.cross, fit.slopes))
        identity = np.allclose(fit.gram @ fit.inverse, np.diag(seated), atol=1e-3) and not fit.inverse[~seated].any()
        return finite and identity and all(((a > 0) == seated).all() for a in (fit.scales, fit.inverse.diagonal()))

    def _slots(self) -> list[int]:
        return [member.slot for member in self.members.values()]


@bare_kernel
def describe(
    binned: Binned, column: int, log_bar: float, target: Target, counts: Counts, code: Code, needs: Array
) -> tuple[float, float, float]:
    """Code a column and fill in its `needs`. Return what it explains alone, and its code's sum and scale."""
    count_column(binned, column, target, counts)
    total, scale, freedom = fit_code(binned, column, target, counts, code)
    rows, critical, alone = len(target.xlogx) - 1, critical_statistic(log_bar, freedom), 0.0
    for label in range(len(needs)):
        squares, rate = code.cross[label] ** 2, target.positives[label] / rows
        alone += target.stakes[label] * squares
        statistic = 2 * rows * counts.information[label]
        needs[label] = np.inf
        if statistic > critical:
            # Squares overstate the evidence on a rare label, so the G statistic caps it.
            needs[label] = max(critical * rate * (1 - rate), squares * max(critical / statistic, FRESH))
    return alone, total, scale


@bare_kernel
def assess(
    cross: Array, needs: Array, stakes: Array, fit: Fit, trial: Trial, standing: Standing, full: bool
) -> tuple[float, bool, int, int]:
    """Return a newcomer's novelty, whether it is significant, the member most like it, and its rival, or -1.

    The rival is the member that would cost least with the newcomer in, if that is less than the newcomer adds.
    While there is room, only a member that would no longer be significant can be a rival.
    """
    novelty, nearest, closeness = project(trial.correlations, cross, fit, trial), -1, -1.0
    for slot in range(len(fit.scales)):
        if fit.scales[slot] and abs(trial.correlations[slot]) > closeness:
            nearest, closeness = slot, abs(trial.correlations[slot])
    if novelty <= COPY:
        return novelty, False, nearest, -1
    gain, significant = 0.0, False
    for label in range(len(stakes)):
        squares = trial.left[label] ** 2 / novelty
        gain += stakes[label] * squares
        significant |= squares > needs[label]
    fill_losses(stakes, fit, trial, 1 / novelty, trial.losses)
    for slot in range(len(fit.scales)):
        worth_more = trial.losses[slot] * (1 + TIE) >= gain
        if worth_more or (not full and stays_significant(slot, fit, trial, 1 / novelty, standing.needs)):
            trial.losses[slot] = np.inf
    return novelty, significant, nearest, cheapest(trial.losses, standing.arrivals)


@bare_kernel
def stays_significant(slot: int, fit: Fit, trial: Trial, weight: float, needs: Array) -> bool:
    """Tell whether a member is significant, with the newcomer in if `weight` is 1 / its novelty."""
    loading = trial.loadings[slot]
    diagonal = fit.inverse[slot, slot] + loading**2 * weight
    for label in range(len(trial.left)):
        if (fit.slopes[label, slot] - loading * trial.left[label] * weight) ** 2 > needs[slot, label] * diagonal:
            return True
    return False


@bare_kernel
def cheapest(losses: Array, arrivals: Array) -> int:
    """Return the slot with the least finite loss, or -1. Among equals the latest arrival is the one to go."""
    least, chosen = np.inf, -1
    for slot in range(len(losses)):
        least = min(least, losses[slot])
    for slot in range(len(losses)):
        if losses[slot] <= least * (1 + TIE) < np.inf and (chosen < 0 or arrivals[slot] > arrivals[chosen]):
            chosen = slot
    return chosen


@bare_kernel
def weakest(stakes: Array, fit: Fit, trial: Trial, arrivals: Array) -> tuple[int, float]:
    """Bring the members' losses up to date, and return the slot and the loss of the least."""
    fill_losses(stakes, fit, trial, 0.0, fit.losses)
    slot = cheapest(fit.losses, arrivals)
    return slot, fit.losses[slot]


@bare_kernel
def least_spent(newcomer: int, fit: Fit, trial: Trial, standing: Standing) -> int:
    """Return the cheapest of the older members that are no longer significant, or -1."""
    for slot in range(len(fit.losses)):
        spent = slot != newcomer and not stays_significant(slot, fit, trial, 0.0, standing.needs)
        trial.losses[slot] = fit.losses[slot] if spent else np.inf
    return cheapest(trial.losses, standing.arrivals)


@bare_kernel
def store(slot: int, rows: Array, bins: Array, code: Code, fit: Fit, trial: Trial) -> None:
    """Write a newcomer's code and products into its slot."""
    for row in range(len(fit.codes)):
        fit.codes[row, slot] = 0
    for i in range(len(rows)):
        fit.codes[rows[i], slot] = code.table[bins[i]]
    for other in range(len(fit.gram)):
        fit.gram[slot, other] = fit.gram[other, slot] = trial.correlations[other]
    fit.gram[slot, slot] = 1.0
    for label in range(len(code.cross)):
        fit.cross[slot, label] = code.cross[label]
