"""What the page shows for each choice of its pickers."""

import math
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from sweep.analysis import answers, optimal_lambda
from sweep.analysis.curves import load_curves
from sweep.analysis.estimates import standard_error
from sweep.analysis.selection import show
from sweep.arrays import Floats
from sweep.spec import Spec

from ..choices import between_lams
from .pictures import AtBudget, Pictures, rounded

MODEL = "model size"
"""Stands in where a problem has no axis for the size of the model. No axis can have this name."""


class Chosen(NamedTuple):
    """The model that `sweep.fit` returned, which its page opens at."""

    labels: dict[str, Any]
    lam: float | None
    at_budget: AtBudget | None  # if no λ amounts to its budget
    whole: Spec  # whose one trial fits all of the table's rows
    sentence: str
    meaning: str  # of its error


def model_name(axis: str, size: Any) -> str:
    return "The model" if axis == MODEL else f"{axis} {show(size)}"


class Scenes:
    def __init__(
        self, ds: xr.Dataset, size_axis: str, lam: Floats, pictures: Pictures, chosen: Chosen | None
    ) -> None:
        self._ds, self._size_axis, self._lam = ds, size_axis, lam
        self._pictures, self._chosen = pictures, chosen
        self.optima = optimal_lambda(ds).load()

    def at(self, places: dict[str, int]) -> dict[str, Any]:
        """The slider's stops, which include the optimum, and all that is drawn at each."""
        cell, optima = self._ds.isel(places), self.optima.isel(places)
        labels = {axis: cell[axis].item() for axis in places}
        sizes = cell[self._size_axis].values.tolist()
        best = int(np.nan_to_num(optima.eout.values, nan=np.inf).argmin())
        optimum = optima.lam_opt.values[best]
        optimum = cell.lam.values[0] if np.isnan(optimum) else optimum
        start, focus, at_budget = optimum, best, None
        if self._chosen and all(self._chosen.labels.get(k, v) == v for k, v in labels.items()):
            start, at_budget = self._chosen.lam, self._chosen.at_budget
            focus = sizes.index(self._chosen.labels.get(self._size_axis, sizes[0]))
        stops = np.union1d(self._lam, [each for each in (optimum, start) if _is_finite(each)])
        panels, budget_stop = self._pictures.at(labels, stops, sizes[focus], at_budget)
        if budget_stop is not None:
            stops = np.insert(stops, budget_stop, stops[budget_stop])
        first = min(int(np.searchsorted(stops, start or 0)), len(stops) - 1)
        return {
            "lam": stops.tolist(),
            "start": first if budget_stop is None else budget_stop,
            "optimum": int(np.searchsorted(stops, optimum, "right")) - 1,
            "budget": at_budget and {"stop": budget_stop, "value": at_budget.budget},
            "best": best,
            "focus": model_name(self._size_axis, sizes[focus]),
            "panels": panels,
            "curves": self._curves(cell, optima, stops),
        }

    def _curves(self, cell: xr.Dataset, optima: xr.Dataset, stops: Floats) -> list[dict[str, Any]]:
        """Expected Eout at each stop, for each size of model in the cube."""
        curves, found = load_curves(cell, [self._size_axis]), []
        states = np.select(
            [np.isnan(curves.eout), np.isinf(curves.eout), ~curves.reliable],
            ["unfinished", "infinite", "unreliable"],
            "",
        )
        lam, errors = cell.lam.values, standard_error(curves.deviations)
        after = np.searchsorted(lam, stops).clip(max=len(lam) - 1)
        before = np.where(lam[after] == stops, after, (after - 1).clip(min=0))
        is_swept = (lam[after] == stops) | ((len(lam) > 2) & (lam[0] < stops) & (stops < lam[-1]))
        for i, size in enumerate(cell[self._size_axis].values.tolist()):
            best = optima.isel({self._size_axis: i})
            eout, se = (between_lams(stops, lam, each[i]) for each in (curves.eout, errors))
            state = np.where(states[i, before] == "", states[i, after], states[i, before])
            at_best = stops == best.lam_opt.item()
            eout[at_best], se[at_best] = best.eout.item(), best.eout_se.item()
            state = np.where(at_best, "" if best.reliable else "unreliable", state)
            found.append(
                {
                    "model": model_name(self._size_axis, size),
                    "eout": rounded(np.where(is_swept, eout, np.nan)),
                    "se": rounded(se, 2),
                    "states": np.where(is_swept, state, "not swept at this λ").tolist(),
                    "best": rounded(np.array([best.lam_opt.item(), best.eout.item()])),
                }
            )
        return found


def _is_finite(lam: float | None) -> bool:
    return lam is not None and math.isfinite(lam)


def verdicts(ds: xr.Dataset, size_axis: str, parameters: list[str]) -> xr.Dataset:
    """The contest between regularizers and sizes of model, in each setting of the other axes."""
    rivals = [axis for axis in ("regularizer", size_axis) if ds.sizes[axis] > 1]
    return answers.contest(ds, rivals or ["regularizer"], parameters).load()


def sentence(contest: xr.Dataset, setting: str) -> str:
    """The answer in one setting."""
    if contest.contender.size == 1:
        text = answers.about_optima(contest)
    else:
        text = answers.about_winners(contest)
    return f"At {setting}, {text[0].lower()}{text[1:]}" if setting else text
