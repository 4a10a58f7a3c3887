"""The selection methods that `--method` names, all called in one way."""

from argparse import Namespace
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from streamsel import Decision, StreamSelector
    from streamsel.core.decisions import Pick

# A stream is fed in this many batches, so that progress shows, unless they would be tiny.
BATCHES, SMALLEST_BATCH = 50, 256


class Task(NamedTuple):
    """What to select from. `watch` gets the features seen so far, and the latest decisions."""

    X: Any
    labels: Any
    names: Sequence[Hashable]
    categorical: Any
    k: int | None
    watch: Callable[[int, Iterable["Decision"]], None] = lambda seen, decisions: None


class Selection(NamedTuple):
    """What a method found. `explained` and `outcomes` are for methods that have them."""

    picks: Sequence["Pick"]
    rows_left_out: int = 0
    shortfall: str | None = None
    explained: float | None = None
    outcomes: dict[str, int] | None = None

    @classmethod
    def of(cls, selector: "StreamSelector") -> "Selection":
        """Return the present state of a stream."""
        outcomes = {str(outcome): count for outcome, count in selector.counts.items() if count}
        return cls(selector.members, selector.rows_left_out, selector.shortfall, selector.explained, outcomes)


def omsfs(task: Task, args: Namespace) -> Selection:
    """Stream the columns through the core, in file order."""
    from streamsel import StreamSelector

    given = {name: value for name in ("rule", "alpha", "delta") if (value := getattr(args, name)) is not None}
    selector = StreamSelector(task.labels, task.k, **given)
    step = max(SMALLEST_BATCH, len(task.names) // BATCHES)
    for start in range(0, len(task.names), step):
        batch = slice(start, start + step)
        decisions = selector.add_many(task.X[:, batch], task.names[batch], categorical=task.categorical[batch])
        task.watch(selector.seen, decisions)
    return Selection.of(selector)


METHODS: dict[str, Callable[[Task, Namespace], Selection]] = {"omsfs": omsfs}
DEFAULT_METHOD = "omsfs"
