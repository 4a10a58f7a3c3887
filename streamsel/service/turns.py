"""Threads that cannot keep the process alive: a kernel may be long at work, and the client waits for a dead broker."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue

# So many jobs are at work at once, and the system shares the cores among them. Others wait for a turn to end.
THREADS = 16


class Turns:
    """First come, first served."""

    def __init__(self) -> None:
        self._queue: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._threads, self._idle = 0, threading.Semaphore(0)
        self._ended = threading.Event()

    def submit[T](self, work: Callable[[], T]) -> Future[T]:
        self._queue.put(partial(_fulfil, future := Future[T](), work))
        # Each thread has a heap of its own, which a job that went round them all would have to fault in again.
        if not self._idle.acquire(blocking=False) and self._threads < THREADS:
            self._threads += 1
            threading.Thread(target=self._serve, daemon=True, name="streamsel-job").start()
        return future

    def wait(self, seconds: float) -> None:
        """Wait for a turn to end, unless one has since the last call."""
        self._ended.wait(seconds)
        self._ended.clear()

    def close(self) -> None:
        for _ in range(self._threads):
            self._queue.put(None)

    def _serve(self) -> None:
        while work := self._queue.get():
            work()
            del work
            self._idle.release()
            self._ended.set()


def in_background[T](work: Callable[[], T]) -> Future[T]:
    threading.Thread(target=_fulfil, args=(future := Future[T](), work), daemon=True, name="streamsel-owner").start()
    return future


def at_once[T](work: Callable[[], T]) -> Future[T]:
    _fulfil(future := Future[T](), work)
    return future


def _fulfil[T](future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)
