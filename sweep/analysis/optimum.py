"""The optimal λ of each curve, with errors that cover both Monte Carlo noise and the grid."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from sweep.arrays import Bools, Floats, Ints
from sweep.tails.error_bars import LARGEST_RELATIVE_ERROR
from sweep.trials import BATCHES, T_95

from .curves import Curves, load_curves
from .estimates import standard_error
from .failures import competing
from .floors import floor_above, floor_below, floors_between
from .interpolation import interpolate
from .paths import having_lam
from .pieces import answer
from .selection import axes, require, shape_of, with_lam_axis

# Two solvers that find the same fit agree to within these shares of Eout and of the curve's scale.
_ROUNDING_OF_EOUT, _ROUNDING_OF_SCALE = 1e-9, 1e-12


class Optima(NamedTuple):
    """One entry for each curve. Where no cell is finite, numbers are NaN and flags are false."""

    lam_opt: Floats
    lam_low: Floats
    lam_high: Floats
    eout: Floats
    deviations: Floats  # of eout; see `standard_error`
    grid_below: Floats  # how far under eout the true minimum can be, for want of grid points
    grid_above: Floats  # and how far over it
    rounding: Floats  # a difference in eout that means nothing
    at_edge: Bools
    reliable: Bools
    failed: Floats  # the share of the best cell's trials
    unfinished: Bools  # the curve has no trials yet

    @property
    def grid_error(self) -> Floats:
        """The grid's share of the standard error: a 95% interval reaches all that it can hide."""
        return np.maximum(self.grid_below, self.grid_above) / 2

    @property
    def eout_se(self) -> Floats:
        return np.hypot(standard_error(self.deviations), self.grid_error)

    @property
    def conclusive(self) -> Bools:
        return is_conclusive(self)

    def reshaped(self, shape: tuple[int, ...]) -> "Optima":
        """The same, with the curves in this shape."""
        return Optima._make(field.reshape(shape + field.shape[self.eout.ndim :]) for field in self)


def is_conclusive(found: Optima | xr.Dataset) -> Any:
    """Whether a verdict may rest on each optimum."""
    return found.reliable & ~found.at_edge


def optimal_lambda(ds: xr.Dataset) -> xr.Dataset:
    """The λ of least expected Eout on each curve. The accessor describes the answer."""
    having_lam(ds, "optimal_lambda")
    require(ds, "lam")
    return curve_optima(ds)


def curve_optima(ds: xr.Dataset) -> xr.Dataset:
    """`optimal_lambda` for any selection. Where there is no λ to choose, it is of single cells."""
    ds = with_lam_axis(ds)
    long_names = {
        "lam_opt": "optimal λ",
        "lam_low": "lower end of the 95% interval for λ",
        "lam_high": "upper end of the 95% interval for λ",
        "eout": "expected Eout at the optimal λ" if ds.sizes["lam"] > 1 else "expected Eout",
        "eout_se": "standard error of that Eout",
        "at_edge": "the optimum may lie beyond the grid",
        "reliable": "every cell that the optimum rests on is reliable",
    }
    dims = axes(ds, but=["lam"])

    def query(piece: xr.Dataset) -> dict[str, Any]:
        found = optima(piece, dims)
        return {name: getattr(found, name) for name in long_names}

    return answer(ds, dims, query, long_names)


def optima(
    ds: xr.Dataset, dims: list[str], load: Callable[[xr.Dataset, list[str]], Curves] = load_curves
) -> Optima:
    """The optima of a selection small enough to load, shaped by `dims`."""
    with np.errstate(all="ignore"):
        found = _minimize(load(ds, dims))
    return found.reshaped(shape_of(ds, dims))


def loses_in_every_batch(excess: Floats, deviations: Floats) -> Bools:
    """Whether a difference is positive in each batch by itself.

    A heavy tail can fail a t test while losing every time, which is clear enough. A table's own
    error, in the columns after the batches, is common to all batches, so it must be cleared too.
    """
    least = excess + deviations[..., :BATCHES].min(axis=-1)
    return least > T_95 * standard_error(deviations[..., BATCHES:-1])


def _minimize(curves: Curves) -> Optima:
    if curves.failed.any():
        curves = curves._replace(eout=competing(curves.eout, curves.failed))
    finite = np.isfinite(curves.eout)
    best = np.where(finite, curves.eout, np.inf).argmin(axis=1)
    found = _at_grid_point(curves, best)
    found.lam_opt[:] = found.lam_low[:] = found.lam_high[:] = np.nan
    if len(curves.lam) > 1:
        flat = curves.ignores_lam
        found.lam_opt[flat], found.lam_low[flat], found.lam_high[flat] = curves.lam[0], 0.0, np.inf
        rows = np.flatnonzero(curves.has_lam & ~flat)
        for field, values in zip(found, _along_lam(curves.take(rows), best[rows]), strict=True):
            field[rows] = values
    found.eout[:] += curves.origin
    empty = ~finite.any(axis=1)
    for field in found:
        field[empty] = False if field.dtype == bool else np.nan
    found.unfinished[:] = empty & np.isnan(curves.eout).any(axis=1)
    return found


def _along_lam(curves: Curves, best: Ints) -> Optima:
    found = _at_grid_point(curves, best)
    _refine(found, curves, best)
    _widen_to_rivals(found, curves, best)
    _look_past_the_ends(found, curves)
    return found


def _neighbours(lam: Floats) -> tuple[Floats, Floats]:
    """The λ below and above each grid point, with 0 and ∞ past the ends."""
    return np.r_[0.0, lam[:-1]], np.r_[lam[1:], np.inf]


