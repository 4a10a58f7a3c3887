"""The literature's rule: features are compared two at a time, by mutual information."""

import math

import numpy as np

from streamsel._jit import bare_kernel
from streamsel.core.binning import MOST_BINS
from streamsel.core.counting import count_column
from streamsel.core.rule import TIE, Candidate, Member, Rule
from streamsel.streams import Array


class PairwiseRule(Rule):
    def may_be_relevant(self, relevance: Array, chance: Array) -> Array:
        if self.settings.delta is None:
            return super().may_be_relevant(relevance, chance)
        return (relevance > self.settings.delta) & ~np.isnan(chance)

    def is_relevant(self, f: Candidate, relevant: int) -> bool:
        if self.settings.delta is None:
            return super().is_relevant(f, relevant)
        return f.relevance > self.settings.delta and not math.isnan(f.chance)

    def weigh(self, f: Candidate) -> Member | None:
        if self.full and not _exceeds(f.relevance, (weakest := self._weakest()).relevance):
            return weakest
        self.make_room()
        count_column(f.binned, f.column, self.target, self.counts)
        sizes = self.counts.sizes[: f.binned.widths[f.column]]
        rows, bins = f.entries
        shared = np.zeros(len(self.seats))
        table = np.zeros((len(sizes), MOST_BINS), np.int64)
        share_information(rows, bins, sizes, self._bins, self._sizes, self.target.xlogx, table, shared)
        self._shared = [(member, shared[member.slot]) for member in self.members.values()]
        self._entropy = (self.target.xlogx[-1] - self.target.xlogx[sizes].sum()) / self.rows
        return None

    def is_significant(self, f: Candidate) -> bool:
        # A copy of a strong member is above the mean too, and tells nothing new.
        copy = any(
            not _exceeds(self._entropy, shared) and not _exceeds(f.relevance, g.relevance) for g, shared in self._shared
        )
        mean = math.fsum(self.scores()) / len(self.members) if self.members else math.inf
        return _exceeds(f.relevance, mean) and not copy

    def replaced_by(self, f: Candidate) -> Member | None:
        able = [pair for pair in self._shared if not _exceeds(f.relevance, min(pair[0].relevance, pair[1]))]
        most = max((shared for _, shared in able), default=0.0)
        return next((g for g, shared in able if not _exceeds(most, shared)), None)

    def outranked_by(self, f: Candidate) -> Member | None:
        return None

    def substitute(self, f: Candidate) -> list[Member]:
        removed = []
        if not self.is_significant(f):
            weaker = (pair for pair in self._shared if _exceeds(f.relevance, pair[0].relevance))
            removed = [g for g, shared in weaker if not _exceeds(g.relevance, shared)]
        if self.full and not removed:
            removed = [self._weakest()]
        slot, (rows, bins), width = self.seat(f).slot, f.entries, f.binned.widths[f.column]
        self._bins[slot] = f.binned.bases[f.column]
        self._bins[slot, rows] = bins
        self._sizes[slot, :width] = self.counts.sizes[:width]
        for member in removed:
            self.remove(member)
        return removed

    def remove(self, member: Member) -> None:
        super().remove(member)
        self._sizes[member.slot] = 0

    def scores(self) -> list[float]:
        return [member.relevance for member in self.members.values()]

    def explained(self) -> float:
        """Pairs say nothing of what members add up to, so each label counts its best single member."""
        best = np.max([member.information for member in self.members.values()] or [0.0], axis=0)
        entropy = (self.target.weights * self.target.entropies()).sum()
        return float((self.target.weights * best).sum() / (entropy or 1))

    def arrays(self) -> dict[str, Array]:
        return {"bins": self._bins, "sizes": self._sizes}

    def allocate(self, slots: int) -> None:
        self._bins, self._sizes = np.zeros((slots, self.rows), np.uint8), np.zeros((slots, MOST_BINS), np.int64)

    def is_sound(self) -> bool:
        return all(
            np.array_equal(sizes, np.bincount(bins if member else bins[:0], minlength=MOST_BINS))
            for member, bins, sizes in zip(self.seats, self._bins, self._sizes, strict=True)
        )

    def _weakest(self) -> Member:
        least = min(self.scores())
        return next(g for g in reversed(self.members.values()) if not _exceeds(g.relevance, least))


def _exceeds(a: float, b: float) -> bool:
    return a > b * (1 + TIE)


@bare_kernel
def share_information(
    rows: Array,
    bins: Array,
    sizes: Array,
    member_bins: Array,
    member_sizes: Array,
    xlogx: Array,
    table: Array,
    out: Array,
) -> None:
    """Fill in a column's mutual information with the member in each slot. `table` is all zeros, before and after."""
    total = len(xlogx) - 1
    for slot in range(len(out)):
        width = MOST_BINS
        while width and not member_sizes[slot, width - 1]:
            width -= 1
        if not width:
            continue
        for i in range(len(rows)):
            table[bins[i], member_bins[slot, rows[i]]] += 1
        information = xlogx[total]
        for b in range(len(sizes)):
            information -= xlogx[sizes[b]]
        for theirs in range(width):
            unlisted = member_sizes[slot, theirs]
            information -= xlogx[unlisted]
            for b in range(len(sizes)):
                information += xlogx[table[b, theirs]]
                unlisted -= table[b, theirs]
                table[b, theirs] = 0
            information += xlogx[unlisted]
        out[slot] = max(information, 0.0) / total
