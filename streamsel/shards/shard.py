"""The work on one source, which runs wherever the executor puts it."""

import os
import pickle
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from streamsel.core.merging import Gist
from streamsel.core.selector import StreamSelector
from streamsel.core.threads import MOST_THREADS
from streamsel.data.table import as_table, column_names

type Source = str | os.PathLike[str] | Callable[[], Any]


@dataclass(frozen=True)
class Shard:
    """A `source`, whose unnamed columns are numbered from `first`, and the names to `pin` or `leave_out` of a file.

    A repeat returns no runners-up, since they have had their chance.
    """

    source: Source
    first: int
    pin: Collection[Hashable]
    leave_out: Collection[str]
    is_repeat: bool = False


def judge_on_worker(start: bytes, shard: Shard) -> Gist:
    """Take one thread, since the executor has shared out the cores."""
    with MOST_THREADS.set(1):
        return judge_shard(start, shard)


def judge_shard(start: bytes, shard: Shard) -> Gist:
    """Stream a source through a copy of a pickled selector. Return what it adds to that, and the pins that it has."""
    selector: StreamSelector = pickle.loads(start)
    selector.logs_notices, before = False, selector.gist(but={*selector.selected, *selector.reserve})
    members, pins, seen = set(selector.selected), dict.fromkeys([*selector.pinned, *shard.pin]), selector.seen
    for table in _tables(shard):
        names, numbers = _names(table), None
        if names is None:
            table, first = as_table(table), shard.first + selector.seen - seen
            names = numbers = range(first, first + table.width)
        selector.add_many(table, numbers, pin=(met := [name for name in pins if name in names]))
        members -= set(met)
    after = selector.gist(but=members | set(selector.reserve if shard.is_repeat else ()))
    return Gist(after.offers, after.tally - before.tally)


def _tables(shard: Shard) -> Iterator[Any]:
    if not callable(shard.source):
        from streamsel.connectors.tables.reader import read_features

        yield read_features(shard.source, shard.leave_out)
    elif isinstance(made := shard.source(), Iterator):
        yield from ({item[0]: item[1]} if isinstance(item, tuple) else item for item in made)
    elif made is None:
        raise ValueError("it returned None, not a table")
    else:
        yield made


def _names(table: Any) -> Any:
    return table.names if hasattr(table, "keys") and hasattr(table, "width") else column_names(table)
