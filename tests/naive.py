"""Slow, obvious twins of the core's kernels. They recompute everything from whole columns."""

import math
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
from scipy import stats

from streamsel.core.coding import CAUTION
from streamsel.core.information import critical_statistic, log_chance
from streamsel.core.joint import COPY
from streamsel.core.significance import FRESH, KIN, LEAST_UNKNOWN

TIE = 1 + 1e-9


def entropy(*columns):
    return stats.entropy(list(Counter(zip(*columns, strict=True)).values()))


def information(a, b):
    return max(entropy(a) + entropy(b) - entropy(a, b), 0.0)


def shared_information(a, b):
    raw, freedom = information(a, b), (len(set(a)) - 1) * (len(set(b)) - 1)
    if min(entropy(a), entropy(b)) <= raw * TIE:
        return raw
    return raw - freedom / (2 * len(a)) if log_chance(2 * len(a) * raw, freedom) < math.log(1e-4) else 0.0


def label_weights(Y):
    varies = Y.std(axis=0) > 0
    if not varies.any():
        return np.full(Y.shape[1], 1 / Y.shape[1])
    columns = Y.T[varies]
    count = len(columns)
    graph = np.array([[information(a, b) for b in columns] for a in columns]) * (1 - np.eye(count))
    graph[graph < 1e-13] = 0
    graph[graph.sum(axis=1) == 0] = 1
    moves = (graph / graph.sum(axis=1, keepdims=True)).T
    weights = np.zeros(Y.shape[1])
    weights[varies] = np.linalg.solve(np.eye(count) - 0.85 * moves, np.full(count, 0.15 / count))
    return weights


def base_of(x):
    """Return the rows that hold the majority value, or None."""
    value, count = Counter("missing" if np.isnan(v) else v for v in x).most_common(1)[0]
    if 2 * count > len(x):
        return np.isnan(x) if value == "missing" else x == value
    return None


