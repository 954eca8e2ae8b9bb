"""The decorators that compile hot loops with numba. A compiled function is called a kernel.

Python calls a `compiled` kernel, and that may call kernels of the other kinds. Importing numba
takes a while, so the decorators only note a function down until the first such call.

A first fit waits for the compiler, which optimises a callee again inside each of its callers. So
keep calls shallow, pass few arrays, and give a kernel the same types each time. Where a small table
gives a kernel little work, call it through `for_steps`.
"""

import gc
import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, wraps
from pathlib import Path
from threading import Lock
from types import CodeType, FunctionType
from typing import Any, TypeVar, cast

import numpy as np

from ruletree._base.frames import with_deep_stack

Function = TypeVar("Function", bound=Callable[..., Any])

any_int: Callable[[int], Any] = np.int64
"""Make a 64-bit integer of any other, since a callee is compiled anew for each type of integer."""

AHEAD = 32
"""How many steps of a loop before its use an item is prefetched."""

_STEPS_TO_LOAD_NUMBA = 50_000
_STEPS_TO_LOAD_KERNEL = 5_000
_n_steps: Counter[object] = Counter()
_unregistered: list[Any] = []
_merged: list[Any] = []
_called: dict[Any, Any] = {}  # numba's dispatcher for each kernel that has been called.
_lock = Lock()


def compiled(function: Function) -> Function:
    """Compile a function that only Python calls, and cache its machine code on disk.

    It is serial and releases the GIL, so that threads can run it side by side.
    """

    @wraps(function)
    def kernel(*arguments: Any) -> Any:
        dispatcher = _called.get(function)
        return dispatcher(*arguments) if dispatcher else _call_first_time(function, arguments)

    return cast(Function, kernel)


def allocating(function: Function) -> Function:
    """Compile a function that makes or returns arrays, for `compiled` kernels to call."""
    return _note(function)


def inner(function: Function, **options: object) -> Function:
    """Compile a function that makes and returns no array, for other kernels to call.

    It needs no reference counts, over which threads would contend. A call from Python runs its
    source.
    """
    return _note(function, _nrt=False, **options)  # As `register_jitable` documents it.


def inlined(function: Function) -> Function:
    """Compile an `inner` function that is so small that a call would cost more than its work."""
    return inner(function, forceinline=True)


def merged(function: Function) -> Function:
    """Compile an `inner` function as part of its one `inner` caller, to spare a level of calls."""
    _merged.append(function)
    return inner(function)


def vectorised(function: Function) -> Function:
    """Compile an `inner` function whose sums may be regrouped for SIMD, alike on one machine."""
    return inner(function, fastmath={"reassoc", "contract"})


def for_steps(kernel: Function, n_steps: int) -> Function:
    """Return the kernel, or its Python source while that is about as quick as loading the kernel.

    A step is a few microseconds of Python, and each kernel's steps add up over the process. A
    kernel that never passes the limit is never compiled. It must give the same bits in both forms.
    """
    _n_steps[kernel] += n_steps
    if _n_steps[kernel] > (_STEPS_TO_LOAD_KERNEL if _called else _STEPS_TO_LOAD_NUMBA):
        return kernel
    return np.errstate(all="ignore")(cast(Any, kernel).__wrapped__)


def prefetch(address: int) -> None:
    """Hint that the memory at this address will be read. It changes no result, and never faults."""


def trailing_zeros(word: Any) -> int:
    """Return the position of the lowest bit that is set in a 64-bit word."""
    return (int(word) & -int(word)).bit_length() - 1


def count_bits(word: Any) -> int:
    """Return the number of bits that are set in a 64-bit word."""
    return int(word).bit_count()


def lgamma(x: float) -> float:
    """Return the log of the gamma function as kernels do. `math.lgamma` has other last digits."""
    return _lgamma(float(x))


@compiled
def _lgamma(x: float) -> float:
    return math.lgamma(x)


def _note(function: Any, **options: object) -> Any:
    function.jit_options = options
    _unregistered.append(function)
    return function


