"""The error that the chosen model will have on new rows, and how well that is known.

The search's own figure for its choice is wrong in two ways. Its fits saw fewer rows than the model,
which makes it too high. And the choice won partly by luck, which makes it too low. So the choice is
scored again on folds that leave out only a few rows, and its luck is measured by choosing again on
resampled losses. Both steps need only held-out losses. Simulation set the constants, and
docs/table-errors.md has the figures.
"""

import math
from typing import NamedTuple

import numpy as np
import xarray as xr

from sweep.analysis.curves import ROUNDING_NOISE
from sweep.arrays import Floats
from sweep.averaging.variables import SCORING_NOISE
from sweep.problems.table import TableProblem
from sweep.problems.table.sample_noise import allowance_for_few
from sweep.problems.table.splitting import FEWEST_RELIABLE_GROUPS
from sweep.trials import COMPONENTS, Trials

from .search import Choice, Search, baseline_error
from .whole import WholeTable

_FEWEST_FOLDS, _MOST_FOLDS = 5, 32
_SPLITS_A_FOLD = 4  # This keeps the folds a small part of the work.

_FOLDS_A_SHARE = 200
"""A model with d effective weights for m rows gets this many times d/m folds. K folds overstate its
error by about d/(m·K), which is then half a percent."""

_NOISE_OF_FOLDS = 1.03
"""The search averages many more splits, so its figure stands within this factor of the folds'."""

_RESAMPLES = 128
_MOST_ERROR_OF_A_RIVAL = 2.0  # times the least. Past it, a few wild fits make the mean.

_WEIGHT_OF_LUCK = 3.5
"""Resampling moves only the rows that score, but the same rows also train. Where the choice uses
none of the weights on offer, the two effects add up to this many times the first. Where it uses all
of them, they cancel."""

_SKEW = 2.0
"""A mean of losses that comes out low has a standard error that comes out low too. So an error that
is the share s of its mean is widened by 1 + √s times this. Under heavy tails the
need for that fades slowly, and hence the root."""


class Assessment(NamedTuple):
    """The fields are those of `Model`."""

    cv_error: float
    cv_error_se: float
    baseline_error: float
    scores: dict[str, float]
    reliable: bool
    why_unreliable: str | None


def assess(whole: WholeTable, search: Search, choice: Choice, d_eff: float) -> Assessment:
    """Assess a choice whose fit to all rows has this effective dimension."""
    problem, searched, baseline = search.spec.problem, choice.score, baseline_error(search.spec)
    assert isinstance(problem, TableProblem)
    most_folds = min(_MOST_FOLDS, search.spec.trials // _SPLITS_A_FOLD)
    count = int(np.clip(_FOLDS_A_SHARE * d_eff / len(whole.table.y), _FEWEST_FOLDS, most_folds))
    folds = problem.splitting.folds(Trials(search.spec.seed, range(1)), count)
    losses = whole.held_out_losses(choice.labels, choice.lam, folds)
    on_folds = losses.mean()
    error = float(np.clip(searched.error, on_folds / _NOISE_OF_FOLDS, on_folds * _NOISE_OF_FOLDS))

    se = searched.se
    is_exact = min(error, searched.error) <= ROUNDING_NOISE * np.mean(whole.table.y**2)
    if not is_exact:
        # The cube has widened the errors of few groups, which adds nothing to their luck or skew.
        widening = allowance_for_few(problem.splitting.units(problem.splitting.usual_n))
        unused = max(1 - d_eff / max(len(terms.orders) for terms in whole.terms.values()), 0)
        luck = winners_luck(choice.rivals, choice.slack, 1 / widening)
        error *= math.exp(_WEIGHT_OF_LUCK * unused * luck)
        share = searched.se / searched.error
        se = error * share * (1 + _SKEW * math.sqrt(share / widening))
    why = None if is_exact else _why_unreliable(problem, losses)
    scores = {"rmse": math.sqrt(error), "r2": 1 - error / baseline if baseline else math.nan}
    return Assessment(error, se, baseline, scores, why is None, why)


def winners_luck(rivals: xr.Dataset, slack: float, spread: float) -> float:
    """How far the winner's log error is below its usual value, over resamples of the rows.

    The winner is on the curve with the least error, at the largest λ within `slack` of that. A cube
    keeps the rows' held-out losses as components. Normal multiples of them, with this `spread`,
    move the errors of all cells together, as other rows would.
    """
    eout = rivals.eout.transpose(..., "lam").values.reshape(-1, rivals.sizes["lam"])
    components = rivals[SCORING_NOISE].transpose(..., "lam", "component").values
    least = np.nanmin(eout)
    is_close = eout <= _MOST_ERROR_OF_A_RIVAL * least
    curve, _ = np.nonzero(is_close)
    close, components = eout[is_close], components.reshape(*eout.shape, -1)[is_close]

    multiples = np.random.default_rng(0).normal(0, spread, size=(_RESAMPLES, COMPONENTS))
    shifts = np.r_[multiples, -multiples] @ components.T / close  # (resample, cell)
    resampled = close * np.exp(shifts)
    is_on_best_curve = curve == curve[resampled.argmin(axis=1), None]
    is_within = resampled <= resampled.min(axis=1, keepdims=True) + slack
    winners = np.where(is_on_best_curve & is_within, np.arange(len(close)), 0).max(axis=1)
    return max(-float(shifts[np.arange(len(shifts)), winners].mean()), 0.0)


def _why_unreliable(problem: TableProblem, losses: Floats) -> str | None:
    """Why the interval may not hold, and what would mend it."""
    if problem.has_few_groups:
        return problem.tail_traits.why_undersampled
    if len(problem.table.y) < FEWEST_RELIABLE_GROUPS:
        return f"it rests on under {FEWEST_RELIABLE_GROUPS} rows; it needs more rows"
    if losses.max() > losses.sum() / 2:
        return "one row carries over half of it; look for a wrong value, or try a lower degree"
    return None
