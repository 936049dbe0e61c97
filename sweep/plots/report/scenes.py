"""What the page shows for each choice of its pickers."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from sweep.analysis.curves import load_curves
from sweep.analysis.estimates import standard_error
from sweep.analysis.paths import parameters, paths, tuning_axes
from sweep.analysis.selection import axes, show, with_lam_axis
from sweep.analysis.tuning import without_rules
from sweep.analysis.winners import places_of_best
from sweep.analysis.wording import INFINITE, NO_FIT, UNFINISHED, UNRELIABLE, with_error
from sweep.arrays import Floats
from sweep.spec import Spec
from sweep.trials import View

from ..choices import between_lams, keeping
from .pictures import AtBudget, Pictures, rounded, with_budget
from .sliders import Slider

MODEL = "model size"
"""Stands in where a problem has no axis for the size of the model. No axis can have this name."""

MOST_MODELS = 4


class Facts(NamedTuple):
    """A small table about the chosen model, whose first row is its header."""

    title: str
    rows: list[tuple[str, ...]]
    note: str = ""


class Chosen(NamedTuple):
    """The model that `sweep.fit` returned, which its page opens at."""

    labels: dict[str, Any]
    lam: float | None
    at_budget: AtBudget | None  # if no λ amounts to its budget
    whole: Spec  # whose one trial fits all of the table's rows
    sentence: str
    meaning: str  # of its error, and how it was chosen
    coefficients_note: str
    error_title: str
    facts: list[Facts]
    notes: list[str]  # on how its table was read and split
    warnings: list[str]


def model_name(axis: str, size: Any) -> str:
    return "The model" if axis == MODEL else f"{axis} {show(size)}"


def side_by_side(swept: list[int], chosen: Chosen | None) -> list[int]:
    """The sizes of model to draw. Smaller ones join a sweep that has too few, but not a fit."""
    lower = [d for d in (2, swept[-1] // 2, 1) if 0 < d < swept[-1] and d not in swept]
    wanted = 0 if chosen else max(3 - len(swept), 0)
    return sorted(swept + list(dict.fromkeys(lower))[:wanted])


class Scenes:
    """`ds` has every size of model, so that each scene shows the best of them all."""

    def __init__(
        self, ds: xr.Dataset, pickers: list[str], pictures: Pictures, chosen: Chosen | None
    ) -> None:
        self._ds, self._size_axis = without_rules(ds), pictures.size_axis
        self._pictures, self._chosen = pictures, chosen
        self.sliders = {axis: Slider.along(ds, axis) for axis in paths(ds).values}
        self.view: View | None = None  # of any one picture that has been drawn
        rules = ["rule"] if "rule" in ds.dims else []
        searched = [axis for axis in parameters(ds) if axis not in pickers]
        self._best_size = places_of_best(ds, [self._size_axis, *searched, *rules])[self._size_axis]

    def at(self, places: dict[str, int]) -> dict[str, Any]:
        """The slider's stops, which include the optimum, and all that is drawn at each."""
        slider = self.sliders[paths(self._ds).values[places["regularizer"]]]
        size_axis, cell = self._size_axis, _along(self._ds, slider, places)
        labels = {axis: cell[axis].item() for axis in places if axis != slider.axis}
        every_size, chosen = cell[size_axis].values.tolist(), self._chosen
        focus = every_size[self._best_size.isel(places, missing_dims="ignore").item()]
        if chosen and any(chosen.labels.get(axis, v) != v for axis, v in labels.items()):
            chosen = None
        if chosen:
            focus = chosen.labels.get(size_axis, focus)
        cell = cell.isel(
            {size_axis: keeping(every_size.index(focus), len(every_size), MOST_MODELS)}
        )
        swept = cell[size_axis].values.tolist()
        models, optima = side_by_side(swept, self._chosen), slider.optima(cell.load())

        optimum = optima.stop.values[swept.index(focus)]
        optimum = slider.grid[0] if np.isnan(optimum) else optimum
        start, at_budget = (chosen.lam, chosen.at_budget) if chosen else (optimum, None)
        stops = slider.stops(optimum, start)
        first = min(int(np.searchsorted(stops, start or 0)), len(stops) - 1)
        drawn = self._pictures.at(labels, slider.path(stops), models)
        if drawn:
            self.view = drawn[models[-1]].view
        if drawn and at_budget:
            drawn, first = with_budget(drawn, focus, at_budget)
            stops = np.insert(stops, first, stops[first])
        names = [model_name(size_axis, size) for size in swept]
        return {
            "slider": list(self.sliders).index(slider.axis),
            "stops": stops.tolist(),
            "start": first,
            "optimum": int(np.searchsorted(stops, optimum, "right")) - 1,
            "budget": at_budget and {"stop": first, "value": at_budget.budget},
            "focus": model_name(size_axis, focus),
            "models": [
                {"name": model_name(size_axis, size), "isSwept": size in swept} for size in models
            ],
            "panels": self._pictures.packed(drawn, focus, first),
            "curves": _curves(cell, slider, optima, names, stops),
        }

    def rivals(self, setting: dict[str, int]) -> dict[str, Any]:
        """Each regularizer's curve, at its best size of model and its best other parameters."""
        ds, found = self._ds.isel(setting).compute(), []
        for number, slider in enumerate(self.sliders.values()):
            own = ds.isel(regularizer=paths(ds).values == slider.axis)
            cell = _along(own, slider, places_of_best(own, [self._size_axis, *parameters(own)]))
            optima = slider.optima(cell)
            stops = slider.stops(*optima.stop.values)
            names = [show(name) for name in cell.regularizer.values]
            along = {"slider": number, "stops": stops.tolist()}
            found += [curve | along for curve in _curves(cell, slider, optima, names, stops)]
        return {"curves": found}