def number_bins(x):
    """Return each row's bin, rising with the value, and -1 where it is missing."""
    base = base_of(x)
    listed = x if base is None else x[~base]
    sizes = range(3, 16, 2) if base is None else range(1, 14, 2)
    bins = max([sizes[0], *(b for b in sizes if b**3 * (1 if base is None else 4) <= len(listed))])
    size = bins * (16 if base is None else 8)
    if size < len(listed):
        listed = listed[[int(i * (math.sqrt(5) - 1) / 2 % 1 * len(listed)) for i in range(size)]]
    listed, above = listed[~np.isnan(listed)], []
    for sign in (1, -1) if len(listed) else ():
        sample = np.sort(sign * listed)
        for step in range(1, bins // 2 + 1):
            depth = min(int(len(sample) * (1 - math.cos(math.pi * step / bins)) / 2 + 0.5), (len(sample) - 1) // 2)
            value = sample[depth]
            nearer_below = value > sample[0] and depth - np.sum(sample < value) <= np.sum(sample <= value) - depth
            above.append((sign * x >= value if nearer_below else sign * x > value) == (sign == 1))
    if base is not None:
        above += [x >= x[base][0], x > x[base][0]]
    return np.where(np.isnan(x), -1, np.sum(above, axis=0))


def category_bins(x):
    base = base_of(x)
    listed = x if base is None else x[~base]
    common = [value for value, count in Counter(listed[~np.isnan(listed)]).most_common(125) if count >= 3]
    bins = np.array([common.index(value) + 2 if value in common else 0 for value in x])
    if base is not None:
        bins[base] = 1
    return np.where(np.isnan(x), -1, bins)


def is_identifier(x, categorical):
    if base_of(x) is not None:
        return False
    x = x[~np.isnan(x)]
    if len(set(x)) < len(x) or len(x) < 3:
        return False
    whole = np.isfinite(x).all() and (x == np.round(x)).all()
    return categorical or (whole and (len({b > a for a, b in pairwise(x)}) == 1 or np.ptp(x) < 2 * len(x)))


def unit(z):
    z = z - z.mean()
    return z / (np.linalg.norm(z) or 1)


def bin_means(bins, z):
    return np.array([z[bins == b].mean(axis=0) for b in bins])


def steps_of(bins):
    steps = stats.rankdata(bins, "dense").astype(float)
    steps[bins < 0] = steps[bins >= 0].mean()
    return unit(steps)


class Stream:
    """The loop, with every question answered from scratch."""

    def __init__(self, Y, k=None, rule="joint", alpha=0.02, delta=None):
        self.Y, self.k, self.rule, self.alpha, self.delta = Y, k, rule, alpha, delta
        self.weights, self.centred, self.variance = label_weights(Y), Y - Y.mean(axis=0), Y.var(axis=0)
        self.varies = self.variance > 0
        self.loss_weights = np.sqrt(self.weights) / np.where(self.varies, self.variance, np.inf) ** 0.25
        self.loss_weights /= (self.loss_weights @ self.variance * len(Y)) or 1
        self.log_tests = math.log(max(self.varies.sum(), 1))
        self.members, self.seen, self.relevant = [], 0, 0

    def chance(self, f, categorical):
        filled, best = len(set(f.bins)), 2 * len(self.Y) * f.information.max()
        chance = log_chance(best, filled - 1.0) + self.log_tests
        if filled <= 3 or categorical:
            return chance
        if best > 2 * self.log_tests:
            steps, Y = steps_of(f.bins), self.Y[:, self.varies]
            scores = np.minimum((steps @ Y) ** 2 / Y.var(axis=0), 2 * len(Y) * f.information[self.varies])
            y = Y[:, scores.argmax()]
            tilt = steps @ y / y.var() * steps
            ratio = tilt @ y - np.log(1 - y.mean() + y.mean() * np.exp(tilt)).sum()
            chance = min(chance, log_chance(2 * ratio, 1.0) + self.log_tests)
        return chance + math.log(2)

    def spreads(self, bins):
        return (bin_means(bins, self.centred) ** 2).sum(axis=0) - (len(set(bins)) - 1) * self.variance

    def code(self, x, bins, categorical):
        """Return the standardised code and its degrees of freedom."""
        filled, shape, bend = len(set(bins)), bins.astype(float), 1.0
        if filled > 2:
            leader = np.where(self.varies, self.loss_weights * self.spreads(bins), -np.inf).argmax()
            shape = bin_means(bins, self.centred[:, leader])
            for _ in range(2):
                mix = self.loss_weights * (unit(shape) @ self.centred)
                shape = bin_means(bins, self.centred @ mix)
            if not categorical and len(set(bins) - {-1}) > 1:
                steps = steps_of(bins)
                bent = shape - (shape @ steps) * steps
                bend = max(1 - CAUTION * (filled - 2) * (mix**2 @ self.variance) / (bent @ bent or 1e-300), 0)
                shape = shape - (1 - bend) * bent if bend else steps
            base = base_of(x)
            base = np.isnan(x) if base is None else base
            origin = shape[base][0] if base.any() else shape.mean()
            shape = np.rint((shape - origin) / np.abs(shape - origin).max() * 127)
        return unit(shape), 1 + bend * (filled - 2)

    def fitted(self, members, targets):
        codes = np.array([m.code for m in members]).reshape(-1, len(self.Y)).T
        return codes @ np.linalg.lstsq(codes, targets)[0]

    def squares(self, members):
        return (self.fitted(members, self.centred) ** 2).sum(axis=0)

    def adds(self, g, members):
        return self.squares(members) - self.squares([m for m in members if m is not g])

    def loss(self, g, members):
        return self.loss_weights @ self.adds(g, members)

    def is_significant(self, g, members, kin):
        slack = np.max([0 * g.slack] + [m.slack for m in kin if m is not g and abs(m.code @ g.code) > KIN], axis=0)
        return bool((self.adds(g, members) > g.needs + slack).any())

    def set_thresholds(self, f, freedom):
        critical = critical_statistic(math.log(self.alpha / self.seen) - self.log_tests, freedom)
        statistic, alone = 2 * len(self.Y) * f.information, self.squares([f])
        with np.errstate(all="ignore"):
            unknown = np.maximum(1 - self.squares(self.members) / len(self.Y) / self.variance, LEAST_UNKNOWN)
            needs = np.maximum(unknown * critical * np.maximum(self.variance, alone / statistic), FRESH * alone)
        f.needs = np.where(statistic > critical, needs, np.inf)
        f.slack = np.where(statistic > critical, np.maximum(self.spreads(f.bins) - alone, 0), 0)

    def add(self, name, x, categorical=False):
        """Return the outcome, the names removed, and the relevance."""
        self.seen += 1
        older = [m.name for m in self.members if m.name == name]
        self.remove(name)
        if is_identifier(x, categorical):
            return "identifier", older, 0.0
        bins = category_bins(x) if categorical else number_bins(x)
        if len(set(bins)) < 2:
            return "constant", older, 0.0
        f = SimpleNamespace(name=name, bins=bins, information=np.array([information(bins, y) for y in self.Y.T]))
        f.relevance, share = self.weights @ f.information, (self.relevant + 1) / self.seen
        beyond_chance = self.chance(f, categorical) <= math.log(self.alpha * share * (0.1 + 0.9 * share))
        if f.relevance <= (self.delta or 0) or not (beyond_chance or (self.rule == "pairwise" and self.delta)):
            return "irrelevant", older, f.relevance
        self.relevant += 1
        outcome, removed = self.joint(f, x, categorical) if self.rule == "joint" else self.pairwise(f)
        if outcome in ("significant", "added"):
            self.members = [m for m in self.members if m.name not in removed] + [f]
        return "substituted" if outcome == "added" and removed else outcome, older + removed, f.relevance

    def remove(self, name):
        self.members = [m for m in self.members if m.name != name]

    def joint(self, f, x, categorical):
        members, full = self.members, len(self.members) == self.k
        f.code, freedom = self.code(x, f.bins, categorical)
        if full and self.loss(f, [f]) <= TIE * min(self.loss(g, members) for g in members):
            return "outranked", []
        if 1 - (self.fitted(members, f.code) ** 2).sum() <= COPY:
            return "redundant", []
        self.set_thresholds(f, freedom)
        both = [*members, f]
        significant, removed = self.is_significant(f, both, members), []
        if full or (self.k is None and not significant):
            rivals = [g for g in members if full or not self.is_significant(g, both, members)]
            rivals = [g for g in rivals if self.loss(f, both) > TIE * self.loss(g, both)]
            if rivals:
                removed = [cheapest(rivals, lambda g: self.loss(g, both))]
            elif members:
                return "outranked" if significant else "redundant", []
        while self.k is None:
            kept = [g for g in both if not any(g is r for r in removed)]
            spent = [g for g in kept[:-1] if not self.is_significant(g, kept, kept)]
            if not spent:
                break
            removed.append(cheapest(spent, lambda g, kept=kept: self.loss(g, kept)))
        return "significant" if significant else "added", [g.name for g in removed]

    def pairwise(self, f):
        members, full = self.members, len(self.members) == self.k
        if full and f.relevance <= TIE * min(g.relevance for g in members):
            return "outranked", []
        shared = [(g, shared_information(f.bins, g.bins)) for g in members]
        holders = [i for g, i in shared if f.relevance <= TIE * min(g.relevance, i)]
        copy = any(entropy(f.bins) <= TIE * i for i in holders)
        significant = bool(members) and f.relevance > TIE * np.mean([g.relevance for g in members]) and not copy
        if holders and not significant:
            return "redundant", []
        removed = (
            [] if significant else [g for g, i in shared if TIE * g.relevance < f.relevance and g.relevance <= TIE * i]
        )
        if full and not removed:
            removed = [cheapest(members, lambda g: g.relevance)]
        return "significant" if significant else "added", [g.name for g in removed]


def cheapest(members, worth):
    least = min(map(worth, members))
    return [g for g in members if worth(g) <= least * TIE][-1]
