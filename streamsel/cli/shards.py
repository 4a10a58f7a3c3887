"""`select` on several processes or a Dask cluster, each of which takes some of the columns."""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

from streamsel.cli import options
from streamsel.cli.executors import dask_client, import_dask, process_pool
from streamsel.cli.exits import UsageError
from streamsel.cli.methods import Selection, Task, identifiers_among
from streamsel.cli.progress import Report
from streamsel.connectors.tables.errors import show
from streamsel.methods import settings_of

if TYPE_CHECKING:
    from streamsel import StreamSelector
    from streamsel.connectors import TableData
    from streamsel.data.table import Table

# A shard's worker parses the file's footer, so a wider file gets larger shards.
SHARD_CELLS, CELLS_PER_COLUMN = 1 << 25, 2000
FEWEST_SHARDS, FEWEST_COLUMNS = 8, 16


def add_workers(parser: ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--workers", type=options.count, metavar="N", help="share the columns among N processes")
    group.add_argument("--dask", metavar="ADDRESS", help="share the columns among the workers of this Dask scheduler")


def is_sharded(args: Namespace) -> bool:
    return args.workers is not None or args.dask is not None


def check_workers(args: Namespace) -> None:
    """Refuse what needs one stream, or an extra that is missing, before any work."""
    if not is_sharded(args):
        return
    option = "--workers" if args.dask is None else "--dask"
    if args.method != "omsfs":
        raise UsageError(f"{option} needs --method omsfs; {args.method} ranks all features at once")
    for name in "decisions", "why", "http":
        if getattr(args, name):
            raise UsageError(f"{option} takes no --{name}, since the decision on each feature stays with its worker")
    if args.dask is not None:
        import_dask()


@dataclass(frozen=True)
class Columns:
    """A source of some columns: those in memory travel with it, and those on disk are read where it runs."""

    title: str
    table: Table

    def __call__(self) -> Table:
        return self.table

    def __str__(self) -> str:
        return self.title


def select_in_shards(data: TableData, task: Task, args: Namespace, report: Report) -> tuple[Selection, StreamSelector]:
    from streamsel import select_sharded

    pinned = set(task.pins)
    others = [at for at in range(task.table.width) if at not in pinned]
    edges = shard_edges(task.table.rows, len(others))
    sources = [_source(data, others[start:stop]) for start, stop in pairwise(edges) if start < stop]
    pins = task.table.take(task.pins) if task.pins else ()
    with process_pool(min(args.workers, len(sources) or 1)) if args.dask is None else dask_client(args.dask) as pool:
        settings = settings_of("omsfs", args)
        selector = select_sharded(task.labels, sources, task.k, **settings, pin=pins, executor=pool, progress=report)
    # The workers keep no list. Only an identifier that is a category would be misreported, so numbers stay unread.
    identifiers = partial(identifiers_among, task, task.table.categorical, selector.target)
    return Selection.of(selector)._replace(identifiers=identifiers), selector


def shard_edges(rows: int, columns: int) -> list[int]:
    """Cut by the table's shape alone, so that the result does not depend on the workers."""
    count = max(rows * columns // max(SHARD_CELLS, CELLS_PER_COLUMN * columns), FEWEST_SHARDS)
    count = max(min(count, columns // FEWEST_COLUMNS), 1)
    return [columns * at // count for at in range(count + 1)]


def _source(data: TableData, places: list[int]) -> Columns:
    names = [data.feature_names[at] for at in places]
    return Columns(f"columns {show(names[0])} to {show(names[-1])}", data.portable(places))
