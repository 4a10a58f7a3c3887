"""The joint rule."""

import math
from itertools import count

import numpy as np
from naive import TIE, cheapest, unpinned

from twin import codes, probes
from twin.fits import Fits, design, most_alike, novelty, terms_of, without

PROMISING = math.log(0.01)


class Joint:
    """`worths` has the members, in order of arrival, as they last settled."""

    reserve = 32

    def __init__(self, outputs):
        self.outputs, self.fits, self.terms, self.worths = outputs, Fits(outputs), [], {}
        self.spared = 0
        self.settle()

    def settle(self):
        members = sorted((term.features[0] for term in self.terms if term.kind == "own"), key=lambda g: g.arrival)
        self.terms.sort(key=lambda term: term.place)
        self.fits.freedom = sum(term.freedom for term in self.terms)
        self.worths = {g: self.fits.worth(g, self.terms) for g in members}
        self.explained = round(self.fits.explained(self.terms), 9)
        self.probes = probes.probes_of(self.outputs, self.terms, self.worths)

    def scores(self, members):
        return {g.name: 0 for g in members} | self.fits.scores(list(self.worths), self.terms)

    def is_probing(self):
        return self.outputs.are_few or self.explained - 4 * self.fits.freedom / self.outputs.rows >= 0.3

    def residual_chance(self, f):
        return probes.residual_chance(probes.findings(f, self.probes))

    def remove(self, member):
        self.terms = without(self.terms, terms_of(member, self.terms))
        self.settle()

    def weakest(self):
        return cheapest(unpinned(self.worths), self.worths.get)

    def unpinned_holder(self, f):
        """Return the unpinned member with the largest coefficient when the members' terms stand in for `f`."""
        slopes = np.abs(np.linalg.lstsq(design(self.terms, self.outputs.rows), f.own.unit)[0])
        parts = {term: slope for term, slope in zip(self.terms, slopes, strict=True) if slope > math.sqrt(1e-3)}
        return next(iter(unpinned(term.features[0] for term in probes.descending(parts))), None)

    def offer(self, f, residual, bar, is_waiting, full, spare, protected):
        """Return the outcome, the member responsible, the members that leave, and the evidence for the feature.

        A pin that is "redundant" is to be offered again without that member. One that is "irrelevant" stays idle.
        """
        fits, weakest = self.fits, self.weakest() if full else None
        if is_waiting and not spare and self.terms and residual > 1.5 * PROMISING:
            return "redundant", None, [], 0
        f.own, f.ranks = codes.first_term(f)
        alone = self.outputs.loss_weights @ fits.squares([f.own])
        if full and not residual < PROMISING and alone <= TIE * self.worths[weakest]:
            return "outranked", weakest, [], 0
        if not np.ptp(f.own.code):
            return "irrelevant", None, [], 0
        nearest, likeness = most_alike(f, self.terms)
        if novelty(f.own, self.terms) <= 1e-3:
            holder = self.unpinned_holder(f) if f.is_pinned else nearest
            return "redundant" if holder else "irrelevant", holder, [], 0
        if likeness > 0.1 and f.has_bins_of(nearest) and not (f.is_pinned and nearest.is_pinned):
            return "redundant", nearest, [], 0
        terms, f.bar = joined(self.terms, f.own), bar
        if not math.isnan(residual):
            is_rival = likeness > 0.25 and (residual < 3 * PROMISING or f.relevance > nearest.relevance * TIE)
            is_rival = is_rival and not nearest.is_pinned
            if is_rival or residual < PROMISING:
                terms = self.with_further_terms(f, terms, nearest if is_rival else None)
        worth, significant, rival = fits.worth(f, terms), fits.is_significant(f, terms), None
        evidence = worth / (self.outputs.loss_weights @ fits.noise(terms))
        if self.worths and not (spare or f.is_pinned) and (full or not significant):
            worths = {g: fits.worth(g, terms) for g in unpinned(self.worths) if g is not protected}
            rivals = [g for g in worths if worth > TIE * worths[g] and (full or not fits.is_significant(g, terms))]
            if not rivals:
                return ("outranked", weakest, [], evidence) if significant else ("redundant", nearest, [], evidence)
            rival = cheapest(rivals, worths.get)
        self.terms = terms
        self.remove(rival)
        left = ([rival] if rival else []) + ([] if spare or full else self.remove_spent([f, protected]))
        outcome = "significant" if significant else "substituted" if left else "added"
        return outcome, left[0] if left else None, left, evidence

    def with_further_terms(self, f, terms, rival):
        """Try the rival's terms, then a split, then what the probes found, until two of those have failed."""

        def take(term, output=None, chance=None):
            nonlocal terms
            if not term or len(terms) - len(self.terms) == 8 or f in term.features[1:]:
                return False
            if any(len(terms_of(g, terms)) == 16 for g in term.features):
                return False
            if f in self.worths and not self.may_pay(term, output):
                self.spared += 1
                return None
            if novelty(term, terms) <= 1e-3 or (chance and not self.fits.pays(term, terms, output, chance)):
                return None
            terms = joined(terms, term)
            return True

        for theirs in without(terms_of(rival, self.terms), [rival.own]) if rival else ():
            take(codes.imitation(f, rival, theirs))
        if self.probes:
            take(probes.split(f, self.probes[0]), self.probes[0].output, 1e-3)
        failures = 0
        for found in sorted(probes.findings(f, self.probes), key=lambda found: found.beyond)[:8]:
            chance = 1e-3 if found.probe.partners else 1e-2
            failures += found.beyond > math.log(chance) or take(found.term(f), found.probe.output, chance) is None
            if failures == 2:
                break
        return terms

    def may_pay(self, term, output):
        probe = next(probe for probe in self.probes if probe.output == output)
        return (term.unit @ probe.values) ** 2 / probe.variance >= 1e-3 * self.outputs.rows / probe.effect

    def remove_spent(self, safe):
        left = []
        while spent := [g for g in without(unpinned(self.worths), safe) if not self.fits.is_significant(g, self.terms)]:
            left.append(cheapest(spent, self.worths.get))
            self.remove(left[-1])
        return left

    def refine(self, fill, protected):
        """Drop the terms that no longer pay, and let each member take those that now do. Return those that leave."""
        for term in [term for term in self.terms if term.kind != "own"]:
            pays = self.fits.adds([term], self.terms) > (term.freedom + 4) * self.fits.noise(self.terms)
            if not pays[self.outputs.loss_weights > 0].any():
                self.terms.remove(term)
        self.probes = probes.probes_of(self.outputs, self.terms, self.worths)
        for member in probes.descending(self.worths):
            self.terms = self.with_further_terms(member, self.terms, None)
        self.settle()
        return [] if fill else self.remove_spent([protected])


def joined(terms, term):
    term.place = next(place for place in count() if all(place != other.place for other in terms))
    return [*terms, term]
