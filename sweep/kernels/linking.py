"""Compiles a helper only as far as LLVM's IR, which is all that a kernel takes from it.

Numba would also make machine code of each helper, which nothing ever calls. It has no option
against that, so this overrides a private method. The helper is still optimized alone: without that,
other products are fused with their sums, and the last bits of the results change.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkedOnly(JITCodeLibrary):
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
