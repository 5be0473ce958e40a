"""The compiled loops. They release the GIL and check no bounds: `rank` validates rows before the others see them."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba

from sctop_core.compute.rows import Array


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    # Not parallel=True: prange can abort the process when several server threads call it at once.
    compiled = numba.njit(nogil=True)(function)
    with suppress(RuntimeError):  # no folder is writable, as in a read-only container; NUMBA_CACHE_DIR names one
        compiled.enable_caching()
    return cast(Function, compiled)


def frozen(array: Array, dtype: Any = None) -> Array:
    """A read-only view. Numba would compile every kernel again for each mix of writable and read-only inputs."""
    view = array.view(dtype or array.dtype)
    view.flags.writeable = False
    return view
