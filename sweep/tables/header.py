"""Finding where a table starts, under any titles and notes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .sheets import folded

HEAD = 200
"""The table starts among this many rows."""

BELOW = 20
"""A start is judged by this many rows under it."""

_NUMERIC = re.compile(
    r"[-+−($€£¥]{0,2}[.,]?\d(?:[\d.,']| \d{3}\b)*(e[-+]?\d+)? ?[%$€£¥)]?", re.IGNORECASE
)
_COMMENT = re.compile(r"#(?!N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!)")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Start(NamedTuple):
    """A way in which the table might start. The likeliest has the greatest `rank`."""

    rank: tuple[float, ...]
    names: list[str]
    first_line: int  # of the data
    has_header: bool
    is_named: bool  # it has the wanted column


def is_comment(text: str) -> bool:
    """Whether a line, or its first cell, starts with a # that is not a spreadsheet's error."""
    return bool(_COMMENT.match(text))


def fits(cells: list[str], names: list[str], separator: str) -> bool:
    """Whether a row has a cell for each name. Empty cells at the end of either do not count."""
    return not any(cells[len(names) :]) and not (separator and any(names[len(cells) :]))


def starts(head: list[Row], wanted: str, separator: str) -> Iterator[Start]:
    """Every early row that could head the rows below it, or be the first of them."""
    numeric = [
        frozenset(j for j, c in enumerate(row.cells) if _NUMERIC.fullmatch(c)) for row in head
    ]
    is_data = [not (separator and is_comment(row.cells[0])) for row in head]
    if 2 * sum(is_data[1:]) < len(head) - 1 and not any(is_data[-2:]):
        is_data = [True] * len(head)  # The first column holds labels such as "#12".
    data = [i for i in range(len(head)) if is_data[i]]
    has_seen_data = False
    for i, (line, cells) in enumerate(head[:HEAD]):
        below = [j for j in data if j > i][:BELOW]
        names = _names(cells, [head[j].cells for j in below], separator)
        fitting = [bool(numeric[j]) and fits(head[j].cells, names, separator) for j in below]
        is_tabular = 2 * sum(fitting) >= len(fitting)
        width = sum(map(bool, names))
        is_like_the_next = is_data[i] and all(numeric[j] == numeric[i] for j in below[:1])
        is_mostly_numbers = bool(numeric[i]) and 2 * len(numeric[i]) >= width
        is_place = wanted.isdecimal() and 1 <= int(wanted) <= len(cells)
        is_named = folded(wanted) in map(folded, names)
        is_first_row = bool(numeric[i]) and is_like_the_next and not _numbers_the_columns(cells)
        if is_first_row and (is_place or not is_named):
            if is_tabular and not has_seen_data:
                places = [str(place) for place in range(1, len(cells) + 1)]
                rank = is_place, False, False, len(numeric[i]) / width, width
                yield Start(rank, places, line, False, is_place)
            has_seen_data |= is_tabular
        elif below and (
            (is_named and not has_seen_data) or (any(fitting) and not is_mostly_numbers)
        ):
            yield Start(
                (is_named, is_tabular, fitting[0], 1, width), names, line + 1, True, is_named
            )


def _names(cells: list[str], below: list[list[str]], separator: str) -> list[str]:
    """A row as the names of the columns below it."""
    names = list(cells)
    if separator and is_comment(names[0]):
        names[0] = names[0].lstrip("# ") or "#"
    if separator.isspace() and below:
        has_row_names = len({row[0] for row in below}) == len(below)
        if has_row_names and all(len(row) == len(names) + 1 for row in below):
            return ["", *names]  # R writes no name above its row names.
        if names[0].endswith((":", "#")) and all(len(row) == len(names) - 1 for row in below):
            return names[1:]  # A label such as "Data:" stands before the names.
    return names


def _numbers_the_columns(cells: list[str]) -> bool:
    """Whether a row is 0, 1, 2, … or 1, 2, 3, …, as pandas names columns that have no names."""
    counting = [str(place) for place in range(len(cells) + 1)]
    return len(cells) > 2 and cells in (counting[1:], counting[:-1])
