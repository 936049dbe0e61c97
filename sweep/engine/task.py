"""What runs on a worker."""

import pickle
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from threadpoolctl import ThreadpoolController

from sweep.errors import SweepError
from sweep.problems import Means, Problem

PROBLEMS: WeakValueDictionary[str, Problem] = WeakValueDictionary()
"""The problems in this process, by run. A laptop's workers share the driver's own copy."""

_latest: list[Problem] = []
_lock = threading.Lock()


def entry_point() -> Callable[..., Means | str]:
    """The function that tasks call. It returns their means, or says why there are none.

    Being nested, it travels by value. So the scheduler needs no copy of this package, and a worker
    with none, or with another, can still say so.
    """

    def trials(build: str, *work: Any) -> Any:
        import socket

        try:
            from sweep.version import build as installed
        except ImportError:
            return f"lambda-sweep is not installed on the worker at {socket.gethostname()}"
        if installed() != build:
            return (
                f"the worker at {socket.gethostname()} has lambda-sweep {installed()}, "
                f"but this is {build}; install the same version everywhere"
            )
        from sweep.engine.task import compute

        return compute(*work)

    trials.__annotations__ = {}  # From Python 3.14 on, they would be pickled as code.
    return trials


def compute(run: str, pickled_problem: bytes | None, pickled_block: bytes) -> Means | str:
    try:
        with _lock:
            if (problem := PROBLEMS.get(run)) is None:
                problem = PROBLEMS[run] = pickle.loads(pickled_problem or b"")
                _latest[:] = [problem]
        cells, start, stop = pickle.loads(pickled_block)
    except (ImportError, AttributeError) as error:
        return f"a worker cannot load your regularizer: {error}"
    try:
        with _one_blas_thread(), np.errstate(over="ignore", under="ignore"):
            return problem.means(cells, start, stop)
    except SweepError as error:
        return str(error)
    except MemoryError:
        return f"at {cells.describe()}: a worker ran out of memory"


_limits: list[Any] = []


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so only the last task to leave restores it."""
    with _lock:
        _limits.append(None if _limits else _controller().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            if limit := _limits.pop():
                limit.restore_original_limits()


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own, which must be loaded to be found.

    return ThreadpoolController()
