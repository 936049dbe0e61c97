"""How many trials each curve needs: a fixed count, or enough for a precision.

For a precision, trials double from stage to stage. A curve stops when the 95% half-width of Eout
at its best λ is within the precision. A half-width is itself an estimate, and stopping on a lucky
one would cost coverage. So the stage before must also have pointed to success at this one.
"""

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.cube import Manifest
from sweep.trials import T_95, power_of_two

from .job import JobPlan

FIRST_STAGE = 256
_MARGIN = 0.95  # The optimum lies between grid points, where the error may be a little larger.


def relative_half_width(eout: Floats, error: Floats, reliable: Bools) -> Floats:
    """For arrays (curve, parameter, λ): at the best λ, and for the worst value of the parameter.

    It is ∞ where that cell is unreliable, and 0 where no mean is finite, since no trials can help.
    """
    best = np.nan_to_num(eout, nan=np.inf, posinf=np.inf).argmin(axis=2, keepdims=True)
    eout, error = np.take_along_axis(eout, best, 2), np.take_along_axis(error, best, 2)
    reliable = np.take_along_axis(reliable, best, 2)
    width = np.divide(T_95 * error, eout, out=np.zeros(eout.shape), where=error > 0)
    return np.where(reliable | np.isinf(eout), width, np.inf).max(axis=(1, 2))


def next_plan(
    manifest: Manifest, trials: Ints, width: Floats | None, earlier_width: Floats | None
) -> JobPlan | None:
    """The next job of a group whose curves have these trials and relative half-widths.

    `earlier_width` is that before the stage that has just ended, or 0 for a curve not in it.
    """
    needs_more = trials < manifest.least_trials
    if manifest.precision:
        assert width is not None
        needs_more |= width > _MARGIN * manifest.precision
        if earlier_width is not None:
            needs_more |= earlier_width > np.sqrt(2) * manifest.precision
    needs_more &= trials < manifest.trials
    if not needs_more.any():
        return None
    start = int(trials[needs_more].min())
    next_stage = max(2 * power_of_two(start), FIRST_STAGE, manifest.least_trials)
    stop = min(next_stage, manifest.trials) if manifest.precision else manifest.trials
    return JobPlan(np.flatnonzero(needs_more & (trials == start)).tolist(), start, stop)
