"""The best setting over several dimensions, and every setting that may be the best."""

import math
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from sweep.arrays import Bools, Floats, Ints
from sweep.errors import InputError, unknown
from sweep.trials import BATCHES

from .curves import with_lam_axis
from .estimates import named, regions, standard_error
from .optimum import Optima, loses_in_every_batch, optima
from .selection import axes

_RISK = 0.05  # The chance that any truly best setting is left out.
_CELLS_AT_ONCE = 2**18
# Settings are tested against this many of the most promising, so that time grows only in
# proportion to their number. Leaving out the other tests can only keep more contenders.
_MOST_CHALLENGERS = 32


def best(ds: xr.Dataset, *dims: str) -> xr.Dataset:
    """The setting of `dims` and λ with the least expected Eout, and its contenders.

    A setting is one combination of labels along `dims`, at its own optimal λ. The settings that
    share their labels along the other dimensions form a contest.
    """
    ds = with_lam_axis(ds)
    over = _contested(ds, dims)
    kept = [dim for dim in axes(ds) if dim not in (*over, "lam")]
    # Sorted labels break exact ties in the same way, whatever the order of the selection.
    ranks = [ds[dim].values.argsort(kind="stable").argsort() for dim in over]
    tie_order = np.ravel(np.ravel_multi_index(np.ix_(*ranks), _shape(ds, over)) if over else 0)

    results: dict[str, Any] = {}
    contests_at_once = _CELLS_AT_ONCE // (len(tie_order) * ds.sizes["lam"])
    for region in regions(_shape(ds, kept), contests_at_once):
        piece = ds.isel(dict(zip(kept, region, strict=True)))
        for name, values in _judge(_settings(piece, kept, over), tie_order).items():
            own_shape = _shape(ds, over) if name == "contender" else ()
            if name not in results:
                results[name] = np.empty(_shape(ds, kept) + own_shape, values.dtype)
            results[name][(*region, ...)] = values.reshape(_shape(piece, kept) + own_shape)
    return _labelled(results, ds, kept, over)


def _contested(ds: xr.Dataset, dims: tuple[str, ...]) -> list[str]:
    """The named dimensions in the cube's order. λ is always contested, so it is left out."""
    for dim in dims:
        if not isinstance(dim, str):
            raise InputError(f"give each dimension as a name of its own, not {dim!r}")
        if dim not in axes(ds):
            raise InputError(unknown("axis", dim, axes(ds)))
    if not ds.eout_batch.size:
        raise InputError("the selection is empty")
    return [dim for dim in axes(ds) if dim in dims and dim != "lam"]


def _shape(ds: xr.Dataset, dims: list[str]) -> tuple[int, ...]:
    return tuple(ds.sizes[dim] for dim in dims)


