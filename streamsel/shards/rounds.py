"""Send the shards out, and merge what comes back in the order of the sources."""

import os
import pickle
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from streamsel.core.decisions import OUTCOMES, Outcome
from streamsel.core.merging import Gist
from streamsel.core.reserve import LEAP
from streamsel.core.selector import StreamSelector
from streamsel.core.settings import ALPHA
from streamsel.core.stream import FILLED, SEEN
from streamsel.data.scalars import as_names
from streamsel.data.streams import Labels
from streamsel.data.table import Table, column_names
from streamsel.data.targets import Targets
from streamsel.shards.shard import Shard, Source, judge_on_worker, judge_shard

MOST_ROUNDS = 4
# Until the widths are known, each source numbers its unnamed columns from here.
UNPLACED = 2**62


class SourceError(ValueError):
    """A source could not be read or judged. Its own error is the `__cause__`."""


def select_sharded(
    labels: Any,
    sources: Iterable[Source],
    k: int | None = None,
    rule: str = "joint",
    *,
    alpha: float = ALPHA,
    delta: float | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    pin: Any = (),
    ignore: Iterable[str] = (),
    executor: Any = None,
    progress: Callable[[int, int], object] | None = None,
) -> StreamSelector:
    """Select among the columns of many sources, each of which is read or generated where it runs.

    Every source is judged alone, and then again against the merged members, so it must give the same table twice.
    The result does not depend on the executor. The other parameters are those of `StreamSelector`.

    Parameters
    ----------
    sources
        Each is a path, or a function that returns a table over the labels' rows, or yields tables or `(name, values)`.
    pin
        Names of features in the sources, or a table of features that every source is judged against.
    ignore
        Columns of the files to leave out, besides those that have a label's name.
    executor
        A Dask client or a `concurrent.futures` executor. Without one, the sources run here, one by one.
    progress
        Called with the shards that are done and those that are planned.
    """
    if isinstance(sources, str | os.PathLike | Mapping) or callable(sources):
        raise ValueError("sources must be a list of paths or functions")
    selector = StreamSelector(labels, k, rule, alpha=alpha, delta=delta, sample_weight=sample_weight, groups=groups)
    selector.logs_notices, pins = False, list[Hashable]()
    if isinstance(pin, Table) or (not isinstance(pin, str) and column_names(pin) is not None):
        selector.add_many(pin, pin=pin.keys if isinstance(pin, Table) else column_names(pin))
    else:
        pins = list(as_names(pin))
    leave_out = {*map(str, as_names(ignore)), *map(str, _label_columns(labels, selector))}
    shards = [Shard(_checked(at, source), UNPLACED * (at > 0), pins, leave_out) for at, source in enumerate(sources)]
    if not shards:
        raise ValueError("there are no sources; if they come from a pattern, it matched no file")
    # The pairwise rule judges by relevance alone, which the other members do not change.
    rounds = MOST_ROUNDS if len(shards) > 1 and rule == "joint" else 1
    report, first = progress or (lambda *_: None), 0
    for turn in range(rounds):
        before = selector.explained
        for at, gist in enumerate(_gists(selector, shards, executor)):
            if not turn:
                gist, shards[at] = _placed(gist, first), replace(shards[at], first=first, is_repeat=True)
                first += gist.seen
            _merge(selector, gist.uncounted() if turn else _pins_counted_once(gist, selector), at, shards[at])
            report(turn * len(shards) + at + 1, max(turn + 1, min(rounds, 2)) * len(shards))
        if turn and selector.explained - before < LEAP * (1 - before) + 1e-9:
            break
    if absent := [name for name in pins if name not in selector.pinned]:
        raise ValueError(f"pin: no source has a column named {absent[0]!r}")
    selector.logs_notices = True
    selector.log_notices()
    return selector


def _gists(selector: StreamSelector, shards: list[Shard], executor: Any) -> Iterator[Gist]:
    start: Any = pickle.dumps(selector)
    if hasattr(executor, "scatter"):  # Dask sends a task's result once to each worker, and can make a lost one again.
        start = executor.submit(bytes, start, pure=False)
        futures = deque(executor.submit(judge_on_worker, start, shard, pure=False) for shard in shards)
    else:
        futures = deque(executor.submit(judge_on_worker, start, shard) for shard in shards if executor)
    try:
        for at, shard in enumerate(shards):
            try:
                yield futures.popleft().result() if futures else judge_shard(start, shard)
            except Exception as error:
                raise SourceError(f"{_name(at, shard.source)}: {type(error).__name__}: {error}") from error
    finally:
        for future in futures:
            future.cancel()


def _merge(selector: StreamSelector, gist: Gist, at: int, shard: Shard) -> None:
    try:
        selector.take_in(gist)
    except ValueError as error:
        raise SourceError(f"{_name(at, shard.source)}: {error}") from None


def _placed(gist: Gist, first: int) -> Gist:
    def place(name: Hashable) -> Hashable:
        return name - UNPLACED + first if type(name) is int and 0 <= name - UNPLACED < gist.seen else name

    return gist._replace(offers=[offer._replace(name=place(offer.name)) for offer in gist.offers])


def _pins_counted_once(gist: Gist, selector: StreamSelector) -> Gist:
    """A pin that came as a table, or with an earlier source, has been counted."""
    tally, pinned = gist.tally.copy(), set(selector.pinned)
    tally[[SEEN, OUTCOMES.index(Outcome.PINNED)]] -= sum(it.is_pinned and it.name in pinned for it in gist.offers)
    tally[FILLED] = min(tally[FILLED], tally[SEEN])
    return gist._replace(tally=tally)


def _label_columns(labels: Any, selector: StreamSelector) -> list[Hashable]:
    """Return the names that a file which also holds the labels has for them."""
    values = labels.values if isinstance(labels, Labels) else labels
    own: list[Any] = [] if isinstance(values, Targets) else column_names(values) or [getattr(values, "name", None)]
    own += labels.names or () if isinstance(labels, Labels) else ()
    named = [] if selector.labels.is_exclusive else selector.labels.shown
    return [name for name in (*own, *named) if isinstance(name, str)]


def _checked(at: int, source: Any) -> Any:
    if not (callable(source) or isinstance(source, str | os.PathLike)):
        raise ValueError(f"source {at} is a {type(source).__name__}; give a path, or a function that returns a table")
    return source


def _name(at: int, source: Any) -> str:
    if isinstance(source, partial):
        given = [*map(_brief, source.args), *(f"{name}={_brief(value)}" for name, value in source.keywords.items())]
        return f"source {at}, {getattr(source.func, '__name__', source.func)}({', '.join(given)})"
    return f"source {at}, {getattr(source, '__name__', source)}"


def _brief(value: Any) -> str:
    """A table's first cells tell less than its type, and a path differs from the others at its end."""
    if getattr(value, "ndim", 0) or hasattr(value, "collect_schema"):
        return type(value).__name__
    return text if len(text := repr(value)) <= 60 else f"{text[:20]}...{text[-37:]}"
