"""A head start for the present members, so that chance alone seldom changes a selection.

In each function the first `members` columns of the problem are the present ones. A member that gets its place back
takes the rank and the score of the newcomer that had it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from streamsel.core.vectors import is_sparse
from streamsel.limits import MAX_K
from streamsel.methods.problem import Problem, Ranking
from streamsel.streams import Array

TWIN_CORRELATION = 0.9
TWIN_RATIO = 1.25
CLOSE_RATIO = 1.5


def keep_twins(problem: Problem, ranking: Ranking, members: int) -> Ranking:
    """Put a member back in the place of a near copy of it that is not clearly more relevant."""
    ousted, newcomers = _changes(ranking, members)
    if not (ousted and newcomers):
        return ranking
    likeness = _correlations(problem.X[:, ousted + newcomers], len(ousted))
    pairs = [(ousted[old], newcomers[new]) for old, new in np.argwhere(likeness >= TWIN_CORRELATION)]
    swaps: dict[int, int] = {}
    for member, rival in pairs:
        if rival not in swaps and member not in swaps.values():
            (held, _), (offered, _) = problem.describe([member, rival])
            if offered <= TWIN_RATIO * held:
                swaps[rival] = member
    return _swapped(ranking, swaps)


def keep_runners_up(problem: Problem, ranking: Ranking, members: int, rank: Callable[[int], Ranking]) -> Ranking:
    """Put a member back if it lost narrowly. `rank` runs the method for a given k.

    A loss is narrow if the member is still among twice as many picks and about as relevant as a newcomer,
    or if neither of them is beyond chance.
    """
    ousted, newcomers = _changes(ranking, members)
    if not (ousted and newcomers):
        return ranking
    runners_up = set(rank(min(2 * len(ranking.columns), MAX_K)).columns)
    relevant = set(problem.relevant().tolist())
    level = np.log(np.maximum(problem.relevance, 1e-12))
    swaps = {}
    for member in np.intersect1d(ousted, problem.usable).tolist():
        if not newcomers:
            break
        rival = newcomers[int(np.abs(level[newcomers] - level[member]).argmin())]
        is_close = member in runners_up and abs(level[rival] - level[member]) <= np.log(CLOSE_RATIO)
        if is_close or not {member, rival} & relevant:
            newcomers.remove(rival)
            swaps[rival] = member
    return _swapped(ranking, swaps)


def _changes(ranking: Ranking, members: int) -> tuple[list[int], list[int]]:
    ousted = sorted(set(range(members)).difference(ranking.columns))
    return ousted, [column for column in ranking.columns if column >= members]


def _swapped(ranking: Ranking, swaps: dict[int, int]) -> Ranking:
    return ranking._replace(columns=[swaps.get(column, column) for column in ranking.columns])


def _correlations(X: Any, split: int) -> Array:
    """Return the absolute correlation of each column before `split` with each after it. Missing counts as 0."""
    with np.errstate(all="ignore"):
        X = X.copy()
        np.nan_to_num(X.data if is_sparse(X) else X, copy=False, posinf=0, neginf=0)
        if not is_sparse(X):
            X -= X.mean(axis=0)
        means = X.sum(axis=0) / X.shape[0]
        spreads = np.sqrt((X * X).sum(axis=0) / X.shape[0] - means**2)
        products = X[:, :split].T @ X[:, split:] / X.shape[0]
        covariances = products - np.outer(means[:split], means[split:])
        return np.asarray(np.abs(covariances) / np.outer(spreads[:split], spreads[split:]))
