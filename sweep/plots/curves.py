"""Any variable along any axis, with a line for each label of another."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis import best
from sweep.analysis.optimum import is_conclusive
from sweep.analysis.paths import path_axes
from sweep.analysis.selection import axes
from sweep.analysis.tuning import without_rules
from sweep.analysis.wording import UNFINISHED
from sweep.errors import InputError
from sweep.problems import Panel
from sweep.schema import listed

from . import panels, style
from .choices import is_numeric, longest, one_of, problem_of, spread
from .lines import Line, Optimum, draw
from .options import Options
from .panels import Part
from .quantities import (
    OF_TWO_MODELS,
    Quantity,
    as_tuned,
    drawable_axes,
    having,
    held_for,
    names,
    quantity,
)

_IN_UNITS_OF_EOUT = {"eout", "ein", "eaug", "bias2", "variance", "median"}


def curves(ds: xr.Dataset, options: Options) -> Any:
    """`Plots.curves`, of a `prepared` selection."""
    x, hue, col, ax = options.x, options.hue, options.col, options.ax
    given = [one_of("variable", each, names(ds)) for each in listed(options.variable or "eout")]
    variables = [as_tuned(ds, each, options.drawn) for each in given]
    ds = having(ds, variables)
    # Variables in one unit share a panel, where they take the place of the hue.
    shares_a_panel = len(variables) > 1 and hue is None and set(variables) <= _IN_UNITS_OF_EOUT
    each_allows = [drawable_axes(ds, each) for each in variables]
    allowed = [axis for axis in each_allows[0] if all(axis in each for each in each_allows)]
    if len(set(options.drawn)) < len(options.drawn):
        raise InputError("`x`, `hue` and `col` must be different axes")
    if x:
        one_of("x axis", x, allowed)
    across = [x] if x else _usual_x(ds, [axis for axis in allowed if axis not in options.drawn])
    free = [axis for axis in allowed if axis not in (*across, col)]
    is_along_the_path = len(across) == 1 and across == path_axes(ds)
    own = _problems_panels(ds, free) if is_along_the_path and not hue else ()
    if own and col is None and len(variables) == 1 and panels.has_room(ax, len(own)):
        parts = [panels.declared(ds, panel) for panel in own]
    else:
        if hue:
            one_of("hue axis", hue, free)
        elif not shares_a_panel:
            hue = _usual_hue(ds, free, own, options.has_chosen_lam)
        parts = panels.by_label(ds, col, hue, allowed)

    groups = [variables] if shares_a_panel else [[each] for each in variables]
    by_path = [each for part in parts for each in panels.by_path(part, across)]
    plan = [(group, part, axis) for group in groups for part, axis in by_path]
    ax = panels.figure_axes(ax, len(plan), (5.0 if len(plan) < 3 else 4.1, 4.6))
    for each, (group, part, axis) in zip(np.ravel(ax), plan, strict=True):
        _panel(each, part, group, axis, options, ds.regularizer.values.tolist())
    if (col or len(across) > 1) and len(groups) == 1:
        style.share_heights(np.ravel(ax))
    return ax


def _usual_hue(
    ds: xr.Dataset, free: list[str], own: tuple[Panel, ...], has_chosen_lam: bool
) -> str | None:
    """The first axis that varies. It is no path, but λ if the user has picked some values of it."""
    preferred = ["lam"] if has_chosen_lam else []
    preferred += ["rule", *(panel.along for panel in own)]
    preferred += [axis for axis in free if axis not in path_axes(ds)]
    varied = [axis for axis in preferred if axis in free and ds.sizes[axis] > 1]
    return varied[0] if varied else "regularizer" if "regularizer" in free else None


def _problems_panels(ds: xr.Dataset, free: list[str]) -> tuple[Panel, ...]:
    """The problem's own figure, if its axes all vary and the regularizers are few."""
    problem = problem_of(ds)
    own = problem.panels if problem and ds.sizes["regularizer"] < 3 else ()
    return own if all(panel.along in free and ds.sizes[panel.along] > 1 for panel in own) else ()