def _at_grid_point(curves: Curves, best: Ints) -> Optima:
    """The best cell as it stands. Its neighbours, unless infinite, must be reliable too."""
    each, (below, above) = np.arange(len(best)), _neighbours(curves.lam)
    around = (best[:, None] + [-1, 0, 1]).clip(0, len(curves.lam) - 1)
    trusted = curves.reliable | ~np.isfinite(curves.eout)
    eout = curves.eout[each, best]
    return Optima(
        lam_opt=curves.lam[best],
        lam_low=below[best],
        lam_high=above[best],
        eout=eout,
        deviations=curves.deviations[each, best],
        grid_below=np.zeros(len(best)),
        grid_above=np.zeros(len(best)),
        rounding=_ROUNDING_OF_EOUT * eout + _ROUNDING_OF_SCALE * curves.scale,
        at_edge=np.zeros(len(best), bool),
        reliable=trusted[each[:, None], around].all(axis=1),
        failed=curves.failed[each, best],
        unfinished=np.zeros(len(best), bool),
    )


def _refine(found: Optima, curves: Curves, best: Ints) -> None:
    """Move the optima between grid points where a polynomial fits, and bound the grid's error.

    The true minimum lies between the floor and the best cell. A polynomial that is well checked
    narrows that range to its own error.
    """
    (floor, floor_elsewhere), best_cell = floors_between(curves, best), found.eout.copy()
    found.grid_below[:] = best_cell - floor

    walled = np.pad(curves.eout, [(0, 0), (1, 1)], constant_values=np.nan)
    before, after = (walled[np.arange(len(best)), best + shift] for shift in (0, 2))
    inner = np.flatnonzero(np.isfinite(before + after) & (after > best_cell) & (best_cell > 0))
    minimum = interpolate(curves.take(inner), best[inner])
    floor, best_cell = floor[inner], best_cell[inner]

    found.lam_opt[inner] = minimum.lam
    # Past the neighbours the polynomial says nothing, and the grid points speak for themselves.
    found.lam_low[inner] = np.fmax(minimum.lam_low, found.lam_low[inner])
    found.lam_high[inner] = np.fmin(minimum.lam_high, found.lam_high[inner])
    # Beside a steep wall the polynomial can swing under the floor, and then the cell is nearer.
    plausible = minimum.eout >= floor
    found.eout[inner[plausible]] = minimum.eout[plausible]
    found.deviations[inner[plausible]] = minimum.deviations[plausible]

    eout, error = found.eout[inner], np.where(plausible, minimum.error, np.inf)
    found.grid_below[inner] = np.fmin(error, eout - floor)
    found.grid_above[inner] = np.fmin(error, best_cell - eout)
    found.grid_below[:] = np.maximum(found.grid_below, found.eout - floor_elsewhere)


def _widen_to_rivals(found: Optima, curves: Curves, best: Ints) -> None:
    """A flat curve, or a second minimum, widens λ's interval to every point that might be best."""
    each, (below, above) = np.arange(len(best)), _neighbours(curves.lam)
    excess = curves.eout - curves.eout[each, best, None] * (1 + _ROUNDING_OF_SCALE)
    paired = curves.deviations - curves.deviations[each, best, None]
    rivals = (excess <= T_95 * standard_error(paired)) & ~loses_in_every_batch(excess, paired)
    # A neighbour is no rival if the polynomial's own interval stops short of it.
    rivals[each, best] = False
    rivals[each, np.maximum(best - 1, 0)] &= found.lam_low <= below[best]
    rivals[each, np.minimum(best + 1, len(curves.lam) - 1)] &= found.lam_high >= above[best]
    found.lam_low[:] = np.minimum(found.lam_low, np.where(rivals, below, np.inf).min(axis=1))
    found.lam_high[:] = np.maximum(found.lam_high, np.where(rivals, above, 0.0).max(axis=1))


def _look_past_the_ends(found: Optima, curves: Curves) -> None:
    """Flag the optima that may lie beyond the finite cells, and count what they could gain."""
    each, finite = np.arange(len(found.eout)), np.isfinite(curves.eout)
    first, last = finite.argmax(axis=1), len(curves.lam) - 1 - finite[:, ::-1].argmax(axis=1)
    low_floor, (high_floor, level) = floor_below(curves, first), floor_above(curves, last)

    # A curve that is falling again at its end can have a deeper valley still to come.
    falling = curves.eout[each, last] < curves.eout[each, np.maximum(last - 1, 0)]
    deeper = falling & np.isfinite(curves.ein[each, last]) & (high_floor < found.eout)
    found.lam_high[deeper] = np.inf

    open_below, open_above = found.lam_low < curves.lam[first], found.lam_high > curves.lam[last]
    # A table's own error can make a rival of an end at which all batches see the curve climbing.
    inner = np.minimum(first + 1, last)
    climb = curves.eout[each, first] - curves.eout[each, inner]
    by_batch = (curves.deviations[each, first] - curves.deviations[each, inner])[:, :BATCHES]
    is_far_worse = curves.eout[each, first] > (1 + LARGEST_RELATIVE_ERROR) * found.eout
    open_below &= ~(is_far_worse & (climb + by_batch.min(axis=1) > 0))
    for is_open, floor in (open_below, low_floor), (open_above, high_floor):
        found.grid_below[is_open] = np.maximum(found.grid_below, found.eout - floor)[is_open]
    # Nothing beyond the grid can beat an Eout of 0.
    found.at_edge[:] = (open_below | (open_above & ~level)) & (found.eout > 0)
