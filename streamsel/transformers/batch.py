"""The three batch methods as river transformers. Each runs again on the window as the rows go by."""

from dataclasses import dataclass

from streamsel.methods import fisher_nrs, ig_mrmr, mfwig
from streamsel.transformers.base import WindowSelector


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

    _method = "fisher-nrs"

    rough_set: bool = True
    max_rows: int = fisher_nrs.MAX_ROWS
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.rough_set, self.max_rows, self.seed = fisher_nrs.checked(self.rough_set, self.max_rows, self.seed)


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

    _method = "mfwig"

    clusters: int = 2
    max_rows: int = mfwig.MAX_ROWS
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.clusters, self.max_rows, self.seed = mfwig.checked(self.clusters, self.max_rows, self.seed)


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

    _method = "ig-mrmr"

    shortlist: int = ig_mrmr.SHORTLIST
    balance: float = ig_mrmr.BALANCE

    def __post_init__(self) -> None:
        super().__post_init__()
        self.shortlist, self.balance = ig_mrmr.checked(self.shortlist, self.balance)
