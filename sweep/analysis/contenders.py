"""The best setting over several dimensions, and every setting that may be the best."""

import math
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from sweep.arrays import Bools, Floats, Ints
from sweep.errors import InputError, unknown
from sweep.trials import BATCHES

from .copies import lacks, original_places
from .estimates import named, regions, standard_error
from .optimum import Optima, loses_in_every_batch
from .selection import axes, require_free
from .tuning import RuleChoice, Tuning, parameters

_RISK = 0.05  # The chance that any truly best setting is left out.
_CELLS_AT_ONCE = 2**18
# Settings are tested against this many of the most promising, so that time grows only in
# proportion to their number. Leaving out the other tests can only keep more contenders.
_MOST_CHALLENGERS = 32

_LONG_NAMES = {
    "lam_opt": "optimal λ of that setting",
    "eout": "expected Eout of that setting",
    "eout_se": "standard error of that Eout",
    "contender": "the setting may be the best, at 95% for all together",
    "decided": "only one setting may be the best",
    "reliable": "every cell that the best setting's Eout rests on is reliable",
    "at_edge": "the best setting's optimum may lie beyond the grid",
}


def best(ds: xr.Dataset, *dims: str, rule: RuleChoice = None) -> xr.Dataset:
    """The setting of `dims` with the least expected Eout, and its contenders.

    A setting is one combination of labels along `dims`, at its own optimal λ or as a rule tunes
    it. The settings that share their labels along the other dimensions form a contest.
    """
    tuning = Tuning.of(ds, rule, over=dims)
    ds, over = tuning.ds, _contested(tuning, dims)
    kept = [dim for dim in tuning.dims if dim not in over]
    long_names = {f"best_{dim}": f"{dim} of the setting of least Eout" for dim in over}
    require_free(ds, long_names | _LONG_NAMES)
    originals, ties = _originals(ds, kept, over), _ties(ds, over)

    results: dict[str, Any] = {}
    cells_a_contest = math.prod(_shape(ds, [*over, *tuning.searched]))
    for region in regions(_shape(ds, kept), _CELLS_AT_ONCE // cells_a_contest):
        piece = ds.isel(dict(zip(kept, region, strict=True)))
        settings = _settings(tuning, piece, kept, over)
        judged = _judge(settings, originals[region].reshape(settings.eout.shape), ties)
        for name, values in judged.items():
            own_shape = _shape(ds, over) if name == "contender" else ()
            if name not in results:
                results[name] = np.empty(_shape(ds, kept) + own_shape, values.dtype)
            results[name][(*region, ...)] = values.reshape(_shape(piece, kept) + own_shape)
    found = _labelled(results, ds, kept, over).transpose(*tuning.dims)
    return tuning.labelled(named(found, **long_names, **_LONG_NAMES))


def leaders(ds: xr.Dataset, kept: list[str], over: list[str]) -> Optima:
    """The optimum of the oracle's best setting in each contest, shaped by `kept`."""
    settings = _settings(Tuning(ds, []), ds, kept, over)
    _, leader = _leader(settings, _ties(ds, over))
    return Optima._make(field.reshape(_shape(ds, kept) + field.shape[1:]) for field in leader)


def _contested(tuning: Tuning, dims: tuple[str, ...]) -> list[str]:
    """The named dimensions in the cube's order, but for those that the tuning itself searches."""
    known = tuning.with_added(axes(tuning.ds))
    for dim in dims:
        if not isinstance(dim, str):
            raise InputError(f"give each dimension as a name of its own, not {dim!r}")
        if dim not in known:
            raise InputError(unknown("axis", dim, known))
    if 0 in _shape(tuning.ds, [*known, "batch"]):
        raise InputError("the selection is empty")
    return [dim for dim in tuning.dims if dim in dims]


def _shape(ds: xr.Dataset, dims: list[str]) -> tuple[int, ...]:
    return tuple(ds.sizes[dim] for dim in dims)


def _ties(ds: xr.Dataset, over: list[str]) -> Ints:
    """The rank of each setting by its labels, which breaks exact ties in any order of selection."""
    ranks = [ds[dim].values.argsort(kind="stable").argsort() for dim in over]
    return np.ravel(np.ravel_multi_index(np.ix_(*ranks), _shape(ds, over)) if over else 0)


def _originals(ds: xr.Dataset, kept: list[str], over: list[str]) -> Ints:
    """For each setting, the number within its contest of the one that it copies, or its own."""
    number = xr.Variable((), 0)
    for dim in over:
        number = number * ds.sizes[dim] + original_places(ds, dim)
    return number.set_dims({dim: ds.sizes[dim] for dim in (*kept, *over)}).values


def _settings(tuning: Tuning, ds: xr.Dataset, kept: list[str], over: list[str]) -> Optima:
    """The outcomes shaped (contest, setting). Even one contest's curves are read in pieces."""
    dims, fields = [*kept, *over], list[Any]()
    shape = _shape(ds, dims)
    for region in regions(shape, _CELLS_AT_ONCE // math.prod(_shape(ds, tuning.searched))):
        found = tuning.outcomes(ds.isel(dict(zip(dims, region, strict=True))), dims)
        fields = fields or [np.empty(shape + part.shape[len(dims) :], part.dtype) for part in found]
        for field, part in zip(fields, found, strict=True):
            field[(*region, ...)] = part
    flat = math.prod(_shape(ds, kept)), math.prod(_shape(ds, over))
    return Optima._make(field.reshape(flat + field.shape[len(dims) :]) for field in fields)


def _judge(settings: Optima, originals: Ints, ties: Ints) -> dict[str, Any]:
    """The leader and the contenders of each contest. Copies sit out, and share their verdict."""
    is_original = originals == np.arange(originals.shape[1])
    settings = settings._replace(eout=np.where(is_original, settings.eout, np.nan))
    place, leader = _leader(settings, ties)
    with np.errstate(all="ignore"):
        contender = _contenders(settings) | (settings.unfinished & is_original)
    return {
        "place": place,
        "lam_opt": leader.lam_opt,
        "eout": leader.eout,
        "eout_se": leader.eout_se,
        "contender": np.take_along_axis(contender, originals, axis=1),
        "decided": (contender.sum(axis=1) == 1) & leader.conclusive,
        "reliable": leader.reliable,
        "at_edge": leader.at_edge,
    }


def _leader(settings: Optima, ties: Ints) -> tuple[Ints, Optima]:
    """The place and the outcome of each contest's setting of least Eout."""
    eout = np.where(np.isnan(settings.eout), np.inf, settings.eout)
    tied = eout <= eout.min(axis=1, keepdims=True) * (1 + 1e-12)  # to rounding
    place = np.where(tied, ties, len(ties)).argmin(axis=1)
    return place, Optima._make(field[np.arange(len(place)), place] for field in settings)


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
    at_most[~settings.conclusive | np.isnan(at_most)] = np.inf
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
    """Count settings that make the same fits once, such as all those that are best at λ = 0."""
    fingerprint = settings.eout + standard_error(settings.deviations)
    rising = np.sort(np.where(among, fingerprint, np.nan), axis=1)
    return 1 + (np.diff(rising) > 0).sum(axis=1)


def _labelled(
    results: dict[str, Any], ds: xr.Dataset, kept: list[str], over: list[str]
) -> xr.Dataset:
    """The results as a Dataset, with the leader's place turned into its labels."""
    place = results.pop("place")
    variables = {
        name: ([*kept, *over] if name == "contender" else kept, values)
        for name, values in results.items()
    }
    indices = np.unravel_index(place, _shape(ds, over) or 1)
    places = {dim: xr.Variable(kept, index) for dim, index in zip(over, indices, strict=False)}
    for dim in over:
        has_label = xr.Variable(kept, ~np.isnan(results["eout"]))
        if dim in parameters(ds):
            has_label = has_label & ~lacks(ds, dim).variable.isel(places, missing_dims="ignore")
        labels = ds[dim].values[places[dim].values]
        variables[f"best_{dim}"] = kept, _masked(labels, has_label.values)
    coords = {
        name: coord.variable
        for name, coord in ds.coords.items()
        if set(coord.dims) <= {*kept, *over} and name != "holdout"
    }
    return xr.Dataset(variables, coords)


def _masked(labels: Any, has_label: Bools) -> Any:
    """The labels, with None for a missing name and NaN for a missing number."""
    labels = np.asarray(labels)
    if labels.dtype.kind not in "iuf":
        return np.where(has_label, labels.astype(object), np.array(None))
    return labels if has_label.all() else np.where(has_label, labels, np.nan)
