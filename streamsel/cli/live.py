"""The demo's moving picture of a stream."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from streamsel import Decision, Outcome, StreamSelector
from streamsel.cli.tables import cell

SECONDS = 5.0
LINES, EVENTS = 9, 5


@contextmanager
def watching(selector: StreamSelector, total: int) -> Iterator[Callable[[list[Decision]], None]]:
    """Yield a function that shows the latest decisions, and waits so that the eye can follow."""
    arrivals: deque[Decision] = deque(maxlen=LINES)
    events: deque[Decision] = deque(maxlen=EVENTS)

    def show(decisions: list[Decision]) -> None:
        due = time.monotonic() + SECONDS * len(decisions) / total
        arrivals.extend(decisions)
        events.extend(d for d in decisions if d.outcome != Outcome.IRRELEVANT or d.removed or d.returned)
        live.update(_frame(selector, total, arrivals, events), refresh=True)
        time.sleep(max(0, due - time.monotonic()))

    with Live(console=Console(), auto_refresh=False, transient=True) as live:
        yield show


def _frame(selector: StreamSelector, total: int, arrivals: deque[Decision], events: deque[Decision]) -> RenderableType:
    arriving = [cell(f"{d.feature:<18} {d.outcome}", _colour(d)) for d in arrivals]
    kept = [cell(f"{pick.name:<18} {pick.score:.4f}", "bold green") for pick in selector.members]
    sides = Table.grid(expand=True)
    sides.add_column(ratio=1)
    sides.add_column(ratio=1)
    sides.add_row(_panel("Arriving", arriving, LINES), _panel(f"Kept: {len(kept)}", kept, LINES))
    return Group(
        cell(f"{selector.seen:,} of {total:,} features seen, {selector.explained:.0%} of the labels explained"),
        ProgressBar(total, selector.seen),
        Text(),
        sides,
        _panel("Decisions", [cell(f"{d.feature}: {d.reason}", _colour(d)) for d in events], EVENTS),
    )


def _panel(title: str, lines: list[Text], height: int) -> Panel:
    text = Text("\n", no_wrap=True, overflow="ellipsis").join(lines)
    return Panel(text, title=title, title_align="left", height=height + 2)


def _colour(decision: Decision) -> str:
    if decision.kept:
        return "green"
    return "dim" if decision.outcome == Outcome.IRRELEVANT else "yellow"
