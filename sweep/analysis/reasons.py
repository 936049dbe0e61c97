"""Why a mean is unreliable, and what would mend it."""

import numpy as np
import xarray as xr

from sweep.averaging.variables import RULE
from sweep.problems import Problem
from sweep.tails.error_bars import FEWEST_TRIALS, LARGEST_RELATIVE_ERROR, allowed_error

from .estimates import fewest_trials
from .failures import failed, ranked, reasons_given
from .paths import is_best_on_path, parameters, tuning_axes
from .pieces import pieces
from .records import declared
from .selection import require_free, require_variables, with_lam_axis, with_rising_lam
from .tuning import Tuning, without_rules

_NO_TRIALS = "the run has not reached it; run the sweep again"
_FAILED = "some or all of its trials failed, so any mean is only that of the others"
_INFINITE = "its mean is infinite; use a larger λ or more points, or take medians of `sample`"
_FEW_TRIALS = f"it has under {FEWEST_TRIALS} trials; run more"
_WIDE_ERROR = f"its error is over {LARGEST_RELATIVE_ERROR:.0%} of its mean; run more trials"
_WILD_CHOICE = (
    "the rule could choose a fit whose own mean is infinite or undersampled, too seldom for a run "
    "to show it; leave the smallest λ out of the grid"
)


def why_unreliable(ds: xr.Dataset) -> xr.Dataset:
    """For each cell, and each rule: the reason and its remedy, or "" where it is reliable."""
    found = _why_unreliable(ds)
    for name in np.unique(ds.coords.get("regularizer", [])).tolist():
        if given := reasons_given(ds, name):
            is_other = (found.why != _FAILED) | (ds.regularizer != name)
            found["why"] = found.why.where(is_other, f"{_FAILED} ({'; '.join(given)})")
    return found


def _why_unreliable(ds: xr.Dataset) -> xr.Dataset:
    require_free(ds, ["why"])
    problem = spec.problem if (spec := declared(ds)) else Problem
    undersampled = problem.tail_traits.why_undersampled
    of_cells = _reasons(ds, "", _WIDE_ERROR, xr.DataArray(undersampled))
    found = xr.Dataset({"why": of_cells.assign_attrs(long_name="why the cell is unreliable")})
    if f"{RULE}reliable" in ds:
        choices = [dim for dim in of_cells.dims if dim not in ds[f"{RULE}reliable"].dims]
        otherwise = xr.where((of_cells == undersampled).all(choices), undersampled, _WILD_CHOICE)
        has_lam = "lam" in tuning_axes(ds)
        wide_error = _WIDE_ERROR + ", or leave the smallest λ out of the grid" * has_lam
        found[f"{RULE}why"] = _reasons(ds, RULE, wide_error, otherwise)
        found[f"{RULE}why"].attrs["long_name"] = "why the rule's mean is unreliable"
    return found


def _reasons(ds: xr.Dataset, prefix: str, wide_error: str, otherwise: xr.DataArray) -> xr.DataArray:
    """The first reason that the stored values show. Any other is what theory knew of the tails."""
    names = [prefix + name for name in ("eout", "eout_se", "reliable")]
    require_variables(ds, [*names, "trials"])
    eout, error, reliable = (ds[name].compute() for name in names)
    applies = {
        "": reliable == 1,
        _FAILED: failed(ds, prefix).broadcast_like(eout) > 0,
        _NO_TRIALS: eout.isnull(),
        _INFINITE: np.isinf(eout),
        _FEW_TRIALS: fewest_trials(ds, eout.dims).broadcast_like(eout) < FEWEST_TRIALS,
        wide_error: error > allowed_error(eout.values),
    }
    reasons = otherwise.astype(object).broadcast_like(eout).transpose(*eout.dims).values.copy()
    for reason, cells in reversed(applies.items()):
        reasons[np.asarray(cells)] = reason
    return eout.copy(data=reasons).drop_attrs(deep=False)


def unreliable_notes(ds: xr.Dataset, of_optima: bool, of_rules: bool) -> list[str]:
    """A sentence for each reason that one of a selection's optima, or rules, is unreliable."""
    ds = Tuning.by_rules(ds).ds if of_rules else with_lam_axis(without_rules(ds))
    found = set[tuple[str, str]]()
    for piece in map(with_rising_lam, pieces(ds, [*parameters(ds), "lam"])):
        reasons = _why_unreliable(piece)
        if of_optima:
            found.update(("A result", each) for each in set(_at_optima(piece, reasons.why)))
        if of_rules:
            found.update(("A rule's mean", each) for each in set(reasons.rule_why.values.flat))
    return _about_failures(ds) * of_optima + [
        f"{subject} is unreliable where {reason}."
        for subject, reason in sorted(found)
        if reason not in ("", _NO_TRIALS)
    ]


def _about_failures(ds: xr.Dataset) -> list[str]:
    """A sentence if any cell has failures. Most such cells are not optima, and would go unseen."""
    share = failed(ds)
    if not (count := int((share > 0).sum())):
        return []
    most = f"{100 * share.max().item():.3g}%"
    return [
        f"Trials failed in {count:,} of {share.size:,} cells (up to {most} of a cell's trials). "
        "Such a cell does not win over one that fails less."
    ]


def _at_optima(ds: xr.Dataset, why: xr.DataArray) -> np.ndarray:
    """The reasons of the cells that the optima rest on: the best, and its finite neighbours."""
    eout = ranked(ds, ds.eout.compute(), "lam")
    steps_from_best = abs(xr.DataArray(range(ds.sizes["lam"]), dims="lam") - eout.argmin("lam"))
    counts = (steps_from_best == 0) | (steps_from_best == 1) & np.isfinite(eout)
    counts = counts & is_best_on_path(ds, eout.min("lam"))
    return why.values[counts.transpose(*why.dims).values]
