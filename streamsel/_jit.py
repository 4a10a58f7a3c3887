"""The one way in which kernels are compiled."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, release the GIL, and keep the machine code on disk.

    There is no fast-math: NaN means missing, and sums must not depend on how a loop is vectorised.
    """
    return _compile(function)


def bare_kernel(function: F) -> F:
    """A `kernel` that allocates nothing, and so needs no reference counts, which threads would fight over."""
    return _compile(function, _nrt=False)


def _compile(function: F, **options: bool) -> F:
    function.__qualname__ += _edition(Path(function.__code__.co_filename).parent)
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError):  # Nowhere to write, as in a read-only container: compile in each process.
        compiled.enable_caching()
    return cast(F, compiled)


@cache
def _edition(folder: Path) -> str:
    """Stamp the sources that a kernel may call into. numba's cache notices a change to the kernel's own file alone."""
    files = {*folder.glob("*.py"), *Path(__file__).with_name("core").glob("*.py")}
    texts = (text for text in map(Path.read_bytes, sorted(files)) if b"kernel" in text)
    return f"_{zlib.crc32(b''.join(texts)):08x}"
