"""The decorators that compile hot loops. A compiled function is called a kernel here."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

any_int: Callable[[int], Any] = np.int64
"""Wraps a constant argument, which would otherwise get a compiled copy of the callee to itself."""

_INNER = {"no_cpython_wrapper": True, "_nrt": False}
_MAX_INTERPRETED_STEPS = 50_000


def _defining_module(value: object) -> str:
    """Where a kernel, a named tuple or a module is written. Empty for what no kernel can use."""
    if isinstance(value, ModuleType):
        return value.__name__
    is_python_class = isinstance(value, type) and not issubclass(value, tuple)
    if is_python_class or isinstance(value, FunctionType) or not callable(value):
        return ""
    return getattr(value, "__module__", None) or ""


@cache
def _digest(module_name: str) -> str:
    """A hash of a module's source, and of the kernels and constants that it has imported.

    It follows the imported objects themselves, so it holds wherever their files are.
    """
    module = sys.modules[module_name]
    package = module_name.partition(".")[0]
    digest = hashlib.sha256(Path(module.__file__ or "").read_bytes())
    for name, value in vars(module).items():
        if name.startswith("__"):
            continue
        origin = _defining_module(value)
        if isinstance(value, np.ndarray):
            digest.update(value.tobytes())
        elif isinstance(value, int | float | str | tuple | np.generic | np.dtype):
            digest.update(repr(value).encode())
        elif origin.startswith(f"{package}.") and origin != module_name:
            digest.update(_digest(origin).encode())
    return digest.hexdigest()


class _Kernel:
    """A function that is handed to numba when it is first used. Importing numba takes a while."""

    n_interpreted_steps = 0

    def __init__(self, function: Any, options: dict[str, object]) -> None:
        update_wrapper(self, function)
        self.py_func = function
        self.is_interpreted = False
        self._is_inner = "no_cpython_wrapper" in options
        self._options = options | {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

    @cached_property
    def dispatcher(self) -> Any:
        import numba

        njit: Any = numba.njit
        if self._is_inner:
            from ruletree._base.linking import INNER_COMPILER

            dispatcher = njit(self.py_func, pipeline_class=INNER_COMPILER, **self._options)
            return vars(self).setdefault("dispatcher", dispatcher)  # Another thread may be first.
        # numba names a cache file after the function and watches only that function's file. With
        # this in the name, a change to a callee, a constant or these options is compiled afresh.
        sources = _digest(self.py_func.__module__) + _digest(__name__)
        version = hashlib.sha256(sources.encode()).hexdigest()[:8]
        self.py_func.__qualname__ = f"{self.py_func.__name__}_{version}"
        try:
            dispatcher = njit(self.py_func, cache=True, **self._options)
        except RuntimeError:  # Nowhere to write a cache.
            dispatcher = njit(self.py_func, **self._options)
        return vars(self).setdefault("dispatcher", dispatcher)

    @property
    def _numba_type_(self) -> Any:
        """What numba asks of a global that another kernel calls."""
        return self.dispatcher._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        if self._is_inner or self.is_interpreted:  # Python calls an inner one only as Python.
            return self.py_func(*arguments)
        return self.dispatcher(*arguments)


def _compile(function: Function, **options: object) -> Function:
    return cast(Function, _Kernel(function, options))


def for_steps(kernel: Function, n_steps: int) -> Function:
    """The kernel, or its Python source for as long as that is quicker than loading numba."""
    if "numba" in sys.modules or _Kernel.n_interpreted_steps + n_steps > _MAX_INTERPRETED_STEPS:
        return kernel
    _Kernel.n_interpreted_steps += n_steps
    return cast(_Kernel, kernel).py_func


@contextmanager
def interpreted(kernel: Callable[..., Any]) -> Iterator[None]:
    """Within this, the kernel runs as Python, and so is not compiled."""
    cast(_Kernel, kernel).is_interpreted = True
    try:
        yield
    finally:
        cast(_Kernel, kernel).is_interpreted = False


def is_missing_from_cache(kernel: Callable[..., Any]) -> bool:
    """Whether there is a cache, but nothing in it for this version of the kernel."""
    dispatcher = cast(_Kernel, kernel).dispatcher
    if not hasattr(dispatcher, "stats") or dispatcher.stats.cache_path is None:
        return False  # NUMBA_DISABLE_JIT is set, or no folder can be written.
    index = (
        f"*.{dispatcher.py_func.__qualname__}-*.py{sys.version_info[0]}{sys.version_info[1]}*.nbi"
    )
    return not dispatcher.signatures and not any(Path(dispatcher.stats.cache_path).glob(index))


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
