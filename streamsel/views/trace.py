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
            unmeasured = decision.explained is None and (unmeasured or bool(decision.removed))
            if decision.removed and (decision.kept or decision.returned):
                swaps.append(decision)
        if unmeasured:
            self._mark(selector.seen, selector.explained)
        latest = [_substitution(decision, selector.seen) for decision in reversed(swaps[-MOST_SUBSTITUTIONS:])]
        self.substitutions = [*latest, *self.substitutions][:MOST_SUBSTITUTIONS]

    def _mark(self, seen: int, explained: float) -> None:
        if len(self.history) >= MOST_POINTS:
            # Keep the last point in each stretch of the stream, and the first few, where the curve is steep.
            stretch = seen // (MOST_POINTS // 2) + 1
            last = {point[0] // stretch: point for point in self.history[20:]}
            self.history = [*self.history[:20], *last.values()]
        self.history.append((seen, round(explained, 5)))


def _substitution(decision: Decision, seen: int) -> dict[str, Any]:
    """Those that `entered` need not include the feature that arrived. A retraction has no arrival of its own."""
    entered = (decision.feature,) * decision.kept + decision.returned
    return {
        "arrival": decision.arrival or seen,
        "feature": decision.feature,
        "entered": entered[:MOST_NAMES],
        "removed": decision.removed[:MOST_NAMES],
        "reason": (decision.reason if decision.kept else f"{decision.feature!r}: {decision.reason}")[:2000],
    }
