"""Curves of Eout against λ, loaded as plain arrays and rid of rounding noise."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from sweep.arrays import Bools, Floats, Ints
from sweep.averaging.variables import RULE

from .estimates import estimates
from .failures import failed
from .objective import Objective, costs
from .paths import ignores_lam, lacks
from .selection import axes, broadcast, shape_of, with_rising_lam

ROUNDING_NOISE = 1e-20
"""A squared error below this share of the data's own scale is 0: the fit has ten right digits."""

_SAME_COST = 1e-12  # Within this share of their size, two values of a metric differ by rounding.
_EXACT_FIT = 1e-26  # An Ein this small beside the squared weights has 13 right digits.


class Curves(NamedTuple):
    """`lam` rises, and every other field is shaped (curve, λ, ...)."""

    lam: Floats
    eout: Floats
    deviations: Floats  # see `standard_error`
    reliable: Bools
    failed: Floats  # the share of the trials
    ein: Floats  # NaN if the selection has dropped it
    omega: Floats  # the same
    scale: Floats  # (curve,): the size of Eout in this curve's units, to judge rounding by
    has_lam: Bools  # (curve,): false where the method has none, so that its cells are copies
    ignores_lam: Bools  # (curve,): it has one, but every λ gives the same fit
    origin: Floats  # (curve,): what `eout` is measured from. Only a metric's is not 0.

    def take(self, rows: Ints) -> "Curves":
        """Only these curves."""
        return Curves._make([self.lam, *(field[rows] for field in self[1:])])


def load_curves(ds: xr.Dataset, dims: list[str]) -> Curves:
    """One curve for each combination of `dims`, in row-major order."""
    ds = with_rising_lam(ds)
    curves, objective = _stored(ds, dims, ds.lam.values.astype(float)), Objective.of(ds)
    return _above_zero(curves, objective) if objective.metric else _without_noise(curves)


def load_choices(ds: xr.Dataset, dims: list[str]) -> Curves:
    """What the rules choose, as curves of one cell. `dims` includes `rule`."""
    choices, objective = _stored(ds, dims, np.array([np.nan]), RULE), Objective.of(ds)
    if objective.metric:
        return _above_zero(choices, objective)

    # A choice has the scale of the curves that it was made from.
    of_curves = axes(ds, but=["lam"])
    scales = load_curves(ds, of_curves).scale.reshape(shape_of(ds, of_curves))
    largest = xr.DataArray(scales, dims=of_curves).max(axes(ds, but=["lam", *dims]))
    return _without_noise(choices._replace(scale=broadcast(ds, largest, dims).ravel()))


def _stored(ds: xr.Dataset, dims: list[str], lam: Floats, prefix: str = "") -> Curves:
    """The curves as the cube has them. The `prefix` is that of the rules, which have no λ."""
    order, shape = dims if prefix else [*dims, "lam"], (-1, len(lam))
    loaded = (costs if Objective.of(ds).metric else estimates)(ds, order, prefix)
    eout, reliable = loaded.eout.reshape(shape), loaded.reliable.reshape(shape)

    def optional(name: str) -> Floats:
        if name not in ds or set(ds.variables[name].dims) != set(order):
            return np.full(eout.shape, np.nan)
        return ds.variables[name].transpose(*order).values.reshape(shape)

    ein, omega = optional("ein"), optional("omega")
    return Curves(
        lam=lam,
        eout=eout,
        deviations=loaded.deviations.reshape(*eout.shape, -1),
        reliable=reliable,
        failed=broadcast(ds, failed(ds, prefix), order).reshape(shape),
        ein=ein,
        omega=omega,
        scale=_scale(eout, reliable, ein, omega),
        has_lam=~broadcast(ds, lacks(ds, "lam"), dims).ravel(),
        ignores_lam=broadcast(ds, ignores_lam(ds), dims).ravel(),
        origin=np.zeros(len(eout)),
    )


def _above_zero(curves: Curves, objective: Objective) -> Curves:
    """A metric's costs, measured from the least that they could be, as Eout is.

    That is the metric's ideal. With none, a curve is taken to dip under its best cell by no more
    than its own size. One that stays flat while the weights shrink does not depend on λ.
    """
    assert objective.metric
    cost, ideal = curves.eout, objective.metric.ideal
    least = np.fmin.reduce(np.where(np.isfinite(cost), cost, np.nan), axis=1)
    highest = np.fmax(np.fmax.reduce(np.where(curves.reliable, cost, np.nan), axis=1), least)
    scale = np.maximum(abs(least), abs(highest))
    origin = (
        least - np.maximum(scale, highest - least)
        if ideal is None
        else np.minimum(objective.sign * ideal, least)
    )
    is_flat = (abs(cost - least[:, None]) <= _SAME_COST * scale[:, None]).all(axis=1)
    is_shrunk = curves.omega[:, -1] < curves.omega[:, 0] / 2
    origin = np.nan_to_num(np.where(is_flat & is_shrunk, least, origin))
    height = cost - origin[:, None]
    height[height <= _SAME_COST * scale[:, None]] = 0.0
    no_ein = np.full(cost.shape, np.nan)  # It bounds Eout alone.
    return curves._replace(eout=height, ein=no_ein, scale=scale, origin=origin)


def _without_noise(curves: Curves) -> Curves:
    noise = curves.eout <= ROUNDING_NOISE * curves.scale[:, None]
    return curves._replace(
        eout=np.where(noise, 0.0, curves.eout),
        deviations=np.where(noise[..., None], 0.0, curves.deviations),
    )


def _scale(eout: Floats, reliable: Bools, ein: Floats, omega: Floats) -> Floats:
    """The largest reliable Eout of each curve, or the size of its weights where they fit exactly.

    The weights matter where every cell is rounding noise. Ω has the units of y or of y², by the
    penalty, so the smaller of Ω and Ω² never overstates the size of y².
    """
    largest = np.where(reliable & np.isfinite(eout), eout, 0.0).max(axis=1)
    size = omega * np.minimum(omega, 1.0)
    exact = np.isfinite(size) & (ein <= _EXACT_FIT * size) & (eout <= ROUNDING_NOISE * size)
    return np.maximum(largest, np.where(exact, size, 0.0).max(axis=1))
