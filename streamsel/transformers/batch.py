"""The three batch methods as river transformers. Each runs again on the window as the rows go by."""

import math
from dataclasses import dataclass
from numbers import Real

from streamsel.methods import fisher_nrs, ig_mrmr, mfwig
from streamsel.methods.problem import Problem, Ranking
from streamsel.transformers.base import WindowSelector, checked_whole


def _checked_sample(max_rows: int, seed: int) -> tuple[int, int]:
    return checked_whole("max_rows", max_rows, 2), checked_whole("seed", seed, 0)


@dataclass(eq=False, repr=False, kw_only=True)
class FisherNRS(WindowSelector):
    """A shortlist by multi-label Fisher score, narrowed by a neighbourhood rough set.

    Parameters
    ----------
    k
        How many features to keep. Without it, a reduct of those that are beyond chance.
    window, every, first
        The rows that a selection is made on, those between selections, and those before the first, as in `OMSFS`.
    rough_set
        If false, the Fisher score alone decides.
    max_rows, seed
        The rough set works on a sample of at most `max_rows` rows, drawn with `seed`.
    """

    rough_set: bool = True
    max_rows: int = fisher_nrs.MAX_ROWS
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rough_set not in (True, False):
            raise ValueError(f"rough_set must be True or False, not {self.rough_set!r}")
        self.max_rows, self.seed = _checked_sample(self.max_rows, self.seed)

    def _rank(self, problem: Problem, k: int | None) -> Ranking:
        return fisher_nrs.fisher_nrs(problem, k, rough_set=self.rough_set, max_rows=self.max_rows, seed=self.seed)


@dataclass(eq=False, repr=False, kw_only=True)
class MFWIG(WindowSelector):
    """Multi-label selection by weighted information gain, with labels in clusters.

    Parameters
    ----------
    k
        How many features to keep. Without it, the method decides among those that are beyond chance.
    window, every, first
        The rows that a selection is made on, those between selections, and those before the first, as in `OMSFS`.
    clusters
        The number of label clusters.
    max_rows, seed
        Neighbourhoods are found on a sample of at most `max_rows` rows, drawn with `seed`.
    """

    clusters: int = 2
    max_rows: int = mfwig.MAX_ROWS
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.clusters = checked_whole("clusters", self.clusters, 1)
        self.max_rows, self.seed = _checked_sample(self.max_rows, self.seed)

    def _rank(self, problem: Problem, k: int | None) -> Ranking:
        return mfwig.mfwig(problem, k, clusters=self.clusters, max_rows=self.max_rows, seed=self.seed)


@dataclass(eq=False, repr=False, kw_only=True)
class IGMRMR(WindowSelector):
    """A shortlist by information gain, then minimum redundancy and maximum relevance. Made for word counts.

    Parameters
    ----------
    k
        How many features to keep. Without it, picks are beyond chance and end when none is worth its redundancy.
    window, every, first
        The rows that a selection is made on, those between selections, and those before the first, as in `OMSFS`.
    shortlist
        How many features information gain hands to the second stage.
    balance
        The weight of relevance against redundancy.
    """

    shortlist: int = ig_mrmr.SHORTLIST
    balance: float = ig_mrmr.BALANCE

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.balance, bool) or not (isinstance(self.balance, Real) and 0 < self.balance < math.inf):
            raise ValueError(f"balance must be a number above 0, not {self.balance!r}")
        self.shortlist, self.balance = checked_whole("shortlist", self.shortlist, 1), float(self.balance)

    def _rank(self, problem: Problem, k: int | None) -> Ranking:
        return ig_mrmr.ig_mrmr(problem, k, shortlist=self.shortlist, balance=self.balance)
