"""A table of results, in Markdown, LaTeX or CSV. Labels stay text in each."""

import io
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import xarray as xr

from sweep.discovery import look_up
from sweep.files import write_csv

from .selection import show
from .wording import (
    AT_EDGE,
    MEANINGS,
    NO_MEAN,
    PLUS_MINUS,
    UNRELIABLE,
    as_frame,
    doubts,
    with_error,
)

_MARKS = {UNRELIABLE: "†", AT_EDGE: "‡"}
_BOLD = "Bold entries may be the best of their column, at 95% confidence."

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # At the start of a row, this or a star would belong to the line break before it.
    "*": "{*}",
    "±": r"$\pm$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "λ": r"$\lambda$",
    "σ": r"$\sigma$",
    "²": "$^2$",
    "−": "$-$",
}


@dataclass(frozen=True, repr=False)
class Table:
    """What `ds.sweep.table` gives."""

    entries: xr.Dataset
    """`value`, `se`, `contender`, `reliable` and `at_edge`, along the rows and the columns."""

    subject: str
    """What the entries are, and how they are tuned."""

    def text(self, format: str = "markdown") -> str:
        """The table as "markdown", "latex" or "csv"."""
        return look_up("format", format, FORMATS)(self)

    def __repr__(self) -> str:
        return self.text()

    _repr_markdown_ = __repr__

    @property
    def caption(self) -> str:
        """The subject, and the meaning of each mark that the table has."""
        raised = {doubt for entry in self._records() for doubt in _doubts(entry)}
        marks = [f"{m} is {d}: {MEANINGS[d]}." for d, m in _MARKS.items() if d in raised]
        marks += [f"A dash stands for {NO_MEAN}."] * self.entries.value.isnull().any().item()
        return " ".join(
            [self.subject, PLUS_MINUS, *[_BOLD] * self.entries.contender.any().item(), *marks]
        )

    def _records(self) -> list[dict[Any, Any]]:
        return as_frame(self.entries).to_dict("records")

    def cells(self, escape: Callable[[str], str], bold: str) -> Iterator[list[str]]:
        """The headings and then each row. `bold` is a template for the text of a contender."""
        rows, columns = (self.entries[dim] for dim in self.entries.value.dims)
        headings = (
            each if isinstance(each, str) else f"{columns.name} = {show(each)}"
            for each in columns.values.tolist()
        )
        yield [*map(escape, [str(rows.name), *headings])]
        records = iter(self._records())
        for label in rows.values.tolist():
            yield [
                escape(show(label)),
                *(_cell(next(records), escape, bold) for _ in range(columns.size)),
            ]


def _doubts(entry: dict[Any, Any]) -> list[str]:
    return [] if math.isnan(entry["value"]) else doubts(entry)


def _cell(entry: dict[Any, Any], escape: Callable[[str], str], bold: str) -> str:
    if math.isnan(entry["value"]):
        return "-"
    text = escape(with_error(entry["value"], entry["se"]))
    marks = escape("".join(_MARKS[doubt] for doubt in _doubts(entry)))
    return " ".join(filter(None, [bold % text if entry["contender"] else text, marks]))


def _aligned(rows: list[list[str]]) -> list[list[str]]:
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    return [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows]


def _markdown_text(text: str) -> str:
    """An underscore between two letters or digits starts no emphasis, and so may stay."""
    special = r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def _markdown(table: Table) -> str:
    head, *body = _aligned(list(table.cells(_markdown_text, "**%s**")))
    rule = ["-" * len(head[0]), *("-" * (len(each) - 1) + ":" for each in head[1:])]
    lines = [f"| {' | '.join(row)} |" for row in (head, rule, *body)]
    return "\n".join([*lines, "", _markdown_text(table.caption)])


def _latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))


def _latex(table: Table) -> str:
    """It needs no package."""
    head, *body = _aligned(list(table.cells(_latex_text, r"\textbf{%s}")))
    first, *others = (" & ".join(row) + r" \\" for row in (head, *body))
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\begin{{tabular}}{{l{'r' * (len(head) - 1)}}}",
        r"\hline",
        first,
        r"\hline",
        *others,
        r"\hline",
        r"\end{tabular}",
        rf"\caption{{{_latex_text(table.caption)}}}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def _csv(table: Table) -> str:
    """A line for each entry, with all of its digits."""
    dims = list(table.entries.value.dims)
    frame = as_frame(table.entries)[[*dims, *table.entries]]
    frame["tuning"] = frame["rule"] if "rule" in dims else table.entries.attrs["tuning"]
    out = io.StringIO()
    write_csv(out, list(frame), frame.itertuples(index=False))
    return out.getvalue().removesuffix("\n")


FORMATS = {"markdown": _markdown, "latex": _latex, "csv": _csv}
