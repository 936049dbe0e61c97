"""Holding the numerical libraries to one thread, since every core has a task of its own."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_at_work: list[None] = []  # an entry for each `numerical_work` that is under way
_limits: dict[ThreadpoolController, Any] = {}  # what undoes those for the whole process


@contextmanager
def numerical_work() -> Iterator[None]:
    """Keep BLAS, OpenMP and joblib to one thread within this block.

    Some libraries, such as MKL, have a limit for each thread, so each thread sets its own. Others
    have one for the process, which the first to enter sets and the last to leave undoes.
    """
    with _lock:
        if (controller := _controller()) not in _limits:
            _limits[controller] = _in_a_spare_thread(controller.limit, limits=1)
        _at_work.append(None)
    try:
        with controller.limit(limits=1), _one_job(), np.errstate(over="ignore", under="ignore"):
            yield
    finally:
        with _lock:
            _at_work.pop()
            while _limits and not _at_work:
                _, latest = _limits.popitem()
                _in_a_spare_thread(latest.restore_original_limits)


def _one_job() -> AbstractContextManager[Any]:
    """Whatever `n_jobs` says, joblib then works in the thread that calls it."""
    joblib = sys.modules.get("joblib")
    return joblib.parallel_backend("sequential") if joblib else nullcontext()


def _in_a_spare_thread(function: Callable[..., Any], **keywords: Any) -> Any:
    """A limit that is set or undone from here leaves every lasting thread's own limit alone."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, **keywords).result()


def _controller() -> ThreadpoolController:
    """The libraries that are loaded. Finding them is slow, and only an import brings new ones."""
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own, which must be loaded to be found.

    return _controller_after(imports=len(sys.modules))


@lru_cache(maxsize=1)
def _controller_after(imports: int) -> ThreadpoolController:
    return ThreadpoolController()
