"""Leave a subkernel's machine code to the kernels that call it.

Numba optimises each function with all those below it, and makes machine code of the lot. For a
function that Python never calls, that work is thrown away, and it was most of a first fit.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Unlinked(JITCodeLibrary):
    """Code that stays in LLVM's own language."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class SubkernelCompiler(Compiler):
    """Numba's compiler, but for its last steps."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _Unlinked(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)
