"""Compiling an inner kernel only as a part of the kernels that call it.

numba optimises each function and makes its machine code, and does both again inside each caller.
For a function four calls down that is five times, of which only the last is ever run. Leaving out
the others saves over a third of the time to compile.

This reaches into numba's library of code. A numba that has changed it gets its own compiler.
"""

from typing import Any

from llvmlite import binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_OVERRIDDEN = ("_optimize_functions", "_optimize_final_module", "_get_module_for_linking")


class _LinkedLibrary(JITCodeLibrary):
    """It keeps its functions as they are for its callers, and gives the processor none of them."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout

    def _optimize_final_module(self) -> None:
        self._for_callers = self._final_module
        for function in self._for_callers.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = llvm.Linkage.linkonce_odr  # Several callers may bring it along.
        # numba still writes to the module's globals, so those stay. Its functions are now unused.
        self._final_module = self._for_callers.clone()
        passes = llvm.create_new_module_pass_manager()
        passes.add_global_dead_code_eliminate_pass()
        passes.run(self._final_module, self._codegen._pass_builder())

    def _get_module_for_linking(self) -> Any:
        self._ensure_finalized()
        return self._for_callers


class _InnerCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


INNER_COMPILER = (
    _InnerCompiler if all(hasattr(JITCodeLibrary, name) for name in _OVERRIDDEN) else Compiler
)
