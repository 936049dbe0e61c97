"""The optimal λ of each curve, with an interval that covers Monte Carlo and grid error."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.polynomial import polynomial

from sweep.arrays import Bools, Floats, Ints

from .estimates import T_95, Estimates, estimates, named, piecewise, standard_error
from .selection import require, with_rising_lam


class Optima(NamedTuple):
    lam_opt: Floats
    lam_low: Floats
    lam_high: Floats
    eout: Floats
    grid_error: Floats  # of eout
    deviations: Floats  # of eout, by batch
    at_edge: Bools
    reliable: Bools


def optimal_lambda(ds: xr.Dataset) -> xr.Dataset:
    """The λ of least expected Eout on each curve, and the Eout there.

    `lam_opt` is refined between grid points, and `lam_low` to `lam_high` is a 95% interval.
    `eout_se` includes the error of that refinement. `at_edge` is true where the optimum may lie
    beyond the grid, and `reliable` is false where a cell that it rests on is unreliable.
    """
    require(ds, "lam")

    def query(piece: xr.Dataset, dims: list[str]) -> dict[str, Any]:
        found = optima(piece, dims)._asdict()
        se = np.hypot(standard_error(found.pop("deviations")), found.pop("grid_error"))
        return found | {"eout_se": se}

    return named(
        piecewise(ds, ["lam"], query),
        lam_opt="optimal λ",
        lam_low="lower end of the 95% interval for λ",
        lam_high="upper end of the 95% interval for λ",
        eout="expected Eout at the optimal λ",
        eout_se="standard error of that Eout",
        at_edge="the optimum may lie beyond the grid",
        reliable="every cell that the optimum rests on is reliable",
    )


def optima(ds: xr.Dataset, dims: list[str]) -> Optima:
    """The optima of a selection small enough to load, shaped by `dims`."""
    ds = with_rising_lam(ds)
    loaded, shape = estimates(ds, [*dims, "lam"]), tuple(ds.sizes[dim] for dim in dims)
    curves = Estimates._make(part.reshape(-1, *part.shape[len(dims) :]) for part in loaded)
    with np.errstate(all="ignore"):
        found = _minimize(ds.lam.values, curves)
    return Optima._make(part.reshape(shape + part.shape[1:]) for part in found)


def _minimize(lam: Floats, curves: Estimates) -> Optima:
    """Minimize curves shaped (curve, λ)."""
    eout, deviations, reliable = curves
    each, last, finite = np.arange(len(eout)), len(lam) - 1, np.isfinite(eout)
    best = np.where(finite, eout, np.inf).argmin(axis=1)
    before, after = np.maximum(best - 1, 0), np.minimum(best + 1, last)
    below = np.r_[0.0, lam[:-1]]
    above = np.r_[lam[1:], np.inf]
    found = Optima(
        lam[best],
        below[best],
        above[best],
        eout[each, best],
        np.zeros(len(eout)),
        deviations[each, best],
        at_edge=np.zeros(len(eout), bool),
        reliable=reliable[each, best]
        & (reliable | ~finite)[each[:, None], np.c_[before, after]].all(axis=1),
    )
    inner = (best > 0) & (best < last) & finite[each, before] & finite[each, after]
    inner &= (found.eout > 0) & (eout[each, after] > found.eout)
    _refine(lam, curves, best, np.flatnonzero(inner), found)

    # A flat curve, or a second minimum, widens the interval to every point that might be best.
    rivals = _rivals(curves, best)
    rivals[each, best] = False
    rivals[each, before] &= found.lam_low <= below[best]
    rivals[each, after] &= found.lam_high >= above[best]
    low = np.minimum(found.lam_low, np.where(rivals, below, np.inf).min(axis=1))
    high = np.maximum(found.lam_high, np.where(rivals, above, 0.0).max(axis=1))
    smallest = lam[finite.argmax(axis=1)]
    at_edge = (found.lam_opt > 0) & ((low < smallest) | (high > lam[-1]))
    found = found._replace(lam_low=low, lam_high=high, at_edge=at_edge)
    for part in found:
        part[~finite.any(axis=1)] = False if part.dtype == bool else np.nan
    return found


def _rivals(curves: Estimates, best: Ints) -> Bools:
    """The grid points that are not clearly worse than the best, by a paired t test.

    A heavy tail can fail that test while losing in every single batch, which is clear enough.
    """
    each = np.arange(len(best))
    least = curves.eout[each, best, None]
    excess = curves.eout - least * (1 + 1e-12)
    paired = curves.deviations - curves.deviations[each, best, None]
    return (excess <= T_95 * standard_error(paired)) & (excess + paired.min(axis=2) <= 0)


def _refine(lam: Floats, curves: Estimates, best: Ints, inner: Ints, found: Optima) -> None:
    """Move the `inner` optima between grid points, in place.

    log Eout is interpolated in log λ through the best point and up to two on each side. The grid
    error is how far the answer moves when an outer point is left out.
    """
    places = best[inner, None] + np.arange(-2, 3)
    usable = (places >= 0) & (places < len(lam))
    places = places.clip(0, len(lam) - 1)
    cells = inner[:, None], places
    usable[:, [0, 4]] &= curves.reliable[cells][:, [0, 4]]
    usable[:, 0] &= lam[places[:, 0]] > 0
    shift = np.where(lam[places[:, 1]] == 0, lam[places[:, 2]], 0.0)  # makes room for λ = 0
    knots = np.log(lam[places] + shift[:, None])
    heights = np.where(usable, np.log(curves.eout[cells] / found.eout[inner, None]), 0.0)
    relative = np.where(
        usable[..., None], curves.deviations[cells] / curves.eout[cells][..., None], 0.0
    )

    at, weights = _lowest(knots, heights, usable)
    height, _, curvature = np.einsum("dck,ck->dc", weights, heights)
    rougher = [_lowest(knots, heights, usable & (np.arange(5) != outer)) for outer in (0, 4)]
    moved = np.max([abs(other - at) for other, _ in rougher], axis=0)
    raised = np.max([abs((w[0] * heights).sum(axis=1) - height) for _, w in rougher], axis=0)
    # With fewer than five points there is no such check, so the whole bracket is in doubt.
    checked, bracket = usable.all(axis=1), knots[:, 3] - knots[:, 1]
    # The check can also vanish by chance, so allow for a quartic's own error, which goes as h⁴.
    moved = np.where(checked, moved + 3e-3 * bracket**4, np.inf)
    raised = np.where(checked, raised, np.maximum(raised, abs(height)))
    noise = standard_error(np.einsum("ck,ckb->cb", weights[1], relative)) / abs(curvature)
    reach = T_95 * noise + 2 * moved

    eout = found.eout[inner] * np.exp(height)
    found.lam_opt[inner] = np.maximum(np.exp(at) - shift, 0.0)
    # Past the neighbours the polynomial says nothing, and the grid points speak for themselves.
    found.lam_low[inner] = np.fmax(np.exp(at - reach) - shift, found.lam_low[inner])
    found.lam_high[inner] = np.fmin(np.exp(at + reach) - shift, found.lam_high[inner])
    found.eout[inner], found.grid_error[inner] = eout, eout * raised
    found.deviations[inner] = eout[:, None] * np.einsum("ck,ckb->cb", weights[0], relative)


def _lowest(knots: Floats, heights: Floats, usable: Bools) -> tuple[Floats, Floats]:
    """Minimize, between knots 1 and 3, the polynomial through the usable of five knots.

    Returns the place, and the weights that give the value, slope and curvature there.
    """
    centre, unit = knots[:, 2], (knots[:, 3] - knots[:, 1]) / 2
    u = (knots - centre[:, None]) / unit[:, None]
    lagrange = np.zeros((5, *knots.shape))  # (power, curve, knot)
    lagrange[0] = usable
    for other in range(5):
        factor = usable[:, other, None] & (np.arange(5) != other) & usable
        product = (np.roll(lagrange, 1, axis=0) - u[:, other, None] * lagrange) / (
            u - u[:, other, None]
        )
        lagrange = np.where(factor, product, lagrange)
    slope = polynomial.polyder((lagrange * heights).sum(axis=2))
    # Knot 2 is the lowest of the three, so a minimum lies on the side that it slopes down to.
    start, end = np.zeros(len(u)), np.where(slope[0] < 0, u[:, 3], u[:, 1])
    for _ in range(36):
        middle = (start + end) / 2
        falling = polynomial.polyval(middle, slope, tensor=False) * end < 0
        start, end = np.where(falling, middle, start), np.where(falling, end, middle)
    weights = [
        polynomial.polyval(start[:, None], polynomial.polyder(lagrange, d), tensor=False)
        / unit[:, None] ** d
        for d in range(3)
    ]
    return centre + unit * start, np.array(weights)
