"""The selection methods that `--method` names, all called in one way."""

from argparse import Namespace
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from streamsel.cli.exits import UsageError

if TYPE_CHECKING:
    from streamsel import StreamSelector
    from streamsel.core.decisions import Decisions, Pick

# A stream is fed in this many batches, so that progress shows, unless they would be tiny.
BATCHES, SMALLEST_BATCH = 50, 256


class Task(NamedTuple):
    """What to select from. `watch` gets the selector and its latest decisions."""

    X: Any
    labels: Any
    names: Sequence[Hashable]
    categorical: Any
    k: int | None
    watch: Callable[[StreamSelector, Decisions], None] = lambda selector, decisions: None


class Selection(NamedTuple):
    """What a method found. `explained` and `outcomes` are for methods that have them."""

    picks: Sequence[Pick]
    rows_left_out: int = 0
    shortfall: str | None = None
    explained: float | None = None
    outcomes: dict[str, int] | None = None
    notices: Sequence[str] = ()
    view: Callable[[], dict[str, Any]] | None = None

    @classmethod
    def of(cls, selector: StreamSelector) -> Selection:
        """Return the present state of a stream."""
        outcomes = {str(outcome): count for outcome, count in selector.counts.items() if count}
        return cls(selector.members, selector.rows_left_out, selector.shortfall, selector.explained, outcomes)


def omsfs(task: Task, args: Namespace) -> Selection:
    """Stream the columns through the core, in file order."""
    from streamsel import StreamSelector

    selector = StreamSelector(task.labels, task.k, **given(args, "omsfs"))
    step = max(SMALLEST_BATCH, len(task.names) // BATCHES)
    for start in range(0, len(task.names) or 1, step):
        batch = slice(start, start + step)
        decisions = selector.add_many(task.X[:, batch], task.names[batch], categorical=task.categorical[batch])
        task.watch(selector, decisions)
    return Selection.of(selector)


def batch(method: str, task: Task, args: Namespace) -> Selection:
    """Run one of the methods that see all columns at once."""
    from streamsel.core.decisions import Pick
    from streamsel.core.selector import shortfall, top_labels
    from streamsel.methods.problem import Problem
    from streamsel.views.document import LabelView
    from streamsel.views.trace import Trace

    name = method.replace("-", "_")
    problem = Problem(task.X, task.labels, task.categorical)
    ranking = getattr(import_module(f"streamsel.methods.{name}"), name)(problem, task.k, **given(args, method))
    information, labels, weights = list(problem.information(ranking.columns)), problem.labels, problem.target.weights
    picks = [
        Pick(task.names[column], score, float(weights @ told), top_labels(told, labels.names), reason)
        for column, score, reason, told in zip(*ranking[:3], information, strict=True)
    ]
    return Selection(
        picks,
        problem.rows_left_out,
        shortfall(task.k, len(picks)),
        notices=ranking.notices,
        view=lambda: LabelView(labels, problem.target).of(information, Trace()),
    )


def given(args: Namespace, method: str) -> dict[str, Any]:
    return {name: value for name in SETTINGS[method] if (value := getattr(args, name)) is not None}


def check_settings(args: Namespace) -> None:
    """Refuse a setting that the chosen method would ignore."""
    taken = SETTINGS.get(args.method, ())
    for method in SETTINGS if args.method != "all" else ():
        for name in given(args, method).keys() - {"seed", *taken}:
            option = "no_rough_set" if name == "rough_set" else name
            raise UsageError(f"--{option.replace('_', '-')} is a setting of --method {method}")


SETTINGS = {
    "omsfs": ("rule", "alpha", "delta"),
    "fisher-nrs": ("rough_set", "max_rows", "seed"),
    "mfwig": ("clusters", "max_rows", "seed"),
    "ig-mrmr": ("shortlist", "balance"),
}
METHODS: dict[str, Callable[[Task, Namespace], Selection]] = {
    method: omsfs if method == "omsfs" else partial(batch, method) for method in SETTINGS
}
DEFAULT_METHOD = "omsfs"
