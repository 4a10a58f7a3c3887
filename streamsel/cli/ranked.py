"""A ranking over a whole table as a record for `status` and the page."""

from collections.abc import Sequence
from typing import Any

from streamsel.core.decisions import Pick
from streamsel.core.selector import StreamSelector, shortfall, top_labels
from streamsel.data.streams import Array
from streamsel.data.table import Table
from streamsel.methods.problem import Problem, Ranking
from streamsel.views.document import MOST_PICKS
from streamsel.views.labels import LabelView
from streamsel.views.response import Levels, Responses, no_levels
from streamsel.views.trace import Trace


def ranked_picks(problem: Problem, ranking: Ranking) -> list[Pick]:
    information, labels, weights = list(problem.information(ranking.columns)), problem.labels, problem.target.weights
    return [
        Pick(problem.names[column], float(score), float(weights @ told), top_labels(told, labels), reason)
        for column, score, reason, told in zip(*ranking[:3], information, strict=True)
    ]


def ranked_view(
    problem: Problem,
    ranking: Ranking,
    table: Table,
    kept: Array | None = None,
    levels: Levels = no_levels,
    weighted: bool = True,
) -> dict[str, Any]:
    """`table` has the features' own values, and the problem has its `kept` rows."""
    columns, responses = list(ranking.columns[:MOST_PICKS]), Responses(problem.labels, levels)
    view = LabelView(problem.labels, problem.target, weighted).of(list(problem.information(columns))) | Trace().view()
    view |= {"responses": responses.of(table, columns, kept) if columns else [], "response_rows": responses.rows}
    return view | {"curve": [round(share, 5) for share in joint_curve(problem, columns)]}


def joint_curve(problem: Problem, columns: Sequence[int]) -> list[float]:
    """Return what the joint rule's model explains as each column joins it."""
    if not len(columns):
        return []
    selector, columns = StreamSelector(problem.labels), list(columns)
    selector.logs_notices = False
    return [decision.explained or 0.0 for decision in selector.add_many(problem.table(columns), columns, pin=columns)]


def ranked_record(problem: Problem, ranking: Ranking, k: int | None) -> dict[str, Any]:
    """Return the fields that depend on the rows and the picks."""
    picks, labels = ranked_picks(problem, ranking), problem.labels
    return {
        **{"seen": len(problem.names), "rows": labels.rows, "rows_left_out": problem.rows_left_out},
        "shortfall": shortfall(k, len(picks), len(problem.names)),
        "selected": [pick._asdict() for pick in picks],
        "view": ranked_view(problem, ranking, problem.table(), levels=problem.levels.get),
    }
