"""The fits that the slider moves, packed small."""

import json
import math
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.selection import axes
from sweep.arrays import Floats
from sweep.problems import Cells, Picture, Problem
from sweep.regularizers import Custom, Regularizer, built_in

from ..choices import frame

_PICTURE_BYTES = 6.5e6
_PICTURE_SECONDS = 20.0


class Pictures:
    """The first trial of a cell, at each degree and λ."""

    def __init__(self, problem: Problem, degrees: list[int], lam: Floats) -> None:
        self._problem, self._degrees, self._lam = problem, degrees, lam
        self._regularizers = problem.spec.penalties()
        largest = {axis: labels[-1] for axis, labels in problem.spec.axes().items()}
        ridge = built_in()["ridge"]
        cells = [self._cells(largest, degree, ridge) for degree in degrees]
        self.samples = [problem.picture(each, 0) for each in cells]
        self._panel_bytes = len(json.dumps(list(map(_panel, self.samples, cells))))

    def _cells(self, labels: dict[str, Any], degree: int, regularizer: Regularizer) -> Cells:
        own = {axis: np.array([labels[axis]]) for axis in self._problem.own_axes}
        return Cells(regularizer, degree, labels["n"], own, self._lam)

    def room(self, ds: xr.Dataset) -> int:
        """How many cells' pictures fit in the page, and in a reasonable wait."""
        size = 1.2 * self._panel_bytes + 50 * len(self._degrees) * len(self._lam)
        labels = {axis: ds[axis].values[-1] for axis in axes(ds)}
        models = product(self._degrees, ds.regularizer.values)
        cells = [self._cells(labels, degree, self._regularizers[name]) for degree, name in models]
        seconds = sum(map(self._problem.seconds, cells)) / ds.sizes["regularizer"]
        return max(int(min(_PICTURE_BYTES / size, _PICTURE_SECONDS / seconds)), 1)

    def at(self, cell: xr.Dataset) -> dict[str, Any]:
        labels = {axis: cell[axis].item() for axis in ("regularizer", "n", *self._problem.own_axes)}
        regularizer = self._regularizers[labels["regularizer"]]
        if isinstance(regularizer, Custom) and regularizer.user is None:
            return {"panels": []}
        cells = [self._cells(labels, degree, regularizer) for degree in self._degrees]
        return {"panels": [_panel(self._problem.picture(each, 0), each) for each in cells]}


def _panel(picture: Picture, cells: Cells) -> dict[str, Any]:
    """Heights are whole thousandths of the frame, which is all that a screen can show."""
    low, high = frame(picture)

    def heights(values: Floats) -> Any:
        return (
            np.nan_to_num(1000 * (values - low) / (high - low))
            .clip(-9999, 9999)
            .round()
            .astype(int)
            .tolist()
        )

    def points(rows: Floats) -> dict[str, Any]:
        rows = rows[:, :: -(-rows.shape[1] // 1000) or 1]
        return {"x": rounded(rows[0], 9), "y": heights(rows[1])}

    return {
        "frame": [low, high],
        "points": points(picture.points),
        "heldOut": points(picture.held_out),
        "along": rounded(picture.along, 9),
        "target": points(picture.target),
        "fits": heights(picture.fits),
        "ein": rounded(picture.ein),
        "penalty": rounded(cells.lam / cells.n * picture.omega),
    }


def rounded(values: Floats, digits: int = 6) -> list[float | None]:
    return [float(f"{v:.{digits}g}") if math.isfinite(v) else None for v in values.tolist()]
