"""Any variable along any axis, with a line for each label of another."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from sweep.analysis import optimal_lambda
from sweep.errors import InputError
from sweep.schema import listed

from . import panels, scales, style
from .choices import held, is_numeric, longest, one_of, prepared, problem_of, spread
from .lines import Line, Look, draw
from .panels import Part
from .quantities import Quantity, at_best, drawable_axes, is_of_rules, kept_axes, names, quantity

_IN_UNITS_OF_EOUT = {"eout", "ein", "eaug", "bias2", "variance", "median"}


class _Layout(NamedTuple):
    x: str
    parts: list[Part]


def curves(
    ds: xr.Dataset,
    /,
    variable: Any = "eout",
    *,
    x: str | None = None,
    hue: str | None = None,
    col: str | None = None,
    xscale: str | None = None,
    yscale: str | None = None,
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Any = None,
    **choices: Any,
) -> Any:
    look = Look(
        scales.checked_scale("xscale", xscale), scales.checked_scale("yscale", yscale), vmin, vmax
    )
    look.check("yscale")
    ds = prepared(ds, choices)
    is_by_rule = "rule" in (x, hue, col, *choices)
    variables = [_named(ds, each, is_by_rule) for each in listed(variable)]
    # Variables in one unit share a panel, where they take the place of the hue.
    shares_a_panel = len(variables) > 1 and hue is None and set(variables) <= _IN_UNITS_OF_EOUT
    layout = _layout(ds, variables, x, hue, col, shares_a_panel, "lam" in choices, ax)
    groups = [variables] if shares_a_panel else [[each] for each in variables]
    plan = [(group, part) for group in groups for part in layout.parts]
    ax = panels.figure_axes(ax, len(plan), (5.0 if len(plan) < 3 else 4.1, 4.6))
    for each, (group, part) in zip(np.ravel(ax), plan, strict=True):
        _panel(each, part, group, layout.x, look)
    if col and len(groups) == 1:
        style.share_heights(np.ravel(ax))
    return ax


def _named(ds: xr.Dataset, variable: str, is_by_rule: bool) -> str:
    """A variable's name, which is that of the rules' choices if the figure is about rules."""
    one_of("variable", variable, names(ds))
    return f"rule_{variable}" if is_by_rule and f"rule_{variable}" in ds else variable


def _layout(
    ds: xr.Dataset,
    variables: list[str],
    x: str | None,
    hue: str | None,
    col: str | None,
    shares_a_panel: bool,
    has_chosen_lam: bool,
    ax: Any,
) -> _Layout:
    each_allows = [drawable_axes(ds, variable) for variable in variables]
    allowed = [axis for axis in each_allows[0] if all(axis in each for each in each_allows)]
    given = [axis for axis in (x, hue, col) if axis]
    if len(set(given)) < len(given):
        raise InputError("`x`, `hue` and `col` must be different axes")
    x = one_of("x axis", x, allowed) if x else _usual_x(ds, [a for a in allowed if a not in given])
    free = [axis for axis in allowed if axis not in (x, col)]
    if hue or shares_a_panel:
        hue = hue and one_of("hue axis", hue, free)
        return _Layout(
            x,
            panels.by_label(ds, col, hue, [a for a in free if a != hue] + [col] * (col in allowed)),
        )  # type: ignore[list-item]
    varied = [axis for axis in free if ds.sizes[axis] > 1]
    problem = problem_of(ds)
    own = problem.panels if problem and x == "lam" and ds.sizes["regularizer"] < 3 else ()
    own = own if all(panel.along in varied for panel in own) else ()
    if own and col is None and len(variables) == 1 and (ax is None or np.size(ax) == len(own)):
        return _Layout(x, [panels.declared(ds, panel) for panel in own])
    first = ["lam"] * has_chosen_lam + ["rule"] + [panel.along for panel in own]
    usual = [axis for axis in (*first, *(a for a in varied if a != "lam")) if axis in varied]
    hue = usual[0] if usual else "regularizer" if "regularizer" in free else None
    return _Layout(x, panels.by_label(ds, col, hue, [axis for axis in allowed if axis != x]))


def _usual_x(ds: xr.Dataset, allowed: list[str]) -> str:
    if "lam" in allowed and ds.sizes["lam"] > 1:
        return "lam"
    if not allowed:
        raise InputError("no axis is left to draw along")
    if "rule" in allowed and ds.sizes["rule"] > max(
        ds.sizes[a] for a in allowed if a != "rule" or len(allowed) == 1
    ):
        return "rule"
    along = longest(ds, 1, but=[str(axis) for axis in ds.dims if axis not in allowed])
    return along[0] if along else allowed[0]


def _panel(ax: Any, part: Part, variables: list[str], x: str, look: Look) -> None:
    hue, drawn = part.along, [x, *filter(None, [part.along])]
    ds = held(part.ds, but=[axis for each in variables for axis in kept_axes(part.ds, each, drawn)])
    if "rule" in ds.dims and "rule" not in drawn and is_of_rules(variables[0]):
        ds = ds.isel(rule=0)
    left_out = ""
    if hue:
        shown = spread(ds.sizes[hue], 6 if is_numeric(ds, hue) else 8)
        left_out = f"({len(shown)} of {ds.sizes[hue]} lines)" * (len(shown) < ds.sizes[hue])
        ds = ds.isel({hue: shown})
    found = [quantity(ds, variable, drawn) for variable in variables]
    if x == "rule":  # From the best rule to the worst.
        order = found[0].values.mean([dim for dim in drawn if dim != x]).values.argsort()
        ds, found = ds.isel(rule=order), [_part_of(each, {"rule": order}) for each in found]
    lines = _by_hue(ds, found[0], hue) if hue else _by_variable(found)
    if len(lines) == 1 and variables == ["eout"] and found[0].remark and ds.lam.values.min() == 0:
        unregularized = quantity(ds.isel(lam=0), "eout", drawn)
        unregularized = _part_of(unregularized, {hue: 0} if hue else {})
        lines = [
            Line(r"$\lambda$ = 0", style.OKABE_ITO[1], unregularized),
            lines[0]._replace(name=r"optimal $\lambda$"),
        ]
        found[0], hue = found[0]._replace(remark=""), None
        ds = ds.squeeze(part.along) if part.along else ds
    if x == "lam" and ds.sizes["lam"] > 1:
        lines = _with_optima(ds, lines, hue, variables)
    title = found[0].title if len(found) == 1 else "Expected squared error"
    draw(ax, lines, ds[x], title, variables[0] if len(found) == 1 else "eout", look)
    rule = (
        [f"chosen by {style.literal(ds.rule.item())}"]
        if "rule" in ds.coords and not ds.rule.ndim
        else []
    )
    style.heading(ax, part.title, style.held_text(ds), *rule, found[0].remark, left_out)


def _part_of(found: Quantity, places: dict[str, Any]) -> Quantity:
    arrays = {k: v.isel(places) for k, v in found._asdict().items() if isinstance(v, xr.DataArray)}
    return found._replace(**arrays)  # type: ignore[arg-type]


def _by_hue(ds: xr.Dataset, found: Quantity, hue: str) -> list[Line]:
    lines = []
    for i, colour in enumerate(style.colours(ds.sizes[hue], ordered=is_numeric(ds, hue))):
        is_unfinished = (ds.trials.isel({hue: i}, missing_dims="ignore") == 0).any()
        name = style.label(ds[hue], ds[hue].values[i]) + " (unfinished)" * bool(is_unfinished)
        lines.append(Line(name, colour, _part_of(found, {hue: i})))
    return lines


def _by_variable(found: list[Quantity]) -> list[Line]:
    colours = style.colours(len(found), ordered=False)
    return [Line(each.title, colour, each) for each, colour in zip(found, colours, strict=True)]


def _with_optima(
    ds: xr.Dataset, lines: list[Line], hue: str | None, variables: list[str]
) -> list[Line]:
    if set(ds.eout.dims) - {"lam", hue}:  # A parameter or a pair of models is still open.
        parameters = [str(dim) for dim in ds.eout.dims if dim not in ("lam", hue)]
        if set(parameters) - set(kept_axes(ds, "eout", [])):
            return lines
        ds = at_best(ds, parameters)
    optima = optimal_lambda(ds)
    return [
        line._replace(
            optimum=optima.isel({hue: i} if hue else {}),
            is_eout=variables[0 if hue else i] == "eout",
        )
        for i, line in enumerate(lines)
    ]
