"""From cells to numbers, with a decimal point or a decimal comma."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sweep.arrays import Floats
from sweep.errors import InputError

from .sheets import Sheet

LARGEST = 1e60
_MISSING = {"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"}


def _grammar(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}'’ \u00a0\u202f]\d{{3}})+"
    return rf"[-+−]?(?:(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_NUMBER = {mark: re.compile(grammar) for mark, grammar in _GRAMMARS.items()}
_ONLY = {  # a cell that is a number with this decimal mark, and not with the other
    mark: re.compile(rf"^(?!{_GRAMMARS[other]}$){_GRAMMARS[mark]}$", re.MULTILINE)
    for mark, other in (".,", ",.")
}


@dataclass(eq=False)
class Column:
    """A column's numbers, with NaN for what is missing or is no number."""

    name: str
    unnamed: bool
    parts: list[Floats] = field(default_factory=list)
    words: int = 0  # cells that are not numbers and not missing
    ambiguous: int = 0
    has_commas: bool = False  # in a cell that could be a number
    fault: str = ""  # where the first of those is, and what is wrong with it

    @cached_property
    def values(self) -> Floats:
        values, self.parts = np.concatenate([[], *self.parts]), []
        return values

    @property
    def mostly_numbers(self) -> bool:
        return int(np.isfinite(self.values).sum()) + self.ambiguous > self.words

    @property
    def counts_rows(self) -> bool:
        """Whether it has no name, or counts up from 0 or 1, perhaps with some rows taken out."""
        values = self.values[~np.isnan(self.values)]
        steps = np.diff(values)
        counting = len(steps) > 1 and values[0] in (0, 1) and (steps == 1).mean() > 0.5
        return self.unnamed or bool(counting and (steps >= 1).all() and not (steps % 1).any())

    @property
    def unfit(self) -> str:
        """Why it is not an input by default."""
        return "row counter" if self.mostly_numbers else "text" if self.words else "empty"

    def checked(self, origin: str) -> Floats:
        if self.fault:
            raise InputError(f"{origin}, {self.fault}")
        return self.values

    def add(
        self, cells: Sequence[str] | Floats, lines: Sequence[int], unit: str, mark: str
    ) -> None:
        """Append cells whose decimal mark is `mark`, or is not known if that is empty."""

        def complain(i: int, problem: str) -> None:
            self.fault = self.fault or f"{unit} {lines[i]}: in column {self.name!r}, {problem}"

        values = cells if isinstance(cells, np.ndarray) else _plain(cells, mark)
        if values is None:
            values = np.full(len(cells), np.nan)
            for i, cell in enumerate(map(str, cells)):
                if "," in cell and any(number.fullmatch(cell) for number in _NUMBER.values()):
                    self.has_commas = True
                if not mark and "," in cell and _NUMBER["."].fullmatch(cell):
                    self.ambiguous += 1
                    complain(i, f"{cell!r} may hold a decimal comma or a thousands separator")
                elif _NUMBER[mark or "."].fullmatch(cell):
                    digits = re.sub(rf"[^\d{mark or '.'}eE+-]", "", cell.replace("−", "-"))
                    values[i] = float(digits.replace(",", "."))
                elif cell.lower() not in _MISSING:
                    self.words += 1
                    complain(i, f"{cell[:40]!r} is not a number")
        for i in np.flatnonzero(abs(values) > LARGEST)[:1].tolist():
            complain(i, f"{values[i]:g} is past the limit of {LARGEST:g}")
        self.parts.append(values)


def parse(sheet: Sheet) -> list[Column]:
    """Read every column of a sheet."""
    columns = _read(sheet, [""] * len(sheet.names))
    return _read(sheet, _decimal_marks(sheet)) if any(c.has_commas for c in columns) else columns


def _read(sheet: Sheet, marks: list[str]) -> list[Column]:
    columns = [
        Column(name or f"column {place}", unnamed=bool(re.fullmatch(r"(Unnamed: \d+)?", name)))
        for place, name in enumerate(sheet.names, 1)
    ]
    for lines, block in sheet.blocks():
        for column, cells, mark in zip(columns, block, marks, strict=True):
            column.add(cells, lines, sheet.unit, mark)
    return columns


def _plain(cells: Sequence[str], mark: str) -> Floats | None:
    """The quick way, for cells that Python reads just as they are meant."""
    if mark != "," and "_" not in "".join(cells):
        with suppress(ValueError):
            return np.array(cells, float)
    return None


def _decimal_marks(sheet: Sheet) -> list[str]:
    """Each column's decimal mark: what its own cells show, or else what the other columns do."""
    seen: list[set[str]] = [set() for _ in sheet.names]
    for _, block in sheet.blocks():
        for marks, cells in zip(seen, block, strict=True):
            text = "" if isinstance(cells, np.ndarray) else "\n".join(cells)
            marks.update(m for m in ".," if m not in marks and m in text and _ONLY[m].search(text))
    anywhere = set().union(*seen)
    usual = min(anywhere) if len(anywhere) == 1 else ""
    return [max(marks) if marks else usual for marks in seen]  # With both, the commas are strays.
