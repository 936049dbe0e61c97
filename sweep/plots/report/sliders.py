"""What the page's slider moves along: the path of whichever method is picked."""

import math
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from sweep.analysis import best
from sweep.analysis.selection import show
from sweep.analysis.winners import places_of_best
from sweep.arrays import Floats

from ..choices import place_of_zero, spread

MOST_STOPS = 72


class Slider(NamedTuple):
    """Its stops are values of λ, or else places among another axis's labels, which may be text."""

    axis: str  # "" for a method that has no tuning axis, and so one stop
    symbol: str
    labels: Any  # None for λ
    grid: Floats  # the stops at which the cube has cells
    usual: Floats  # the stops that every scene has

    @classmethod
    def along(cls, ds: xr.Dataset, axis: str) -> "Slider":
        if axis == "lam":
            lam = ds.lam.values
            few = np.union1d(lam, np.r_[0, np.logspace(-4, 2, 13)])
            usual = lam[spread(len(lam), MOST_STOPS)] if len(lam) > 2 else few
            return cls(axis, "λ", None, lam, usual)
        labels = ds[axis].values if axis else np.array([""])
        symbol = ds[axis].attrs.get("symbol", axis) if axis else ""
        places = np.arange(len(labels), dtype=float)
        return cls(axis, symbol, labels, places, places[spread(len(places), MOST_STOPS)])

    def stops(self, *more: float | None) -> Floats:
        known = [stop for stop in more if stop is not None and math.isfinite(stop)]
        return np.union1d(self.usual, known)

    def path(self, stops: Floats) -> dict[str, Any]:
        """The method's labels at some stops, by their axis."""
        labels = stops if self.labels is None else self.labels[stops.astype(int)]
        return {self.axis: labels} if self.axis else {}

    def optima(self, curves: xr.Dataset) -> xr.Dataset:
        """The best of each curve along this path, with the `stop` where it lies."""
        if self.axis in ("lam", ""):
            found = best(curves)
            return found.assign(stop=found.lam_opt)
        found, places = best(curves, self.axis), places_of_best(curves, [self.axis])
        has_optimum = found.eout.notnull() & (len(self.grid) > 1)
        return found.assign(stop=places[self.axis].where(has_optimum))

    def described(self) -> dict[str, Any]:
        """As the page's script needs it."""
        is_lam = self.labels is None
        return {
            "axis": self.axis,
            "symbol": self.symbol,
            "labels": None if is_lam else [show(label) for label in self.labels.tolist()],
            "zero": place_of_zero(self.usual),
            "hasOptimum": len(self.grid) > 1,
        }
