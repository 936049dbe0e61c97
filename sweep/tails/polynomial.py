"""The tails of the polynomial problem: inputs that crowd, and columns that seldom come or go."""

import math
from dataclasses import dataclass

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.regularizers import Shrinkage

from .crowding import FEWEST_VISITS, Crowding
from .error_bars import ROUNDING
from .record import SAFE_PRICE, Theory, is_too_rare, unseen_cost
from .tilts import input_tilt, worst_rarity

# These are tuned, not derived. Only the coverage study vouches for them.

_SELECTION_RARITY = 4.0
"""A selection's tail needs rare noise too, so it is seen only where the design is this common."""

_REFIT_POINTS = 30
"""A refit is seen whole once λ passes the size of y. With fewer points, λ must rise as 1/N."""

_SPARSE = 0.01
"""Trials differ in weight by up to 1/density. Under this density, that makes a heavy tail."""


@dataclass(frozen=True)
class PolynomialTheory(Theory):
    is_monomial: bool
    own_parts: Floats  # the mean square of the part of each column that the others cannot replace
    qf: Ints  # the highest order that the target can have
    density: Floats | float
    energy: Floats | float  # the mean square of the targets that are not zero
    fixed_weights: Floats | None  # the target's, unless it is random

    def diverges(self, shrinkage: Shrinkage, unshrunk: Ints, lam: float) -> bool:
        # The n inputs all fall within δ of each other with probability δ^(n−1), and of a given
        # point with probability δ^n. If they can resolve a combination of the unshrunk functions
        # that vanishes to order ν there, the fit's variance grows as δ^(−2ν).
        resolved = min(self.n, len(unshrunk))
        if not resolved:
            return False
        anywhere = resolved - 1
        if self.is_monomial:
            at_zero = sorted(unshrunk)
        else:
            odd = int((unshrunk % 2).sum())
            at_zero = sorted([*range(0, 2 * (len(unshrunk) - odd), 2), *range(1, 2 * odd, 2)])
        has_root = len(unshrunk) == 1 and unshrunk[0] > 0
        at_a_point = max(at_zero[resolved - 1], int(has_root))
        return 2 <= self.n <= 2 * anywhere + 1 or self.n <= 2 * at_a_point

    def undersampled(self, shrinkage: Shrinkage) -> Bools:
        # More trials go further into the tail, so they usually clear a cell. They can also mark
        # one, where a smaller error no longer hides what the dropped trials would have added.
        degree = self.columns.size - 1
        marked = self._wild_refits(shrinkage, degree) | self._rare_lasso_fits(shrinkage, degree)
        if self.n == 1 or degree == 0:  # Nothing can crowd, or nothing suffers from it.
            return marked & (self.lam > 0)
        marked = marked | self._unshrunk_orders(shrinkage, degree)
        return (marked & (self.lam > 0)) | self._all_orders(shrinkage, degree)

    def _all_orders(self, shrinkage: Shrinkage, degree: int) -> Bools:
        """Tails of the whole fit, which grow until λ stops them."""
        n, tilt = self.n, input_tilt(self.n, degree)
        crowd = Crowding.of_all(tilt, n, degree, self.trials)
        of_noise = crowd if n > degree else Crowding.of_a_pair(tilt, n, degree, self.trials)
        limit = self._growth_limit(shrinkage, self.sigma2)
        marked = of_noise.is_missed(self.sigma2, limit, ROUNDING)

        # Orders above the degree act as noise, until the inputs are close enough to resolve them.
        limit = self._growth_limit(shrinkage, noise=1 / self.density)
        limit = np.minimum(limit, crowd.growth_that_resolves(degree, self.qf))
        marked = marked | ~self.holds_target & crowd.is_missed(1.0, limit, ROUNDING)

        # Shrinking alone costs (λ·variance)², up to the whole target. That does not count
        # where it adds less to the mean than the noise of a single trial does.
        if n > degree:
            limit = self._growth_limit(shrinkage, noise=0.0)
            hidden = np.maximum(self.sigma2 / self.trials, ROUNDING)
            is_biased = crowd.is_missed(np.exp(-2 * limit), limit, hidden, power=2)
            marked = marked | self.holds_target & is_biased
        return marked

    def _growth_limit(self, shrinkage: Shrinkage, noise: Floats | float) -> Floats:
        """The growth at which the weakest penalty takes hold, under noise of this variance."""
        is_shrunk = (shrinkage.absolute > 0) | (shrinkage.square > 0)
        if not is_shrunk.any():
            return np.full(len(self.lam), np.inf)
        absolute = self.lam * shrinkage.absolute[is_shrunk].min()
        square = self.lam * shrinkage.square[is_shrunk].min()
        # Noise passes a threshold of λ/2 along any direction whose singular value exceeds λ/2σ.
        absolute = np.fmin(absolute, absolute**2 / (4 * noise))
        # The least squared singular value is about 4n·exp(−growth).
        return np.maximum(math.log(4 * self.n) - np.log(absolute + square), 0.0)

    def _unshrunk_orders(self, shrinkage: Shrinkage, degree: int) -> Bools:
        """Tails of the orders that no λ > 0 shrinks."""
        free = np.flatnonzero((shrinkage.absolute == 0) & (shrinkage.square == 0))
        if not free.any():  # A free constant, order 0, is a plain mean and has no tail.
            return np.zeros((), bool)
        top = int(free[-1])
        crowd = Crowding.of_all(input_tilt(self.n, degree), self.n, top, self.trials)
        marked = crowd.is_missed(self.sigma2, np.array(np.inf), ROUNDING)
        # The orders that are shrunk or left out act as noise on the free ones.
        limit = crowd.growth_that_resolves(len(free) - 1, self.qf)
        marked = marked | crowd.is_missed(1.0, limit, ROUNDING)
        if not shrinkage.selects:
            # Where real noise would make the mean infinite, they take it far into the tail.
            return marked | self.diverges(shrinkage, free, 1.0)
        rarity = worst_rarity(self.n, top)
        needs_rare_noise = self.lam > self.sigma2  # Below σ², ordinary noise lets a weight in.
        if rarity > _SELECTION_RARITY:
            return marked | needs_rare_noise
        if self.trials * math.exp(-rarity) < FEWEST_VISITS:
            return marked | needs_rare_noise & (self.lam < SAFE_PRICE * self.sigma2)
        return marked

    def _wild_refits(self, shrinkage: Shrinkage, degree: int) -> Bools:
        """Tails of least squares on the lasso's columns.

        On a crowded design, the lasso lets in two columns that nearly cancel only if y happens to
        lean that way. Their weights are then small, but their refit is huge. No tilt makes y lean.
        """
        if not shrinkage.refits or worst_rarity(self.n, degree) <= _SELECTION_RARITY:
            return np.zeros((), bool)
        size_of_y = np.sqrt(self.energy + self.sigma2)
        safe = max(_REFIT_POINTS / self.n, 1) * size_of_y
        return self.lam * shrinkage.weakest_absolute < safe

    def _rare_lasso_fits(self, shrinkage: Shrinkage, degree: int) -> Bools:
        """Tails of an L1 penalty that noise seldom passes, so that its spread does not show."""
        if not shrinkage.absolute.any():
            return np.zeros((), bool)
        threshold = self.lam * shrinkage.weakest_absolute / (2 * self.n)
        noise = self.sigma2 / self.n  # the variance that it gives a weight
        noise_passes = np.exp(-(threshold**2) / noise / 2)

        # Sparse targets are drawn in proportion to their energy, but shrinking costs a faint one as
        # much as a strong one. So the mean rests on a few faint targets, which weigh the most.
        marked = (self.density < _SPARSE) & self.holds_target & (threshold**2 < self.energy)
        if worst_rarity(self.n, degree) > _SELECTION_RARITY:
            # Here a column taken for its noise has no bound on its cost. That counts if the noise
            # outweighs a target, whose energy is 1, both in one weight and over the whole run.
            marked = marked | (noise > 1) & (self.trials * noise_passes * noise > 1)
        return marked & is_too_rare(noise_passes, self.trials)

    def unseen(self, shrinkage: Shrinkage) -> Floats:
        """A sparse fit may seldom take a column for its noise, or seldom lose a true one."""
        if not shrinkage.is_sparse:
            return np.zeros(())
        # A column is taken if least squares gives it more energy than this, as (λ, column).
        threshold = self.lam[:, None] / self.n * np.ones(self.columns.size)
        if shrinkage.absolute.any():
            threshold = (threshold * shrinkage.absolute / 2) ** 2 / self.own_parts

        # Noise gives a column σ²/n times a χ² of one degree. The lasso keeps only the excess.
        noise = self.sigma2[..., None] / self.n
        chance = np.where(threshold > 0, np.exp(-threshold / noise / 2), 0.0)
        cost = noise + threshold if shrinkage.selects else noise
        of_noise = np.hypot.reduce(unseen_cost(cost, chance, self.trials), axis=-1)
        # Where some column is often taken, the batches show what noise costs.
        of_noise = np.where(is_too_rare(chance.max(axis=-1), self.trials), of_noise, 0.0)
        if not shrinkage.selects:  # The lasso shrinks a weight in every trial, and not in a few.
            return of_noise
        of_a_loss = unseen_cost(*self._lost_weight(shrinkage, threshold), self.trials)
        return np.maximum(of_noise, of_a_loss)

    def _lost_weight(self, shrinkage: Shrinkage, threshold: Floats) -> tuple[Floats, Floats]:
        """For each λ, the cost and the chance of a true weight that falls under its threshold."""
        if self.fixed_weights is None:
            # A random weight is of about size 1, so it is under a small t with a chance of about t.
            chance = np.sqrt(threshold / self.own_parts).sum(axis=1)
            return np.minimum(threshold.max(axis=1), 1.0), chance
        energy = self.fixed_weights**2 * self.own_parts
        # The share of its own part at which a column is lost. The lasso's threshold rises as well.
        share = np.sqrt(threshold / energy) if shrinkage.refits else threshold / energy
        share[~(share < 1)] = 0.0  # Those are zero, or usually lost.
        weakest, share = share.argmax(axis=1), share.max(axis=1)
        # Crowding shortens the own part to this share about as a χ² of N/Q degrees would.
        freedom = self.n / max(self.columns.size - 1, 1)
        return energy[weakest], np.exp(freedom / 2 * (1 - share + np.log(share)))
