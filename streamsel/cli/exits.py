"""How a command ends: with a status and at most one line, never a traceback."""

import _thread
import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from streamsel.cli.text import notice

FAILED, MISUSED, CLOSED_PIPE = 1, 2, 141
STOPS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class UsageError(Exception):
    """The command line itself is wrong."""


def run_guarded(command: Callable[[], None]) -> int:
    """Run `command`, and turn what users and their machines cause into an exit status."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:  # The caller closed it, as with 2>&-.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal can show every name.
    signals: list[int] = []
    try:
        with _interruptible(signals):
            with suppress(SystemExit):  # Only --help and --version leave this way.
                command()
            sys.stdout.flush()
    except (KeyboardInterrupt, Exception) as error:
        # An interrupt that passes through compiled code can come out as another error.
        if signals or isinstance(error, KeyboardInterrupt):
            return _fail(128 + (signals[0] if signals else signal.SIGINT), "interrupted")
        if isinstance(error, BrokenPipeError):
            return _fail(CLOSED_PIPE, None)
        if not isinstance(error, UsageError | ValueError | OSError | MemoryError):
            raise
        return _fail(MISUSED if isinstance(error, UsageError) else FAILED, f"error: {_cause(error)}")
    return 0


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "not enough memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def _fail(status: int, message: str | None) -> int:
    if message:
        with suppress(OSError):
            notice(message)
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:  # Python would flush again on its way out, and complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return status


@contextmanager
def _interruptible(received: list[int]) -> Iterator[None]:
    """Make Ctrl-C, a polite kill and a closed terminal unwind the stack, so that unfinished files are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        sys.excepthook = lambda *_: None  # A C extension prints the exception that stops its import.
        raise KeyboardInterrupt

    def interrupt_again(lost: Any) -> None:
        # The compiler's C callbacks print an exception and carry on.
        if lost.exc_type is KeyboardInterrupt:
            threading.Timer(0.01, _thread.interrupt_main).start()
        elif not received:
            hook(lost)

    wanted = [number for number in STOPS if signal.getsignal(number) != signal.SIG_IGN]
    handlers = {number: signal.signal(number, interrupt) for number in wanted}
    hook, sys.unraisablehook = sys.unraisablehook, interrupt_again
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if not received:  # Objects that an interrupt left half built may still fail as they are collected.
            sys.unraisablehook = hook