def _along(ds: xr.Dataset, slider: Slider, places: dict[str, Any]) -> xr.Dataset:
    """The curves along a slider at these places. Their methods lack the other tuning axes."""
    held = dict.fromkeys(tuning_axes(ds), 0) | places
    return ds.isel({axis: place for axis, place in held.items() if axis != slider.axis})


def _curves(
    cell: xr.Dataset, slider: Slider, optima: xr.Dataset, names: list[str], stops: Floats
) -> list[dict[str, Any]]:
    """Expected Eout at each stop, for each curve along the one dimension of their optima."""
    (dim,) = map(str, optima.eout.dims)
    others = axes(cell, but=[dim, "lam"])
    curves, grid, found = load_curves(with_lam_axis(cell), [dim, *others]), slider.grid, []
    shape = len(names), len(grid)
    means, reliable = curves.eout.reshape(shape), curves.reliable.reshape(shape)
    errors = standard_error(curves.deviations).reshape(shape)
    states = np.select(
        [curves.failed.reshape(shape) == 1, np.isnan(means), np.isinf(means), ~reliable],
        [NO_FIT, UNFINISHED, INFINITE, UNRELIABLE],
        "",
    )
    after = np.searchsorted(grid, stops).clip(max=len(grid) - 1)
    before = np.where(grid[after] == stops, after, (after - 1).clip(min=0))
    is_swept = (grid[after] == stops) | ((len(grid) > 2) & (grid[0] < stops) & (stops < grid[-1]))
    for i, name in enumerate(names):
        best = optima.isel({dim: i})
        eout, se = (between_lams(stops, grid, each[i]) for each in (means, errors))
        state = np.where(states[i, before] == "", states[i, after], states[i, before])
        is_optimum = stops == best.stop.item()
        eout[is_optimum], se[is_optimum] = best.eout.item(), best.eout_se.item()
        state = np.where(is_optimum, "" if best.reliable else UNRELIABLE, state)
        found.append(
            {
                "model": name,
                "eout": rounded(np.where(is_swept, eout, np.nan)),
                "se": rounded(se, 2),
                "texts": [*map(with_error, eout.tolist(), se.tolist())],
                "states": np.where(is_swept, state, "not swept at this λ").tolist(),
                "best": rounded(np.array([best.stop.item(), best.eout.item()])),
            }
        )
    return found
