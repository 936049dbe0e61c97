"""Trials of the polynomial problem, and how their fits are scored and shown."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from sweep import kernels
from sweep.arrays import Floats
from sweep.observations import Observations
from sweep.predictors import Paths, Weights
from sweep.trials import KnownTargetDraws, View

from .bases import change_of_basis, mean_squares
from .singular_designs import solve_or_perturb

_EVEN_POINTS = 300


@dataclass(frozen=True, eq=False)
class PolynomialDraws(KnownTargetDraws):
    """Fits are scored as Legendre series, since the weights of monomials cancel."""

    basis: str
    is_plain: bool
    x: Floats  # (trial, point)
    within_model: Floats  # (trial, response, order): the target's series, up to the degree
    beyond: Floats  # (trial, response): the energy of its other orders
    first_target: Floats  # (trial, order): the whole series of the first response

    @property
    def _to_legendre(self) -> Floats:
        return change_of_basis(self.basis, self.cells.labels["degree"])[0]

    def fit(self) -> Paths:
        def fit(design: Floats, y: Floats) -> Paths:
            return self.cells.fit(Observations(design, y, seed=self.seeds), self.columns)

        if self.cells.regularizer.takes_inputs:
            return fit(self.design, self.y)
        return solve_or_perturb(fit, self.design, self.y)

    def excess(self, w: Weights) -> Floats:
        return self._distance(w.dense(), self.within_model, self.beyond)

    def mean_square(self, w: Weights) -> Floats:
        return self._distance(
            w.dense(), np.zeros(self.within_model.shape), np.zeros(self.beyond.shape)
        )

    def _distance(self, w: Floats, target: Floats, beyond: Floats) -> Floats:
        series = w if self.basis == "legendre" else w @ self._to_legendre
        distance = np.empty(w.shape[:3])
        kernels.scoring.squared_distance(series, target, mean_squares(w.shape[3]), beyond, distance)
        return distance

    def covariance(self, trial: int) -> Floats:
        return self._to_legendre * mean_squares(self.columns.size) @ self._to_legendre.T

    def column_names(self) -> tuple[str, list[Any]]:
        return "order", list(range(self.columns.size))

    def data(self) -> dict[str, Any]:
        return {
            "x": (("trial", "point"), self.x),
            "y": (("trial", "point"), self.y[:, 0]),
            "target": (("trial", "target_order"), self.first_target),
            "target_order": np.arange(self.first_target.shape[1]),
        }

    def view(self) -> View:
        degree, target = self.cells.labels["degree"], self.first_target[0]
        along, fine = _drawing_points(degree), _drawing_points(len(target) - 1)
        design = legendre.legvander(along, degree) @ self._to_legendre.T
        if self.cells.regularizer.takes_inputs:  # Such a fit may have steps anywhere.
            along = np.linspace(-1, 1, _EVEN_POINTS)
            design = along[:, None]
        return View(
            is_curve=True,
            labels=("x", "y"),
            points=np.array([self.x[0], self.y[0, 0]]),
            held_out=np.empty((2, 0)),
            target=np.array([fine, legendre.legval(fine, target)]),
            along=along,
            design=design,
        )


def _drawing_points(order: int) -> Floats:
    """Enough points to draw a polynomial smoothly, closer near the ends, where it turns faster."""
    return -np.cos(np.linspace(0, np.pi, min(40 + 8 * order, 600)))
