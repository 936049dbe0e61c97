"""A user's own rule."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from sweep.arrays import Floats
from sweep.regularizers import Need
from sweep.trials import PathIndex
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

    def criterion(self, evidence: Evidence) -> Floats:
        fits, refits = evidence.fits, _Refits(evidence)
        lam = fits.draws.cells.path

        def of_path(path: PathIndex, weights: Floats) -> Floats:
            z, y = evidence.problem.training_data(fits.draws, path.trial, path.response)
            arrays = z, y, lam, fits.paths.loss[path], fits.paths.d_eff[path]
            z, y, own_lam, rss, d_eff = (array.copy() for array in arrays)
            training = Training(z, y, own_lam, rss, d_eff, partial(refits.held_out_error, path))
            result = self.code.call("__call__", training, weights)
            return self.code.for_each_lam("__call__", result, lam, allowed=(np.inf, np.nan))

        criterion = fits.by_path(of_path)
        is_skipped = np.isinf(criterion)
        for trial, response in np.argwhere((is_skipped & ~fits.failed).all(axis=2)).tolist():
            error = self.code.fault("__call__", "returned +∞ at every λ, and so chose none")
            error.trial, error.response = fits.draws.trials.numbers[trial], response
            raise error
        return np.where(is_skipped, np.nan, criterion)


class _Refits:
    """Fits without some rows. One serves all of a trial's paths, so it is kept until the next."""

    def __init__(self, evidence: Evidence) -> None:
        self._problem, self._draws = evidence.problem, evidence.fits.draws
        self._trial = 0
        self._losses: dict[bytes, Floats] = {}  # (response, setting), by the rows held out

    def held_out_error(self, path: PathIndex, rows: ArrayLike) -> Floats:
        points = self._draws.points
        chosen = np.unique(np.arange(points)[np.asarray(rows)])
        if not 0 < len(chosen) < points:
            raise ValueError(f"hold out from 1 to {points - 1} rows, not {len(chosen)}")
        if path.trial != self._trial:
            self._trial, self._losses = path.trial, {}
        if (key := chosen.tobytes()) not in self._losses:
            one = self._draws[path.trial : path.trial + 1]
            self._losses[key] = self._problem.held_out_loss(one, chosen[None])[0]
        return self._losses[key][path.response, path.settings] / len(chosen)
