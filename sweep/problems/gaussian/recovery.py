"""The chance that a design hides a true weight, so that a nearly exact fit goes wrong.

With little noise, almost every trial recovers the truth. The mean is then that of the few that do
not, and a run that has none of them looks precise. That takes a direction along which Z is so short
that the penalty prefers an error there.
"""

import math

import numpy as np

from sweep.arrays import Floats
from sweep.regularizers import Shrinkage


def chance_of_failure(
    penalty: Shrinkage, lam: Floats, n: int, s: int, rho: float, weight: float
) -> Floats:
    """A generous estimate for each λ, where `s` true weights are of about this size."""
    p, conditioning = len(penalty.square), (1 + abs(rho)) / (1 - abs(rho))
    per_square = penalty.square.max() + penalty.absolute.max() / weight
    if penalty.selects_by_direction:
        per_square = 1 / weight**2
    shortest = lam * per_square * conditioning  # the squared length at which the penalty wins
    if not penalty.is_sparse:
        return _of_any_direction(shortest, n, p)
    in_general = _of_any_direction(shortest, n, p) if n >= p else np.ones(len(lam))
    return np.minimum(in_general, _of_a_sparse_direction(shortest, n, p, s, conditioning))


def _of_any_direction(shortest: Floats, n: int, p: int) -> Floats:
    """The chance that the least squared singular value is under `shortest`. See `tails`."""
    freedom = abs(n - p) + 1
    return np.minimum(shortest * max(n, p) / freedom**2, 1.0) ** (freedom / 2)


def _of_a_sparse_direction(shortest: Floats, n: int, p: int, s: int, conditioning: float) -> Floats:
    """The same for the errors that a sparse fit can make, by Gordon's escape theorem.

    Z is at least √n − w − t long on a cone of Gaussian width w, but with a chance of exp(−t²/2).
    """
    width = math.sqrt(min(conditioning * (2 * s * math.log(p / s) + 1.25 * s), p))
    margin = np.maximum(math.sqrt(n) - width - np.sqrt(shortest), 0.0)
    return np.exp(-(margin**2) / 2)
