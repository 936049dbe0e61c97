"""A table before it is understood: named columns of cells, and where each row came from."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NoReturn

import numpy as np

from sweep.arrays import Bools
from sweep.errors import InputError, unknown

from .column import Column
from .options import Dialect, Doubt

MOST_BYTES = 10**9
MOST_ROWS = 5_000_000
MOST_CELLS = 10**8
_MISSING = "", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"


def folded(name: str) -> str:
    """A name without the differences that people do not see, or do not mean."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def check_size(origin: object, rows: int, columns: int) -> None:
    if rows > MOST_ROWS or rows * columns > MOST_CELLS:
        raise InputError(
            f"{origin} is past the limits of {MOST_ROWS:,} rows and {MOST_CELLS:,} cells"
        )


@dataclass(frozen=True, eq=False)
class Sheet:
    origin: str
    columns: list[Column]
    dialect: Dialect
    place: Callable[[int], str]  # where a row is, such as "line 7"
    separator: str = ""  # if it is a text file
    code_page: str | None = None  # if it is a text file that is not Unicode
    name: str | None = None  # if it is one of a workbook's
    has_header: bool = True
    skipped: dict[str, int] = field(default_factory=dict)  # what is not a row, and how many
    void: Bools | None = None  # rows that are skipped, though they have cells

    @property
    def rows(self) -> int:
        return self.columns[0].rows if self.columns else 0

    def notes(self) -> list[str]:
        """Say how the file was decoded, and which of its lines are not rows."""
        notes = [f"{what} skipped: {count:,}" for what, count in self.skipped.items() if count]
        if self.code_page:
            advice = "" if self.dialect.encoding else "; if letters look wrong, set `encoding`"
            notes.insert(0, f"text read as {self.code_page}{advice}")
        return notes

    @cached_property
    def missing_words(self) -> frozenset[str]:
        """What stands for a missing value, folded."""
        return frozenset(map(folded, (*_MISSING, *(self.dialect.missing or ()))))

    @cached_property
    def _by_name(self) -> dict[str, list[Column]]:
        by_name = defaultdict(list)
        for column in self.columns:
            by_name[folded(column.name)].append(column)
        return dict(by_name)

    def has(self, name: str) -> bool:
        return folded(name) in self._by_name

    def find(self, name: str) -> Column:
        """The column of this name. Letter case only matters where it tells two apart."""
        alike = self._by_name.get(folded(name), [])
        matches = [column for column in alike if column.name == name] or alike
        if not matches:
            names = [column.name for column in self.columns]
            hint = "" if self.has_header else " has no header"
            decoded = f" (read as {self.code_page}; see `encoding`)" if self.code_page else ""
            raise InputError(f"{self.origin}{decoded}{hint}: {unknown('column', name, names)}")
        if len(matches) > 1:
            raise InputError(
                f"{self.origin} has {len(matches)} columns named {name!r}; "
                "rename all but one, or choose other columns by `x`"
            )
        return matches[0]

    @cached_property
    def is_blank(self) -> Bools:
        """The rows in which every cell is empty, and those that are skipped."""
        is_blank = np.ones(self.rows, bool)
        for column in self.columns:
            if is_blank.any():
                is_blank &= column.is_empty
        return is_blank if self.void is None else is_blank | self.void

    def without(self, rows: Bools, what: str) -> "Sheet":
        """The sheet with some rows skipped, as if they were blank."""
        count = int((rows & ~self.is_blank).sum())
        return replace(self, void=rows | self.is_blank, skipped=self.skipped | {what: count})

    def refuse(self, row: int, problem: str, column: Column | None = None) -> NoReturn:
        subject = f"in column {column.name!r}, " if column else ""
        raise InputError(f"{self.origin}, {self.place(row)}: {subject}{problem}")

    def refuse_any(self, is_bad: Bools, problem: str, column: Column) -> None:
        """Refuse the first bad cell of a column, if there is one, and quote it."""
        if is_bad.any():
            row, (places, labels) = int(is_bad.argmax()), column.labels
            self.refuse(row, f"{labels[places[row]][:40]!r} {problem}", column)

    def accepts(self, doubt: Doubt) -> bool:
        return doubt in (self.dialect.accept or ())

    def doubt(self, doubt: Doubt, row: int, problem: str, column: Column | None = None) -> None:
        """Refuse what looks wrong, unless the user has said that it is right."""
        if not self.accepts(doubt):
            self.refuse(row, f"{problem}. If it is right as it is, pass `accept={doubt!r}`", column)
