"""A user's own regularizer, held to the same contract as the built-in ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.errors import InputError, RunError

from .base import Paths, Regularizer


class UserRegularizer(Protocol):
    """What to list in a grid. An optional `d_eff(Z, y, lam)` gives one number for each λ."""

    name: str
    version: str

    def path(self, Z: Floats, y: Floats, lam: Floats) -> Floats:
        """The weights at each λ, shaped (len(lam), columns)."""

    def omega(self, w: Floats) -> float:
        """The penalty of one weight vector."""


class FitError(RunError):
    """A user's code failed on one response of a batch of problems."""

    def __init__(self, cause: str, response: int = 0) -> None:
        super().__init__(cause)
        self.response = response


@dataclass(frozen=True)
class Custom(Regularizer):
    """Runs a `UserRegularizer`, one problem at a time, and checks what it returns."""

    version: str = ""
    user: Any = None  # None in a spec read back from a cube, which stores no code

    @classmethod
    def wrap(cls, user: Any) -> "Custom":
        if isinstance(user, type):
            raise InputError(f"give an instance of {user.__name__}, not the class itself")
        if missing := [a for a in ("name", "version", "path", "omega") if not hasattr(user, a)]:
            raise InputError(
                f"a regularizer is a name, or an object with name, version, path and omega; "
                f"{user!r} has no {', '.join(missing)}"
            )
        if not isinstance(user.name, str) or not user.name:
            raise InputError(f"a regularizer's name must be text, not {user.name!r}")
        return cls(user.name, version=str(user.version), user=user)

    def paths(self, design: Floats, y: Floats, lam: Floats, orders: Ints) -> Paths:
        w = np.empty((*y.shape[:2], len(lam), len(orders)))
        rss, omega, d_eff = np.empty((3, *w.shape[:3]))
        for t, s in np.ndindex(y.shape[:2]):
            z = design[t].T
            try:
                w[t, s], omega[t, s], d_eff[t, s] = self._fit(z, y[t, s], lam)
            except FitError as error:
                error.response = s
                raise
            rss[t, s] = ((w[t, s] @ z.T - y[t, s]) ** 2).sum(axis=1)
        return Paths(w, rss, omega, d_eff)

    def _fit(self, z: Floats, y: Floats, lam: Floats) -> tuple[Floats, Floats, Floats]:
        # Centring fits a free intercept exactly, and leaves its column as zeros.
        user, free = self.user, not self.penalize_intercept
        z_mean, y_mean = free * z.mean(axis=0), free * y.mean()

        def problem() -> tuple[Floats, Floats, Floats]:
            return z - z_mean, y - y_mean, lam.copy()

        w = _checked("path", lambda: user.path(*problem()), lam, z.shape[1])
        if free:
            w[:, 0] = 0.0
        omega = _checked("omega", lambda: [user.omega(row) for row in w.copy()], lam)
        d_eff = np.full(len(lam), np.nan)
        if hasattr(user, "d_eff"):
            d_eff = _checked("d_eff", lambda: user.d_eff(*problem()), lam) + free
        w[:, 0] += y_mean - w @ z_mean
        return w, omega, d_eff

    def lam_for_budget(self, z: Floats, y: Floats, budget: Floats, orders: Ints) -> Floats:
        raise InputError("a budget needs a built-in regularizer")

    def unshrunk(self, orders: Ints, lam: float) -> Bools:
        return np.zeros(len(orders), bool)

    def seconds(self, n: int, p: int, lam: Floats) -> float:
        return 1e-2 + 1e-3 * len(lam) + 1e-8 * n * p * len(lam)


def _checked(method: str, call: Callable[[], Any], lam: Floats, *columns: int) -> Floats:
    try:
        values = np.array(call(), float)
    except Exception as error:
        raise FitError(f"{method}() raised {type(error).__name__}: {error}") from error
    if values.shape != (len(lam), *columns):
        raise FitError(f"{method}() gave shape {values.shape}, not {(len(lam), *columns)}")
    if (broken := np.argwhere(~np.isfinite(values))).size:
        value = "NaN" if np.isnan(values[tuple(broken[0])]) else "an infinite value"
        raise FitError(f"{method}() returned {value} at lam={lam[broken[0, 0]]:g}")
    return values
