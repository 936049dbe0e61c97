"""A heat map over two axes."""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib import colormaps, colors
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from sweep.analysis import compare, optimal_lambda, overfit_measure
from sweep.analysis.selection import axes, axis_with
from sweep.errors import InputError
from sweep.schema import Role

from . import style
from .choices import held, is_numeric, longest, metrics, one_of, prepared, spread, varying

_MOST_CELLS_ALONG = 200
_MARKS: dict[str, dict[str, Any]] = {
    "unreliable": {"facecolor": "white", "hatch": "////"},
    "at the grid's edge": {"facecolor": "none", "hatch": ".."},
    "infinite": {"facecolor": "#333333"},
    "unfinished": {"facecolor": "#cfcfcf"},
}


class _Field(NamedTuple):
    title: str
    values: xr.DataArray
    reliable: xr.DataArray
    at_edge: xr.DataArray | None = None


def surface(
    ds: xr.Dataset,
    /,
    variable: str | None = None,
    *,
    x: str | None = None,
    y: str | None = None,
    ax: Axes | None = None,
    **choices: Any,
) -> Axes:
    ds = prepared(ds, choices)
    variables = ["eout", "lam_opt", "overfit", "winner", *metrics(ds)]
    variable = one_of("variable", variable or _usual_variable(ds, x, y), variables)
    consumed, points = _consumed(ds, variable), axis_with(ds, Role.POINTS)
    if variable == "overfit" and points in varying(ds) and y != points:
        x = x or points
    x, y = _two_axes(ds, consumed, x, y)
    at_optimum = variable in ("eout", *metrics(ds)) and ds.sizes["lam"] > 1
    kept = [x, y, *consumed, *["lam"] * at_optimum]
    ds = held(ds, but=kept).isel(
        {axis: spread(ds.sizes[axis], _MOST_CELLS_ALONG) for axis in (x, y)}
    )
    field = _field(ds, variable, along_lam="lam" in (x, y))

    def grid(values: Any) -> Any:
        return values.transpose(y, x).values

    values, reliable = grid(field.values), grid(field.reliable)
    empty = (ds.trials == 0).any([dim for dim in ds.trials.dims if dim not in (x, y)])
    unfinished = grid(empty.broadcast_like(field.values))
    infinite = ~np.isfinite(values) & ~unfinished
    ax = ax or plt.subplots(figsize=(6.8, 5.0), layout="constrained")[1]
    shown = np.ma.masked_where(~reliable, values)
    legend = (
        _draw_winner(ax, shown, ds) if variable == "winner" else _draw_scale(ax, shown, variable)
    )
    at_edge = reliable & (field.at_edge is not None and grid(field.at_edge))
    marked = ~reliable & ~infinite & ~unfinished, at_edge, infinite, unfinished
    for (name, look), where in zip(_MARKS.items(), marked, strict=True):
        if where.any():
            look = look | {"edgecolor": "#888888", "linewidth": 0}
            cells = np.ma.masked_where(~where, values.astype(bool))
            ax.pcolor(cells, cmap=colors.ListedColormap([look.pop("facecolor")]), **look)
            legend[Patch(**_MARKS[name], edgecolor="#888888")] = name
    for axis, name in (ax.xaxis, x), (ax.yaxis, y):
        ticks = range(0, ds.sizes[name], -(-ds.sizes[name] // (6 if name == "lam" else 11)))
        labels = ds[name].values[ticks]
        texts = [f"{lam:.3g}" for lam in labels] if name == "lam" else map(style.value_text, labels)
        axis.set_ticks([i + 0.5 for i in ticks], list(texts))
        axis.set_label_text(style.title(ds[name]))
    if legend:
        style.legend_below(ax, legend, columns=4)
    style.heading(ax, field.title, style.held_text(ds))
    return ax


def _consumed(ds: xr.Dataset, variable: str) -> list[str]:
    """The axes that a variable is computed along, and so cannot be drawn over."""
    if variable != "overfit":
        return {"lam_opt": ["lam"], "winner": ["regularizer", "lam"]}.get(variable, [])
    if complexity := axis_with(ds, Role.COMPLEXITY):
        return [complexity]
    raise InputError("overfit needs an axis for the size of the model, and this cube has none")


def _usual_variable(ds: xr.Dataset, x: str | None, y: str | None) -> str:
    if ds.sizes["lam"] == 1:
        compares_models = axis_with(ds, Role.COMPLEXITY) in varying(ds, but=[x or "", y or ""])
        return "overfit" if compares_models else "eout"
    return "lam_opt" if len(varying(ds)) > 2 and "lam" not in (x, y) else "eout"


def _two_axes(ds: xr.Dataset, consumed: list[str], x: str | None, y: str | None) -> tuple[str, str]:
    given = [one_of("axis", a, [a for a in axes(ds) if a not in consumed]) for a in (x, y) if a]
    if len(set(given)) < len(given):
        raise InputError("x and y must be different axes")
    enough = len(varying(ds, but=[*consumed, *given, "lam"])) >= 2 - len(given)
    rest = longest(ds, 2 - len(given), but=[*consumed, *given, *(["lam"] if enough else [])])
    if len(given) + len(rest) < 2:
        raise InputError("a surface needs two axes to draw over, and this cube has too few")
    rest.sort(key=lambda axis: (not is_numeric(ds, axis), axis != "lam"))
    return x or rest.pop(0), y or rest.pop(0)


def _field(ds: xr.Dataset, variable: str, along_lam: bool) -> _Field:
    if variable in ("overfit", "winner"):
        axis = _consumed(ds, variable)[0]
        if ds.sizes[axis] < 2:
            raise InputError(
                f"{variable} needs two values of {axis}, but there is only {ds[axis].item()}"
            )
    if variable == "lam_opt" and ds.sizes["lam"] < 2:
        raise InputError("with only one λ there is no optimum to draw")
    if variable == "overfit":
        low, high = ds[axis].values[[0, -1]]
        found = overfit_measure(ds, high, low)
        larger, smaller = (f"{style.EOUT}({style.label(ds[axis], size)})" for size in (high, low))
        title = f"Overfit measure: {larger} − {smaller}"
        return _Field(title, found.difference, found.reliable)
    if variable == "winner":
        found = compare(ds, *ds.regularizer.values[:2])
        side = (np.sign(found.difference) * (found.winner != "undecided")).astype(float)
        where = "each at its optimal" if ds.sizes["lam"] > 1 else "at the one"
        title = rf"Lower {style.EOUT}, {where} $\lambda$"
        return _Field(title, side, found.reliable, found.at_edge)
    if variable in metrics(ds):
        return _metric_field(ds, variable, at_optimum="lam" in ds.dims and not along_lam)
    if variable == "eout" and (along_lam or "lam" not in ds.dims):
        return _Field(f"Expected {style.EOUT}", ds.eout, ds.reliable)
    best = optimal_lambda(ds)
    title = f"Expected {style.EOUT} at the optimal" if variable == "eout" else "Optimal"
    return _Field(rf"{title} $\lambda$", best[variable], best.reliable, best.at_edge)


def _metric_field(ds: xr.Dataset, metric: str, at_optimum: bool) -> _Field:
    title = style.capitalized(style.literal(ds[metric].long_name))
    if not at_optimum:
        return _Field(title, ds[metric], ds.reliable)
    best = optimal_lambda(ds)
    values = ds[metric].compute().isel(lam=ds.eout.fillna(np.inf).argmin("lam"))
    return _Field(rf"{title} at the grid's best $\lambda$", values, best.reliable, best.at_edge)


def _draw_winner(ax: Axes, side: Any, ds: xr.Dataset) -> dict[Any, str]:
    first, second = map(style.literal, ds.regularizer.values[:2])
    palette = [style.OKABE_ITO[0], "#f2eee2", style.OKABE_ITO[1]]
    ax.pcolormesh(side, cmap=colors.ListedColormap(palette), vmin=-1, vmax=1, **_borders(side))
    names = first, "undecided", second
    return {
        Patch(facecolor=c, edgecolor="#888888"): name
        for c, name in zip(palette, names, strict=True)
    }


def _draw_scale(ax: Axes, values: Any, variable: str) -> dict[Any, str]:
    """Colour the reliable cells, which alone set the scale."""
    sound = values.compressed()
    if not sound.size:
        ax.set(xlim=(0, values.shape[1]), ylim=(0, values.shape[0]))
        return {}
    cmap, norm = colormaps["RdBu_r" if variable == "overfit" else "viridis"], _norm(sound, variable)
    mesh = ax.pcolormesh(values, cmap=cmap, norm=norm, **_borders(values))
    extend = [["neither", "max"], ["min", "both"]][int(sound.min() < norm.vmin)][
        int(sound.max() > norm.vmax)
    ]
    title = {
        "overfit": "red: the larger model overfits",
        "lam_opt": r"$\lambda$",
        "eout": style.EOUT,
    }.get(variable, "")
    ax.figure.colorbar(mesh, ax=ax, extend=extend, label=title).outline.set_visible(False)
    if max(values.shape) <= 8:
        for (row, column), value in np.ma.ndenumerate(values):
            dark = np.dot(cmap(norm(value))[:3], [0.3, 0.6, 0.1]) < 0.52
            place: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 9}
            ax.text(
                column + 0.5, row + 0.5, f"{value:.3g}", color="white" if dark else "black", **place
            )
    return {}


def _norm(sound: Any, variable: str) -> Any:
    if variable == "overfit":
        limit = np.quantile(abs(sound), 0.9) or 1.0
        return colors.Normalize(-limit, limit)
    high = sound.max()
    low = max(sound[sound > 0].min(initial=high), 1e-5 * high)
    if high > 100 * low:
        return colors.LogNorm(low, high, clip=True)
    return colors.Normalize(sound.min(), high if high > sound.min() else high + 1)


def _borders(values: Any) -> dict[str, Any]:
    if max(values.shape) > 30:
        return {"rasterized": True}  # Vector viewers show seams between many small cells.
    return {"edgecolors": "white", "linewidth": 0.6}
