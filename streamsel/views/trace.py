"""How a stream has gone so far, in bounded room."""

from collections.abc import Iterable
from typing import Any

import msgspec

from streamsel.core.decisions import Decision
from streamsel.core.selector import StreamSelector

MOST_POINTS, MOST_SUBSTITUTIONS, MOST_NAMES = 200, 20, 10


class Trace(msgspec.Struct):
    """`history` has (features seen, share explained) at each change. `substitutions` has the latest first."""

    history: list[tuple[int, float]] = []
    substitutions: list[dict[str, Any]] = []

    def follow(self, decisions: Iterable[Decision], selector: StreamSelector) -> None:
        """Take in the decisions that `selector` has just made."""
        swaps, unmeasured = [], False
        for decision in decisions:
            if decision.explained is not None:
                self._mark(decision.arrival, decision.explained)
                swaps += [decision] if decision.removed else []
            unmeasured = not decision.kept and (unmeasured or bool(decision.removed))
        if unmeasured:
            self._mark(selector.seen, selector.explained)
        latest = [
            {"arrival": d.arrival, "feature": d.feature, "removed": d.removed[:MOST_NAMES], "reason": d.reason[:2000]}
            for d in reversed(swaps[-MOST_SUBSTITUTIONS:])
        ]
        self.substitutions = [*latest, *self.substitutions][:MOST_SUBSTITUTIONS]

    def _mark(self, seen: int, explained: float) -> None:
        if len(self.history) >= MOST_POINTS:
            # Keep the last point in each stretch of the stream, and the first few, where the curve is steep.
            stretch = seen // (MOST_POINTS // 2) + 1
            last = {point[0] // stretch: point for point in self.history[20:]}
            self.history = [*self.history[:20], *last.values()]
        self.history.append((seen, round(explained, 5)))
