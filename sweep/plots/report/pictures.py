"""The fits that the slider moves, packed small."""

import json
import math
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from sweep.analysis.paths import paths
from sweep.analysis.trials import can_draw
from sweep.arrays import Floats, fair_sample
from sweep.predictors import linear_predictions
from sweep.spec import Spec

from ..picture import Picture
from .sliders import Slider

_SCENE_BYTES = 5.5e6
_MOST_SCENES = 200
_MOST_WORK = 2e9  # in the units of `Picture.work`, which is some fifteen seconds
_MOST_WEIGHTS = 30
_MOST_POINTS = 1_000


class AtBudget(NamedTuple):
    """A fit to all of a table's rows that lies on no path over λ."""

    budget: float
    weights: Floats
    ein: float


class Pictures(NamedTuple):
    """The first trial of a cell along its path, for each of some models that stand side by side."""

    spec: Spec
    size_axis: str
    fixed: dict[str, Any]  # labels that take the place of a cell's own

    def at(
        self, labels: dict[str, Any], path: dict[str, Any], models: list[Any]
    ) -> dict[Any, Picture]:
        """A picture for each size of model, or none if they need a user's code."""
        if not can_draw(self.spec, labels["regularizer"]):
            return {}
        cells = {size: labels | self.fixed | {self.size_axis: size} for size in models}
        return {
            size: Picture.of(self.spec, self.spec.curve(cells[size], path), 0) for size in cells
        }

    def room(self, ds: xr.Dataset, models: list[Any]) -> int:
        """How many scenes fit in the page, and in a reasonable wait."""
        largest = {str(axis): ds[axis].values[-1] for axis in self.spec.grid}
        sizes, work = [], []
        for name, axis in zip(ds.regularizer.values, paths(ds).values, strict=True):
            slider = Slider.along(ds, axis)
            drawn = self.at(largest | {"regularizer": name}, slider.path(slider.usual), models)
            panels = json.dumps(self.packed(drawn, models[-1], 0), separators=(",", ":"))
            of_curves = 70 * (len(models) + 1) * len(slider.usual)
            sizes.append(1.1 * len(panels) + of_curves)
            work.append(len(models) * drawn[models[-1]].work if drawn else 1)
        in_time = max(_MOST_WORK / np.mean(work), len(work))  # Each method is worth its wait.
        return max(int(min(_SCENE_BYTES / max(sizes), in_time, _MOST_SCENES)), 1)

    def packed(self, drawn: dict[Any, Picture], focus: Any, opening: int) -> list[dict[str, Any]]:
        """The panels of a scene that opens at this place on the path. One model shows its terms."""
        return [
            _panel(picture, bool(self.fixed))
            | {"weights": _weights(picture, opening) if size == focus else None}
            for size, picture in drawn.items()
        ]


def with_budget(
    drawn: dict[Any, Picture], focus: Any, at_budget: AtBudget
) -> tuple[dict[Any, Picture], int]:
    """The pictures with one more stop, where the model in `focus` meets a budget, and its place."""
    is_within = drawn[focus].omega <= at_budget.budget
    stop = int(is_within.argmax()) if is_within.any() else len(is_within) - 1
    longer = {
        size: _with_stop(picture, stop, at_budget if size == focus else None)
        for size, picture in drawn.items()
    }
    return longer, stop


def _with_stop(picture: Picture, stop: int, at_budget: AtBudget | None) -> Picture:
    """A picture with one more fit: that at a budget, or else a copy of its neighbour."""
    names = "fits", "weights", "ein", "complexity"
    new = [getattr(picture, name)[stop] for name in names]
    if at_budget:
        fit = picture.view.heights(linear_predictions(at_budget.weights[None], picture.view.design))
        new = [fit[0], at_budget.weights, at_budget.ein, 0.0]
    longer = (
        np.insert(getattr(picture, n), stop, v, axis=0) for n, v in zip(names, new, strict=True)
    )
    return picture._replace(**dict(zip(names, longer, strict=True)))


def _weights(picture: Picture, opening: int) -> dict[str, Any] | None:
    """Any intercepts, and the largest terms of the fit that the page opens at, then of others."""
    if picture.weights is None or not (in_own_units := picture.view.in_own_units):
        return None
    coefficients = np.array([*map(in_own_units, picture.weights)])
    count = coefficients.shape[1]
    is_term = np.arange(count) % picture.view.design.shape[1] > 0
    size, is_used = np.nan_to_num(abs(picture.weights)), coefficients[opening] != 0
    ranked = np.lexsort((-size.sum(axis=0), -size[opening], ~is_used, is_term))
    shown = np.sort(ranked[: _MOST_WEIGHTS + (~is_term).sum()])
    # The coefficient that a weight of 1 gives its own term. Dividing by it takes out the units.
    units = np.array([in_own_units(np.eye(1, count, j)[0])[j] for j in shown])
    units = np.where(is_term[shown] & (units != 0), abs(units), np.inf)
    return {
        "names": [picture.names[j] for j in shown],
        "bars": [rounded(each[shown] / units, 3) for each in coefficients],
        "coefficients": [rounded(each[shown], 4) for each in coefficients],
        "more": count - len(shown),
    }


def _panel(picture: Picture, fits_all_rows: bool) -> dict[str, Any]:
    """Heights are whole thousandths of the frame, which is all that a screen can show."""
    view, (low, high) = picture.view, picture.frame()

    def heights(values: Floats) -> Any:
        thousandths = np.nan_to_num(1000 * (values - low) / (high - low))
        return thousandths.clip(-9999, 9999).round().astype(int).tolist()

    def points(rows: Floats) -> dict[str, Any]:
        rows = rows[:, fair_sample(rows.shape[1], _MOST_POINTS)]
        return {"x": rounded(rows[0], 9), "y": heights(rows[1])}

    return {
        "frame": [low, high],
        "points": points(view.points),
        "heldOut": points(view.held_out[:, : 0 if fits_all_rows else None]),
        "along": rounded(view.along, 9),
        "target": points(view.target),
        "fits": heights(picture.fits),
        "ein": rounded(picture.ein),
        "penalty": rounded(picture.complexity),
    }


def rounded(values: Floats, digits: int = 6) -> list[float | None]:
    return [float(f"{v:.{digits}g}") if math.isfinite(v) else None for v in values.tolist()]
