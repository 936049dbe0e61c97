"""Scores of a logistic or Poisson fit over all new rows, with no test set.

On a new row, the true and the fitted η are jointly normal. The logistic function is a mixture of
normal distribution functions, σ(x) = E Φ(x/S), where S/2 has Kolmogorov's distribution. At each S
every score is a normal probability in closed form, however steep the fit. Gauss's quadrature then
takes the mean over S.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from sweep.arrays import Floats

_SCALES = 12  # With so many, the mixture is within 1e-9 of σ.
_FAR = 40.0  # standard deviations, beyond which a normal has no mass
_MOST_NEWTON_STEPS = 60
_LARGE_COUNT = 200.0


class Normal(NamedTuple):
    """The distribution of η. Each method is a mean over it."""

    mean: Floats
    variance: Floats

    def by_scale(self) -> tuple[Floats, Floats]:
        """The standard deviation of η + S·ε, with a last axis over S, and the mean in those."""
        spread = np.sqrt(self.variance[..., None] + _mixture()[0] ** 2)
        return spread, self.mean[..., None] / spread

    def softplus(self) -> Floats:
        """log(1 + e^η)."""
        spread, height = self.by_scale()
        return _over_scales(spread * (height * scipy.special.ndtr(height) + _density(height)))

    def chance(self) -> Floats:
        """σ(η)."""
        return _over_scales(scipy.special.ndtr(self.by_scale()[1]))

    def slope(self) -> Floats:
        """σ′(η), which is σ − σ²."""
        spread, height = self.by_scale()
        return _over_scales(_density(height) / spread)

    def higher_derivatives(self) -> tuple[Floats, Floats]:
        """σ″(η) and σ‴(η)."""
        spread, height = self.by_scale()
        bell = _density(height) / spread**2
        return _over_scales(-height * bell), _over_scales((height**2 - 1) * bell / spread)


class Joint(NamedTuple):
    """The true and the fitted η of some fits. The arrays broadcast together."""

    true: Normal
    fitted: Normal
    covariance: Floats

    def logistic_loss(self) -> Floats:
        # By Stein's lemma, E[g(true)·fitted] = E g·(the fitted mean) + E g′·covariance.
        y_times_eta = self.true.chance() * self.fitted.mean + self.true.slope() * self.covariance
        return self.fitted.softplus() - y_times_eta

    def poisson_loss(self) -> Floats:
        """The loss of the truth itself, and the excess over it."""
        true, fitted = self.true, self.fitted
        least = np.vectorize(_least_poisson_loss)(true.mean, true.variance)
        log_count = true.mean + true.variance / 2
        gap = fitted.mean + fitted.variance / 2 - log_count
        distance = fitted.variance - 2 * self.covariance + true.variance
        return least + np.exp(log_count) * (np.expm1(gap) - gap + distance / 2)

    def error_rate(self) -> Floats:
        """The guess is 1 where the fitted η is above 0."""
        mean, spread = self.fitted.mean, np.sqrt(self.fitted.variance)
        height = np.where(mean > 0, _FAR, -_FAR)
        np.divide(mean, spread, out=height, where=abs(mean) < _FAR * spread)
        return (
            self.true.chance() + scipy.special.ndtr(height) - 2 * self._one_and_above(height, 1.0)
        )

    def brier(self) -> Floats:
        true_spread, true_height = (each[..., None] for each in self.true.by_scale())
        spread, height = (each[..., None, :] for each in self.fitted.by_scale())
        correlation = self.covariance[..., None, None] / (true_spread * spread)
        both_one = _over_scales(_over_scales(_both_below(true_height, height, correlation)))
        return self.fitted.chance() - self.fitted.slope() - 2 * both_one + self.true.chance()

    def auc(self) -> Floats:
        """From the mean rank of the rows of class 1: how often one is above any other row."""
        chance = self.true.chance()
        one_and_above_another = self._one_and_above(np.zeros(1), np.sqrt(0.5))
        return 0.5 + (one_and_above_another - chance / 2) / (chance * (1 - chance))

    def calibration_slope(self) -> Floats:
        """That of a logistic regression of y on the fitted η, by Newton's method.

        It finds σ(level + steepness·u), where u is the fitted η in its standard deviations.
        """
        along, chance = self._along_the_fit(), self.true.chance()
        y_times_u = along * self.true.slope()
        # The start is exact for a probit in place of σ, whose variance is π²/3.
        blur = np.sqrt(1 + np.maximum(self.true.variance - along**2, 0) * 3 / np.pi**2)
        level, steepness = self.true.mean / blur, along / blur
        is_moving = np.ones(level.shape, bool)
        for _ in range(_MOST_NEWTON_STEPS):
            eta = Normal(level, steepness**2)
            first, (second, third) = eta.slope(), eta.higher_derivatives()
            gradient = np.stack([eta.chance() - chance, steepness * first - y_times_u], axis=-1)
            cross = steepness * second
            hessian = np.stack([first, cross, cross, first + steepness**2 * third], axis=-1)
            step = np.linalg.solve(hessian.reshape(*level.shape, 2, 2), gradient[..., None])[..., 0]
            size = abs(step).max(axis=-1) / (1 + abs(steepness))
            step *= (is_moving / np.maximum(size, 1.0))[..., None]
            level, steepness = level - step[..., 0], steepness - step[..., 1]
            if not (is_moving := is_moving & (size > 1e-8)).any():
                break
        spread = np.sqrt(self.fitted.variance)
        return steepness / np.where(is_moving | (spread == 0), np.nan, spread)

    def _along_the_fit(self) -> Floats:
        """The covariance of the true η with the fitted one in its standard deviations."""
        spread = np.sqrt(self.fitted.variance)
        return self.covariance / np.where(spread > 0, spread, np.inf)

    def _one_and_above(self, height: Floats, share: float) -> Floats:
        """The chance that y is 1 and a standard normal is above −height.

        That normal has the correlation `share` with the fitted η, and is otherwise independent.
        """
        true_spread, true_height = self.true.by_scale()
        correlation = share * self._along_the_fit()[..., None] / true_spread
        return _over_scales(_both_below(true_height, height[..., None], correlation))


def _density(x: Floats) -> Floats:
    return np.exp(-x * x / 2) / np.sqrt(2 * np.pi)


def _both_below(h: Floats, k: Floats, correlation: Floats) -> Floats:
    """The chance that two standard normals are below h and k.

    With no intercept both are 0, and Sheppard's formula is far quicker than Owen's.
    """
    h, k, correlation = np.broadcast_arrays(h, k, correlation)
    chance = 0.25 + np.arcsin(np.clip(correlation, -1, 1)) / (2 * np.pi)
    off_centre = (h != 0) | (k != 0)
    chance[off_centre] = _by_owen(h[off_centre], k[off_centre], correlation[off_centre])
    return chance


def _by_owen(h: Floats, k: Floats, correlation: Floats) -> Floats:
    correlation = np.clip(correlation, -1 + 1e-16, 1 - 1e-16)
    h, k = (np.where(abs(each) < 1e-100, 1e-100, each) for each in (h, k))  # It divides by both.
    rest = np.sqrt(1 - correlation**2)
    wedges = scipy.special.owens_t(h, (k / h - correlation) / rest) + scipy.special.owens_t(
        k, (h / k - correlation) / rest
    )
    return (scipy.special.ndtr(h) + scipy.special.ndtr(k) - (h * k < 0)) / 2 - wedges


def _over_scales(values: Floats) -> Floats:
    return np.vecdot(values, _mixture()[1])


@cache
def _mixture() -> tuple[Floats, Floats]:
    """The scales S and their weights: Gauss's rule in log S, by Lanczos's method."""
    x, k = np.geomspace(0.2, 8, 400), np.arange(1, 60)[:, None]
    mass = (x**2 * (-1.0) ** (k - 1) * k**2 * np.exp(-2 * (k * x) ** 2)).sum(axis=0)
    basis = np.sqrt(abs(mass) / abs(mass).sum())[:, None]
    for _ in range(_SCALES - 1):
        basis = np.linalg.qr(np.c_[basis, np.log(x) * basis[:, -1]]).Q
    nodes, vectors = np.linalg.eigh(basis.T * np.log(x) @ basis)
    return 2 * np.exp(nodes), vectors[0] ** 2


@lru_cache(maxsize=1024)
def _least_poisson_loss(mean: float, variance: float) -> float:
    """E[y·log(y/μ)], where y is Poisson with a mean μ whose log is normal."""
    from scipy.stats import poisson

    step = 0.25 / max(np.sqrt(variance), 1.0)  # The trapezoid rule is then exact to rounding.
    u = np.arange(-9, 9, step)
    mu = np.exp(mean + np.sqrt(variance) * u)
    small, y = np.minimum(mu, _LARGE_COUNT)[:, None], np.arange(2 * _LARGE_COUNT)
    by_sum = (poisson.pmf(y, small) * scipy.special.xlogy(y, y / small)).sum(axis=1)
    by_series = np.polyval([19 / 120, 1 / 12, 1 / 12, 1 / 2], 1 / np.maximum(mu, _LARGE_COUNT))
    return float(step * _density(u) @ np.where(mu < _LARGE_COUNT, by_sum, by_series))
