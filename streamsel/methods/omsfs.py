"""The streaming core over a batch, called as the batch methods are."""

from collections.abc import Sequence
from dataclasses import replace

from streamsel.core.selector import StreamSelector
from streamsel.core.settings import ALPHA
from streamsel.methods.problem import Problem, Ranking


def omsfs(
    problem: Problem,
    k: int | None = None,
    *,
    rule: str = "joint",
    alpha: float = ALPHA,
    delta: float | None = None,
    pin: Sequence[int] = (),
) -> Ranking:
    """Stream the columns through a `StreamSelector`: those to `pin` first, and then the others in order."""
    selector = StreamSelector(problem.labels, k, rule, alpha=alpha, delta=delta)
    selector.logs_notices, problem.target = False, selector.target
    order: Sequence[int] = range(len(problem.names))
    if moves := list(pin) != list(order[: len(pin)]):
        order = list(dict.fromkeys([*pin, *order]))
    # Reasons and notices name other features, so the selector gets the real names.
    names = [problem.names[column] for column in order] if moves else problem.names
    table = replace(problem.table(order if moves else None), names=names)
    decisions = selector.add_many(table, pin=[problem.names[column] for column in pin])
    places = {name: order[arrival - 1] for name, arrival in selector.arrivals.items()}

    keys = problem.names  # Not the problem itself, which would keep its table alive.

    def why() -> list[str]:
        standings = selector.standings(decisions)
        return [standings[name].reason for name in keys]

    picks = selector.members
    columns, scores = [places[pick.name] for pick in picks], [pick.score for pick in picks]
    return Ranking(columns, scores, [pick.reason for pick in picks], selector.notices, why)
