"""The heavy tail of a nearly square design.

With d = |n − p|, the least squared singular value of Z is under x/n with probability about
x^((d + 1)/2). Least squares divides the noise by it. So its mean error is infinite for d <= 1, and
for the next few d a sample's own spread says too little of its error. A penalty cuts that tail off.
"""

import numpy as np

from sweep.arrays import Bools, Floats
from sweep.regularizers import Regularizer

_HEAVY = 6
"""Below this d, a plain 95% interval for least squares holds the truth under 90% of the time."""

_FEWEST_VISITS = 100
"""Trials that a run must expect in the part of the tail where the penalty takes hold."""

_SAFE_PRICE = 4.0
"""From this λ/σ² on, a selection so seldom fills the design that its tail does not matter."""

_FEWEST_SAFE_POINTS = 8
"""Fewer than this are filled too often at any price that still selects."""

_SAFE_REFIT = 2.0
"""From this λ/σ on, the lasso so seldom takes columns that nearly cancel that a refit is tame."""


def is_infinite(regularizer: Regularizer, penalty: Floats, n: int, lam: Floats) -> Bools:
    """The λ at which noise is known to make the mean infinite."""

    def diverges(lam: float) -> bool:
        # Selecting n − 1 columns for their direction alone leaves their length to chance.
        selects = regularizer.shrinkage(penalty).selects_by_direction
        unshrunk = 0 if selects and lam else int(regularizer.unshrunk(penalty, lam).sum())
        return unshrunk > 0 and (abs(n - unshrunk) <= 1 or (selects and unshrunk >= n))

    return np.where(lam == 0, diverges(0) or diverges(1), diverges(1))


def is_out_of_reach(
    regularizer: Regularizer,
    penalty: Floats,
    n: int,
    lam: Floats,
    sigma2: Floats,
    trials: int,
) -> Bools:
    """The cells (σ², λ) whose tail is heavy, and is not cut off within sight of these trials."""
    shrinkage = regularizer.shrinkage(penalty)
    absolute, square, selects = shrinkage.absolute, shrinkage.square, shrinkage.selects_by_direction
    is_shrunk, sigma2 = (absolute > 0) | (square > 0) | selects, sigma2[:, None]
    free = np.count_nonzero(~is_shrunk)
    if free and abs(n - free) < _HEAVY:
        return np.broadcast_to(sigma2 > 0, (len(sigma2), len(lam)))
    distance = max(n - len(penalty), 0) if selects else abs(n - len(penalty))
    if distance >= _HEAVY or not is_shrunk.any():
        return np.zeros((len(sigma2), len(lam)), bool)
    # The squared singular value under which the penalty, and not the noise, decides the fit.
    noise = np.maximum(sigma2, np.finfo(float).tiny)
    with np.errstate(over="ignore"):
        cut_off = lam * square[is_shrunk].min() + (lam * absolute[is_shrunk].min()) ** 2 / 4 / noise
        if selects:  # It keeps any direction whose noise passes λ, whatever its singular value.
            return (sigma2 > 0) & ((lam < _SAFE_PRICE * sigma2) | (n < _FEWEST_SAFE_POINTS))
        chance = np.minimum(cut_off * n / (distance + 1) ** 2, 1.0) ** ((distance + 1) / 2)
    is_unseen = trials * chance < min(_FEWEST_VISITS, trials)
    if shrinkage.refits:
        is_unseen |= lam * shrinkage.weakest_absolute < _SAFE_REFIT * np.sqrt(sigma2)
    return (sigma2 > 0) & is_unseen
