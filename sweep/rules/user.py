"""A user's own rule."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from sweep.arrays import Floats
from sweep.errors import FitError
from sweep.user_code import UserCode

from .base import Evidence, Rule


@dataclass(frozen=True, eq=False)
class Training:
    """What a rule of your own may see of a trial: its training data, and the fits along λ.

    Attributes
    ----------
    Z, y : array
        The design (points, columns) and the response. Their rows need not be in random order.
    lam, rss, d_eff : array
        Each λ in rising order, with its residual sum of squares and its effective dimension.
    held_out_error : callable
        Takes some row numbers, fits the other rows, and gives the mean squared error on these at
        each λ. On a table, all scaling is learnt again from the other rows.

    Examples
    --------
    >>> class Halves:
    ...     name, version = "halves", "1"
    ...     def __call__(self, training, w):
    ...         return training.held_out_error(range(0, len(training.y), 2))
    >>> grid = dict(regularizer="ridge", n=30, qf=15, sigma2=0.25, lam=[0.1, 1, 10])
    >>> spec = {"trials": 64, "rules": [Halves()], "grid": grid}
    >>> sweep.run(spec, "halves.zarr", progress=False).rule.item()
    'halves'
    """

    Z: Floats
    y: Floats
    lam: Floats
    rss: Floats
    d_eff: Floats
    held_out_error: Callable[[ArrayLike], Floats]


class UserRule(Protocol):
    """What to list in a spec's `rules`."""

    name: str
    version: str

    def __call__(self, training: Training, w: Floats) -> Floats:
        """One number for each λ, of which the least is chosen. `w` is (len(lam), columns)."""


@dataclass(frozen=True)
class WrappedRule(Rule):
    """Runs a `UserRule` on one path at a time, and checks what it returns."""

    code: UserCode = field(kw_only=True)

    @classmethod
    def of(cls, code: UserCode) -> "WrappedRule":
        return cls(code.name, code=code)

    def criterion(self, evidence: Evidence) -> Floats:
        draws, paths, lam = evidence.fits.draws, evidence.fits.paths, evidence.fits.draws.cells.lam
        criterion = np.empty(paths.rss.shape)
        for trial in range(len(criterion)):
            refit = cache(partial(_held_out_errors, evidence, trial))  # It serves every path.
            for response in range(draws.cells.responses):
                z, y = evidence.problem.training_data(draws, trial, response)
                weights = paths.weights.of(trial, response)
                for start in range(0, len(weights), len(lam)):
                    along = slice(start, start + len(lam))
                    path, error = (
                        (trial, response, along),
                        _of_one_path(refit, response, along, len(y)),
                    )
                    rss, d_eff = paths.rss[path].copy(), paths.d_eff[path].copy()
                    training = Training(z.copy(), y.copy(), lam.copy(), rss, d_eff, error)
                    criterion[path] = self._call(training, weights[along].copy(), response)
        return criterion

    def _call(self, training: Training, w: Floats, response: int) -> Floats:
        try:
            result = self.code.call("__call__", training, w)
            return self.code.for_each_lam("__call__", result, training.lam, may_skip=True)
        except FitError as error:
            error.response = response
            raise


def _of_one_path(
    refit: Callable[[tuple[int, ...]], Floats], response: int, settings: slice, points: int
) -> Callable[[ArrayLike], Floats]:
    """The `held_out_error` that a rule is given."""

    def held_out_error(rows: ArrayLike) -> Floats:
        chosen = np.unique(np.arange(points)[np.asarray(rows)])
        if not 0 < len(chosen) < points:
            raise ValueError(f"hold out from 1 to {points - 1} rows, not {len(chosen)}")
        return refit(tuple(chosen.tolist()))[response, settings].copy()

    return held_out_error


def _held_out_errors(evidence: Evidence, trial: int, rows: tuple[int, ...]) -> Floats:
    """The mean error (response, setting) on some rows of a trial, when the others are fitted."""
    one = evidence.fits.draws[trial : trial + 1]
    return evidence.problem.held_out_loss(one, np.array([rows]))[0] / len(rows)
