"""Drawing lines with their bands, and marking what is infinite, unreliable or off the scale."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sweep.analysis.wording import INFINITE, UNRELIABLE
from sweep.arrays import Bools, Floats

from . import scales, style
from .options import Options
from .quantities import Quantity

_DOT: dict[str, Any] = {"marker": "o", "linestyle": ""}
_ARROW: dict[str, Any] = {"marker": "^", "linestyle": "", "markersize": 6}
_MARKS: dict[str, dict[str, Any]] = {
    "optimum": _DOT | {"markeredgecolor": "white", "markersize": 8},
    "optimum in doubt": _DOT | {"markerfacecolor": "white", "markersize": 7},
    UNRELIABLE: {"marker": "x", "linestyle": ":", "markersize": 4, "linewidth": 1.2},
    INFINITE: _ARROW,
    "off the scale": _ARROW | {"markerfacecolor": "white"},
}

_Mark = tuple[str, Any, Any, dict[str, Any]]  # its kind, places and heights, and how to draw it


class Optimum(NamedTuple):
    label: Any  # It may lie between those of λ.
    eout: float
    is_conclusive: bool


class Line(NamedTuple):
    name: str
    colour: Any
    found: Quantity
    optimum: Optimum | None = None  # of its curve, if it runs along its method's path
    is_eout: bool = False

    @property
    def sound(self) -> Floats:
        """Its values where they can be trusted, and NaN elsewhere."""
        return np.where(
            self.found.reliable & np.isfinite(self.found.values), self.found.values, np.nan
        )


def draw(
    ax: Axes, lines: list[Line], x: xr.DataArray, title: str, variable: str, options: Options
) -> None:
    style.tidy(ax)
    ax.set_ylabel(title)
    places = scales.lay_out(ax.xaxis, x, options.xscale)
    is_numeric = x.dtype.kind in "iuf"
    # A label, or a 0 behind the break of a log scale, is not joined to its neighbours.
    joined = places == x.values if is_numeric else np.zeros(len(places), bool)
    top = _set_heights(ax, lines, variable, x.name == "lam", options)
    legend, used = {}, set()
    for i, line in enumerate(lines):
        offset = 0 if is_numeric else (i - (len(lines) - 1) / 2) * min(0.5 / len(lines), 0.15)
        legend[_draw_line(ax, line, places + offset, joined)] = line.name
        arrow_height = 0.985 - 0.03 * i  # Each line has a row of its own under the top.
        marks = _marks(ax, line, places + offset, joined, top, arrow_height)
        if line.optimum:
            marks.append(_optimum_mark(ax, line, line.optimum, x.values, places + offset))
        for kind, xs, ys, look in marks:
            if np.isfinite(ys).any():
                used.add(kind)
                ax.plot(xs, ys, color=line.colour, zorder=3, **_MARKS[kind], **look)
    if not is_numeric:
        ax.set_xlim(-0.5, len(places) - 0.5)
    legend |= {Line2D([], [], color=style.GREY, **_MARKS[k]): k for k in _MARKS if k in used}
    style.legend_below(ax, legend, columns=3)


def _draw_line(ax: Axes, line: Line, places: Floats, joined: Bools) -> Line2D:
    size = 4 if joined.any() or line.optimum else 6
    values, look = line.sound, {"color": line.colour, "markersize": size}
    band = np.where(np.isnan(values), np.nan, [line.found.low, line.found.high])
    bottom, top = ax.get_ylim()
    room = 100 * (top - bottom) * (ax.get_yscale() == "linear")  # Panels may yet share a range.
    low, high = band.clip(bottom - room, top + room)
    marker = "o" if joined.sum() < 12 else ""
    (handle,) = ax.plot(places[joined], values[joined], marker=marker, **look)
    ax.plot(places[~joined], values[~joined], **_DOT, **look)
    if (high > low).any():
        ax.fill_between(
            places[joined], low[joined], high[joined], color=line.colour, alpha=0.16, lw=0
        )
        ax.vlines(places[~joined], low[~joined], high[~joined], color=line.colour, linewidth=1.2)
    return handle


def _marks(
    ax: Axes, line: Line, places: Floats, joined: Bools, top: float, height: float
) -> list[_Mark]:
    values, is_sound = line.found.values.values, ~np.isnan(line.sound)
    doubtful = np.where(~is_sound & (values <= top), values, np.nan)
    is_beyond = np.isfinite(values) & (values > top) & (~joined | (not is_sound.any()))
    at_the_top = {"transform": ax.get_xaxis_transform(), "clip_on": False}
    at_edge = np.where(line.found.at_edge, line.sound, np.nan)
    return [
        (UNRELIABLE, places, np.where(joined, doubtful, np.nan), {}),
        *(
            (UNRELIABLE, [x], [y], {})
            for x, y in zip(places[~joined], doubtful[~joined], strict=True)
        ),
        (INFINITE, places, np.where(np.isinf(values), height, np.nan), at_the_top),
        ("off the scale", places, np.where(is_beyond, height, np.nan), at_the_top),
        ("optimum in doubt", places, at_edge, {}),
    ]


def _optimum_mark(ax: Axes, line: Line, best: Optimum, labels: Any, places: Floats) -> _Mark:
    at = dict(zip(labels.tolist(), places, strict=True)).get(best.label, best.label)
    level = best.eout if line.is_eout else _height_at(ax, at, places, line.sound)
    bottom, top = ax.get_ylim()
    kind = "optimum" if best.is_conclusive else "optimum in doubt"
    return kind, [at], [level if bottom <= level <= top else np.nan], {"clip_on": False}


def _height_at(ax: Axes, at: float, places: Floats, values: Floats) -> float:
    """The height of a line as it is drawn, which is straight on the axis's own scale."""
    to_scale = ax.xaxis.get_transform().transform
    return float(np.interp(to_scale(np.array([at])), to_scale(places), values)[0])


