"""Which cells have a tail that the tilted inputs cannot be trusted to have seen.

Inputs that crowd into a share w of [-1, 1] multiply the variance of a fit of order r by about
exp(4r·artanh √(1 − w)), until the penalty stops it. Call that exponent the crowding's *growth*,
and minus the log of its probability its *rarity*. A mean is dominated by the crowding with the
most growth less rarity. If the tilt seldom goes that far, a run can miss it and still look precise.

The model is right only in its exponents. The coverage study in the tests is what vouches for it.
"""

import math
from typing import NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.regularizers import Shrinkage

from .tilts import InputTilt, Stretch, input_tilt, worst_rarity

_FEWEST_VISITS = 5.0
"""Trials that a run must expect near the dominant crowding. It then has none once in 150 runs."""

_NEGLIGIBLE = math.log(1e-13)
"""The log of a part of the mean that is well within rounding, which is 1e-12."""

_SLIGHT = math.log(1e-3)
"""The log of a part that is lost in the standard error of a mean near 1."""

_DROPPED_BEYOND = 3.0
"""A trial's rarity exceeds minus the log of its weight by at least this, far out in the tilt."""

_MILD_GROWTH = 10.0
"""A crowding with no more growth than this leaves a tail that a run's own spread shows."""

_SELECTION_RARITY = 4.0
"""Best subset's tail needs rare noise too, so it is seen only where the design is this common."""

_FEWEST_SELECTION_VISITS, _SAFE_PRICE = 8, 4.0
"""A short run must also expect this many such designs, unless λ/σ² is so high that noise seldom
lets a weight in."""

_FEWEST_EVENTS = 100.0
"""Rare draws of noise or target that a run must expect, where nothing else makes its error vary."""

_SELDOM = 1.5
"""Noise passes a threshold of this many standard deviations in about one trial of seven."""

_SMALL = 0.1
"""A threshold under this share of a typical coefficient seldom zeroes one."""

_SPARSE = 0.01
"""Under this density, too few targets are non-zero for their spread to hide a rare event."""

_LOUD = 30.0
"""Over this σ²/N, the spread of the targets is too small to hide a rare fit to the noise."""

_REFIT_THRESHOLD, _REFIT_POINTS = 0.8, 30
"""A refit is seen whole from this λ over the size of y on. With fewer points, λ rises as 1/N."""


class _Crowding(NamedTuple):
    """One way for inputs to crowd together, and how far the tilt follows it."""

    points: int  # that crowd
    order: int  # of the fit that they resolve
    head_start: float  # the rarity that passes before the fit suffers at all
    visited: float  # the greatest rarity that a run visits often
    dropped: float  # the rarity from which trials are dropped

    def rarity(self, growth: Floats) -> Floats:
        """Of the crowding that has this growth. Its share of the interval is 1/cosh² angle."""
        angle = growth / (4 * self.order)
        log_cosh = np.logaddexp(angle, -angle) - math.log(2)
        return self.head_start + 2 * (self.points - 1) * log_cosh

    def growth(self, rarity: float) -> float:
        """The inverse of `rarity`."""
        log_cosh = max(rarity - self.head_start, 0) / (2 * (self.points - 1))
        return 4 * self.order * math.acosh(math.exp(log_cosh))


def beyond_reach(
    penalty: Shrinkage, n: int, trials: int, qf: Ints, sigma2: Floats, lam: Floats, density: float
) -> Bools:
    """Mark the cells (qf, σ², λ) that must not be called reliable, whatever their batches say.

    `qf` is the highest order that each target can have, which its parity may lower by one.

    More trials reach further, so they usually clear marks. They can also add one, where a smaller
    standard error no longer hides what the dropped trials would have added.
    """
    degree = len(penalty.square) - 1
    marked = np.zeros((len(qf), len(sigma2), len(lam)), bool)
    qf, sigma2 = qf[:, None, None], sigma2[:, None]
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        if n > 1 and degree > 0:  # Otherwise nothing can crowd, or nothing suffers from it.
            marked |= _whole_model(penalty, n, trials, qf, sigma2, lam, density)
            marked |= _unshrunk_orders(penalty, n, trials, qf, sigma2, lam) & (lam > 0)
        if penalty.is_sparse:
            marked |= _rare_selections(penalty, n, trials, qf, sigma2, lam, density) & (lam > 0)
    return marked


