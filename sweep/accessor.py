"""`ds.sweep`: the queries and pictures, as methods of any selection of a cube."""

import os
from typing import TYPE_CHECKING

import xarray as xr

from sweep import analysis

if TYPE_CHECKING:
    from sweep.plots import Plots


@xr.register_dataset_accessor("sweep")
class Accessor:
    def __init__(self, ds: xr.Dataset) -> None:
        self._ds = ds

    def optimal_lambda(self) -> xr.Dataset:
        """The λ of least expected Eout on each curve, with a 95% interval, and the Eout there."""
        return analysis.optimal_lambda(self._ds)

    def compare(self, a: str, b: str) -> xr.Dataset:
        """Eout of regularizer `a` minus that of `b`, each at its own optimal λ, and the winner."""
        return analysis.compare(self._ds, a, b)

    def overfit_measure(self, high: int = 10, low: int = 2) -> xr.Dataset:
        """Eout at degree `high` minus Eout at degree `low`, at each λ."""
        return analysis.overfit_measure(self._ds, high, low)

    def deterministic_noise(self) -> xr.DataArray:
        """The expected energy of the target's orders that the degree cannot fit."""
        return analysis.deterministic_noise(self._ds)

    def replay(self, trials: int = 1000, **cell: object) -> xr.Dataset:
        """Recompute single trials of a cell: data, target, weights, and realized Ein and Eout.

        Give a label for each axis that has several. `lam` may be any value or list, and defaults
        to the cube's own. For a regularizer of your own, give the object as `regularizer`.
        """
        return analysis.replay(self._ds, trials, **cell)

    @property
    def plot(self) -> "Plots":
        """Figures: `curves()`, `surface()` and `fits()`."""
        from sweep.plots import Plots

        return Plots(self._ds)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the λ explorer, as one HTML file that works offline."""
        from sweep.plots import report

        report.write(self._ds, path)
