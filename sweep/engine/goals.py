"""How many trials each curve needs: a fixed count, or enough for a precision.

For a precision, trials double from stage to stage. A curve stops when the 95% half-width of Eout
at its best λ is within the precision. A half-width is itself an estimate, and stopping on a lucky
one would cost coverage. So success must also have been forecast two stages before, by a quarter of
the trials, whose luck says little of this stage's.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.cube import Manifest
from sweep.trials import T_95, power_of_two

from .job import JobPlan

FIRST_STAGE, FIRST_STOP = 64, 256
_MARGIN = 0.95  # The optimum lies between grid points, where the error may be a little larger.
_FORECAST_MARGIN = 0.9  # It keeps the stage's own half-width from deciding often.


def relative_half_width(eout: Floats, error: Floats, reliable: Bools, failed: Floats) -> Floats:
    """For arrays (curve, parameter, λ): at the best λ, and for the worst value of the parameter.

    It is ∞ where that cell is unreliable, and 0 where no mean is finite, since no trials can help.
    Nor do they make a cell with failures reliable, so its error alone counts. The best λ is among
    those that fail least.
    """
    eout = np.where((failed == 1) | (failed > failed.min(axis=2, keepdims=True)), np.inf, eout)
    reliable = reliable | (failed > 0) & np.isfinite(error)
    best = np.nan_to_num(eout, nan=np.inf, posinf=np.inf).argmin(axis=2, keepdims=True)
    eout, error = np.take_along_axis(eout, best, 2), np.take_along_axis(error, best, 2)
    reliable = np.take_along_axis(reliable, best, 2)
    width = np.divide(T_95 * error, eout, out=np.zeros(eout.shape), where=error > 0)
    return np.where(reliable | np.isinf(eout), width, np.inf).max(axis=(1, 2))


class EndedStage(NamedTuple):
    """What was known of a group's curves before a stage, or NaN for those not in it."""

    forecast: Floats  # of the half-width at the stage's end
    spread: Floats  # the half-width at its start, times the root of the trials there


def next_plan(
    manifest: Manifest, trials: Ints, width: Floats | None, ended: EndedStage | None
) -> JobPlan | None:
    """The next job of a group whose curves have these trials and relative half-widths."""
    needs_more = trials < manifest.least_trials
    if manifest.precision:
        assert width is not None
        needs_more |= (trials < FIRST_STOP) | (width > _MARGIN * manifest.precision)
        if ended:
            needs_more |= ended.forecast > _FORECAST_MARGIN * manifest.precision
    needs_more &= trials < manifest.trials
    if not needs_more.any():
        return None
    start = int(trials[needs_more].min())
    curves = np.flatnonzero(needs_more & (trials == start))
    if width is None:
        return JobPlan(curves.tolist(), start, manifest.trials)
    next_stage = max(2 * power_of_two(start), FIRST_STAGE, manifest.least_trials)
    stop = min(next_stage, manifest.trials)
    spread = spreads(width, trials)
    if ended:  # Where there is no earlier stage, as in a top-up, the latest one must do.
        spread = np.where(np.isnan(ended.spread), spread, ended.spread)
    forecast = spread[curves] / np.sqrt(stop)
    return JobPlan(curves.tolist(), start, stop, forecast=forecast.tolist())


def spreads(width: Floats, trials: Ints) -> Floats:
    """The half-widths that one trial would give, or NaN for a curve that has none."""
    return np.where(trials > 0, width, np.nan) * np.sqrt(trials)
