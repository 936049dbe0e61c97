"""One trial's data, target and fit from overfitting to underfitting, and its weights along λ."""

from dataclasses import replace
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib import colormaps, colors
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from sweep.analysis import optimal_lambda
from sweep.analysis.paths import having_lam, path_axes, paths
from sweep.analysis.records import spec_of
from sweep.analysis.trials import cells_at, with_objects
from sweep.analysis.tuning import without_rules
from sweep.analysis.winners import places_of_best
from sweep.arrays import Floats
from sweep.errors import InputError
from sweep.solving import strengths
from sweep.spec import Spec

from . import panels, scales, style
from .choices import held, keeping, prepared
from .picture import Picture

_USUAL_PANELS, _MOST_PANELS = 4, 8
_MOST_NAMED = 12


def fits(ds: xr.Dataset, lam: Any, trial: int, ax: Any, choices: dict[str, Any]) -> Any:
    spec, ds = _one_curve(ds, trial, choices, needs_lam="`lam`" if lam is not None else "")
    axis = paths(ds).item()
    captions = _captions(ds, axis, lam)
    if len(captions) > _MOST_PANELS:
        raise InputError(f"fits shows at most {_MOST_PANELS} values of lam, not {len(captions)}")
    shown, count = np.array(list(captions)), len(captions)
    cells = cells_at(ds, spec, {axis: shown} if axis else {})
    spec = spec.prepared()
    picture = Picture.of(spec, cells, trial)
    has_weights = axis == "lam" and picture.weights is not None
    if ax is None:
        size = max(3.0 * count, 7), 6.4 if has_weights else 3.6
        figure = plt.figure(figsize=size, layout="constrained")
        mosaic = [[*range(count)], *[[count] * count] * has_weights]
        ax = np.array(list(figure.subplot_mosaic(mosaic).values()))
        facts = ",  ".join([*style.held_labels(ds), f"trial {trial}"])
        figure.suptitle(facts, fontsize=10.5, color=style.GREY)
    given = np.ravel(ax)
    if len(given) not in (count, count + has_weights):
        more = ", and one more for the weights" * has_weights
        raise InputError(f"fits needs {count} axes{more}, not {len(given)}")
    for i, (value, caption) in enumerate(captions.items()):
        _panel(given[i], picture, i)
        given[i].set_title(style.label(ds[axis], value) + caption if axis else "", fontsize=11)
    if len(given) > count:
        positive = shown[shown > 0] if shown[-1] > 0 else np.ones(1)
        dense = np.geomspace(positive[0] / 3, positive[-1] * 3, 160)
        along = replace(cells, tuning=cells.tuning | {"lam": dense})
        _weights(given[-1], Picture.of(spec, along, trial), dense, positive)
    return ax


def path(ds: xr.Dataset, trial: int, ax: Any, choices: dict[str, Any]) -> Any:
    spec, ds = _one_curve(ds, trial, choices, needs_lam="the figure `path`")
    positive = ds.lam.values[ds.lam.values > 0]
    low, high = positive[[0, -1]] if len(positive) > 1 else (1e-3, 1e3)
    lam = np.geomspace(low, high, 160)
    spec, cells = spec.prepared(), cells_at(ds, spec, {"lam": lam})
    ax, optimum = panels.figure_axes(ax, 1, (6.5, 4.8)), optimal_lambda(ds).lam_opt.values.ravel()
    _weights(ax, Picture.of(spec, cells, trial), lam, optimum[optimum > 0])
    remark = r"dotted: the optimal $\lambda$" * bool(optimum > 0)
    style.heading(ax, "The weights along the path", ds, f"trial {trial}", remark)
    return ax


def _one_curve(
    ds: xr.Dataset, trial: int, choices: dict[str, Any], needs_lam: str
) -> tuple[Spec, xr.Dataset]:
    """The spec with any objects of the user's, and one method with all but its path held.

    `needs_lam` names whatever limits that to the methods that have a λ.
    """
    if trial not in range(2**34):
        raise InputError(f"trial must be a whole number from 0 on, not {trial}")
    spec, choices = with_objects(spec_of(ds), choices)
    ds = prepared(ds, choices)
    ds = (having_lam(ds, needs_lam) if needs_lam else ds).isel(regularizer=0)
    return spec, held(ds, but=[paths(ds).item()])


def _captions(ds: xr.Dataset, axis: str, lam: Any) -> dict[Any, str]:
    """The labels to show along a path, each with the words that follow it."""
    if lam is not None:
        return dict.fromkeys(np.unique(strengths("lam", lam)), "")
    if axis == "lam":
        return _usual_lams(ds)
    if axis not in path_axes(ds):
        return {ds[axis].item() if axis else "": ""}
    best = places_of_best(without_rules(ds), [axis])[axis].item()
    places = keeping(best, ds.sizes[axis], _USUAL_PANELS)
    return {ds[axis].values[place]: ": optimal" * (place == best) for place in places}


