"""A head start for the present members, so that chance alone seldom changes a selection."""

from collections.abc import Callable

import numpy as np

from streamsel.limits import MAX_K
from streamsel.methods.problem import Problem, Ranking

CLOSE_RATIO = 1.5


def with_head_start(problem: Problem, ranking: Ranking, members: int, rank: Callable[[int], Ranking]) -> Ranking:
    """Give a member that lost narrowly its place back. The first `members` columns are the present ones.

    A loss is narrow if the member is still among twice as many picks and about as relevant as a newcomer,
    or if neither of them is beyond chance. `rank` runs the method for a given k.
    """
    columns = list(ranking.columns)
    newcomers = [column for column in columns if column >= members]
    ousted = [column for column in problem.usable.tolist() if column < members and column not in columns]
    if not (newcomers and ousted):
        return ranking
    runners_up = set(rank(min(2 * len(columns), MAX_K)).columns)
    relevant = set(problem.relevant().tolist())
    level = np.log(np.maximum(problem.relevance, 1e-12))
    reasons = list(ranking.reasons)
    for member in ousted:
        if not newcomers:
            break
        # Pairing by relevance matches a member with the near copy that took its place, if there is one.
        rival = newcomers[int(np.abs(level[newcomers] - level[member]).argmin())]
        is_close = member in runners_up and abs(level[rival] - level[member]) <= np.log(CLOSE_RATIO)
        if is_close or not {member, rival} & relevant:
            newcomers.remove(rival)
            place = columns.index(rival)
            columns[place], reasons[place] = member, "a member already, and about as good as its rival"
    return ranking._replace(columns=columns, reasons=reasons)
