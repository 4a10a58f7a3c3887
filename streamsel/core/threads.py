"""Work on several cores whose results come back in order, so that the thread count changes nothing."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numba

Item = TypeVar("Item")
Result = TypeVar("Result")

# The loop that takes the results is serial, and more threads than this would only wait for it.
MOST_THREADS = 8


def in_order(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Like `map`, a few items ahead of the caller. `NUMBA_NUM_THREADS` limits the threads."""
    threads = min(numba.config.NUMBA_NUM_THREADS, MOST_THREADS, len(items))
    if threads < 2:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads, "streamsel") as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