def _settings(ds: xr.Dataset, kept: list[str], over: list[str]) -> Optima:
    """The optima shaped (contest, setting). Even one contest's curves are read in pieces."""
    dims, fields = [*kept, *over], list[Any]()
    shape = _shape(ds, dims)
    for region in regions(shape, _CELLS_AT_ONCE // ds.sizes["lam"]):
        found = optima(ds.isel(dict(zip(dims, region, strict=True))), dims)
        fields = fields or [np.empty(shape + part.shape[len(dims) :], part.dtype) for part in found]
        for field, part in zip(fields, found, strict=True):
            field[(*region, ...)] = part
    flat = math.prod(_shape(ds, kept)), math.prod(_shape(ds, over))
    return Optima._make(field.reshape(flat + field.shape[len(dims) :]) for field in fields)


def _judge(settings: Optima, tie_order: Ints) -> dict[str, Any]:
    """The leader and the contenders of each contest."""
    eout = np.where(np.isnan(settings.eout), np.inf, settings.eout)
    tied = eout <= eout.min(axis=1, keepdims=True) * (1 + 1e-12)  # to rounding
    place = np.where(tied, tie_order, len(tie_order)).argmin(axis=1)
    leader = Optima._make(field[np.arange(len(place)), place] for field in settings)
    with np.errstate(all="ignore"):
        contender = _contenders(settings) | settings.unfinished
    return {
        "place": place,
        "lam_opt": leader.lam_opt,
        "eout": leader.eout,
        "eout_se": leader.eout_se,
        "contender": contender,
        "decided": (contender.sum(axis=1) == 1) & leader.conclusive,
        "reliable": leader.reliable,
        "at_edge": leader.at_edge,
    }


def _contenders(settings: Optima) -> Bools:
    """The finite settings that no other clearly beats, by a step-down Bonferroni test.

    Any number of settings may be tied for best, so the risk is shared among all ordered pairs.
    Each time that some are out, the pairs are fewer, and the rest are tested again.
    """
    evidence, left = _evidence_against(settings), np.isfinite(settings.eout)
    while True:
        count = np.maximum(_count_distinct(settings, left), 2)
        critical = -stdtrit(BATCHES - 1, _RISK / (count * (count - 1)))
        out = left & (evidence > critical[:, None])
        if not out.any():
            return left
        left &= ~out


def _evidence_against(settings: Optima) -> Floats:
    """The largest paired t statistic by which each setting loses to a conclusive one.

    Each setting is given all that its grid can hide, and each challenger none of it. A t test
    does not hold for an unreliable setting, which must lose in every batch instead.
    """
    contests = np.arange(len(settings.eout))
    at_least = settings.eout - settings.grid_below - settings.rounding
    at_most = settings.eout + settings.grid_above + settings.rounding
    at_most[~settings.conclusive] = np.inf
    evidence = np.zeros(at_least.shape)
    for challenger in at_most.argsort(axis=1)[:, :_MOST_CHALLENGERS].T:
        excess = at_least - at_most[contests, challenger, None]
        paired = settings.deviations - settings.deviations[contests, challenger, None]
        t = excess / standard_error(paired)
        if not settings.reliable.all():
            clear = np.where(loses_in_every_batch(excess, paired), np.inf, 0.0)
            t = np.where(settings.reliable, t, clear)
        evidence = np.fmax(evidence, t)
    return evidence


def _count_distinct(settings: Optima, among: Bools) -> Ints:
    """Count copies of one setting once, such as ridge at each value of a parameter it lacks."""
    fingerprint = settings.eout + standard_error(settings.deviations)
    rising = np.sort(np.where(among, fingerprint, np.nan), axis=1)
    return 1 + (np.diff(rising) > 0).sum(axis=1)


def _labelled(
    results: dict[str, Any], ds: xr.Dataset, kept: list[str], over: list[str]
) -> xr.Dataset:
    """The results as a Dataset, with the leader's place turned into its labels."""
    place, found = results.pop("place"), ~np.isnan(results["eout"])
    for dim, index in zip(over, np.unravel_index(place, _shape(ds, over) or 1), strict=False):
        labels = np.asarray(ds[dim].values[index])
        if labels.dtype.kind not in "iuf":
            labels = np.where(found, labels.astype(object), np.array(None))
        elif not found.all():
            labels = np.where(found, labels, np.nan)
        results[f"best_{dim}"] = labels
    variables = {
        name: ([*kept, *over] if name == "contender" else kept, values)
        for name, values in results.items()
    }
    coords = {
        name: coord.variable
        for name, coord in ds.coords.items()
        if set(coord.dims) <= {*kept, *over} and name != "holdout"
    }
    return named(
        xr.Dataset(variables, coords).transpose(*(dim for dim in axes(ds) if dim != "lam")),
        **{f"best_{dim}": f"{dim} of the setting of least Eout" for dim in over},
        lam_opt="optimal λ of that setting",
        eout="expected Eout of that setting",
        eout_se="standard error of that Eout",
        contender="the setting may be the best, at 95% for all together",
        decided="only one setting may be the best",
        reliable="every cell that the best setting's optimum rests on is reliable",
        at_edge="the best setting's optimum may lie beyond the grid",
    )
