"""An axis of the grid, as its owner declares it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from typing import Any

from sweep.errors import InputError

from .section import within
from .values import Numbers, numbers_or_text


class Role(StrEnum):
    """What an axis means to the queries and pictures, which never know it by name."""

    POINTS = "points"  # the number of training points
    COMPLEXITY = "complexity"  # the size of the model; the overfit measure compares two of these


@dataclass(frozen=True)
class Axis:
    """An axis of a problem, with the words that figures use for it.

    Parameters
    ----------
    name : str
        Its key in the grid, and its dimension in the cube.
    title : str, optional
        What it is, in a few lower-case words.
    symbol : str, optional
        What stands before a value in a legend.
    latex : str, optional
        The symbol as matplotlib's mathematics, without the dollar signs.

    Examples
    --------
    >>> sweep.Axis("share", "share of outliers", "π").attributes()["long_name"]
    'share of outliers, π'
    """

    name: str
    title: str = ""
    symbol: str = ""
    latex: str = ""
    _: KW_ONLY
    role: Role | None = None

    expand: Callable[[Any], list[Any]] = numbers_or_text
    """Turns what the user wrote into the labels, and refuses what is not allowed."""

    default: Any = None
    """What stands for the axis if the grid leaves it out."""

    optional: bool = False
    """Whether it may be left out though it has no default. It then is no dimension."""

    shared: bool = False
    """Whether the cells along it differ only in y, so that one design serves them all."""

    def attributes(self) -> dict[str, str]:
        """What the cube records of the axis, in the attributes of its coordinate."""
        title = self.title or self.name
        recorded = {
            "long_name": f"{title}, {self.symbol}" if self.symbol else title,
            "title": title,
            "symbol": self.symbol,
            "latex": self.latex,
            "role": str(self.role or ""),
        }
        return {key: value for key, value in recorded.items() if value}


REGULARIZER = Axis("regularizer")
SCENARIO = Axis("scenario")
LAM = Axis(
    "lam", "regularization parameter", "λ", r"\lambda", expand=Numbers(0, 1e100), optional=True
)


def read_grid(axes: Iterable[Axis], written: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The labels along each of these axes, from the spec's `[grid]`."""
    grid = {}
    for axis in axes:
        values = written.get(axis.name, axis.default)
        if values is None and axis.optional:
            continue
        if values is None:
            raise InputError(f"grid.{axis.name} is missing")
        with within(f"grid.{axis.name}"):
            grid[axis.name] = axis.expand(values)
    return grid