def wild_refits(penalty: Shrinkage, n: int, lam: Floats, mean_square_y: Floats) -> Bools:
    """Mark the cells (response, λ) where least squares on the lasso's columns has an unseen tail.

    On a crowded design, the lasso lets in two columns that nearly cancel only if y happens to lean
    that way. Their weights are then small, but their refit is huge. No tilt makes y lean so.
    """
    if not penalty.refits or worst_rarity(n, len(penalty.square) - 1) <= _SELECTION_RARITY:
        return np.zeros((len(mean_square_y), len(lam)), bool)
    safe = _REFIT_THRESHOLD * max(_REFIT_POINTS / n, 1) * np.sqrt(mean_square_y)
    return (lam > 0) & (lam * penalty.weakest_absolute < safe[:, None])


def _whole_model(
    penalty: Shrinkage, n: int, trials: int, qf: Ints, sigma2: Floats, lam: Floats, density: float
) -> Bools:
    """Tails of the fit on all orders, which grow until λ stops them."""
    degree = len(penalty.square) - 1
    tilt = input_tilt(n, degree)
    together = _all_together(tilt, n, degree, trials)
    if n <= degree:  # Any two inputs that meet will do, since the fit interpolates them.
        visited = _visited(tilt.meeting, n - 1, trials)
        noisy = _Crowding(2, 1, math.log((degree + 1) / n**2), visited, together.dropped)
    else:
        noisy = together

    limit = _growth_limit(penalty, n, lam, sigma2)
    marked = _missed(noisy, trials, limit, log_size=np.log(sigma2))

    # Orders above the degree act as noise, until the inputs are close enough to resolve them.
    limit = _growth_limit(penalty, n, lam, noise=1 / density)
    limit = np.minimum(limit, _resolved(together, degree, qf))
    marked = marked | (qf > degree) & _missed(together, trials, limit, 0.0, least=_SLIGHT)

    # Shrinking alone costs (λ·variance)², up to the whole target. Any noise would hide that.
    if n > degree:
        limit = _growth_limit(penalty, n, np.where(lam > 0, lam, 1.0), None)
        biased = _missed(together, trials, limit, log_size=-2 * limit, power=2)
        hidden = np.log(sigma2) + _SLIGHT > -together.rarity(limit)
        marked = marked | (lam > 0) & (qf <= degree) & biased & ~hidden
    return marked


def _unshrunk_orders(
    penalty: Shrinkage, n: int, trials: int, qf: Ints, sigma2: Floats, lam: Floats
) -> Bools:
    """Tails of the orders that no λ > 0 shrinks."""
    degree = len(penalty.square) - 1
    free = np.flatnonzero((penalty.absolute == 0) & (penalty.square == 0))
    if not free.any():  # A free constant, order 0, is a plain mean and has no tail.
        return np.zeros(1, bool)
    top = int(free[-1])
    together = _all_together(input_tilt(n, degree), n, top, trials)
    marked = _missed(together, trials, np.full(1, np.inf), log_size=np.log(sigma2))
    # The orders that are shrunk or left out act as noise on the free ones.
    limit = _resolved(together, len(free) - 1, qf)
    marked = marked | _missed(together, trials, limit, 0.0, least=_SLIGHT)
    if penalty.selects:
        rarity = worst_rarity(n, top)
        is_too_short = trials * math.exp(-rarity) < _FEWEST_SELECTION_VISITS
        is_unseen = (rarity > _SELECTION_RARITY) | is_too_short & (lam < _SAFE_PRICE * sigma2)
        # Below σ², ordinary noise is enough to let a weight in.
        marked = marked | is_unseen & (lam > sigma2)
    return marked


def _rare_selections(
    penalty: Shrinkage, n: int, trials: int, qf: Ints, sigma2: Floats, lam: Floats, density: float
) -> Bools:
    """Penalties that zero weights, where almost all trials have one error and a few have another.

    Those few come from the noise or the target, so tilting the inputs does not find them.
    """
    threshold = _threshold(penalty, n, lam)
    deviations = threshold / np.sqrt(sigma2 / n)
    noise_passes = np.exp(-(deviations**2) / 2)
    seldom = (deviations > _SELDOM) & (trials * noise_passes < _FEWEST_EVENTS)

    # The noise is seldom fitted, and the targets vary too little to hide it when it is: they are
    # faint beside the noise, or they are nearly all zero and the rest are fitted well.
    faint = (sigma2 / n > _LOUD) & (np.log(sigma2 / n * noise_passes) > _SLIGHT)
    within_model = qf < len(penalty.square)
    sparse = within_model & (density < _SPARSE) & (threshold < _SMALL / math.sqrt(density))
    return seldom & (faint | sparse)


