"""A user's own regularizer, held to the same contract as the built-in ones."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from sweep.arrays import Bools, Floats
from sweep.errors import FitError, FitFailed, InputError
from sweep.observations import Observations
from sweep.predictors import Paths, Weights
from sweep.user_code import UserCode

from .base import Regularizer
from .method import Need


class UserRegularizer(Protocol):
    """What to list in a grid. An optional `d_eff(Z, y, lam)` gives one number for each λ."""

    name: str
    version: str

    def path(self, Z: Floats, y: Floats, lam: Floats) -> Floats:
        """The weights at each λ, shaped (len(lam), columns).

        If it raises `sweep.FitFailed`, it is asked for each λ alone, and only those that raise
        again have failed.
        """

    def omega(self, w: Floats) -> float:
        """The penalty of one weight vector."""


@dataclass(frozen=True)
class WrappedRegularizer(Regularizer):
    """Runs a `UserRegularizer`, one problem at a time, and checks what it returns."""

    code: UserCode = field(kw_only=True)

    @classmethod
    def wrap(cls, given: Any) -> "WrappedRegularizer":
        code = UserCode.wrap("regularizer", given, "path", "omega")
        return cls(code.name, code=code)

    def offers(self) -> set[Need]:
        lacks_d_eff = self.code.instance is not None and not hasattr(self.code.instance, "d_eff")
        return super().offers() - ({Need.D_EFF} if lacks_d_eff else set())

    def paths(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        design, y = data._replace(weight=None).least_squares()
        w = np.empty((*y.shape[:2], len(lam), len(factors)))
        rss, omega, d_eff = np.empty((3, *w.shape[:3]))
        for trial, response in np.ndindex(y.shape[:2]):
            z, at = design[trial].T, (trial, response)
            weight = None if data.weight is None else data.weight[trial]
            try:
                w[at], omega[at], d_eff[at] = self._fit_what_can_be(
                    z, y[at], weight, lam, factors[0] == 0
                )
            except FitError as error:
                error.response = response
                raise
            rss[at] = ((w[at] @ z.T - y[at]) ** 2 * (1 if weight is None else weight)).sum(axis=1)
        has_failed = np.isnan(w[..., 0])
        w[has_failed] = 0.0
        return Paths(Weights(w), rss, omega, d_eff)

    def _fit_what_can_be(
        self, z: Floats, y: Floats, weight: Floats | None, lam: Floats, free_intercept: bool
    ) -> tuple[Floats, ...]:
        """The weights, Ω and d_eff at each λ, which are NaN where the fit fails."""
        try:
            return self._fit(z, y, weight, lam, free_intercept)
        except FitFailed:
            if len(lam) == 1:
                return np.full((1, z.shape[1]), np.nan), *np.full((2, 1), np.nan)
        alone = [self._fit_what_can_be(z, y, weight, one, free_intercept) for one in lam[:, None]]
        return tuple(np.concatenate(part) for part in zip(*alone, strict=True))

    def _fit(
        self, z: Floats, y: Floats, weight: Floats | None, lam: Floats, free_intercept: bool
    ) -> tuple[Floats, Floats, Floats]:
        # Centring fits a free intercept exactly, and leaves its column as zeros.
        z_mean, y_mean = (free_intercept * np.average(each, 0, weight) for each in (z, y))
        code, root = self.code, np.ones(len(y)) if weight is None else np.sqrt(weight)

        def solved_by(method: str, *columns: int) -> Floats:
            result = code.call(
                method, (z - z_mean) * root[:, None], (y - y_mean) * root, lam.copy()
            )
            return code.for_each_lam(method, result, lam, *columns)

        w = solved_by("path", z.shape[1])
        if free_intercept:
            w[:, 0] = 0.0
        omega = code.for_each_lam("omega", [code.call("omega", row) for row in w.copy()], lam)
        d_eff = np.full(len(lam), np.nan)
        if hasattr(code.instance, "d_eff"):
            d_eff = solved_by("d_eff") + free_intercept
        w[:, 0] += y_mean - w @ z_mean
        return w, omega, d_eff

    def lam_for_budget(self, data: Observations, budget: Floats, factors: Floats) -> Floats:
        raise InputError("a budget needs a built-in regularizer")

    def unshrunk(self, factors: Floats, lam: float) -> Bools:
        return np.zeros(len(factors), bool)
