"""A user's own regularizer, held to the same contract as the built-in ones."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from sweep.arrays import Bools, Floats
from sweep.caching import cached_property
from sweep.errors import FitError, FitFailed, InputError
from sweep.observations import Observations
from sweep.predictors import Paths, Weights
from sweep.schema import LAM, Axis, listed
from sweep.user_code import UserCode

from .base import Regularizer
from .method import Need


class UserRegularizer(Protocol):
    """What to list in a grid. It may also have any of these:

    - `omega(w)`, the penalty of one weight vector;
    - `d_eff(Z, y, lam)`, the effective dimension at each λ;
    - `parameters`, some names or `sweep.Axis` objects. Each is an axis of the grid and a keyword of
      `path`, and also of `omega` and `d_eff` if they take it.
    """

    name: str
    version: str

    def path(self, Z: Floats, y: Floats, lam: Floats) -> Floats:
        """The weights at each λ, shaped (len(lam), columns).

        If it raises `sweep.FitFailed`, it is asked for each λ alone, and only those that raise
        again have failed.
        """


@dataclass(frozen=True)
class WrappedRegularizer(Regularizer):
    """Runs a `UserRegularizer`, one problem at a time, and checks what it returns."""

    code: UserCode = field(kw_only=True)
    setting: Mapping[str, Any] = field(default_factory=dict)  # the values of its parameters

    why_no_budget = "is not a built-in regularizer"

    @classmethod
    def wrap(cls, given: Any) -> "WrappedRegularizer":
        """The method of a user's object, or of a cube's record of one."""
        code = UserCode.wrap("regularizer", given, "path")
        is_record = code.instance is None
        written = given.get("parameters", ()) if is_record else getattr(given, "parameters", ())
        axes = [Axis(axis) if isinstance(axis, str) else axis for axis in listed(written)]
        if not all(isinstance(axis, Axis) and axis.name != LAM.name for axis in axes):
            raise InputError(
                f"{code}: parameters must list names or sweep.Axis objects, other than lam, "
                f"not {written!r:.80}"
            )
        for name in (axis.name for axis in axes if not is_record):
            if not _takes(given.path, name):
                raise InputError(f"{code} has the parameter {name!r}, so path() must take it")
        parameters = tuple(replace(axis, optional=False) for axis in axes)
        return cls(code.name, parameters=parameters, code=code)

    def record(self) -> dict[str, Any]:
        names = [axis.name for axis in self.parameters]
        return super().record() | ({"parameters": names} if names else {})

    def at(self, **values: Any) -> Self:
        plain = {name: np.asarray(value).item() for name, value in values.items()}
        return replace(self, setting={**self.setting, **plain})

    def value_of(self, parameter: str) -> Any:
        return self.setting.get(parameter)

    @cached_property
    def _keywords(self) -> dict[str, dict[str, Any]]:
        """For each method that the object has, the parameters that it takes."""
        return {
            method: {name: value for name, value in self.setting.items() if _takes(function, name)}
            for method in ("path", "omega", "d_eff")
            if (function := getattr(self.code.instance, method, None)) is not None
        }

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
        root = np.ones(len(y)) if weight is None else np.sqrt(weight)
        code, keywords = self.code, self._keywords

        def solved_by(method: str, *columns: int) -> Floats:
            data = (z - z_mean) * root[:, None], (y - y_mean) * root
            result = code.call(method, *data, lam.copy(), **keywords[method])
            return code.for_each_lam(method, result, lam, *columns)

        w = solved_by("path", z.shape[1])
        if free_intercept:
            w[:, 0] = 0.0
        omega, d_eff = np.full((2, len(lam)), np.nan)
        if "omega" in keywords:
            of_each = [code.call("omega", row, **keywords["omega"]) for row in w.copy()]
            omega = code.for_each_lam("omega", of_each, lam)
        if "d_eff" in keywords:
            d_eff = solved_by("d_eff") + free_intercept
        w[:, 0] += y_mean - w @ z_mean
        return w, omega, d_eff

    def unshrunk(self, factors: Floats, lam: float) -> Bools:
        return np.zeros(len(factors), bool)


def _takes(function: Any, keyword: str) -> bool:
    try:
        inspect.signature(function).bind_partial(**{keyword: None})
    except TypeError:
        return False
    except ValueError:  # A compiled function may not tell.
        pass
    return True
