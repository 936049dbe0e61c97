"""Progress on standard error: a bar on a terminal or in a notebook, and plain lines in a log."""

import shutil
import sys
import time
from typing import Self

from sweep import kernels

FIRST_LINE_SECONDS = 5.0
LINE_SECONDS = 30.0
_BAR = 20
COMPILING = "compiling the solvers (first run only)"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Progress:
    """Follows `total` estimated seconds of work. Time spent compiling or queueing is not work."""

    def __init__(self, total: float, visible: bool) -> None:
        self._total, self._done, self._visible = total, 0.0, visible
        self._working, self._ticked_at = 0.0, time.monotonic()
        self._due_at, self._said = self._ticked_at + FIRST_LINE_SECONDS, {""}
        self._live = visible and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self._drawn_at, self._drawn = self._ticked_at, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._drawn:
            self._draw("")

    def _draw(self, line: str) -> None:
        line = line[: shutil.get_terminal_size().columns - 1]
        print(f"\r{line:{self._drawn}}", end="" if line else "\r", file=sys.stderr, flush=True)
        self._drawn_at, self._drawn = time.monotonic(), len(line)

    def advance(self, seconds: float) -> None:
        self._done += seconds

    def show(self, note: str, idle: bool) -> None:
        now, compiling = time.monotonic(), kernels.jit.compiling()
        self._working += 0.0 if idle or compiling else now - self._ticked_at
        self._ticked_at, note = now, COMPILING if compiling else note
        fraction = min(self._done / self._total, 1.0)
        left = f"about {duration(self._working * (1 / fraction - 1))} left" if fraction else ""
        line = ", ".join(filter(None, [f"{int(100 * fraction)}% done", left, note]))
        if self._live and now - self._drawn_at > 0.1:
            self._draw(f"{'━' * int(_BAR * fraction):·<{_BAR}} {line}")
        elif self._visible and not self._live and (now >= self._due_at or note not in self._said):
            say(line)
            self._said.add(note)
            self._due_at = now + LINE_SECONDS
