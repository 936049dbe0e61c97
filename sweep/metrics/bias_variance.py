"""The split of Eout − σ² into squared bias and variance, for any regularizer.

Take the fits g₁ and g₂ to two independent data sets of one target. Half of E_x[(g₁ − g₂)²]
estimates the variance, and the mean of their two errors estimates bias² + variance. The ratio is
the variance's share, and it is applied to the cube's own Eout. So the parts add up exactly.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np

from sweep.arrays import Floats
from sweep.regularizers import Need
from sweep.trials import Fits

from .base import NOISE, Measure, Metric, one_for_one


def _pair_spread(fits: Fits) -> Floats:
    spread = fits.distance(fits.paths.predictors, fits.twin.paths.predictors) / 2
    return spread * _twin_weight(fits)


def _pair_error(fits: Fits) -> Floats:
    first, second = (fits.excess(each.paths.predictors) for each in (fits, fits.twin))
    return (first + second) / 2 * _twin_weight(fits)


def _twin_weight(fits: Fits) -> Floats:
    """The second data set may be an importance sample too. If its fit failed, the pair is out."""
    return fits.twin.where_fitted(fits.twin.draws.weight[..., None])


def _variance(means: Mapping[str, Floats]) -> Floats:
    spread, error = means["pair_spread"], means["pair_error"]
    share = np.divide(spread, error, out=np.zeros(error.shape), where=error > 0)
    return np.where(np.isinf(means["eout"]), np.inf, share * (means["eout"] - means[NOISE.name]))


def _bias2(means: Mapping[str, Floats]) -> Floats:
    """Where Eout is infinite, so is the variance, and the pairs alone must give the bias."""
    rest = means["eout"] - means[NOISE.name] - _variance(means)
    return np.where(np.isinf(means["eout"]), means["pair_error"] - means["pair_spread"], rest)


_MEASURES = Measure("pair_spread", _pair_spread), Measure("pair_error", _pair_error), NOISE
_part = partial(
    Metric,
    measures=_MEASURES,
    needs_target=True,
    needs=(Need.SQUARED_LOSS,),
    of_one_fit=False,
    per_eout=one_for_one,
)

METRIC = [
    _part("bias2", "squared bias", finish=_bias2),
    _part("variance", "variance", finish=_variance),
]
