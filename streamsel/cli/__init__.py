"""The `streamsel` command."""

import atexit
import gc
import os
from collections.abc import Sequence

from streamsel.cli.exits import run_guarded


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""

    def command() -> None:
        from streamsel.cli.commands import dispatch  # Under the guard, so that an early Ctrl-C is quiet too.

        dispatch(argv)

    # The BLAS threads that numpy and scipy start would spin, idle, for a tenth of a short run's processor time.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    atexit.register(gc.freeze)  # A last collection over numba's objects would take a tenth of a second.
    return run_guarded(command)
