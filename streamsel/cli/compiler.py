"""Starting numba for a command."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

from streamsel.cli.text import notice

_BLAS = "scipy.linalg.cython_blas"


@contextmanager
def compile_notice() -> Iterator[None]:
    """Say so, once, if numba compiles within the block. Loading from its cache is silent."""
    _skip_blas_probe()
    from numba.core import event

    class Once(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                self.said = True
                notice("compiling for this machine on the first run; later runs start quickly")

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Once()):
        yield


def _skip_blas_probe() -> None:
    """Save a quarter of start-up: numba imports all of scipy.linalg just to tune `np.correlate`."""
    if _BLAS in sys.modules:
        return
    sys.modules[_BLAS] = None  # type: ignore[assignment]
    try:
        with suppress(ImportError):
            import_module("numba.np.arraymath")
    finally:
        del sys.modules[_BLAS]
