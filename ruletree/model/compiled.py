"""The decorator for hot loops."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

any_int: Any = np.int64
"""Wraps a constant argument, which would otherwise get a compiled copy of the callee to itself."""

_HAS_KERNELS = re.compile(rb"model\.compiled import|import numba")
_INNER = {"no_cpython_wrapper": True, "_nrt": False}


@cache
def _kernel_digest() -> str:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].glob("*/*.py")))
    kernels = b"".join(source for source in sources if _HAS_KERNELS.search(source))
    return hashlib.sha256(kernels).hexdigest()[:8]


def _compile(function: Function, **options: Any) -> Function:
    # numba names a cache file after the function and watches only that function's file. With the
    # digest in the name, a change to a callee in another file is compiled afresh too.
    function.__qualname__ += f"_{_kernel_digest()}"
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    njit: Any = numba.njit
    try:
        return njit(function, cache=True, **options)
    except RuntimeError:  # Nowhere to write a cache.
        return njit(function, **options)


def compiled(function: Function) -> Function:
    """Compile a serial function that releases the GIL, so that threads can run it side by side."""
    return _compile(function)


def inner(function: Function) -> Function:
    """Compile a function that only compiled code may call, and that makes or returns no array.

    It needs no wrapper, which halves the time to compile it, and no reference counts, over which
    threads would contend.
    """
    return _compile(function, **_INNER)


def allocating(function: Function) -> Function:
    """As `inner`, for a function that makes arrays or is handed one by a callee."""
    return _compile(function, **_INNER | {"_nrt": True})


def vectorised(function: Function) -> Function:
    """As `inner`, and sums may be regrouped for SIMD, always alike on one machine."""
    return _compile(function, **_INNER, fastmath={"reassoc", "contract"})


def inlined(function: Function) -> Function:
    """As `inner`, for a function so small that a call would cost more than it."""
    return _compile(function, **_INNER, forceinline=True)
