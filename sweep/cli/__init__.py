"""The `sweep` command: its exit status, its signals and its error messages."""

import gc
import os
import signal
import sys

from sweep.errors import SweepError
from sweep.signals import interrupting

from .app import app_for, with_flags

_WITHOUT_DASK_ARRAYS = {"run", "best", "fit", "predict"}  # commands that make none


def invoke(arguments: list[str]) -> int:
    """Run a command line, and return its exit status."""
    try:
        app_for(arguments)(arguments, prog_name="sweep")
    except SystemExit as stop:
        return int(stop.code or 0)
    except BrokenPipeError:  # The reader, such as head, has seen enough.
        return 1
    except (SweepError, OSError) as error:
        print(f"error: {with_flags(str(error))}", file=sys.stderr)
        return error.exit_status if isinstance(error, SweepError) else 1
    return 0


def _spare_dask_arrays() -> None:
    """xarray's first variable would import `dask.array`, which takes a fifth of a short run.

    It only wants to know that class, and looks for it just once.
    """
    import xarray

    if "dask.array" not in sys.modules:
        sys.modules["dask.array"] = None  # type: ignore[assignment]  # Importing it then fails.
        xarray.Variable((), 0)
        del sys.modules["dask.array"]


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    gc.set_threshold(500_000)  # Imports make many objects and little garbage.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # Or idle threads spin for 0.1 s.
    with interrupting():
        if _WITHOUT_DASK_ARRAYS.intersection(sys.argv[1:2]):
            _spare_dask_arrays()
        status = invoke(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:
        status = status or 1
    # Everything is closed by now. Python would wait for stray tasks, then take Numba apart.
    os._exit(status)
