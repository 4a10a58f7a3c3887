"""The pairwise rule."""

import naive
import numpy as np
from naive import TIE, cheapest


class Pairwise:
    reserve, explained, terms = 0, 0.0, ()

    def __init__(self):
        self.members = []

    def scores(self, members):
        return {g.name: g.relevance for g in members}

    def is_probing(self):
        return False

    def remove(self, member):
        self.members.remove(member)

    def offer(self, f, residual, bar, is_waiting, full, spare, protected):
        """Answer as the joint rule does, but name no member as responsible."""
        members = self.members
        if full and f.relevance <= TIE * min(g.relevance for g in members):
            return "outranked", None, [], 0
        shared = [(g, naive.shared_information(f.bins, g.bins)) for g in members]
        holders = [i for g, i in shared if f.relevance <= TIE * min(g.relevance, i)]
        copy = any(naive.entropy(f.bins) <= TIE * i for i in holders)
        significant = bool(members) and f.relevance > TIE * np.mean([g.relevance for g in members]) and not copy
        if holders and not significant:
            return "redundant", None, [], 0
        left = [g for g, i in shared if not significant and TIE * g.relevance < f.relevance and g.relevance <= TIE * i]
        if full and not left:
            left = [cheapest(members, lambda g: g.relevance)]
        self.members = [g for g in members if g not in left] + [f]
        return "significant" if significant else "substituted" if left else "added", None, left, 0
