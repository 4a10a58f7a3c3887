"""What standard error shows while the user waits."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

# Takes the work done and the whole of it, if that is known.
type Report = Callable[[int, int | None], None]

# Seconds. Quicker work gets no bar, and so does not pay for importing one.
PATIENCE = 0.3


@contextmanager
def progress_bar(title: str) -> Iterator[Report]:
    """Yield a function to report progress to. On a terminal, long work gets a bar until the block ends."""
    due = time.monotonic() + PATIENCE
    shown: Report | None = None

    def report(done: int, total: int | None) -> None:
        nonlocal shown
        if shown is None and done != total and time.monotonic() >= due and sys.stderr.isatty():
            shown = stack.enter_context(_bar(title))
        if shown:
            shown(done, total)

    with ExitStack() as stack:
        yield report


@contextmanager
def _bar(title: str) -> Iterator[Report]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
