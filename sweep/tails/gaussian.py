"""The tails of the Gaussian problem, which come from a direction along which Z is short.

With d = |n − p|, the least squared singular value of Z is under x/n with probability about
x^((d + 1)/2). Least squares divides the noise by it, so the k-th moment of its error is finite only
if d + 1 > 2k. A penalty cuts that tail off, but may then prefer to lose a true weight.

Standardizing lifts the penalty from a column as that gets short. So at any λ, the error has at
least the tail of least squares on one column, where d = n − 1.
"""

import math
from dataclasses import dataclass

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.regularizers import Shrinkage

from .record import SAFE_PRICE, Theory, is_too_rare, unseen_cost

_LIGHT_FROM = 6
"""The least d at which the error has a third moment, which bounds how far from normal a mean is."""


@dataclass(frozen=True)
class GaussianTheory(Theory):
    true_weights: int  # how many are not zero
    signal: Floats  # βᵀΣβ
    rho: float
    is_standardized: bool = False

    def diverges(self, shrinkage: Shrinkage, unshrunk: Ints, lam: float) -> bool:
        if self.is_standardized and self.n <= 2:
            return True
        is_a_subset = self.cells.linear.unshrunk(np.ones(1), lam=1.0).all()
        if is_a_subset:  # It may choose any n − 1 columns, however short.
            return lam == 0 and len(unshrunk) >= max(self.n - 1, 1)
        return len(unshrunk) > 0 and abs(self.n - len(unshrunk)) <= 1

    def undersampled(self, shrinkage: Shrinkage) -> Bools:
        n, p, lam, sigma2 = self.n, self.columns.size, self.lam, self.sigma2
        absolute, square, is_noisy = shrinkage.absolute, shrinkage.square, sigma2 > 0
        is_shrunk = (absolute > 0) | (square > 0) | shrinkage.selects_by_direction
        free = np.count_nonzero(~is_shrunk)
        if self.is_standardized and n - 1 < _LIGHT_FROM:
            # Without noise, the other columns' share of y has its effect.
            return is_noisy | ((lam > 0) & (p > 1)) | (p > n)
        if free and abs(n - free) < _LIGHT_FROM:
            return is_noisy
        distance = max(n - p, 0) if shrinkage.selects_by_direction else abs(n - p)
        if distance >= _LIGHT_FROM or not is_shrunk.any():
            return np.zeros((), bool)
        if shrinkage.selects_by_direction:  # It keeps any direction whose noise passes λ.
            # No λ helps if least squares is heavy-tailed even on one true column and one false.
            is_cramped = n - 2 < _LIGHT_FROM
            return is_noisy & ((lam < SAFE_PRICE * sigma2) | is_cramped)
        # The squared singular value under which the penalty, and not the noise, decides the fit.
        threshold = lam * absolute[is_shrunk].min() / 2
        cut_off = lam * square[is_shrunk].min() + threshold**2 / sigma2
        is_missed = is_too_rare(self._chance_of_any_direction(cut_off * n), self.trials)
        if shrinkage.refits:  # It is a selection, in which a direction's noise must pass λ/2.
            is_missed |= (lam * shrinkage.weakest_absolute / 2) ** 2 < SAFE_PRICE * sigma2
        return is_noisy & is_missed

    def undersampled_subsets(self, used: Ints) -> Bools:
        """A selection sees only the span of its columns, and that says nothing of their lengths."""
        return (self.n - used < _LIGHT_FROM) & (used > 0)

    def unseen(self, shrinkage: Shrinkage) -> Floats:
        """With little noise nearly every fit is exact, and the mean is that of the few others."""
        n, p = self.n, self.columns.size
        energy = self.signal / self.true_weights  # of a typical weight
        per_square = shrinkage.square.max() + shrinkage.absolute.max() / energy**0.5
        if shrinkage.selects_by_direction:
            per_square = 1 / energy
        conditioning = (1 + abs(self.rho)) / (1 - abs(self.rho))
        shortest = self.lam * per_square * conditioning  # the squared length that the penalty beats
        chance = self._chance_of_any_direction(shortest * max(n, p))
        if shrinkage.is_sparse:
            if_sparse = self._chance_of_a_sparse_direction(shortest, conditioning)
            chance = np.minimum(chance, if_sparse) if n >= p else if_sparse
        # A quadratic penalty loses one direction of the p, and any other a whole weight.
        cost = self.signal / p if self.cells.linear.is_quadratic else energy
        return unseen_cost(cost, chance, self.trials)

    def _chance_of_any_direction(self, x: Floats) -> Floats:
        """The chance that the least squared singular value is under x/n."""
        freedom = abs(self.n - self.columns.size) + 1
        return np.minimum(x / freedom**2, 1.0) ** (freedom / 2)

    def _chance_of_a_sparse_direction(self, shortest: Floats, conditioning: float) -> Floats:
        """The chance that Z is so short along an error that a sparse fit can make.

        By Gordon's escape theorem, Z is at least √n − w − t long on a cone of Gaussian width w,
        but with a chance of exp(−t²/2).
        """
        p, s = self.columns.size, self.true_weights
        width = math.sqrt(min(conditioning * (2 * s * math.log(p / s) + 1.25 * s), p))
        margin = np.maximum(math.sqrt(self.n) - width - np.sqrt(shortest), 0.0)
        return np.exp(-(margin**2) / 2)
