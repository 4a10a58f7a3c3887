"""The streaming core over a batch, called as the batch methods are."""

from streamsel.core.selector import StreamSelector
from streamsel.core.settings import ALPHA
from streamsel.methods.problem import Problem, Ranking


def omsfs(
    problem: Problem, k: int | None = None, *, rule: str = "joint", alpha: float = ALPHA, delta: float | None = None
) -> Ranking:
    """Stream the columns through a `StreamSelector`, in order."""
    selector = StreamSelector(problem.labels, k, rule, alpha=alpha, delta=delta)
    problem.target = selector.target
    selector.add_many(problem.table())
    columns, scores, _, _, reasons = zip(*selector.members, strict=True) if selector.selected else [()] * 5
    return Ranking(list(columns), list(scores), list(reasons))
