"""Spares Numba work whose result no kernel uses.

A kernel takes only LLVM's IR from a helper, and optimizes it as a part of itself. Numba would also
optimize each helper alone and make machine code of it. It has no option against that, so this
overrides two private methods.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkedOnly(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Only the innermost helpers are optimized alone, which is cheap.

        Without that, other products are fused with their sums, and results change in the last bits.
        """
        if not any(isinstance(callee, _LinkedOnly) for callee in self._linking_libraries):
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """Numba asks it to store a pointer in the machine code, of which there is none."""
        return SimpleNamespace(set_env=lambda name, environment: None)


class HelperCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), "helper")
        return super().define_pipelines()
