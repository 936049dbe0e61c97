"""Curves of Eout against λ, loaded as plain arrays and rid of rounding noise."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from sweep.arrays import Bools, Floats, Ints
from sweep.averaging.variables import RULE

from .estimates import estimates
from .failures import failed
from .paths import lacks
from .selection import axes, with_rising_lam

ROUNDING_NOISE = 1e-20
"""A squared error below this share of the data's own scale is 0: the fit has ten right digits."""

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

    def take(self, rows: Ints) -> "Curves":
        """Only these curves."""
        return Curves._make([self.lam, *(field[rows] for field in self[1:])])


def with_lam_axis(ds: xr.Dataset) -> xr.Dataset:
    """Treat a selection at one λ, or with none, as a cube of one λ whose label is NaN."""
    if "lam" in axes(ds):
        return ds
    return ds.drop_vars("lam", errors="ignore").expand_dims(lam=[np.nan])


def load_curves(ds: xr.Dataset, dims: list[str]) -> Curves:
    """One curve for each combination of `dims`, in row-major order."""
    ds = with_rising_lam(ds)
    order, shape = [*dims, "lam"], (-1, ds.sizes["lam"])
    loaded = estimates(ds, order)
    eout, reliable = loaded.eout.reshape(shape), loaded.reliable.reshape(shape)
    deviations = loaded.deviations.reshape(*eout.shape, -1)

    def optional(name: str) -> Floats:
        if name not in ds or set(ds[name].dims) != set(order):
            return np.full(eout.shape, np.nan)
        return ds[name].transpose(*order).values.reshape(shape)

    ein, omega = optional("ein"), optional("omega")
    scale = _scale(eout, reliable, ein, omega)
    lam = ds.lam.values.astype(float)
    lacking = lacks(ds, "lam").variable.set_dims({dim: ds.sizes[dim] for dim in dims})
    has_lam = ~lacking.values.ravel()
    share = _failed(ds, order).reshape(shape)
    return _without_noise(
        Curves(lam, eout, deviations, reliable, share, ein, omega, scale, has_lam)
    )


def load_choices(ds: xr.Dataset, dims: list[str]) -> Curves:
    """What the rules choose, as curves of one cell. `dims` includes `rule`."""
    loaded = estimates(ds, dims, prefix=RULE)
    eout, reliable = loaded.eout.reshape(-1, 1), loaded.reliable.reshape(-1, 1)
    deviations = loaded.deviations.reshape(*eout.shape, -1)

    # A choice has the scale of the curves that it was made from.
    of_curves = [axis for axis in axes(ds) if axis != "lam"]
    scales = load_curves(ds, of_curves).scale.reshape([ds.sizes[axis] for axis in of_curves])
    largest = xr.Variable(of_curves, scales).max([a for a in of_curves if a not in dims])
    scale = largest.set_dims({dim: ds.sizes[dim] for dim in dims}).values.ravel()

    unknown, no_lam = np.full(eout.shape, np.nan), np.array([np.nan])
    has_lam = np.zeros(len(eout), bool)
    share = _failed(ds, dims, RULE).reshape(-1, 1)
    choices = Curves(no_lam, eout, deviations, reliable, share, unknown, unknown, scale, has_lam)
    return _without_noise(choices)


def _failed(ds: xr.Dataset, dims: list[str], prefix: str = "") -> Floats:
    return failed(ds, prefix).variable.set_dims({dim: ds.sizes[dim] for dim in dims}).values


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
