"""Expected Eout, or another variable, against λ."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sweep.analysis import optimal_lambda
from sweep.analysis.estimates import T_95, estimates, standard_error
from sweep.analysis.selection import axes, axis_with
from sweep.arrays import Floats
from sweep.errors import InputError
from sweep.schema import Role

from . import style
from .choices import (
    held,
    is_numeric,
    longest,
    metrics,
    one_of,
    prepared,
    problem_of,
    spread,
    varying,
)

VARIABLES = {
    "eout": f"Expected {style.EOUT}",
    "ein": r"Expected $E_\mathrm{in}$",
    "eaug": r"Expected $E_\mathrm{aug}$",
    "d_eff": r"Effective dimension $d_\mathrm{eff}$",
    "omega": r"Budget $C$ = expected $\Omega(w)$",
}
_MARKS: dict[str, dict[str, Any]] = {
    "optimum": {"marker": "o", "linestyle": "", "markeredgecolor": "white", "markersize": 8},
    "optimum in doubt": {
        "marker": "o",
        "linestyle": "",
        "markerfacecolor": "white",
        "markersize": 7,
    },
    "unreliable": {"marker": "x", "linestyle": ":", "markersize": 4, "linewidth": 1.2},
    "infinite": {"marker": "^", "linestyle": "", "markersize": 6},
    "off the scale": {"marker": "^", "linestyle": "", "markersize": 6, "markerfacecolor": "white"},
}


def curves(
    ds: xr.Dataset,
    /,
    variable: str = "eout",
    *,
    x: str | None = None,
    hue: str | None = None,
    ax: Any = None,
    **choices: Any,
) -> Any:
    ds = prepared(ds, choices)
    variable = one_of("variable", variable, [*VARIABLES, *metrics(ds)])
    numeric = [axis for axis in axes(ds) if is_numeric(ds, axis)]
    if x is None:
        not_along = [hue or "", *(axis for axis in axes(ds) if axis not in numeric)]
        x = "lam" if ds.sizes["lam"] > 1 else longest(ds, 1, but=not_along)[0]
    one_of("x axis", x, numeric)
    others, problem = varying(ds, but=[x]), problem_of(ds)
    own = problem.panels if problem and x == "lam" and ds.sizes["regularizer"] < 3 else ()
    own = own if all(panel.hue in others for panel in own) else ()
    if own and hue is None and (ax is None or np.size(ax) == len(own)):
        panels = [(p.title, p.hue, ds.isel({a: [i] for a, i in p.held.items()})) for p in own]
    else:
        hue = hue or (own[0].hue if own else next(iter(others), "regularizer"))
        one_of("hue axis", hue, [axis for axis in axes(ds) if axis != x])
        panels = [("", hue, ds)]
    if ax is None:
        size = (1.0 + 5.0 * len(panels), 4.6)
        _, ax = plt.subplots(1, len(panels), figsize=size, layout="constrained")
    if np.size(ax) != len(panels):
        raise InputError(f"this figure needs {len(panels)} axes, not {np.size(ax)}")
    for each, (title, along, part) in zip(np.ravel(ax), panels, strict=True):
        part = held(part, but=[along, x])
        shown = spread(part.sizes[along], 6 if is_numeric(part, along) else 8)
        _panel(each, part.isel({along: shown}), variable, x, along)
        left_out = f"  ({len(shown)} of {part.sizes[along]} lines)" * (
            len(shown) < part.sizes[along]
        )
        style.heading(each, title, style.held_text(part) + left_out)
    return ax


def _panel(ax: Axes, ds: xr.Dataset, variable: str, x: str, hue: str) -> None:
    eout, deviations, reliable = estimates(ds, [hue, x])
    values = (_augmented_error(ds) if variable == "eaug" else ds[variable]).transpose(hue, x).values
    errors = standard_error(deviations) if variable == "eout" else np.zeros(values.shape)
    sound = np.isfinite(values)
    if variable in metrics(ds):
        errors = ds[f"{variable}_se"].transpose(hue, x).values
        sound &= reliable | (errors <= 0.05 * abs(values))
    elif variable in ("eout", "omega"):  # Ein and d_eff are bounded, but Ω shares Eout's tail.
        sound &= reliable
    style.tidy(ax)
    ax.set(
        xlabel=style.title(ds[x]),
        ylabel=VARIABLES.get(variable) or style.capitalized(style.literal(ds[variable].long_name)),
    )
    places = style.lambda_axis(ax, ds.lam.values) if x == "lam" else ds[x].values
    top = _set_scale(ax, np.where(sound, values, np.nan), variable, x == "lam")
    joined = (ds.lam.values > 0) if x == "lam" else np.ones(len(places), bool)
    optima = optimal_lambda(ds) if x == "lam" and len(places) > 1 else None
    legend, used = {}, set()

    def mark(kind: str, xs: Any, ys: Any, colour: Any, **options: Any) -> None:
        if np.isfinite(ys).any():
            used.add(kind)
            ax.plot(xs, ys, color=colour, zorder=3, **_MARKS[kind], **options)

    for i, colour in enumerate(style.colours(len(values), ordered=is_numeric(ds, hue))):
        line = np.where(sound[i], values[i], np.nan)
        dots = "o" if joined.sum() < 8 else ""
        (handle,) = ax.plot(places[joined], line[joined], color=colour, marker=dots, markersize=4)
        ax.plot(places[~joined], line[~joined], color=colour, marker="o", markersize=4)
        missing = " (unfinished)" if (ds.trials.isel({hue: i}) == 0).any() else ""
        legend[handle] = style.label(ds[hue], ds[hue].values[i]) + missing
        if errors[i].any():
            reach = T_95 * errors[i]
            band = (line - reach)[joined], (line + reach)[joined]
            ax.fill_between(
                places[joined], *band, color=colour, alpha=0.4 / (1 + len(values)), linewidth=0
            )
        doubtful = np.where(~sound[i] & (values[i] <= top), values[i], np.nan)
        mark("unreliable", places[joined], doubtful[joined], colour)
        mark("unreliable", places[~joined], doubtful[~joined], colour)
        edge: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "clip_on": False}
        height, infinite = 0.985 - 0.03 * i, np.isinf(eout[i]) & ~sound[i]
        mark("infinite", places, np.where(infinite, height, np.nan), colour, **edge)
        beyond = ~infinite & (values[i] > top) & (~joined | (not sound[i].any()))
        mark("off the scale", places, np.where(beyond, height, np.nan), colour, **edge)
        if optima is not None:
            best = optima.isel({hue: i})
            at = best.lam_opt.item() or places[0]
            level = (
                best.eout.item()
                if variable == "eout"
                else np.interp(np.log(at), np.log(places), line)
            )
            kind = "optimum" if best.reliable and not best.at_edge else "optimum in doubt"
            mark(kind, [at], [level if level <= top else np.nan], colour, clip_on=False)
    legend |= {
        Line2D([], [], color=style.GREY, **_MARKS[kind]): kind for kind in _MARKS if kind in used
    }
    style.legend_below(ax, legend, columns=3)


def _augmented_error(ds: xr.Dataset) -> xr.DataArray:
    points = axis_with(ds, Role.POINTS)
    if points is None:
        raise InputError("eaug needs an axis for the number of training points, and there is none")
    return ds.ein + ds.lam / ds[points] * ds.omega


def _set_scale(ax: Axes, values: Floats, variable: str, along_lam: bool) -> float:
    """Fit the y axis to the sound values, and to the valleys if the walls are high."""
    lines = [line[np.isfinite(line)] for line in values if np.isfinite(line).any()]
    if not lines:
        ax.text(0.5, 0.5, "no reliable cell", ha="center", color=style.GREY, transform=ax.transAxes)
        ax.set_ylim(0, 1)
        return 1.0
    low, high = min(map(np.min, lines)), max(map(np.max, lines))
    if variable == "omega" and high > 0:
        low = max(min(line[line > 0].min(initial=high) for line in lines), 1e-6 * high)
        ax.set(yscale="log", ylim=(low / 1.5, high * 1.5))
        return high * 1.5
    if variable == "eout" and along_lam:
        floor = max(map(np.min, lines))
        depth = max(min(line[0], line[-1]) - line.min() for line in lines)
        rise = min(floor, max(5 * depth, 0.1 * floor)) if depth else 2 * floor
        high = min(high, max(floor + rise, *(line[-1] * (not depth) for line in lines)))
    low = 0.0 if 0 < low < 0.3 * high else low
    margin = 0.06 * (high - low) or 0.1 * high or 1.0
    ax.set_ylim(low - margin * (0.4 if low == 0 else 1), high + margin)
    return high + margin
