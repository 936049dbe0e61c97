"""What the figures share: colours, symbols, headings and legends."""

import re
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from sweep.analysis.paths import idle_axes
from sweep.analysis.selection import show

from .choices import all_axes

OKABE_ITO = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
GREY = "#555555"
LAM_TITLE = r"Regularization parameter $\lambda$"
EOUT = r"$E_\mathrm{out}$"


def literal(text: str) -> str:
    """A user's text, which matplotlib must not read as mathematics. It keeps both its ends."""
    text = " ".join(text.split())
    return (text if len(text) <= 40 else f"{text[:22]}…{text[-17:]}").replace("$", r"\$")


def value_text(value: Any) -> str:
    if isinstance(value, str):
        return literal(value)
    return f"{value:.4g}" if value % 1 else show(value)


def symbol(axis: xr.DataArray) -> str:
    """What stands for an axis: its declared symbol, or else its name."""
    latex = axis.attrs.get("latex")
    return f"${latex}$" if latex else literal(axis.attrs.get("symbol", str(axis.name)))


def title(axis: xr.DataArray) -> str:
    """The words along an axis of a figure."""
    if axis.name == "lam":
        return LAM_TITLE
    words = literal(axis.attrs.get("title", str(axis.name)))
    has_symbol = {"latex", "symbol"} & axis.attrs.keys()
    return capitalized(f"{words} {symbol(axis)}" if has_symbol else words)


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def label(axis: xr.DataArray, value: Any) -> str:
    """One label of an axis. A regularizer's or a rule's name speaks for itself."""
    text = value_text(value)
    return text if axis.name in ("regularizer", "rule") else f"{symbol(axis)} = {text}"


def held_labels(ds: xr.Dataset) -> list[str]:
    """Say which values are held fixed."""
    idle = idle_axes(ds)
    fixed = [ds[axis] for axis in all_axes(ds) if not ds[axis].ndim and axis not in idle]
    return [label(axis, axis.item()) for axis in fixed]


def held_rule(ds: xr.Dataset) -> str:
    """Say which rule tunes the methods, if it is one for the whole panel."""
    is_held = "rule" in ds.coords and not ds.rule.ndim
    return f"tuned by {literal(ds.rule.item())}" if is_held else ""


def colours(count: int, ordered: bool) -> list[Any]:
    if ordered and count > 3:
        return list(colormaps["viridis"](np.linspace(0, 0.85, count)))
    return [OKABE_ITO[i % len(OKABE_ITO)] for i in range(count)]


def heading(ax: Axes, title: str, ds: xr.Dataset, *remarks: str) -> None:
    """A title, and under it what is held fixed. That takes a second line if it is long."""
    held = ",  ".join(each for each in held_labels(ds) if each != title)
    remark = ",  ".join(filter(None, remarks))
    is_long = len(re.sub(r"\\[a-z]+|[$_^{}]", "", held + remark)) > 45
    subtitle = (",\n" if is_long else ",  ").join(filter(None, [held, remark]))
    ax.set_title(title, loc="left", fontsize=12, pad=20 + 13 * subtitle.count("\n"))
    place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
    ax.annotate(subtitle, (0, 1), (0, 6), fontsize=9.5, color=GREY, va="bottom", **place)


def share_heights(every_ax: Any) -> None:
    """Give panels one vertical range, so that they can be compared."""
    if all(ax.get_yscale() == "linear" for ax in every_ax):
        lows, highs = zip(*(ax.get_ylim() for ax in every_ax), strict=True)
        for ax in every_ax:
            ax.set_ylim(min(lows), max(highs))


def legend_below(ax: Axes, entries: dict[Any, str], columns: int) -> None:
    """A legend that reads along its rows, under the x axis."""
    handles = [handle for column in range(columns) for handle in list(entries)[column::columns]]
    below = ax.transAxes + ScaledTranslation(0, -0.5, ax.figure.dpi_scale_trans)
    labels = [entries[handle] for handle in handles]
    legend = ax.legend(
        handles, labels, ncols=columns, frameon=False, fontsize=9.5, loc="upper center"
    )
    legend.set_bbox_to_anchor((0.5, 0), below)


def tidy(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e8e8e8", linewidth=0.7)
    ax.set_axisbelow(True)
