"""A heat map over two axes."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps, colors
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.patches import Patch

from sweep.analysis.contrasts import UNDECIDED
from sweep.analysis.failures import failed
from sweep.analysis.paths import path_axes
from sweep.analysis.selection import axis_with
from sweep.analysis.tuning import has_chosen_rules
from sweep.analysis.wording import AT_EDGE, INFINITE, NO_FIT, UNFINISHED, UNRELIABLE
from sweep.arrays import Floats
from sweep.errors import InputError
from sweep.schema import Role

from . import panels, scales, style
from .choices import is_numeric, longest, one_of, problem_of, spread, varying
from .options import Options
from .panels import Part
from .quantities import (
    OF_TWO_MODELS,
    WINNERS,
    Quantity,
    as_tuned,
    drawable_axes,
    having,
    held_for,
    names,
    quantity,
)

_MOST_CELLS_ALONG = 200
_MOST_SAMPLED_ALONG = 30
_INTERVALS_IN_A_SCALE = 5  # at least, so that cells which differ by noise alone look alike
_MARKS: dict[str, dict[str, Any]] = {
    UNRELIABLE: {"facecolor": "white", "hatch": "////"},
    AT_EDGE: {"facecolor": "none", "hatch": ".."},
    INFINITE: {"facecolor": "#333333"},
    NO_FIT: {"facecolor": "#cfcfcf", "hatch": "xx"},
    UNFINISHED: {"facecolor": "#cfcfcf"},
}
_SIGNED = "overfit", "overfit_median"


def surface(ds: xr.Dataset, options: Options) -> Any:
    """`Plots.surface`, of a `prepared` selection."""
    variable = options.variable or _usual_variable(ds, set(options.drawn))
    variable = as_tuned(ds, one_of("variable", variable, [*names(ds), "winner"]), options.drawn)
    x, parts, limit = _layout(having(ds, [variable]), variable, options)
    has_own_colours = (options.vmin, options.vmax, options.cscale) != (None, None, None)
    if limit and variable in _SIGNED and not has_own_colours:
        options = options._replace(vmin=-limit, vmax=limit)
    parts = [part._replace(ds=_cells(part, variable, x)) for part in parts]
    found = [quantity(part.ds, variable, [x, str(part.along)]) for part in parts]
    norm = _norm(found, variable, options)
    ax = panels.figure_axes(options.ax, len(parts), (5.8 if len(parts) == 1 else 4.8, 4.8))
    for each, part, values in zip(np.ravel(ax), parts, found, strict=True):
        across = scales.lay_out(each.xaxis, part.ds[x], options.xscale)
        up = scales.lay_out(each.yaxis, part.ds[part.along], options.yscale)
        _draw(each, part, values, variable, x, (across, up), norm)
        title = part.title if len(parts) > 1 else values.title
        style.heading(each, title, part.ds, style.held_rule(part.ds), values.remark)
    if norm and variable not in WINNERS:
        _colour_bar(np.ravel(ax), found, variable, norm)
    return ax


def _usual_variable(ds: xr.Dataset, drawn: set[str]) -> str:
    """What answers the cube's question, unless it is computed over an axis that is to be drawn."""
    if "rule" in drawn:
        return "eout"
    if not path_axes(ds):
        return "overfit" if axis_with(ds, Role.COMPLEXITY) in {*varying(ds)} - drawn else "eout"
    if has_chosen_rules(ds) or path_axes(ds) != ["lam"]:
        return "eout"
    return "lam_opt" if len(varying(ds)) > 2 and "lam" not in drawn else "eout"


