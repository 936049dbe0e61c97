"""The best setting in the forms that summaries, figures and the page need. All rest on `best`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from sweep.schema import Role

from .contenders import best, compared_in
from .failures import ranked
from .optimum import curve_optima, is_conclusive
from .paths import parameter_paths, parameters
from .records import declared
from .selection import axes, axis_with
from .tuning import Tuning, without_rules


class Winners(NamedTuple):
    """Which of some rivals wins, with each at its best parameters."""

    found: xr.Dataset  # from `best`, over the rivals and the parameters
    rivals: list[str]
    is_clear: xr.DataArray  # One rival is left, though its best parameters may still be open.
    unfinished: xr.DataArray  # Some rival does not have all its trials yet.
    tuning: Tuning

    @classmethod
    def of(cls, ds: xr.Dataset, rivals: Sequence[str]) -> "Winners":
        tuning = Tuning.of(ds, over=rivals)
        found = best(ds, *rivals, *parameters(ds))
        searched = [axis for axis in parameters(ds) if axis in found.dims and axis not in rivals]
        left = found.contender.any(searched)
        is_clear = (left.sum(list(rivals)) == 1) & is_conclusive(found)
        waiting = unfinished(ds)
        waiting = waiting.any([dim for dim in waiting.dims if dim not in found.eout.dims])
        return cls(found, list(rivals), is_clear, waiting, tuning)

    @property
    def compared(self) -> list[str]:
        """The rivals' axes, and the parameters that were searched with them."""
        return compared_in(self.found)

    def settings(self) -> xr.Dataset:
        """Every setting's own result, beside the verdict on it."""
        ds, rules = self.tuning.ds, self.tuning.rules
        own = best(ds, rule=rules) if rules else curve_optima(ds)
        return own.assign(contender=self.found.contender, decided=self.found.decided)

    def at(self, places: Mapping[str, Any]) -> "Winners":
        return self._replace(
            found=self.found.isel(places),
            is_clear=self.is_clear.isel(places),
            unfinished=self.unfinished.isel(places, missing_dims="ignore"),
        )


def usual_rivals(ds: xr.Dataset) -> list[str]:
    """What a cube's user chooses between: the methods and the sizes of model, or else a path."""
    candidates = "regularizer", axis_with(ds, Role.COMPLEXITY)
    rivals = [axis for axis in candidates if axis in axes(ds) and ds.sizes[axis] > 1]
    return rivals or parameter_paths(ds)


def unfinished(ds: xr.Dataset) -> xr.DataArray:
    """The curves that the run has yet to finish. One that runs to a precision may stop early."""
    spec = declared(ds)
    goal = spec.trials if spec and not spec.precision else 1
    return (ds.trials < goal).compute()


def places_of_best(ds: xr.Dataset, dims: Sequence[str]) -> dict[str, xr.DataArray]:
    """Where the best setting lies along each of `dims`. The first place stands in for none."""
    found, places = best(ds, *dims), {}
    for dim in dims:
        if f"best_{dim}" in found:
            labels = found[f"best_{dim}"]
            index = pd.Index(ds[dim].values).get_indexer(labels.values.ravel())
            places[dim] = xr.DataArray(index.clip(min=0).reshape(labels.shape), dims=labels.dims)
    return places


def at_best(ds: xr.Dataset, dims: Sequence[str]) -> xr.Dataset:
    """The curves of the oracle's best setting of `dims`, which may differ along the other axes."""
    ds = without_rules(ds).compute()
    return ds.isel(places_of_best(ds, dims))


def at_best_cell(ds: xr.Dataset) -> xr.Dataset:
    """Each curve's cell of least Eout, for what cannot be had between the grid's λ."""
    ds = without_rules(ds).compute()
    return ds.isel(ranked(ds, ds.eout, "lam").argmin(["lam"]))
