"""How kernels are compiled: without the GIL, and cached on disk."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from sweep.version import source_hash

from . import compilers
from .cache import CheckedCache
from .linking import HelperCompiler, KernelCompiler

F = TypeVar("F", bound=Callable[..., Any])

# Fused multiply-adds only: reordering sums would make the bits depend on an array's length.
_ARITHMETIC = {"error_model": "numpy", "fastmath": {"contract"}}
# With no reference counts, which would put atomic operations in the inner loops.
_njit: Any = partial(numba.njit, nogil=True, no_cfunc_wrapper=True, _nrt=False, **_ARITHMETIC)


def kernel(function: F) -> F:
    """Compile a function that Python calls. It cannot allocate or return arrays."""
    # Numba names its cache after the function, and misses edits to helpers in other files.
    function.__qualname__ += f"_{source_hash('kernels')}"
    compiled = _njit(pipeline_class=KernelCompiler)(function)
    with suppress(RuntimeError):  # Neither the install nor the home directory is writable.
        compiled._cache = CheckedCache(function)
        compiled.compile = partial(_compile, compiled, compiled.compile)
    return cast(F, compiled)


def _compile(compiled: Any, load_or_compile: Callable[[Any], Any], signature: Any) -> Any:
    """Another process may fill the cache first, while this one's other threads go on."""
    started = time.perf_counter()
    compilers.fill_cache(compiled, signature)
    entry_point = load_or_compile(signature)
    _waited.seconds += time.perf_counter() - started
    return entry_point


class _Waited(threading.local):
    seconds = 0.0


_waited = _Waited()


def working_clock() -> float:
    """Seconds on a clock that stands still while this thread waits for a kernel."""
    return time.perf_counter() - _waited.seconds


def _inner(function: F, **options: Any) -> F:
    compiled = _njit(no_cpython_wrapper=True, pipeline_class=HelperCompiler, **options)(function)
    template_for = compiled.get_call_template

    def without_literals(arguments: Any, keywords: Any) -> Any:
        """Numba would compile it anew for each whole number that a caller spells out."""
        plain = [
            t.literal_type if isinstance(t, numba.types.IntegerLiteral) else t for t in arguments
        ]
        return template_for(plain, keywords)

    compiled.get_call_template = without_literals
    return cast(F, compiled)


def helper(function: F) -> F:
    """Compile a function that only kernels call.

    It is always inlined, since a call copies every field of every array that it is given.
    """
    return _inner(function, forceinline=True)


def subroutine(function: F) -> F:
    """As `helper`, but its code is not copied to every call, which keeps the first run short."""
    return _inner(function)


def merged(function: F) -> F:
    """Compile a function only as a part of its one caller.

    Numba would otherwise optimize its code once alone, and again in the caller.
    """
    return _inner(function, inline="always")


class _Watch(event.Listener):
    depth = 0

    def on_start(self, event: event.Event) -> None:
        self.depth += 1

    def on_end(self, event: event.Event) -> None:
        self.depth -= 1


_watch = _Watch()
event.register("numba:compile", _watch)


def compiling() -> bool:
    """Whether a thread of this process waits for a compiler, as opposed to the cache."""
    return _watch.depth > 0 or compilers.are_at_work()
