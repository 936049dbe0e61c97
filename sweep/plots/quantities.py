"""What a figure can show: any variable, metric or rule of a cube, with its errors and its flags."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from sweep import analysis
from sweep.analysis.estimates import measured
from sweep.analysis.optimum import curve_optima
from sweep.analysis.paths import having_lam, idle_axes, tuning_axes
from sweep.analysis.selection import axes, axis_with, select
from sweep.analysis.tuning import has_chosen_rules, without_rules
from sweep.analysis.winners import Winners, at_best, at_best_cell
from sweep.averaging.variables import FAILED
from sweep.errors import InputError
from sweep.schema import Role
from sweep.trials import T_95

from . import style
from .choices import between_lams, held, metrics, without_idle

SAMPLED_TRIALS = 1_000
_OF_EVERY_CUBE = {
    "eout": f"Expected {style.EOUT}",
    "ein": r"Expected $E_\mathrm{in}$",
    "eaug": r"Expected $E_\mathrm{aug}$",
    "d_eff": r"Effective dimension $d_\mathrm{eff}$",
    "omega": r"Budget $C$ = expected $\Omega(w)$",
}
OF_TWO_MODELS = "overfit", "overfit_median", "overfit_chance"
WINNERS = "winner", "rule_winner"
_OF_A_PENALTY = "eaug", "d_eff", "omega", "lam_opt", "rule_lam"


class Quantity(NamedTuple):
    """Its arrays share their dimensions."""

    title: str
    values: xr.DataArray
    low: xr.DataArray  # the ends of a 95% interval, which may have no width
    high: xr.DataArray
    reliable: xr.DataArray
    at_edge: xr.DataArray
    remark: str = ""  # on how λ was chosen

    @classmethod
    def of(
        cls,
        title: str,
        values: xr.DataArray,
        error: xr.DataArray | float,
        reliable: xr.DataArray,
        at_edge: xr.DataArray | None = None,
    ) -> "Quantity":
        edge = xr.zeros_like(reliable, bool) if at_edge is None else at_edge
        return cls(title, values, values - T_95 * error, values + T_95 * error, reliable == 1, edge)

    def at(self, places: dict[str, Any]) -> "Quantity":
        arrays = self.values, self.low, self.high, self.reliable, self.at_edge
        values, low, high, reliable, at_edge = (each.isel(places) for each in arrays)
        return Quantity(self.title, values, low, high, reliable, at_edge, self.remark)


def names(ds: xr.Dataset) -> list[str]:
    """Every variable that can be drawn."""
    stored = [*metrics(ds), *[FAILED] * (FAILED in ds)]
    of_rules = [f"rule_{name}" for name in ("eout", "lam", *stored) if f"rule_{name}" in ds]
    rules = ["regret", *of_rules] if of_rules else []
    return [*_OF_EVERY_CUBE, *stored, "lam_opt", "median", *OF_TWO_MODELS, *rules]


def having(ds: xr.Dataset, variables: list[str]) -> xr.Dataset:
    """The methods for which these variables have a meaning."""
    of_a_penalty = [variable for variable in variables if variable in _OF_A_PENALTY]
    return without_idle(having_lam(ds, of_a_penalty[0])) if of_a_penalty else ds


def is_of_rules(variable: str) -> bool:
    return variable == "regret" or variable.startswith("rule_")


def as_tuned(ds: xr.Dataset, variable: str, drawn: Collection[str]) -> str:
    """A variable's name, which is that of the rules' choices if the figure is about rules."""
    runs_along_tuning = any(axis in drawn for axis in tuning_axes(ds))
    is_by_rule = "rule" in drawn or (has_chosen_rules(ds) and not runs_along_tuning)
    if not is_by_rule or "rule" not in ds.dims:
        return variable
    return f"rule_{variable}" if variable == "winner" or f"rule_{variable}" in ds else variable


def drawable_axes(ds: xr.Dataset, variable: str) -> list[str]:
    """The axes that a variable varies along. It is computed over the others."""
    if is_of_rules(variable):
        consumed = [*tuning_axes(ds), *["regularizer"] * (variable in WINNERS)]
        return [*axes(ds, but=consumed), "rule"]
    consumed = {"lam_opt": ["lam"], "winner": ["regularizer", *tuning_axes(ds)]}.get(variable, [])
    if variable in OF_TWO_MODELS:
        consumed = [_model_axis(ds)]
    return axes(ds, but=consumed)


def held_for(ds: xr.Dataset, variables: list[str], drawn: Collection[str]) -> xr.Dataset:
    """Hold each axis that is not drawn, nor searched or compared to find these variables."""
    kept = {*drawn, *(axis for axis in tuning_axes(ds) if ds.sizes[axis] > 1)}
    for variable in variables:
        kept |= set(axes(ds)) - set(drawable_axes(ds, variable))
    ds = held(ds, but=kept)
    ds = held(ds, but=[*drawn, *axes(ds, but=idle_axes(ds))])
    holds_rule = is_of_rules(variables[0]) and "rule" in ds.dims and "rule" not in drawn
    return ds.isel(rule=0) if holds_rule else ds


def quantity(ds: xr.Dataset, variable: str, drawn: Collection[str]) -> Quantity:
    """A variable over the `drawn` axes, at the best setting of the tuning axes that are not."""
    if variable in WINNERS:
        return _winner(ds, variable)
    if is_of_rules(variable):
        return _of_rules(ds, variable)
    searched = [axis for axis in tuning_axes(ds) if axis in ds.dims and axis not in drawn]
    if variable == "lam_opt" and ds.sizes.get("lam", 1) < 2:
        raise InputError("with only one λ there is no optimum to draw")
    parameters = [axis for axis in searched if axis != "lam"]
    words = [f"the best {style.symbol(ds[a])}" for a in parameters]
    if parameters:
        ds = at_best(ds, parameters)
    is_at_optimum = "lam" in searched
    if variable in OF_TWO_MODELS or variable == "median":
        found = _sampled_or_compared(at_best_cell(ds) if is_at_optimum else ds, variable)
    else:
        found = _at_optimum(ds, variable) if is_at_optimum else _of_cells(ds, variable)
    words += [r"the optimal $\lambda$"] * (is_at_optimum and variable != "lam_opt")
    return found._replace(remark=f"at {' and '.join(words)}" if words else "")


def _winner(ds: xr.Dataset, variable: str) -> Quantity:
    """The number of the winning regularizer, from 1, or 0 where that is undecided."""
    regularizers = ds.regularizer.values.tolist()
    if len(regularizers) < 2:
        raise InputError(
            f"winner needs two values of regularizer, but there is only {regularizers[0]}"
        )
    ds = select(ds, {"rule": ds.rule.values}) if is_of_rules(variable) else without_rules(ds)
    winners = Winners.of(ds, ["regularizer"])
    best = winners.found
    number = sum((i + 1.0) * (best.best_regularizer == name) for i, name in enumerate(regularizers))
    number = xr.where(best.eout.isnull(), np.nan, number * winners.is_clear)
    found = Quantity.of(f"Lowest {style.EOUT}", number, 0.0, best.reliable, best.at_edge)
    remark = r"each at the oracle's optimal $\lambda$" * winners.tuning.has_optimum
    return found._replace(remark=remark)


def _title(ds: xr.Dataset, variable: str) -> str:
    return _OF_EVERY_CUBE.get(variable) or style.capitalized(style.literal(ds[variable].long_name))


def _of_cells(ds: xr.Dataset, variable: str) -> Quantity:
    if variable == "eaug":
        ds = ds.assign(eaug=_augmented_error(ds))
    return Quantity.of(_title(ds, variable), *measured(ds, variable))


def _at_optimum(ds: xr.Dataset, variable: str) -> Quantity:
    best = curve_optima(ds)
    if variable == "lam_opt":
        interval = best.lam_low, best.lam_high
        return Quantity(r"Optimal $\lambda$", best.lam_opt, *interval, best.reliable, best.at_edge)
    if variable == "eout":
        return Quantity.of(_title(ds, "eout"), best.eout, best.eout_se, best.reliable, best.at_edge)
    along = _of_cells(ds, variable)
    arrays = along.values, along.low, along.high
    lam = best.lam_opt.fillna(ds.lam.values[0])  # Any will do for a method that has none.
    values, low, high = (_interpolated(each, lam).where(best.eout.notnull()) for each in arrays)
    return Quantity(along.title, values, low, high, best.reliable, best.at_edge)


def _interpolated(values: xr.DataArray, lam: xr.DataArray) -> xr.DataArray:
    arguments = lam, values.lam.variable, values
    core_dims = [[], ["lam"], ["lam"]]
    return xr.apply_ufunc(between_lams, *arguments, input_core_dims=core_dims, vectorize=True)


def _augmented_error(ds: xr.Dataset) -> xr.DataArray:
    points = axis_with(ds, Role.POINTS)
    if points is None:
        raise InputError("eaug needs an axis for the number of training points, and there is none")
    return ds.ein + ds.lam / ds[points] * ds.omega


def _of_rules(ds: xr.Dataset, variable: str) -> Quantity:
    if variable == "regret":
        found = analysis.regret(ds)
        title = f"Regret: {style.EOUT} above the best fixed setting"
        return Quantity.of(title, found.regret, found.regret_se, found.reliable, found.at_edge)
    if variable == "rule_lam":
        return Quantity.of(r"Typical $\lambda$ chosen", *measured(ds, variable))
    return Quantity.of(_title(ds, variable.removeprefix("rule_")), *measured(ds, variable))


def _model_axis(ds: xr.Dataset) -> str:
    axis = axis_with(ds, Role.COMPLEXITY)
    if axis is None:
        raise InputError("overfit needs an axis for the size of the model, and this cube has none")
    if ds.sizes[axis] < 2:
        raise InputError(f"overfit needs two values of {axis}, but there is only {ds[axis].item()}")
    return axis


def _sampled_or_compared(ds: xr.Dataset, variable: str) -> Quantity:
    if variable == "median":
        median = _sampled_eout(ds).median("trial")
        return Quantity.of(f"Median {style.EOUT}", median, 0.0, median.notnull())
    axis = _model_axis(ds)
    low, high = ds[axis].values[[0, -1]]
    larger, smaller = (f"{style.EOUT}({style.label(ds[axis], size)})" for size in (high, low))
    if variable == "overfit":
        found = analysis.overfit_measure(ds.drop_vars(_own_places(ds)), high, low)
        return Quantity.of(
            f"{larger} − {smaller}", found.difference, found.difference_se, found.reliable
        )
    eout = _sampled_eout(ds.isel({axis: [0, -1]}))
    gap = eout.isel({axis: 1}, drop=True) - eout.isel({axis: 0}, drop=True)
    if variable == "overfit_median":
        median = gap.median("trial")
        return Quantity.of(f"Median of {larger} − {smaller}", median, 0.0, median.notnull())
    chance = (gap > 0).mean("trial")
    error = (chance * (1 - chance) / SAMPLED_TRIALS) ** 0.5
    return Quantity.of(f"Chance that {larger} > {smaller}", chance, error, chance.notnull())


def _own_places(ds: xr.Dataset) -> list[str]:
    """The tuning axes on which each curve stands at a place of its own."""
    return [axis for axis in tuning_axes(ds) if ds[axis].dims not in ((), (axis,))]


def _sampled_eout(ds: xr.Dataset) -> xr.DataArray:
    """Single trials in some cells."""
    own = {axis: ds[axis].reset_coords(drop=True) for axis in _own_places(ds)}
    grid = xr.Dataset(coords=ds.drop_vars(own).coords, attrs=ds.attrs)
    grid = grid.assign_coords({axis: np.unique(labels) for axis, labels in own.items()})
    return analysis.sample(grid, SAMPLED_TRIALS).eout.compute().sel(own).drop_vars(own)
