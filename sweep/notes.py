"""What trials have to tell the user, such as why a fit failed. A run says each thing once."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from sweep.errors import FitFailed

MOST_NOTES = 8
"""Messages that hold a trial's own numbers all differ, so only the first few are kept."""

_LONGEST = 300  # characters

_kept: ContextVar[Counter[str]] = ContextVar("notes")
_warner: ContextVar[str | None] = ContextVar("the subject of this thread's warnings", default=None)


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


@contextmanager
def warnings_noted(subject: str) -> Iterator[None]:
    """Turn this thread's warnings into notes.

    `catch_warnings` would take those of all threads. So a filter and a hook stay in place, and act
    only in a thread that is inside this block.
    """
    if ("always", None, _WhileNoting, None, 0) not in warnings.filters:
        warnings.simplefilter("always", _WhileNoting)
    if getattr(warnings.showwarning, "func", None) is not _note_or_show:
        warnings.showwarning = partial(_note_or_show, warnings.showwarning)
    token = _warner.set(subject)
    try:
        yield
    finally:
        _warner.reset(token)


class _MatchesWhileNoting(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _warner.get() is not None


class _WhileNoting(Warning, metaclass=_MatchesWhileNoting):
    """To a filter, the category of every warning inside `warnings_noted`, and of none outside."""


def _note_or_show(show: Any, message: Any, category: type, *place: Any, **more: Any) -> None:
    if subject := _warner.get():
        note(subject, f"{category.__name__}: {message}")
    else:
        show(message, category, *place, **more)


def add(kept: Counter[str], more: Mapping[str, int]) -> None:
    """Count more notes, up to `MOST_NOTES` different ones on each subject."""
    for line, count in more.items():
        subject = line.partition(": ")[0]
        if line in kept or sum(each.startswith(subject) for each in kept) < MOST_NOTES:
            kept[line] += count
