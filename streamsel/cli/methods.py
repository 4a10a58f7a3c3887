"""The selection methods that `--method` names, all called in one way."""

from argparse import Namespace
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from streamsel.cli.exits import UsageError
from streamsel.methods import METHODS, rank, settings_of

if TYPE_CHECKING:
    from streamsel import StreamSelector
    from streamsel.core.counting import PackedLabels
    from streamsel.core.decisions import Decisions, Pick
    from streamsel.data.streams import Array
    from streamsel.data.table import Table
    from streamsel.data.targets import Targets

# A stream is fed in this many batches, so that progress shows, unless they would be tiny.
BATCHES, SMALLEST_BATCH = 50, 256


class Task(NamedTuple):
    """What to select from. `pins` are positions, and `watch` gets the selector and its latest decisions."""

    table: Table
    labels: Targets
    names: Sequence[Hashable]
    k: int | None
    pins: Sequence[int] = ()
    watch: Callable[[StreamSelector, Decisions], None] = lambda selector, decisions: None
    levels: Callable[[Hashable], Sequence[Hashable] | None] = lambda name: None

    @property
    def named(self) -> Table:
        return replace(self.table, names=self.names)


class Selection(NamedTuple):
    """What a method found. `explained` and `outcomes` are for methods that have them."""

    picks: Sequence[Pick]
    rows_left_out: int = 0
    shortfall: str | None = None
    explained: float | None = None
    outcomes: dict[str, int] | None = None
    notices: Sequence[str] = ()
    view: Callable[[], dict[str, Any]] | None = None
    identifiers: Callable[[], Sequence[Hashable]] = tuple
    subject: str = "labels"
    pinned: Sequence[Hashable] = ()

    @classmethod
    def of(cls, selector: StreamSelector) -> Selection:
        """Return the present state of a stream."""
        from streamsel.data.wording import subject

        outcomes = {str(outcome): count for outcome, count in selector.counts.items() if count}
        facts = selector.rows_left_out, selector.shortfall, selector.explained, outcomes
        return cls(selector.members, *facts, selector.notices, subject=subject(selector.labels), pinned=selector.pinned)


def select_by(method: str, task: Task, args: Namespace) -> Selection:
    """Run a method with its settings from the command line."""
    return _stream(task, args) if method == "omsfs" else _batch(method, task, args)


def _stream(task: Task, args: Namespace) -> Selection:
    """Stream the pins and then the rest, in file order, through the core, so that each decision can be watched."""
    from streamsel import StreamSelector
    from streamsel.core.decisions import Outcome

    selector = StreamSelector(task.labels, task.k, **settings_of("omsfs", args))
    identifiers: list[Hashable] = []
    selector.logs_notices = False
    for batch, pinned in _batches(task.named, task.pins):
        decisions = selector.add_many(batch, pin=batch.keys if pinned else ())
        if selector.counts[Outcome.IDENTIFIER] > len(identifiers):
            identifiers += [decision.feature for decision in decisions if decision.outcome is Outcome.IDENTIFIER]
        task.watch(selector, decisions)
    return Selection.of(selector)._replace(identifiers=lambda: identifiers)


def _batches(table: Table, pins: Sequence[int]) -> Iterator[tuple[Table, bool]]:
    """Yield each pin alone, and then the other columns in batches, each with whether it is a pin."""
    yield from ((table.take(slice(pin, pin + 1)), True) for pin in pins)
    step, start = max(SMALLEST_BATCH, table.width // BATCHES), 0
    for stop in [*sorted(pins), table.width or 1]:
        for part in (table.take(slice(start, stop)) if pins else table).parts() if start < stop else ():
            yield from ((part.take(slice(at, at + step)), False) for at in range(0, part.width or 1, step))
        start = stop + 1


def _batch(method: str, task: Task, args: Namespace) -> Selection:
    """Run one of the methods that see all columns at once."""
    import numpy as np

    from streamsel.cli.ranked import ranked_picks, ranked_view
    from streamsel.core.selector import shortfall
    from streamsel.data.wording import subject
    from streamsel.methods.problem import Problem

    problem = Problem(task.named, task.labels)
    ranking = rank(method, problem, task.k, **settings_of(method, args))
    picks = ranked_picks(problem, ranking)
    return Selection(
        picks,
        problem.rows_left_out,
        shortfall(task.k, len(picks), len(problem.names)),
        notices=ranking.notices,
        view=lambda: ranked_view(problem, ranking, task.named, task.labels.kept, task.levels, weighted=False),
        identifiers=lambda: identifiers_among(task, np.isnan(problem.chance), problem.target),
        subject=subject(problem.labels),
    )


def identifiers_among(task: Task, suspects: Array, target: PackedLabels) -> list[Hashable]:
    """Find the columns that name the rows, among those flagged, where no decisions have said so."""
    from streamsel.core.binning import IDENTIFIER
    from streamsel.core.blocks import table_blocks
    from streamsel.core.screening import Screen

    table = task.named.take(sorted({*suspects.nonzero()[0].tolist()} - {*task.pins}))
    blocks = (block for part in table.parts() for block in Screen(target).each(table_blocks(part, task.labels)))
    kinds = (kind for block in blocks for kind in block.binned.kinds)
    return [name for name, kind in zip(table.keys, kinds, strict=True) if kind == IDENTIFIER]


def batch_refusal(args: Namespace) -> str:
    """Name the options given that no batch method takes."""
    return " or ".join(f"--{name}" for name in ("pin", "weights", "groups") if getattr(args, name) is not None)


def check_settings(args: Namespace) -> None:
    """Refuse a setting that the chosen method would ignore."""
    if args.method in METHODS and args.method != "omsfs" and (refusal := batch_refusal(args)):
        raise UsageError(f"--method {args.method} takes no {refusal}; use --method omsfs, which does")
    taken = METHODS.get(args.method, ())
    for method in METHODS if args.method != "all" else ():
        for name in settings_of(method, args).keys() - {"seed", *taken}:
            option = "no_rough_set" if name == "rough_set" else name
            raise UsageError(f"--{option.replace('_', '-')} is a setting of --method {method}")
