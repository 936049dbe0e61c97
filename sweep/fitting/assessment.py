"""The error that the chosen model will have on new rows, and how well that is known.

The search's own figure for its choice is wrong in two ways. Its fits saw fewer rows than the model,
which makes it too high. And the choice won partly by luck, which makes it too low. So the choice is
scored again on folds that leave out only a few rows, and its luck is measured by choosing again on
resampled losses. Both steps need only held-out losses. For classes, what stratified splits gain is
added back too. Simulation set the constants, and docs/table-errors.md has the figures.
"""

import math
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.curves import ROUNDING_NOISE
from sweep.arrays import Floats
from sweep.averaging.variables import SCORING_NOISE
from sweep.losses import POISSON, SQUARED
from sweep.problems.table import TableProblem
from sweep.problems.table.sample_noise import allowance_for_few
from sweep.problems.table.splitting import FEWEST_RELIABLE_GROUPS
from sweep.trials import BATCHES, COMPONENTS, Trials

from .scoring import Scored, baseline
from .search import Choice, Search
from .whole import WholeTable

_FEWEST_FOLDS, _MOST_FOLDS = 5, 32
_SPLITS_A_FOLD = 4  # This keeps the folds a small part of the work.

_FOLDS_A_SHARE = 200
"""A model with d effective weights for m rows gets this many times d/m folds. K folds overstate its
error by about d/(m·K), which is then half a percent."""

_NOISE_OF_FOLDS = 1.03
"""The search averages many more splits, so its figure stands within this factor of the folds'."""

_FEWEST_EVENTS = 5  # With fewer, the table says little of how often they happen.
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


def assess(whole: WholeTable, search: Search, choice: Choice, d_eff: float) -> dict[str, Any]:
    """Assess a choice whose fit to all rows has this effective dimension, as fields of `Model`."""
    problem, searched, table = search.problem, choice.score, whole.table
    most_weights = max(len(terms.orders) * terms.outputs for terms in whole.terms.values())
    d_eff = most_weights / 2 if math.isnan(d_eff) else d_eff
    most_folds = min(_MOST_FOLDS, search.spec.trials // _SPLITS_A_FOLD)
    count = max(int(min(_FOLDS_A_SHARE * d_eff / len(table.y), most_folds)), _FEWEST_FOLDS)
    folds = list(problem.splitting.folds(Trials(search.spec.seed, range(1)), count))
    held_out = Scored.joined(whole.held_out(choice.labels, choice.lam, folds))
    on_folds = held_out.error()
    error = float(np.clip(searched.error, on_folds / _NOISE_OF_FOLDS, on_folds * _NOISE_OF_FOLDS))

    se = searched.se
    is_exact = min(error, searched.error) <= ROUNDING_NOISE * np.mean(table.y**2)
    if not is_exact:
        # The cube has widened the errors of few groups, which adds nothing to their luck or skew.
        widening = allowance_for_few(problem.splitting.units(problem.splitting.usual_n))
        unused = max(1 - d_eff / most_weights, 0)
        luck = winners_luck(choice.rivals, choice.slack, 1 / widening)
        error *= math.exp(_WEIGHT_OF_LUCK * unused * luck)
        share = searched.se / searched.error
        se = error * share * (1 + _SKEW * math.sqrt(share / widening))
    why = None if is_exact else _why_unreliable(problem, held_out.parts_of_error())
    of_strata = problem.splitting.optimism(len(table.y))
    without_inputs = _baseline_error(search) + of_strata
    found: dict[str, Any] = {
        "cv_error": error + of_strata,
        "cv_error_se": se,
        "cv_error_least": choice.least_error,
        "cv_error_unregularized": choice.unregularized_error,
        "baseline_error": without_inputs,
        "reliable": why is None,
        "why_unreliable": why,
    }
    if table.schema.classes:
        guessed = Scored.joined(baseline(table, *map(np.flatnonzero, fold)) for fold in folds)
        auc = _auc(whole, search, choice, repeats=-(-count // _FEWEST_FOLDS))
        return found | _class_scores(held_out, guessed, auc, error)
    rmse = math.sqrt(error)
    if table.schema.loss != SQUARED and on_folds:
        rmse = held_out.rmse() * math.sqrt(error / on_folds)
    r2 = 1 - error / without_inputs if without_inputs else math.nan
    return found | {"scores": {"rmse": rmse, "r2": r2}}


def _baseline_error(search: Search) -> float:
    """The error of an intercept alone, over the search's splits."""
    spec, problem, errors = search.spec, search.problem, []
    for start in range(0, spec.trials, BATCHES):
        trials = Trials(spec.seed, range(start, start + BATCHES))
        for split in zip(*problem.splitting.split(trials, spec.grid["n"][0]), strict=True):
            errors.append(baseline(problem.table, *map(np.flatnonzero, split)).error())
    return float(np.mean(errors))


def _class_scores(held_out: Scored, guessed: Scored, auc: float, error: float) -> dict[str, Any]:
    """The scores on the folds, with the cost of searching.

    That cost leaves some share of what the model gains over the baseline in error. The Brier score
    keeps that share of its own gain. Both gains grow as the square of a weak signal, and those of
    the error rate and the AUC grow as the signal itself, so these keep the root of the share.
    """
    gain, cost = guessed.error() - held_out.error(), max(error - held_out.error(), 0)
    left = 1 - cost / gain if gain > cost else 0.0
    found, of_guess = held_out.class_scores() | {"auc": auc}, guessed.class_scores()
    if guessed.table.offset is None:  # Only the folds' intercepts would tell the rows apart.
        of_guess["auc"] = 0.5
    scores = {}
    for name, value in found.items():
        worse = min if name == "auc" else max
        kept = left if name == "brier" else math.sqrt(left)
        scores[name] = worse(value, of_guess[name] + kept * (value - of_guess[name]))
    return {
        "scores": scores,
        "baseline_scores": of_guess,
        "calibration": held_out.calibration(),
        "calibration_slope": held_out.calibration_slope() if left else None,
    }


def _auc(whole: WholeTable, search: Search, choice: Choice, repeats: int) -> float:
    """The mean over a few large folds.

    Rows of different folds are never compared. A fit that lacks a row of some class gives that
    class a lower probability, which would rank that row wrongly.
    """
    areas = []
    for repeat in range(1 if whole.table.times else repeats):
        trial = Trials(search.spec.seed, range(repeat, repeat + 1))
        folds = search.problem.splitting.folds(trial, _FEWEST_FOLDS)
        areas += [f.class_scores()["auc"] for f in whole.held_out(choice.labels, choice.lam, folds)]
    known = [area for area in areas if not math.isnan(area)]
    return float(np.mean(known)) if known else math.nan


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
    table, y = problem.table, problem.table.y
    if table.schema.classes and len(y) - np.bincount(y.astype(int)).max() < _FEWEST_EVENTS:
        return f"under {_FEWEST_EVENTS} rows are not of the commonest class; it needs more of those"
    if table.schema.loss == POISSON and np.count_nonzero(y) < _FEWEST_EVENTS:
        return f"under {_FEWEST_EVENTS} rows have a count above 0; it needs more of those"
    if losses.max() > losses.sum() / 2:
        return "one row carries over half of it; look for a wrong value, or try a lower degree"
    return None