def rare_small_coefficients(
    penalty: Shrinkage, n: int, trials: int, qf: Ints, sigma2: Floats, lam: Floats
) -> Bools:
    """Mark the cells (response, λ) where a selection seldom loses a random target's coefficient.

    One is under the threshold with a chance of about the threshold itself. Leaving it out costs
    its square, which only noise of a like size would hide.
    """
    threshold = _threshold(penalty, n, lam)
    is_rare = (threshold < _SMALL) & (trials * threshold < _FEWEST_EVENTS)
    counts = threshold > math.exp((_NEGLIGIBLE + _SLIGHT) / 3)  # Its part of the mean is the cube.
    is_quiet = (qf < len(penalty.square))[:, None] & (sigma2[:, None] * math.sqrt(trials) < lam)
    return is_quiet & is_rare & counts & penalty.selects


def _threshold(penalty: Shrinkage, n: int, lam: Floats) -> Floats:
    """A weight is zero unless its least-squares value is above about this."""
    if penalty.absolute.any():
        return lam * penalty.weakest_absolute / (2 * n)
    return np.sqrt(lam / n)


def _all_together(tilt: InputTilt, n: int, order: int, trials: int) -> _Crowding:
    """All inputs crowd, and leave a wide gap at an end."""
    visited = _visited(tilt.end_gap, 2, trials)
    dropped = _DROPPED_BEYOND - math.log(tilt.least_weight)
    if n > order:
        return _Crowding(n, order, 0.0, visited, dropped)
    # The fit copes until the inputs lie within n/(order + 1) of the interval. So tight a crowd
    # may form anywhere, and widening the end gaps finds it less than half as far out.
    return _Crowding(n, n - 1, (n - 1) * math.log((order + 1) / n), 0.4 * visited, dropped)


def _visited(stretch: Stretch, gaps: int, trials: int) -> float:
    """The greatest rarity that a run often comes within 1 of, in any of this many gaps."""
    at_zero = 2 * gaps * trials / _FEWEST_VISITS
    stretched_at_zero = max(at_zero * stretch.chance / stretch.factor, 1.0)
    return max(math.log(at_zero), stretch.factor * math.log(stretched_at_zero))


def _growth_limit(penalty: Shrinkage, n: int, lam: Floats, noise: Floats | float | None) -> Floats:
    """The growth at which the weakest penalty takes hold, under noise of this variance or none."""
    shrunk = (penalty.absolute > 0) | (penalty.square > 0)
    if not shrunk.any():
        return np.full(len(lam), np.inf)
    absolute, square = (lam * weights[shrunk].min() for weights in penalty[:2])
    if noise is not None:
        # Noise passes a threshold of λ/2 along any direction whose singular value exceeds λ/2σ.
        absolute = np.minimum(absolute, absolute**2 / np.maximum(4 * noise, np.finfo(float).tiny))
    # The least squared singular value is about 4n·exp(−growth).
    return np.maximum(math.log(4 * n) - np.log(absolute + square), 0.0)


def _resolved(crowding: _Crowding, fitted: int, qf: Ints) -> Floats:
    """The growth at which crowded inputs see a target of order qf as one of order `fitted`."""
    share = np.minimum((fitted + 1) / (qf + 1), 1.0) ** 2
    return 4 * crowding.order * np.arctanh(np.sqrt(1 - share))


def _missed(
    crowding: _Crowding,
    trials: int,
    limit: Floats,
    log_size: Floats | float,
    power: int = 1,
    least: float = _NEGLIGIBLE,
) -> Bools:
    """Whether an error of exp(log_size + power·min(growth, limit)) has a mean that is out of reach.

    A mean whose log is under `least` does not count.
    """
    slope = 2 * power * crowding.order / (crowding.points - 1)
    peak = 4 * crowding.order * math.atanh(slope) if slope < 1 else math.inf
    dominant = np.minimum(peak, limit)
    endless = np.isinf(dominant)
    dominant = np.where(endless, 0.0, dominant)
    rarity = crowding.rarity(dominant)
    log_mean = power * dominant - rarity

    # What dropped trials would add must be under a quarter of a standard error, about 1/√trials.
    log_dropped = power * np.minimum(crowding.growth(crowding.dropped), limit) - crowding.dropped
    cut_short = log_dropped - log_mean > -math.log(4 * math.sqrt(trials))

    unvisited = (rarity > crowding.visited) & (dominant > _MILD_GROWTH)
    counts = log_size + log_mean > least
    return (endless & (log_size > -np.inf)) | (counts & (cut_short | unvisited))
