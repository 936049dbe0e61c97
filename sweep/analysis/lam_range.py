"""Which way a grid of λ must grow to hold every optimum."""

import math
from typing import Any

import numpy as np
import xarray as xr

from sweep.spec import LAM_PER_DECADE, lam_between

from .curves import load_curves
from .optimum import optima
from .paths import ignores_lam
from .pieces import joined
from .selection import axes

_LEAST_DECADE, _MOST_DECADE = -40, 80  # past these, λ has no effect at any scale that a spec allows
_NO_GAIN = 1e-3  # Below a λ that changes Eout by this share against λ = 0, nothing is to be found.


def wider_lam(ds: xr.Dataset) -> list[float] | None:
    """The cube's λ with more at each end where an optimum may lie beyond, or None if none does."""
    found, lam = joined(ds, axes(ds, but=["lam"]), _open_ends), ds.lam.values
    positive = lam[lam > 0] if lam[-1] else np.ones(1)
    low, high = math.log10(positive[0]), math.log10(positive[-1])
    reach = max((high - low) / 2, 1)  # so that a far optimum is reached in a few steps
    added = []
    if found["below"].any():
        added += [0.0, *lam_between(max(low - reach, _LEAST_DECADE), low - 0.5 / LAM_PER_DECADE)]
    if found["above"].any():
        added += lam_between(high + 0.5 / LAM_PER_DECADE, min(high + reach, _MOST_DECADE))
    wider = sorted({*lam.tolist(), *added})
    return wider if len(wider) > len(lam) else None


def _open_ends(piece: xr.Dataset) -> dict[str, Any]:
    dims = axes(piece, but=["lam"])
    found, lam = optima(piece, dims), piece.lam.values
    first = int(lam[0] == 0 and len(lam) > 1)
    below = found.lam_low < lam[first]
    if first:
        at_zero, beside = load_curves(piece, dims).eout[:, :2].T.reshape(2, *below.shape)
        with np.errstate(invalid="ignore"):
            below &= ~(abs(beside - at_zero) <= _NO_GAIN * beside) & (at_zero > 0)
    is_lone = len(lam) == 1
    return {"below": below | is_lone, "above": found.at_edge & np.isinf(found.lam_high) | is_lone}


def rules_at_largest_lam(ds: xr.Dataset) -> list[str]:
    """A note on each rule that always took the largest λ, as gcv does where it is undefined."""
    if "rule_lam" not in ds or ds.sizes.get("lam", 1) == 1:
        return []
    is_largest = ds.rule_lam >= ds.lam.max() * (1 - 1e-9)  # It is a mean, and so is rounded.
    is_largest = is_largest & ~ignores_lam(ds)
    counts = is_largest.sum([dim for dim in is_largest.dims if dim != "rule"])
    curves = is_largest.size // counts.size
    return [
        f"rule {rule!r} took no λ above 0 but the largest in {count:,} of {curves:,} curves, "
        "so the grid chose for it there; add larger values of lam"
        for rule, count in zip(ds.rule.values.tolist(), counts.values.tolist(), strict=True)
        if count
    ]
