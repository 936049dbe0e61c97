"""Finding where a table starts, under any titles and notes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from .sheets import folded

HEAD = 200
"""The table starts among this many rows."""

BELOW = 20
"""A start is judged by this many rows under it."""

NUMERIC = re.compile(
    r"[-+−($€£¥]{0,2}[.,]?\d(?:[\d.,']| \d{3}\b)*(e[-+]?\d+)? ?[%$€£¥)]?", re.IGNORECASE
)
_COMMENT = re.compile(r"#(?!N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!)")


@dataclass(frozen=True, eq=False)
class Row:
    """One of a file's first rows that is not empty."""

    lines: range  # from 0. A quoted cell can span several.
    cells: list[str]

    @cached_property
    def numbers(self) -> set[int]:
        """The places of the cells that look like numbers."""
        return {place for place, cell in enumerate(self.cells) if NUMERIC.fullmatch(cell)}


class Evidence(NamedTuple):
    """What speaks for a start, with the weightiest first."""

    has_wanted_column: bool
    most_rows_fit: bool
    next_row_fits: bool
    share_understood: float  # of its cells: all of a header's, and the numbers of a first row
    width: int


class Start(NamedTuple):
    """A way in which the table might start."""

    evidence: Evidence
    names: list[str]
    first_line: int  # of the data, from 0
    has_header: bool
    rows_above: int


def is_comment(text: str) -> bool:
    """Whether a line, or its first cell, starts with a # that is not a spreadsheet's error."""
    return bool(_COMMENT.match(text))


def fits(cells: list[str], names: list[str]) -> bool:
    """Whether a row has a cell for each name. Empty cells at the end of either do not count."""
    return not any(cells[len(names) :]) and not any(names[len(cells) :])


def starts(head: list[Row], wanted: str, separator: str = "") -> Iterator[Start]:
    """The ways in which the table might start, going down its first rows.

    A row that looks like data is the first of a table with no header, whose columns are numbered.
    Any other row may be a header, if it has the `wanted` name or stands above numbers. The search
    ends once a convincing header and some data have both been seen.
    """
    data = _without_comments(head) if separator else head
    has_seen_data = has_seen_header = False
    for above, row in enumerate(head[:HEAD]):
        if has_seen_header and has_seen_data:
            return
        below = [other for other in data if other.lines.start > row.lines.start][:BELOW]
        names = _names(row, below, separator)
        width = sum(map(bool, names))
        fitting = [bool(other.numbers) and fits(other.cells, names) for other in below]
        most_fit = 2 * sum(fitting) >= len(fitting)
        has_the_name = folded(wanted) in map(folded, names)
        has_the_place = wanted.isdecimal() and 1 <= int(wanted) <= len(row.cells)
        is_named_as_a_header = has_the_name and not has_the_place

        if row in data and _could_be_data(row, below) and not is_named_as_a_header:
            if most_fit and not has_seen_data:
                has_seen_data = True
                places = [str(place) for place in range(1, len(row.cells) + 1)]
                evidence = Evidence(has_the_place, False, False, len(row.numbers) / width, width)
                yield Start(evidence, places, row.lines.start, has_header=False, rows_above=above)
        elif below:
            heads_numbers = any(fitting) and 2 * len(row.numbers) < max(width, 1)
            if heads_numbers or (has_the_name and not has_seen_data):
                has_seen_header |= has_the_name and most_fit and fitting[0]
                evidence = Evidence(has_the_name, most_fit, fitting[0], 1, width)
                yield Start(evidence, names, row.lines.stop, has_header=True, rows_above=above)


def _without_comments(head: list[Row]) -> list[Row]:
    """If # goes on to the last rows and starts most, it is part of labels such as "#12"."""
    plain = [row for row in head if not is_comment(row.cells[0])]
    are_labels = 2 * len(plain) <= len(head) and not any(row in plain for row in head[-2:])
    return head if are_labels else plain


def _could_be_data(row: Row, below: list[Row]) -> bool:
    """Whether it has numbers where the next row does, other than pandas' names 0, 1, 2, …"""
    counting = [str(place) for place in range(len(row.cells) + 1)]
    numbers_the_columns = len(row.cells) > 2 and row.cells in (counting[1:], counting[:-1])
    is_like_the_next = not below or below[0].numbers == row.numbers
    return bool(row.numbers) and is_like_the_next and not numbers_the_columns


def _names(row: Row, below: list[Row], separator: str) -> list[str]:
    """A row as the names of the columns below it."""
    names = list(row.cells)
    if separator and is_comment(names[0]):
        names[0] = names[0].lstrip("# ") or "#"
    if separator.isspace() and below:
        widths = {len(other.cells) for other in below}
        has_row_names = len({other.cells[0] for other in below}) == len(below)
        if has_row_names and widths == {len(names) + 1}:
            return ["", *names]  # R writes no name above its row names.
        if names[0].endswith((":", "#")) and widths == {len(names) - 1}:
            return names[1:]  # A label such as "Data:" stands before the names.
    return names
