"""Progress on standard error: a bar on a terminal or in a notebook, and plain lines in a log."""

import sys
import time
from contextlib import ExitStack

from sweep import kernels

FIRST_LINE_SECONDS = 5.0
LINE_SECONDS = 30.0
REDRAW_SECONDS = 0.1
COMPILING = "compiling the solvers (first run only)"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Progress(ExitStack):
    """Says how far a run is, and how long is left. Compiling and queueing do not count as work."""

    def __init__(self, visible: bool) -> None:
        super().__init__()
        self._working_seconds, self._updated_at = 0.0, time.monotonic()
        self._display: _Bar | _Log | None = None
        if visible:
            is_live = sys.stderr.isatty() or "ipykernel" in sys.modules
            self._display = _Bar(self) if is_live else _Log()

    def show(self, fraction: float, note: str, is_idle: bool, is_least: bool = False) -> None:
        """`is_least` says that some of the work to come is not known yet."""
        if not self._display:
            return
        now, compiling = time.monotonic(), kernels.jit.compiling()
        if not (is_idle or compiling):
            self._working_seconds += now - self._updated_at
        self._updated_at = now
        if compiling:
            note = COMPILING
        how = "at least" if is_least else "about"
        seconds = fraction and self._working_seconds * (1 / fraction - 1)
        left = f"{how} {duration(seconds)} left" if seconds else ""
        words = ", ".join(filter(None, [f"{int(100 * fraction)}% done", left, note]))
        self._display.update(fraction, words, note)


class _Bar:
    def __init__(self, cleanup: ExitStack) -> None:
        from rich import progress
        from rich.console import Console

        bar = progress.Progress(
            progress.BarColumn(bar_width=20),
            progress.TextColumn("{task.description}", markup=False),
            console=Console(stderr=True, force_terminal=True, force_jupyter=False),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._bar, self._task = cleanup.enter_context(bar), bar.add_task("", total=1)
        self._due_at = 0.0

    def update(self, fraction: float, words: str, note: str) -> None:
        if time.monotonic() >= self._due_at:
            self._bar.update(self._task, completed=fraction, description=words, refresh=True)
            self._due_at = time.monotonic() + REDRAW_SECONDS


class _Log:
    """A line now and then, and one at once for each new note."""

    def __init__(self) -> None:
        self._due_at, self._notes = time.monotonic() + FIRST_LINE_SECONDS, {""}

    def update(self, fraction: float, words: str, note: str) -> None:
        if time.monotonic() >= self._due_at or note not in self._notes:
            say(words)
            self._notes.add(note)
            self._due_at = time.monotonic() + LINE_SECONDS
