"""The best setting over several dimensions, and every setting that may be the best."""

import math
from typing import Any

import numpy as np
import scipy
import xarray as xr

from sweep.arrays import Bools, Floats, Ints
from sweep.errors import InputError, unknown
from sweep.trials import BATCHES

from .estimates import standard_error
from .failures import competing
from .optimum import Optima, loses_in_every_batch
from .paths import lacks, parameters
from .pieces import coords_along, joined
from .selection import axes, broadcast, require_free, shape_of
from .tuning import RuleChoice, Tuning

_RISK = 0.05  # The chance that any truly best setting is left out.
# Settings are tested against this many of the most promising, so that time grows only in
# proportion to their number. Leaving out the other tests can only keep more contenders.
_MOST_CHALLENGERS = 32
_ORIGINAL = "original setting"  # No axis can have this name.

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
    it. There is one comparison of them for each combination of labels along the other dimensions.
    """
    tuning = Tuning.of(ds, rule, over=dims)
    ds, over = tuning.ds, _compared(tuning, dims)
    kept = [dim for dim in tuning.dims if dim not in over]
    require_free(ds, [*(f"best_{dim}" for dim in over), *_LONG_NAMES])
    ties = _ties(ds, over)

    def query(piece: xr.Dataset) -> dict[str, Any]:
        settings = _settings(tuning, piece, kept, over)
        originals = broadcast(piece, piece[_ORIGINAL], [*kept, *over])
        judged = _judge(settings, originals.reshape(settings.eout.shape), ties)
        return {name: each.reshape(shape_of(piece, dims_of(name))) for name, each in judged.items()}

    def dims_of(name: str) -> list[str]:
        return [*kept, *over] if name == "contender" else kept

    found = joined(ds.assign({_ORIGINAL: _originals(ds, over)}), kept, query)
    variables = _best_labels(ds, kept, over, found["place"], ~np.isnan(found["eout"]))
    for name, long_name in _LONG_NAMES.items():
        variables[name] = dims_of(name), found[name], {"long_name": long_name}
    answer = xr.Dataset(variables, coords_along(ds, tuning.dims))
    return tuning.labelled(answer.transpose(*tuning.dims))


def compared_in(found: xr.Dataset) -> list[str]:
    """The dimensions that an answer of `best` has chosen along."""
    return [str(dim) for dim in found.contender.dims if dim not in found.eout.dims]


def leaders(ds: xr.Dataset, kept: list[str], over: list[str]) -> Optima:
    """The optimum of the oracle's best setting in each comparison, shaped by `kept`."""
    settings = _settings(Tuning(ds, []), ds, kept, over)
    _, leader = _leader(settings, _ties(ds, over))
    return leader.reshaped(shape_of(ds, kept))


def _compared(tuning: Tuning, dims: tuple[str, ...]) -> list[str]:
    """The named dimensions in the cube's order, but for those that the tuning itself searches."""
    known = [*dict.fromkeys([*axes(tuning.ds), *tuning.dims])]
    for dim in dims:
        if not isinstance(dim, str):
            raise InputError(f"give each dimension as a name of its own, not {dim!r}")
        if dim not in known:
            raise InputError(unknown("axis", dim, known))
    if 0 in shape_of(tuning.ds, [*known, "batch"]):
        raise InputError("the selection is empty")
    return [dim for dim in tuning.dims if dim in dims]


def _ties(ds: xr.Dataset, over: list[str]) -> Ints:
    """The rank of each setting by its labels, which breaks exact ties in any order of selection."""
    ranks = [ds[dim].values.argsort(kind="stable").argsort() for dim in over]
    return np.ravel(np.ravel_multi_index(np.ix_(*ranks), shape_of(ds, over)) if over else 0)


def _originals(ds: xr.Dataset, over: list[str]) -> xr.Variable:
    """For each setting, the number in its comparison of the one that it copies, or its own.

    Along a parameter that a method lacks, all of its settings copy the first.
    """
    number = xr.Variable((), 0)
    for dim in over:
        place = xr.Variable(dim, np.arange(ds.sizes[dim]))
        if dim in parameters(ds):
            place = place.where(~lacks(ds, dim).variable, 0)
        number = number * ds.sizes[dim] + place
    return number


def _settings(tuning: Tuning, ds: xr.Dataset, kept: list[str], over: list[str]) -> Optima:
    """The outcomes, shaped (comparison, setting). Even one comparison is read in pieces."""
    dims = [*kept, *over]
    found = joined(ds, dims, lambda piece: tuning.outcomes(piece, dims)._asdict())
    return Optima(**found).reshaped((math.prod(shape_of(ds, kept)), math.prod(shape_of(ds, over))))


def _judge(settings: Optima, originals: Ints, ties: Ints) -> dict[str, Any]:
    """Each comparison's leader and contenders. Copies sit out, and share their verdict."""
    is_original = originals == np.arange(originals.shape[1])
    settings = settings._replace(eout=np.where(is_original, settings.eout, np.nan))
    place, leader = _leader(settings, ties)
    is_out = (settings.failed > 0) & (leader.failed[:, None] == 0)
    settings = settings._replace(eout=np.where(is_out, np.nan, settings.eout))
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
    """The place and the outcome of each comparison's setting of least Eout."""
    eout = competing(np.where(np.isnan(settings.eout), np.inf, settings.eout), settings.failed)
    least = eout.min(axis=1, keepdims=True)
    tied = eout <= least + 1e-12 * abs(least)  # to rounding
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
        critical = -scipy.special.stdtrit(BATCHES - 1, _RISK / (count * (count - 1)))
        out = left & (evidence > critical[:, None])
        if not out.any():
            return left
        left &= ~out


def _evidence_against(settings: Optima) -> Floats:
    """The largest paired t statistic by which each setting loses to a conclusive one.

    Each setting is given all that its grid can hide, and each challenger none of it. A t test
    does not hold for an unreliable setting, which must lose in every batch instead.
    """
    each = np.arange(len(settings.eout))
    at_least = settings.eout - settings.grid_below - settings.rounding
    at_most = settings.eout + settings.grid_above + settings.rounding
    at_most[~settings.conclusive | np.isnan(at_most)] = np.inf
    evidence = np.zeros(at_least.shape)
    for challenger in at_most.argsort(axis=1)[:, :_MOST_CHALLENGERS].T:
        excess = at_least - at_most[each, challenger, None]
        paired = settings.deviations - settings.deviations[each, challenger, None]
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


def _best_labels(
    ds: xr.Dataset, kept: list[str], over: list[str], place: Ints, has_leader: Bools
) -> dict[str, Any]:
    """The variables `best_DIM`, from the place of each comparison's leader among its settings."""
    indices = np.unravel_index(place, shape_of(ds, over) or 1)
    places = {dim: xr.Variable(kept, index) for dim, index in zip(over, indices, strict=False)}
    variables = {}
    for dim in over:
        has_label = xr.Variable(kept, has_leader)
        if dim in parameters(ds):
            has_label = has_label & ~lacks(ds, dim).variable.isel(places, missing_dims="ignore")
        labels = _masked(ds[dim].values[places[dim].values], has_label.values)
        variables[f"best_{dim}"] = (
            kept,
            labels,
            {"long_name": f"{dim} of the setting of least Eout"},
        )
    return variables


def _masked(labels: Any, has_label: Bools) -> Any:
    """The labels, with None for a missing name and NaN for a missing number."""
    labels = np.asarray(labels)
    if labels.dtype.kind not in "iuf":
        return np.where(has_label, labels.astype(object), np.array(None))
    return labels if has_label.all() else np.where(has_label, labels, np.nan)
