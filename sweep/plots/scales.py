"""Axes drawn to scale, with round ticks, and with room for 0 on a log scale."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from sweep.arrays import Floats
from sweep.errors import InputError

from . import style
from .choices import place_of_zero

_FEW_LABELS = 6


def lay_out(axis: Axis, coordinate: xr.DataArray, scale: str | None = None) -> Floats:
    """Make one axis of a figure show a coordinate. Returns where each of its labels goes."""
    labels = coordinate.values
    axis.set_label_text(style.title(coordinate))
    if labels.dtype.kind not in "iuf":
        if scale == "log":
            raise InputError(f"{coordinate.name} has names, so it cannot be on a log scale")
        axis.set_ticks(range(len(labels)), [*map(style.literal, labels)])
        if axis.axis_name == "x" and sum(map(len, labels)) > 45:  # type: ignore[attr-defined]
            axis.set_tick_params(labelrotation=30)
        return np.arange(len(labels), dtype=float)
    if scale == "log" and labels.min() < 0:
        raise InputError(f"{coordinate.name} has negative values, so it cannot be on a log scale")
    if (scale or _natural_scale(coordinate)) == "log":
        return log_axis(axis, labels.astype(float))
    is_roomy = len(labels) < 2 or np.diff(np.sort(labels)).min() > 0.08 * np.ptp(labels)
    if len(labels) <= _FEW_LABELS and is_roomy:
        axis.set_ticks(labels, [*map(style.value_text, labels)])
    else:
        is_whole = labels.dtype.kind != "f"
        axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10], integer=is_whole))
    return labels.astype(float)


def _natural_scale(coordinate: xr.DataArray) -> str:
    """Logarithmic for λ, and for labels that are spread more evenly so."""
    labels = np.sort(coordinate.values)
    if coordinate.name == "lam":
        return "log"
    if len(labels) < 3 or labels[0] <= 0 or labels[-1] < 10 * labels[0]:
        return "linear"
    linear, log = (np.diff(each).max() / np.ptp(each) for each in (labels, np.log(labels)))
    return "log" if log < 0.7 * linear else "linear"


def log_axis(axis: Axis, values: Floats) -> Floats:
    """Make an axis logarithmic, with 0 behind a break. Returns where each value goes."""
    zero, positive, is_across = place_of_zero(values), values[values > 0], axis is axis.axes.xaxis
    has_zero = len(positive) < len(values)
    (axis.axes.set_xscale if is_across else axis.axes.set_yscale)("log")
    ticks = _log_ticks(axis, positive.min(), positive.max()) if positive.size else []
    if has_zero and positive.size:
        slash: dict[str, Any] = {"marker": [(-1, -2), (1, 2)], "color": "black", "clip_on": False}
        breaks, ax = np.geomspace(zero, positive.min(), 15)[[6, 8]], axis.axes
        if is_across:
            ax.plot(breaks, [0, 0], linestyle="", transform=ax.get_xaxis_transform(), **slash)
        else:
            ax.plot([0, 0], breaks, linestyle="", transform=ax.get_yaxis_transform(), **slash)
    axis.set_major_locator(FixedLocator([zero] * has_zero + ticks))
    axis.set_major_formatter(
        FuncFormatter(lambda tick, _: "0" if has_zero and tick == zero else tick_text(tick))
    )
    axis.set_minor_formatter(NullFormatter())
    return np.where(values == 0, zero, values)


def _log_ticks(axis: Axis, low: float, high: float) -> list[float]:
    def within(*multiples: float) -> list[float]:
        found = LogLocator(subs=multiples, numticks=8).tick_values(low, high)
        return [tick for tick in found if 0.999 * low <= tick <= 1.001 * high]

    axis.set_minor_locator(FixedLocator(within(*range(2, 10))))
    ticks = within(1) if high > 200 * low else within(1, 2, 5)
    return ticks if len(ticks) > 1 else [low, high]


def tick_text(tick: float) -> str:
    power = np.log10(tick)
    if abs(power) > 3.5 and np.isclose(power, round(power)):
        return f"$10^{{{power:.0f}}}$"
    return f"{tick:.4g}" if tick < 1e3 else f"{tick:g}"


def edges(axis: Axis, places: Floats) -> Floats:
    """The borders of cells at these places: halfway between them, on the axis's own scale."""
    is_log = axis.get_scale() == "log"
    even = np.log(places) if is_log else places
    first, last = np.diff(even)[[0, -1]] / 2 if len(even) > 1 else (0.5, 0.5)
    borders = np.r_[even[0] - first, (even[1:] + even[:-1]) / 2, even[-1] + last]
    return np.exp(borders) if is_log else borders