def _usual_lams(ds: xr.Dataset) -> dict[float, str]:
    """From no penalty to where the expected Eout is clearly past its best, with captions."""
    best = optimal_lambda(ds)
    optimum = best.lam_opt.item()
    if ds.sizes["lam"] == 1 or not optimum > 0:
        return dict.fromkeys([0.0, 0.01, 1.0, 100.0], "")
    worse = ds.lam.values[(ds.lam > 3 * optimum) & (ds.eout > 1.5 * best.eout)]
    large = worse[0] if worse.size else 15 * optimum
    captions = {0: "no penalty", optimum / 50: "a little", optimum: "optimal", large: "too much"}
    return {float(f"{lam:.2g}"): f": {caption}" for lam, caption in captions.items()}


def _panel(ax: Axes, picture: Picture, i: int) -> None:
    style.tidy(ax)
    view = picture.view
    dots: dict[str, Any] = {"sizes": [16 if view.points.shape[1] < 150 else 6], "zorder": 3}
    if view.points.size:
        ax.scatter(*view.points, color="black", linewidth=0, label="data", **dots)
    if view.held_out.size:
        dots |= {"facecolor": "white", "edgecolor": style.GREY, "linewidth": 0.8}
        ax.scatter(*view.held_out, label="held out", **dots)
    if view.target.size:
        name = "target" if view.is_curve else "perfect"
        ax.plot(*view.target, color=style.OKABE_ITO[0], linewidth=1.3, label=name)
    look: dict[str, Any] = {"linewidth": 2} if view.is_curve else {"linestyle": "", "marker": "."}
    name = "fit" if view.is_curve else view.rows
    ax.plot(view.along, picture.fits[i], color=style.OKABE_ITO[1], label=name, **look)
    if np.isnan(picture.ein[i]):
        ax.text(0.5, 0.4, "this trial has no fit", ha="center", transform=ax.transAxes)
    ax.set(ylim=picture.frame(), xlabel=style.literal(view.labels[0]))
    if i == 0:
        ax.set_ylabel(style.literal(view.labels[1]))
        ax.legend(fontsize=8.5, ncols=3, loc="upper center", columnspacing=0.9, handlelength=1.2)
    else:
        ax.tick_params(labelleft=False)


def _weights(ax: Axes, picture: Picture, lam: Floats, marked: Floats) -> None:
    style.tidy(ax)
    scales.log_axis(ax.xaxis, lam)
    ax.set_xlabel(style.LAM_TITLE)
    names, weights = picture.names, picture.weights
    if weights is None:
        raise InputError("this figure shows weights, and the method has none")
    if names[0] == "intercept" and len(names) > 1:  # It is not penalized, and would set the scale.
        names, weights = names[1:], weights[:, 1:]
    for value in marked:
        ax.axvline(value, color=style.GREY, linewidth=0.8, linestyle=":")
    ax.axhline(0, color="black", linewidth=0.8)
    # A line ends where its weight is exactly zero, so that sparsity shows.
    is_nonzero = np.pad(weights != 0, [(1, 1), (0, 0)], mode="edge")
    is_beside_nonzero = is_nonzero[:-2] | is_nonzero[1:-1] | is_nonzero[2:]
    lines = ax.plot(lam, np.where(is_beside_nonzero, weights, np.nan), linewidth=1.4)
    if len(names) <= _MOST_NAMED or picture.has_names:
        palette = style.OKABE_ITO[:-1]
        named = np.sort(np.argsort(-abs(weights).sum(axis=0))[:_MOST_NAMED])
        for line in lines:
            line.set(color="#cccccc", zorder=1)
        for i, j in enumerate(named):
            lines[j].set(
                color=palette[i % len(palette)], ls="-" if i < len(palette) else "--", zorder=2
            )
        legend = {lines[j]: style.literal(names[j]) for j in named}
        style.legend_below(ax, legend, columns=6 if ax.figure.get_figwidth() > 9 else 4)  # type: ignore[union-attr]
    else:
        scale = ScalarMappable(colors.Normalize(0, len(names) - 1), colormaps["viridis"])
        for i, line in enumerate(lines):
            line.set_color(scale.to_rgba(np.array(i)))  # type: ignore[arg-type]
        title = f"{picture.column} number"
        ax.figure.colorbar(scale, cax=ax.inset_axes((1.01, 0, 0.012, 1)), label=title)
    ax.set(xlim=(lam[0], lam[-1]), ylabel="Weight, as fitted" if picture.has_names else "Weight")
    ax.set_title("The weights along the path", loc="left", fontsize=11)
