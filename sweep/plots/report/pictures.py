"""The fits that the slider moves, packed small."""

import json
import math
import time
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.trials import can_draw
from sweep.arrays import Floats
from sweep.spec import Spec

from ..picture import Picture

_PICTURE_BYTES = 6.5e6
_PICTURE_SECONDS = 20.0


class Pictures:
    """The first trial of a cell at each λ, for each of some models that stand side by side."""

    def __init__(self, spec: Spec, models: list[dict[str, Any]], lam: Floats) -> None:
        self._spec, self._models, self._lam = spec, models, lam
        self.sample: Picture | None = None  # any one of those that were drawn

    def room(self, ds: xr.Dataset) -> int:
        """How many cells' pictures fit in the page, and in a reasonable wait."""
        largest = {str(axis): ds[axis].values[-1] for axis in self._spec.grid}
        sizes, seconds = [], []
        for name in ds.regularizer.values:
            labels = largest | {"regularizer": name}
            sizes.append(len(json.dumps(self.at(labels))))  # This one may also compile.
            started = time.perf_counter()
            self.at(labels)
            seconds.append(time.perf_counter() - started)
        size = 1.2 * max(sizes) + 50 * len(self._models) * len(self._lam)
        return max(int(min(_PICTURE_BYTES / size, _PICTURE_SECONDS / np.mean(seconds))), 1)

    def at(self, labels: dict[str, Any]) -> list[dict[str, Any]]:
        """The panels of a cell, or none if they need a user's code."""
        spec, panels = self._spec, []
        for model in self._models if can_draw(spec, labels["regularizer"]) else ():
            self.sample = Picture.of(spec, spec.curve(labels | model, self._lam), 0)
            panels.append(_panel(self.sample))
        return panels


def _panel(picture: Picture) -> dict[str, Any]:
    """Heights are whole thousandths of the frame, which is all that a screen can show."""
    view, (low, high) = picture.view, picture.frame()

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
        "points": points(view.points),
        "heldOut": points(view.held_out),
        "along": rounded(view.along, 9),
        "target": points(view.target),
        "fits": heights(picture.fits),
        "ein": rounded(picture.ein),
        "penalty": rounded(picture.complexity),
    }


def rounded(values: Floats, digits: int = 6) -> list[float | None]:
    return [float(f"{v:.{digits}g}") if math.isfinite(v) else None for v in values.tolist()]