def _set_heights(
    ax: Axes, lines: list[Line], variable: str, along_lam: bool, options: Options
) -> float:
    """Fit the y axis to the sound values, and to the valleys if the walls are high."""
    sound = [each[~np.isnan(each)] for each in (line.sound for line in lines)]
    if not (sound := [each for each in sound if each.size]):
        ax.text(0.5, 0.5, "no reliable cell", ha="center", color=style.GREY, transform=ax.transAxes)
        return ax.set_ylim(0, 1)[1]
    every = np.concatenate(sound)
    low, high = every.min(), every.max()
    is_wide = not along_lam and variable in ("eout", "lam_opt") and low > 0 and high > 20 * low
    usual_scale = "log" if variable == "omega" or is_wide else "linear"
    if high > 0 and (options.yscale or usual_scale) == "log":
        low = max(every[every > 0].min(), 1e-6 * high)
        ax.set_yscale("log")
        bottom, top = ax.set_ylim(options.limits(low / 1.3, high * 1.3))
        scales.log_axis(ax.yaxis, np.array([bottom, top]))
        return top
    if variable == "eout" and along_lam:
        high = min(high, _above_valleys(sound))
    low = 0.0 if 0 < low < 0.3 * high else low
    margin = 0.06 * (high - low) or 0.1 * abs(high) or 1.0
    return ax.set_ylim(options.limits(low - margin * (0.4 if low == 0 else 1), high + margin))[1]


def _above_valleys(curves: list[Floats]) -> float:
    """A height that shows the valley of every curve along λ, and little of its walls."""
    floor = max(curve.min() for curve in curves)  # of the highest valley
    depth = max(min(curve[0], curve[-1]) - curve.min() for curve in curves)
    if not depth:  # Every curve is least at an end, so show where each goes as λ grows.
        return max(3 * floor, *(curve[-1] for curve in curves))
    return floor + min(floor, max(5 * depth, 0.1 * floor))