def _usual_x(ds: xr.Dataset, allowed: list[str]) -> list[str]:
    """The methods' own paths, or else one axis for them all."""
    if own := [axis for axis in path_axes(ds) if axis in allowed]:
        return own
    if not allowed:
        raise InputError("no axis is left to draw along")
    if "rule" in allowed and ds.sizes["rule"] == max(ds.sizes[axis] for axis in allowed):
        return ["rule"]
    return longest(ds, 1, allowed) or allowed[:1]


def _panel(
    ax: Any, part: Part, variables: list[str], x: str, options: Options, methods: list[str]
) -> None:
    hue, drawn = part.along, [x, *filter(None, [part.along])]
    ds = held_for(part.ds, variables, drawn)
    left_out = ""
    if hue:
        shown = spread(ds.sizes[hue], 6 if is_numeric(ds, hue) else 8)
        left_out = f"({len(shown)} of {ds.sizes[hue]} lines)" * (len(shown) < ds.sizes[hue])
        ds = ds.isel({hue: shown})
    found = [quantity(ds, variable, drawn) for variable in variables]
    if x == "rule":  # From the best rule to the worst.
        order = found[0].values.mean([dim for dim in drawn if dim != x]).values.argsort()
        ds, found = ds.isel(rule=order), [each.at({"rule": order}) for each in found]
    lines = _by_hue(ds, found[0], hue, methods) if hue else _by_variable(found)
    remark = found[0].remark
    if x in path_axes(ds):
        lines = _with_optima(ds, lines, x, hue, variables)
    elif len(lines) == 1 and variables == ["eout"] and "lam" not in drawn and _starts_at_zero(ds):
        ds = ds.squeeze(hue) if hue else ds
        unregularized = Line(
            r"$\lambda$ = 0", style.OKABE_ITO[1], quantity(ds.isel(lam=0), "eout", [x])
        )
        lines, remark = [unregularized, lines[0]._replace(name=r"optimal $\lambda$")], ""
    title = found[0].title if len(found) == 1 else "Expected squared error"
    draw(ax, lines, ds[x], title, variables[0] if len(found) == 1 else "eout", options)
    style.heading(ax, part.title, ds, style.held_rule(ds), remark, left_out)


def _starts_at_zero(ds: xr.Dataset) -> bool:
    return ds.sizes.get("lam", 1) > 1 and ds.lam.values[0] == 0


def _by_hue(ds: xr.Dataset, found: Quantity, hue: str, methods: list[str]) -> list[Line]:
    lines, colours = [], style.colours(ds.sizes[hue], ordered=is_numeric(ds, hue))
    if hue == "regularizer" and len(methods) <= len(style.OKABE_ITO):  # the same in every panel
        colours = [style.OKABE_ITO[methods.index(name)] for name in ds.regularizer.values]
    for i, colour in enumerate(colours):
        is_unfinished = (ds.trials.isel({hue: i}, missing_dims="ignore") == 0).any()
        name = style.label(ds[hue], ds[hue].values[i]) + f" ({UNFINISHED})" * bool(is_unfinished)
        lines.append(Line(name, colour, found.at({hue: i})))
    return lines


def _by_variable(found: list[Quantity]) -> list[Line]:
    colours = style.colours(len(found), ordered=False)
    return [Line(each.title, colour, each) for each, colour in zip(found, colours, strict=True)]


def _with_optima(
    ds: xr.Dataset, lines: list[Line], x: str, hue: str | None, variables: list[str]
) -> list[Line]:
    if variables[0] in OF_TWO_MODELS or hue == "lam":  # Such a line has no one optimum.
        return lines
    optima = best(without_rules(ds), *axes(ds, but=[hue]))
    marked = []
    for i, line in enumerate(lines):
        found = optima.isel({hue: i} if hue else {})
        label = found["lam_opt" if x == "lam" else f"best_{x}"].item()
        optimum = Optimum(label, found.eout.item(), bool(is_conclusive(found)))
        is_eout = variables[0 if hue else i] == "eout"
        marked.append(line._replace(optimum=optimum, is_eout=is_eout) if pd.notna(label) else line)
    return marked
