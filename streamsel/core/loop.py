"""The significance, relevance and redundancy-substitution loop (steps S5 to S12 of the patent)."""

from collections.abc import Hashable, Sequence

import numpy as np

from streamsel.core.binning import IDENTIFIER
from streamsel.core.decisions import OUTCOMES, Decision, Outcome
from streamsel.core.rule import Candidate, Rule
from streamsel.core.screening import Screened
from streamsel.streams import Array

_IRRELEVANT, _CONSTANT, _IDENTIFIER = map(OUTCOMES.index, (Outcome.IRRELEVANT, Outcome.CONSTANT, Outcome.IDENTIFIER))


class Loop:
    """Judges features in order of arrival, and counts the outcomes."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.seen = 0
        self.relevant = 0
        self.counts = dict.fromkeys(OUTCOMES, 0)

    def judge(self, f: Candidate) -> Decision:
        """Take one feature through the steps.

        The patent asks about significance (S8) before relevance (S9). Under both rules a significant feature is
        a relevant one, so the cheap question comes first. It also settles the empty set (S6 and S7).
        """
        rule = self.rule
        if not rule.is_relevant(f, self.relevant):  # S7, S9
            return Decision(f.name, _rejection(f), f.relevance)
        self.relevant += 1
        if weakest := rule.weigh(f):
            return Decision(f.name, Outcome.OUTRANKED, f.relevance, (), weakest.name)
        significant = rule.is_significant(f)  # S8
        if not significant and (holder := rule.replaced_by(f)):  # S10
            return Decision(f.name, Outcome.REDUNDANT, f.relevance, (), holder.name)
        if weakest := rule.outranked_by(f):
            return Decision(f.name, Outcome.OUTRANKED, f.relevance, (), weakest.name)
        removed = tuple(member.name for member in rule.substitute(f))  # S11
        outcome = Outcome.SIGNIFICANT if significant else Outcome.SUBSTITUTED if removed else Outcome.ADDED
        decision = Decision(f.name, outcome, f.relevance, removed, removed[0] if removed else None)
        rule.members[f.name].reason = decision.reason
        return decision

    def arrive(self, f: Candidate) -> Decision:
        """Judge a feature, after its older version, if there is one, has left."""
        if older := self.rule.members.get(f.name):
            self.rule.remove(older)
        decision = self.judge(f)
        self.seen = f.arrival
        self.counts[decision.outcome] += 1
        return decision._replace(removed=(f.name, *decision.removed)) if older else decision

    def run(self, names: Sequence[Hashable], block: Screened) -> tuple[Array, dict[int, Decision]]:
        """Judge a block (S5, S12). Return the outcome of each plain rejection, and the other decisions by column."""
        first, binned = self.seen + 1, block.binned
        hopeful = self.rule.may_be_relevant(block.relevance, block.chance)
        columns = np.flatnonzero(hopeful).tolist()
        # A hopeless column still unseats a member of its name.
        watched = {names[column] for column in columns} | self.rule.members.keys()
        if sum(map(watched.__contains__, names)) > len(columns):
            columns = [column for column, name in enumerate(names) if name in watched]
        measures = (array[columns].tolist() for array in (block.relevance, block.chance, block.ceiling))
        judged = {
            column: self.arrive(Candidate(names[column], binned, column, relevance, chance, ceiling, first + column))
            for column, relevance, chance, ceiling in zip(columns, *measures, strict=True)
        }
        outcomes = np.where(np.isnan(block.chance), _CONSTANT, _IRRELEVANT).astype(np.uint8)
        outcomes[binned.kinds == IDENTIFIER] = _IDENTIFIER
        for outcome, count in zip(OUTCOMES, np.bincount(np.delete(outcomes, columns)).tolist(), strict=False):
            self.counts[outcome] += count
        self.seen = first + len(names) - 1
        return outcomes, judged


def _rejection(f: Candidate) -> Outcome:
    if f.chance == f.chance:
        return Outcome.IRRELEVANT
    return Outcome.IDENTIFIER if f.binned.kinds[f.column] == IDENTIFIER else Outcome.CONSTANT