def _layout(
    ds: xr.Dataset, variable: str, options: Options
) -> tuple[str, list[Part], float | None]:
    """The horizontal axis, the panels, and any colour limit that the problem has for them."""
    x, y, col, allowed = options.x, options.y, options.col, drawable_axes(ds, variable)
    given = [one_of("axis", axis, allowed) for axis in options.drawn]
    if len(set(given)) < len(given):
        raise InputError("`x`, `y` and `col` must be different axes")
    points, problem = axis_with(ds, Role.POINTS), problem_of(ds)
    if variable in OF_TWO_MODELS and points in varying(ds, but=given):
        x = x or points
    if problem and variable in OF_TWO_MODELS and x and x == points and col is None:
        own = [m for m in problem.overfit_maps if m.along in varying(ds) and y in (None, m.along)]
        if own and panels.has_room(options.ax, len(own)):
            return x, [panels.declared(ds, each) for each in own], problem.overfit_limit
    x, y = _two_axes(ds, [axis for axis in allowed if axis != col], x, y)
    return x, panels.by_label(ds, col, y, allowed), None


def _two_axes(ds: xr.Dataset, allowed: list[str], x: str | None, y: str | None) -> tuple[str, str]:
    free, wanted = [axis for axis in allowed if axis not in (x, y)], (not x) + (not y)
    if wanted and "rule" in free and ds.sizes["rule"] > 1:
        rest = [*longest(ds, wanted - 1, free), "rule"]
    else:  # A path is drawn only if too few other axes vary.
        others = [axis for axis in varying(ds, but=path_axes(ds)) if axis in free]
        rest = longest(ds, wanted, free if len(others) < wanted else others)
    if len(rest) < wanted:
        raise InputError("a surface needs two axes to draw over, and this cube has too few")
    rest.sort(key=lambda axis: (not is_numeric(ds, axis), axis not in path_axes(ds)))
    return x or rest.pop(0), y or rest.pop(0)


def _cells(part: Part, variable: str, x: str) -> xr.Dataset:
    drawn = [x, str(part.along)]
    is_sampled = variable in ("median", "overfit_median", "overfit_chance")
    most = _MOST_SAMPLED_ALONG if is_sampled else _MOST_CELLS_ALONG
    ds = held_for(part.ds, [variable], drawn)
    return ds.isel({axis: spread(ds.sizes[axis], most) for axis in drawn})


def _sound(found: list[Quantity]) -> Floats:
    values = np.concatenate([each.values.where(each.reliable).values.ravel() for each in found])
    return values[np.isfinite(values)]


def _noise(found: list[Quantity]) -> float:
    """The typical width of a cell's 95% interval."""
    widths = _sound([each._replace(values=each.high - each.low) for each in found])
    return float(np.median(widths)) if widths.size else 0.0


def _norm(found: list[Quantity], variable: str, options: Options) -> Any:
    """One colour scale for all panels, which only reliable cells set."""
    if not (sound := _sound(found)).size:
        return None
    low, high = sound.min(), sound.max()
    least_positive = max(sound[sound > 0].min(initial=high), 1e-5 * high)
    is_wide = variable not in OF_TWO_MODELS and low >= 0 and high > 100 * least_positive
    if high > 0 and (options.cscale == "log" if options.cscale else is_wide):
        return colors.LogNorm(
            *options.limits(least_positive, max(high, 1.01 * least_positive)), clip=True
        )
    if variable in _SIGNED:
        high = np.quantile(abs(sound), 0.9) or 1.0
        low = -high
    elif variable == "overfit_chance":
        low, high = 0, 1
    elif (lacking := _INTERVALS_IN_A_SCALE * _noise(found) - (high - low)) > 0:
        lowered = min(lacking / 2, low) if low >= 0 else lacking / 2
        low, high = low - lowered, high + lacking - lowered
    return colors.Normalize(*options.limits(low, high if high > low else high + 1))


def _colour_map(variable: str) -> Any:
    return colormaps["RdBu_r" if variable in OF_TWO_MODELS else "viridis"]


