"""Where `select` runs its shards. A worker imports this first, so it loads nothing that starts threads."""

import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from streamsel.cli.text import notice

THREAD_COUNTS = "POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"
CONNECT_SECONDS = 10


@contextmanager
def process_pool(workers: int) -> Iterator[Any]:
    """Yield a pool whose workers take one thread each."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # polars and numba do not survive a fork.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker) as pool:
        try:
            yield pool
        except BaseException as error:
            pool.terminate_workers()
            if isinstance(error.__cause__ or error, BrokenExecutor):
                raise ValueError("a worker process was killed; if memory ran out, try fewer --workers") from None
            raise


def _start_worker() -> None:
    import multiprocessing

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    os.environ.update(dict.fromkeys(THREAD_COUNTS, "1"))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and the parent answers it.
    threading.Thread(target=end_with_parent, daemon=True).start()


def import_dask() -> Any:
    try:
        return import_module("distributed")
    except ImportError:
        raise ValueError('--dask needs the package distributed: in a clone, pip install ".[dask]"') from None


@contextmanager
def dask_client(address: str) -> Iterator[Any]:
    """Yield a client of a scheduler that is running."""
    try:
        client = import_dask().Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise ValueError(f"no Dask scheduler answered at {address} within {CONNECT_SECONDS} s") from None
    except ValueError as error:
        raise ValueError(f"--dask {address}: {error}") from None
    with client:
        if not client.nthreads():
            notice(f"the scheduler at {address} has no workers; waiting for one")
        yield client
