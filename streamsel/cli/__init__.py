"""The `streamsel` command."""

import atexit
import gc
from collections.abc import Sequence

from streamsel.cli.exits import run_guarded


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""

    def command() -> None:
        from streamsel.cli.commands import dispatch  # Under the guard, so that an early Ctrl-C is quiet too.

        dispatch(argv)

    atexit.register(gc.freeze)  # A last collection over numba's objects would take a tenth of a second.
    return run_guarded(command)