def _draw(
    ax: Axes, part: Part, found: Quantity, variable: str, x: str, places: Any, norm: Any
) -> None:
    def grid(array: xr.DataArray) -> Any:
        return array.broadcast_like(found.values).transpose(part.along, x).values

    ds, values = part.ds, grid(found.values)
    reliable = grid(found.reliable) & np.isfinite(values)
    edges = [scales.edges(*each) for each in zip((ax.xaxis, ax.yaxis), places, strict=True)]
    shown, legend = np.ma.masked_where(~reliable, values), {}
    # Vector viewers show seams between many small cells.
    is_fine = max(values.shape) > 12
    borders: dict[str, Any] = {"rasterized": True} if is_fine else {"edgecolors": "w", "lw": 0.6}
    if variable in WINNERS:
        labels = [UNDECIDED, *map(style.literal, ds.regularizer.values)]
        palette = ["#f2eee2", *style.colours(len(labels) - 1, ordered=False)]
        cmap = colors.ListedColormap(palette)
        ax.pcolormesh(*edges, shown, cmap=cmap, vmin=-0.5, vmax=len(labels) - 0.5, **borders)
        for i in np.unique(shown.compressed()).astype(int):
            legend[Patch(facecolor=palette[i], edgecolor="#888888")] = labels[i]
    elif norm:
        ax.pcolormesh(*edges, shown, cmap=_colour_map(variable), norm=norm, **borders)
        if max(values.shape) <= 8:
            _write_values(ax, shown, _middles(ax, edges), _colour_map(variable), norm)
    is_empty = (ds.trials == 0).any([dim for dim in ds.trials.dims if dim not in (x, part.along)])
    unfinished = grid(is_empty)
    infinite = ~np.isfinite(values) & ~unfinished
    always_fails = (failed(ds) == 1).broadcast_like(ds.eout)
    has_no_fit = grid(always_fails.all([dim for dim in ds.eout.dims if dim not in (x, part.along)]))
    marked = {
        UNRELIABLE: ~reliable & ~infinite & ~unfinished,
        AT_EDGE: reliable & grid(found.at_edge),
        INFINITE: infinite & ~has_no_fit,
        NO_FIT: infinite & has_no_fit,
        UNFINISHED: unfinished,
    }
    for name, where in marked.items():
        if where.any():
            cells, mark = np.ma.masked_where(~where, where), _MARKS[name]
            cmap = colors.ListedColormap([mark["facecolor"]])
            ax.pcolor(*edges, cells, cmap=cmap, hatch=mark.get("hatch"), edgecolor="#888888", lw=0)
            legend[Patch(**mark, edgecolor="#888888")] = name
    ax.set(xlim=edges[0][[0, -1]], ylim=edges[1][[0, -1]])
    if legend:
        style.legend_below(ax, legend, columns=4)


def _middles(ax: Axes, edges: list[Floats]) -> list[Floats]:
    return [
        np.sqrt(each[1:] * each[:-1]) if scale == "log" else (each[1:] + each[:-1]) / 2
        for each, scale in zip(edges, (ax.get_xscale(), ax.get_yscale()), strict=True)
    ]


def _write_values(ax: Axes, values: Any, places: Any, cmap: Any, norm: Any) -> None:
    for (row, column), value in np.ma.ndenumerate(values):
        is_dark = np.dot(cmap(norm(value))[:3], [0.3, 0.6, 0.1]) < 0.52
        look: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 9}
        ax.text(places[0][column], places[1][row], f"{value:.3g}", color="kw"[int(is_dark)], **look)


def _colour_bar(every_ax: Any, found: list[Quantity], variable: str, norm: Any) -> None:
    sound = _sound(found)
    is_under, is_over = sound.min() < norm.vmin, sound.max() > norm.vmax
    extend = ("both" if is_over else "min") if is_under else ("max" if is_over else "neither")
    label = found[0].title if len(found) > 1 else ""
    if variable in OF_TWO_MODELS:
        label = f"{label}\nred: the larger model overfits".strip()
    scale = ScalarMappable(norm, _colour_map(variable))
    for figure in dict.fromkeys(ax.figure for ax in every_ax):
        beside = [ax for ax in every_ax if ax.figure is figure]
        bar = figure.colorbar(scale, ax=beside, extend=extend, label=label, pad=0.02)
        bar.outline.set_visible(False)
