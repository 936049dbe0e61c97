"""What trials have to tell the user, such as why a fit failed. A run says each thing once."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from sweep.errors import FitFailed

MOST_NOTES = 8
"""Messages that hold a trial's own numbers all differ, so only the first few are kept."""

_LONGEST = 300  # characters

_kept: ContextVar[Counter[str]] = ContextVar("notes")


@contextmanager
def collected() -> Iterator[Counter[str]]:
    """How often each note is made in this block, by this thread. Outside one, notes are dropped."""
    token = _kept.set(Counter())
    try:
        yield _kept.get()
    finally:
        _kept.reset(token)


def note(subject: str, message: str, count: int = 1) -> None:
    """Make a note, which becomes one line."""
    printable = "".join(c if c.isprintable() else " " for c in f"{subject}: {message}"[:_LONGEST])
    add(_kept.get(Counter()), {" ".join(printable.split()): count})


def note_failure(culprit: object, failure: FitFailed) -> None:
    """It is not counted, since one failure may be met several times. The cube has the share."""
    note(f"{culprit} failed", str(failure) or "it gave no reason", count=0)


def add(kept: Counter[str], more: Mapping[str, int]) -> None:
    """Count more notes, up to `MOST_NOTES` different ones on each subject."""
    for line, count in more.items():
        subject = line.partition(": ")[0]
        if line in kept or sum(each.startswith(subject) for each in kept) < MOST_NOTES:
            kept[line] += count
