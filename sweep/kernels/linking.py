"""Spares Numba work that makes no kernel faster.

A kernel takes only LLVM's IR from a helper, and optimizes it as a part of itself. Numba would also
optimize each helper alone and make machine code of it. It has no option against that, so this
overrides private methods.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any

from llvmlite.binding import set_option
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# LLVM's options that cap the copies of a loop's body, and the values that lift the caps.
_UNCAPPED = {"unroll-max-count": 2**32 - 1, "force-vector-interleave": 0}


@contextmanager
def _without_unrolling() -> Iterator[None]:
    """Unrolling the many short loops of a large kernel would double LLVM's work, for no speed.

    The options hold for the whole process, but Numba's lock keeps other code out meanwhile.
    """
    for option in _UNCAPPED:
        set_option("sweep", f"-{option}=1")
    try:
        yield
    finally:
        for option, value in _UNCAPPED.items():
            set_option("sweep", f"-{option}={value}")


class _Compact(JITCodeLibrary):
    def _calls_helpers(self) -> bool:
        return any(isinstance(callee, _LinkedOnly) for callee in self._linking_libraries)

    def _optimize_final_module(self) -> None:
        """Code that calls no helper is small, and its last bits depend on its unrolling."""
        with _without_unrolling() if self._calls_helpers() else nullcontext():
            super()._optimize_final_module()


class _LinkedOnly(_Compact):
    def _optimize_final_module(self) -> None:
        """Only the innermost helpers are optimized alone, which is cheap.

        Without that, other products are fused with their sums, and results change in the last bits.
        """
        if not self._calls_helpers():
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """Numba asks it to store a pointer in the machine code, of which there is none."""
        return SimpleNamespace(set_env=lambda name, environment: None)


class KernelCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _Compact(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()
        return super().define_pipelines()


class HelperCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), "helper")
        return super().define_pipelines()
