"""Asking the CPU for memory before a compiled loop needs it."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

AHEAD = 32
"""How many steps before its use an item is asked for."""


def prefetch(array: np.ndarray, index: int) -> None:
    """A hint that `array[index]` will be read. It changes no result, and never faults."""


@type_callable(prefetch)
def _signature(_: Any) -> Any:
    return lambda array, index: types.void


@lower_builtin(prefetch, types.Array, types.Integer)
def _instruction(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """LLVM's prefetch instruction, for which numba has no function."""
    array_type, index_type = signature.args
    data = context.make_array(array_type)(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], index_type, types.int64)
    address = builder.bitcast(builder.gep(data, [index]), ir.IntType(8).as_pointer())
    word = ir.IntType(32)
    function_type = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=function_type)
    # The arguments mean: for reading, to be kept in every level of cache, and data.
    builder.call(function, [address, word(0), word(3), word(1)])
    return context.get_dummy_value()
