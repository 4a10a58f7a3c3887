"""The one way in which kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, release the GIL, and keep the machine code on disk.

    There is no fast-math: NaN means missing, and sums must not depend on how a loop is vectorised.
    """
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # Nowhere to write, as in a read-only container: compile in each process.
        compiled.enable_caching()
    return cast(F, compiled)
