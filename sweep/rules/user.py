"""A user's own rule."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from sweep.arrays import Floats
from sweep.errors import FitFailed, UserCodeError
from sweep.regularizers import Need
from sweep.user_code import UserCode

from .base import Evidence, Rule

_Refit = Callable[[tuple[int, ...]], Floats]


@dataclass(frozen=True, eq=False)
class Training:
    """What a rule of your own may see of a trial: its training data, and the fits along λ.

    Attributes
    ----------
    Z, y : array
        The design (points, columns) and the response. Their rows need not be in random order.
    lam, rss, d_eff : array
        Each λ in rising order, with its summed loss, which for squared error is the residual sum of
        squares, and its effective dimension. Both are NaN where the fit failed.
    held_out_error : callable
        Takes some row numbers, fits the other rows, and gives the mean loss on these at each λ, or
        NaN where that fit failed. On a table, all scaling is learnt again from the other rows.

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
        """One number for each λ, of which the least is chosen. `w` is (len(lam), columns).

        +∞ skips a λ, and skipping all of them is an error. NaN is never chosen either, and nor is a
        fit that failed. If that leaves none, the rule's trial fails.
        """


@dataclass(frozen=True)
class WrappedRule(Rule):
    """Runs a `UserRule` on one path at a time, and checks what it returns."""

    code: UserCode = field(kw_only=True)

    needs = (Need.WEIGHTS,)

    @classmethod
    def of(cls, code: UserCode) -> "WrappedRule":
        return cls(code.name, code=code)

    def criterion(self, evidence: Evidence) -> Floats:
        criterion = np.empty(evidence.fits.paths.loss.shape)
        for trial, number in enumerate(evidence.fits.draws.trials.numbers):
            refit = cache(partial(_held_out_errors, evidence, trial))  # It serves every path.
            for response in range(evidence.fits.draws.cells.responses):
                try:
                    criterion[trial, response] = self._of_one(evidence, trial, response, refit)
                except UserCodeError as error:
                    error.trial, error.response = number, response
                    raise
        return criterion

    def _of_one(self, evidence: Evidence, trial: int, response: int, refit: _Refit) -> Floats:
        """The criterion of one response at every setting, from a call for each path along λ."""
        draws, paths, lam = evidence.fits.draws, evidence.fits.paths, evidence.fits.draws.cells.path
        z, y = evidence.problem.training_data(draws, trial, response)
        weights = paths.weights.of(trial, response)
        rss, d_eff = paths.loss[trial, response].copy(), paths.d_eff[trial, response].copy()
        criterion = np.full(len(weights), np.nan)
        for start in range(0, len(weights), len(lam)):
            along = slice(start, start + len(lam))
            if np.isnan(rss[along]).all():
                continue
            error = _of_one_path(refit, response, along, len(y))
            training = Training(z.copy(), y.copy(), lam.copy(), rss[along], d_eff[along], error)
            with suppress(FitFailed):
                result = self.code.call("__call__", training, weights[along].copy())
                criterion[along] = self.code.for_each_lam(
                    "__call__", result, lam, allowed=(np.inf, np.nan)
                )
        if np.isinf(criterion).all() and not np.isnan(paths.loss[trial, response]).any():
            raise self.code.fault("__call__", "returned +∞ at every λ, and so chose none")
        return np.where(np.isinf(criterion), np.nan, criterion)


def _of_one_path(
    refit: _Refit, response: int, settings: slice, points: int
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
