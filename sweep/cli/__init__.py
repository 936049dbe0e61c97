"""The `sweep` command: its exit status, its signals and its error messages."""

import gc
import os
import re
import signal
import sys

import typer

from sweep.engine.signals import interrupting
from sweep.errors import SweepError

from .commands import app


def invoke(arguments: list[str]) -> int:
    """Run a command line, and return its exit status."""
    try:
        app(arguments, prog_name="sweep")
    except SystemExit as stop:
        return int(stop.code or 0)
    except BrokenPipeError:  # The reader, such as head, has seen enough.
        return 1
    except (SweepError, OSError) as error:
        print(f"error: {_with_flags(str(error))}", file=sys.stderr)
        return error.exit_status if isinstance(error, SweepError) else 1
    return 0


def _with_flags(message: str) -> str:
    """Show the options that a library's message names as this command's flags."""
    commands = typer.main.get_group(app).commands.values()
    flags = {flag for command in commands for option in command.params for flag in option.opts}

    def as_flag(match: re.Match[str]) -> str:
        flag = "--" + match[1].replace("_", "-")
        if flag not in flags:
            return match[0]
        if match[2] == "False":
            return flag.replace("--", "--no-")
        return f"{flag} {match[3]}" if match[3] else flag

    return re.sub(r"`(\w+)(?:=(True|False|'(\w+)'))?`", as_flag, message)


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
