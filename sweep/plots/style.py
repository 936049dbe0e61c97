"""What the figures share: colours, symbols, and a log axis with room for λ = 0."""

from collections.abc import Collection
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, NullFormatter
from matplotlib.transforms import ScaledTranslation

from sweep.analysis.selection import show
from sweep.arrays import Floats

from .choices import all_axes, zero_stand_in

OKABE_ITO = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
GREY = "#555555"
LAM_TITLE = r"Regularization parameter $\lambda$"
EOUT = r"$E_\mathrm{out}$"


def literal(text: str) -> str:
    """A user's text, which matplotlib must not read as mathematics."""
    text = " ".join(text.split())
    return (text if len(text) <= 40 else text[:39] + "…").replace("$", r"\$")


def value_text(value: Any) -> str:
    return (
        literal(value) if isinstance(value, str) else f"{value:.4g}" if value % 1 else show(value)
    )


def symbol(axis: xr.DataArray) -> str:
    """What stands for an axis: its declared symbol, or else its name."""
    latex = axis.attrs.get("latex")
    return f"${latex}$" if latex else literal(axis.attrs.get("symbol", str(axis.name)))


def title(axis: xr.DataArray) -> str:
    """The words along an axis of a figure."""
    words = literal(axis.attrs.get("title", str(axis.name)))
    has_symbol = {"latex", "symbol"} & axis.attrs.keys()
    return capitalized(f"{words} {symbol(axis)}" if has_symbol else words)


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def label(axis: xr.DataArray, value: Any) -> str:
    """One label of an axis. A regularizer's name speaks for itself."""
    return ("" if axis.name == "regularizer" else f"{symbol(axis)} = ") + value_text(value)


def held_text(ds: xr.Dataset, but: Collection[str] = ()) -> str:
    """Say which values are held fixed."""
    fixed = [ds[axis] for axis in all_axes(ds) if not ds[axis].ndim and axis not in but]
    return ",  ".join(label(axis, axis.item()) for axis in fixed)


def colours(count: int, ordered: bool) -> list[Any]:
    if ordered and count > 3:
        return list(colormaps["viridis"](np.linspace(0, 0.85, count)))
    return [OKABE_ITO[i % len(OKABE_ITO)] for i in range(count)]


def heading(ax: Axes, title: str, subtitle: str) -> None:
    ax.set_title(title, loc="left", fontsize=12, pad=20)
    place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
    ax.annotate(subtitle, (0, 1), (0, 6), fontsize=9.5, color=GREY, **place)


def legend_below(ax: Axes, entries: dict[Any, str], columns: int) -> None:
    """A legend that reads along its rows, under the x axis."""
    handles = [handle for column in range(columns) for handle in list(entries)[column::columns]]
    below = ax.transAxes + ScaledTranslation(0, -0.5, ax.figure.dpi_scale_trans)
    place: dict[str, Any] = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 0),
        "bbox_transform": below,
    }
    ax.legend(
        handles, [entries[h] for h in handles], ncols=columns, frameon=False, fontsize=9.5, **place
    )


def tidy(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e8e8e8", linewidth=0.7)
    ax.set_axisbelow(True)


def lambda_axis(ax: Axes, lam: Floats) -> Floats:
    """Make the x axis logarithmic in λ, with 0 behind a break. Returns where each λ goes."""
    zero, positive = zero_stand_in(lam), lam[lam > 0]
    ax.set_xscale("log")
    ticks: list[float] = []
    if positive.size:
        low, high = positive[0], positive[-1]

        def within(*multiples: float) -> list[float]:
            found = LogLocator(subs=multiples, numticks=8).tick_values(low, high)
            return [tick for tick in found if 0.999 * low <= tick <= 1.001 * high]

        ticks = within(1) if high > 50 * low else within(1, 2, 5)
        ticks = ticks if len(ticks) > 1 else [low, high]
        ax.xaxis.set_minor_locator(FixedLocator(within(*range(2, 10))))
    if lam[0] == 0:
        ticks = [zero, *ticks]
        if positive.size:
            slash: dict[str, Any] = {
                "marker": [(-1, -2), (1, 2)],
                "color": "black",
                "clip_on": False,
            }
            breaks = np.geomspace(zero, positive[0], 15)[[6, 8]]
            ax.plot(breaks, [0, 0], linestyle="", transform=ax.get_xaxis_transform(), **slash)

    def text(tick: float, _: Any) -> str:
        power = np.log10(tick)
        return (
            "0"
            if tick == zero and lam[0] == 0
            else (
                f"$10^{{{power:.0f}}}$"
                if abs(power) > 3.5 and np.isclose(power, round(power))
                else f"{tick:g}"
            )
        )

    ax.xaxis.set_major_locator(FixedLocator(ticks))
    ax.xaxis.set_major_formatter(FuncFormatter(text))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_xlabel(LAM_TITLE)
    return np.where(lam == 0, zero, lam)