@with_deep_stack
def _call_first_time(function: Any, arguments: tuple[Any, ...]) -> Any:
    """Compile or load a kernel and call it, while the garbage collector rests.

    numba makes millions of lasting objects, which the collector would scan again and again.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        with _lock:
            dispatcher = _make_dispatcher(function)
        result = dispatcher(*arguments)
        _called[function] = dispatcher  # Not sooner, or another thread might compile it elsewhere.
        return result
    finally:
        if not gc.get_freeze_count():  # Move all to the oldest generation, which is seldom scanned.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


@cache
def _make_dispatcher(function: Any) -> Any:
    from numba import njit

    _register_instructions()
    while _unregistered:
        _register(_unregistered.pop())
    # numba names a cache file after the function, and watches only that function's file. With the
    # digest in the name, a change to a callee, a constant or these options is compiled afresh.
    digest = hashlib.sha256(Path(__file__).read_bytes() + _digest(function)).hexdigest()[:8]
    function.__qualname__ = f"{function.__name__}_{digest}"
    try:
        return njit(function, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:  # There is nowhere to write a cache.
        return njit(function, nogil=True, error_model="numpy")


def _register(callee: Any) -> None:
    """Let kernels call a function, as `register_jitable` does."""
    from numba.extending import overload

    options: Any = {"error_model": "numpy", **callee.jit_options}
    overload(callee, jit_options=options, strict=False)(lambda *_: _with_merged_callees(callee))


def _with_merged_callees(function: Any) -> Any:
    """Copy a function, so that the names of its `merged` callees stand for ones to be inlined."""
    from numba import njit

    callees = {
        callee.__name__: njit(_with_merged_callees(callee), inline="always")
        for callee in _merged
        if callee.__name__ in function.__code__.co_names
    }
    names = function.__globals__ | callees
    return FunctionType(function.__code__, names, argdefs=function.__defaults__)


@cache
def _register_instructions() -> None:
    """Tell numba how to compile `prefetch`, `trailing_zeros`, `count_bits` and `lgamma`."""
    from llvmlite import ir
    from numba import types
    from numba.extending import lower_builtin, overload, type_callable

    overload(lgamma, strict=False)(lambda x: cast(Any, _lgamma).__wrapped__)
    type_callable(prefetch)(lambda _: lambda address: types.int64)
    type_callable(trailing_zeros)(lambda _: lambda word: types.int64)
    type_callable(count_bits)(lambda _: lambda word: types.int64)

    @lower_builtin(count_bits, types.Integer)
    def emit_count_bits(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    @lower_builtin(prefetch, types.Integer)
    def emit_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer())
        flag = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=function_type)
        # The flags mean: for reading, to be kept in every level of cache, and data.
        builder.call(function, [pointer, flag(0), flag(3), flag(1)])
        return ir.IntType(64)(0)  # A call must have a value.

    @lower_builtin(trailing_zeros, types.Integer)
    def emit_trailing_zeros(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))


@cache
def _digest(function: Any) -> bytes:
    """Hash a kernel's bytecode and all that it names. Comments and docstrings do not count."""
    parts = [function.__code__, function.__defaults__, *function.__annotations__.values()]
    options = sorted(getattr(function, "jit_options", ()))
    return hashlib.sha256(repr([options, *_describe(parts, function)]).encode()).digest()


def _describe(values: list[Any], function: Any) -> Iterator[object]:
    """Yield a description of each value in a kernel, which is the same in every process."""
    for value in values:
        if isinstance(value, CodeType):
            constants = [each for each in value.co_consts if each is not function.__doc__]
            named = [function.__globals__.get(name) for name in value.co_names]
            yield value.co_code, value.co_names, *_describe(constants + named, function)
        elif hasattr(value, "jit_options") and value is not function:
            yield _digest(value)
        elif isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields"):
            yield value, value._fields, *_describe([*value.__annotations__.values()], function)
        elif isinstance(value, np.ndarray):
            yield value.tobytes()
        elif isinstance(value, int | float | str | tuple | np.generic | np.dtype):
            yield value
