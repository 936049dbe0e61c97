"""The `sweep` command: its exit status, its signals and its error messages."""

import gc
import os
import signal
import sys

from sweep.engine.signals import interrupting
from sweep.errors import SweepError

from . import commands, table_commands  # noqa: F401  They add their commands to the app.
from .app import app, with_flags


def invoke(arguments: list[str]) -> int:
    """Run a command line, and return its exit status."""
    try:
        app(arguments, prog_name="sweep")
    except SystemExit as stop:
        return int(stop.code or 0)
    except BrokenPipeError:  # The reader, such as head, has seen enough.
        return 1
    except (SweepError, OSError) as error:
        print(f"error: {with_flags(str(error))}", file=sys.stderr)
        return error.exit_status if isinstance(error, SweepError) else 1
    return 0


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    gc.set_threshold(200_000)  # Imports make many objects and little garbage.
    with interrupting():
        status = invoke(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:
        status = status or 1
    # Everything is closed by now. Python would wait for stray tasks, then take Numba apart.
    os._exit(status)
