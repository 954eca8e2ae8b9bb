"""Sparing CPython the repeated allocation of its stack of frames."""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def with_deep_stack(function: Function) -> Function:
    """Give a function a huge frame, so that all its callees' frames fit in the same block.

    CPython keeps frames in small blocks. It maps a new block whenever a call crosses the end of the
    last, and frees it on return. Deep calls in imports and in numba do so some 100,000 times.
    """
    function.__code__ = function.__code__.replace(co_stacksize=2**16)
    return function
