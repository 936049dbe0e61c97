"""Targets, as Legendre series: random ones of a given order, or one that is fixed."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.trials import Trials

from . import streams
from .bases import mean_squares
from .tilts import tilted_coefficients


class Family(NamedTuple):
    """Targets that are one series for each trial, cut off at several orders and then scaled."""

    series: Floats  # (trial, order)
    cuts: Ints  # the last order of each target
    scales: Floats  # of each target
    weight: Floats  # (trial,): the importance weight

    def coefficients(self, count: int) -> Floats:
        """The first `count` coefficients of each target, as (trial, target, order)."""
        series = np.pad(self.series[:, :count], [(0, 0), (0, max(count - self.series.shape[1], 0))])
        return series[:, None] * (self.scales[:, None] * (np.arange(count) <= self.cuts[:, None]))

    def energy_above(self, degree: int) -> Floats:
        """The energy of each target's orders above `degree`, as (trial, target)."""
        energy = self.series**2 * mean_squares(self.series.shape[1])
        energy[:, : degree + 1] = 0.0
        return np.cumsum(energy, axis=1)[:, self.cuts] * self.scales**2


@dataclass(frozen=True)
class RandomTargets:
    """Independent normal coefficients up to order Qf, scaled so that E[f²] = 1."""

    parity: str
    density: float  # where it is not an axis

    energy = 1.0

    def allowed(self, count: int) -> Floats:
        """1 for each of the first `count` orders that the parity allows, and otherwise 0."""
        even_and_odd = {"any": (1.0, 1.0), "even": (1.0, 0.0), "odd": (0.0, 1.0)}
        return np.array(even_and_odd[self.parity])[np.arange(count) % 2]

    def variance(self, qf: Ints) -> Floats:
        """The variance of each allowed coefficient."""
        return 1 / self._unscaled_energy(qf)

    def _unscaled_energy(self, last: Ints) -> Floats:
        """Σ E[L_q²] over the allowed orders up to `last`."""
        count = np.max(last) + 1
        return np.cumsum(self.allowed(count) * mean_squares(count))[last]

    def deterministic_noise(self, degree: Any, labels: Mapping[str, Any]) -> Floats:
        """The expected energy of the orders above `degree`."""
        qf = labels["qf"]
        fitted = self._unscaled_energy(np.minimum(degree, qf))
        return self.variance(qf) * (self._unscaled_energy(qf) - fitted)

    def energy_unless_zero(self, labels: Mapping[str, Any]) -> Floats:
        """The mean energy of the targets that are not zero, which a low density makes large."""
        density, orders = labels.get("density", self.density), labels["qf"] + 1
        with np.errstate(divide="ignore"):
            return -1 / np.expm1(orders * np.log1p(-density))

    def highest_orders(self, shared: Mapping[str, Any]) -> Ints:
        """For each Qf, the highest order that the parity allows."""
        qf = shared["qf"]
        return qf - (self.allowed(2)[qf % 2] == 0)

    def draw(self, trials: Trials, shared: Mapping[str, Any], plain: bool) -> list[Family]:
        """A target for each Qf and density, with the density varying fastest."""
        qf, densities = shared["qf"], shared.get("density", [self.density])
        if list(densities) == [1]:
            return [self._family(trials, qf, 1.0, plain)]
        return [self._family(trials, np.array([q]), d, plain) for q, d in product(qf, densities)]

    def _family(self, trials: Trials, cuts: Ints, density: float, plain: bool) -> Family:
        """Keep each coefficient with probability `density`, and scale up those that are left."""
        allowed = self.allowed(count := cuts[-1] + 1)
        weight: Floats = np.ones(len(trials))
        if density == 1:
            series = trials.normals(streams.COEFFICIENTS, count)
        elif plain:
            kept = trials.uniforms(streams.SPARSITY, count) < density
            series = trials.normals(streams.COEFFICIENTS, count) * (kept / np.sqrt(density))
        else:
            series, weight = tilted_coefficients(trials, allowed * mean_squares(count), density)
        return Family(series * allowed, cuts, np.sqrt(self.variance(cuts)), weight)


@dataclass(frozen=True)
class FixedTarget:
    """The same series in every trial."""

    series: Floats

    @property
    def energy(self) -> float:
        return float(self.series**2 @ mean_squares(len(self.series)))

    def deterministic_noise(self, degree: Any, labels: Mapping[str, Any]) -> Floats:
        """The energy of the orders above `degree`."""
        energy = self.series**2 * mean_squares(len(self.series))
        from_each_order_on = np.r_[np.cumsum(energy[::-1])[::-1], 0.0]
        return from_each_order_on[np.minimum(degree + 1, len(self.series))]

    def energy_unless_zero(self, labels: Mapping[str, Any]) -> float:
        return self.energy

    def highest_orders(self, shared: Mapping[str, Any]) -> Ints:
        return np.array([len(self.series) - 1])

    def draw(self, trials: Trials, shared: Mapping[str, Any], plain: bool) -> list[Family]:
        series, cuts = np.tile(self.series, (len(trials), 1)), np.array([len(self.series) - 1])
        return [Family(series, cuts, np.ones(1), np.ones(len(trials)))]
