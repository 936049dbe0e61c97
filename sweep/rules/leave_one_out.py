"""Leave-one-out cross-validation.

Under a quadratic penalty, point i's held-out residual is its residual over 1 − h_i, for its
leverage h_i. Both are sums over the design's singular directions, of what λ leaves unfitted.
Where that quotient would lose its digits, as at a leverage of 1, the point is really left out.
"""

import numpy as np

from sweep.arrays import Bools, Floats, blocks
from sweep.errors import InputError
from sweep.predictors.weights import MOST_RESIDUALS
from sweep.problems import Size
from sweep.trials import DesignDraws

from .base import Evidence, Rule

_FEW_DIGITS = 1e-7  # A quantity this far below its own scale has under nine digits left.


class LeaveOneOut(Rule):
    def check_size(self, size: Size) -> None:
        if size.points < 2:
            raise InputError(f"rule {self.name!r} needs at least 2 points")

    def criterion(self, evidence: Evidence) -> Floats:
        draws, cells = evidence.fits.draws, evidence.fits.draws.cells
        loss: Floats = np.zeros((len(draws.trials), cells.responses, cells.settings))
        # Scales that are learnt anew in each fold leave no one design to take leverages of.
        is_quadratic = cells.regularizer.is_quadratic
        if not (is_quadratic and isinstance(draws, DesignDraws) and draws.scales is None):
            for point in range(draws.points):
                loss += evidence.problem.held_out_loss(draws, np.full((len(loss), 1), point))
            return loss / draws.points
        factors = cells.linear.factors(draws.columns)
        loss, doubtful = by_leverages(draws.design, draws.y, cells.lam, factors)
        for point in np.flatnonzero(doubtful.any(axis=0)).tolist():
            for trial in np.flatnonzero(doubtful[:, point]):
                one = draws[trial : trial + 1]
                loss[trial] += evidence.problem.held_out_loss(one, np.array([[point]]))[0]
        return loss / draws.points


def by_leverages(design: Floats, y: Floats, lam: Floats, factors: Floats) -> tuple[Floats, Bools]:
    """The summed held-out loss (trial, response, λ), and which (trial, point) it omits."""
    n, free = design.shape[2], factors == 0
    if free.sum() >= n - 1:
        return np.zeros((*y.shape[:2], len(lam))), np.ones((len(y), n), bool)
    always, free_strength, _ = np.linalg.svd(design[:, free].mT, full_matrices=False)
    z = design[:, ~free].mT / np.sqrt(factors[~free])
    size = np.linalg.norm(z, axis=(1, 2))
    u, strength = _directions(z, always, size)
    squares = strength[:, None] ** 2 + lam[:, None]
    is_sound = (squares[:, 0] > (_FEW_DIGITS * size[:, None]) ** 2).all(axis=1)
    is_sound &= (free_strength > _FEW_DIGITS * free_strength[:, :1]).all(axis=1)
    squares[~is_sound] = 1.0

    if u.shape[2] + always.shape[2] == n:  # All is fitted, so λ cancels in the quotient.
        unfitted, outside_y, outside = 1 / squares, np.zeros(y.shape), np.zeros((len(y), 1, n))
        room = np.vecdot(u, u)
    else:
        fitted = np.concatenate([always, u], axis=2)
        unfitted = lam[:, None] / squares
        outside_y = y - y @ fitted @ fitted.mT
        outside = 1 - np.vecdot(fitted, fitted)[:, None]
        room = (unfitted[:, :1] @ (u**2).mT + outside)[:, 0]
    doubtful = (room < _FEW_DIGITS) | ~is_sound[:, None]
    outside = np.where(doubtful[:, None], np.inf, outside)  # So those points add nothing.
    along, shares, loss = y @ u, (u**2).mT, np.empty((*y.shape[:2], len(lam)))
    for trials, responses, lams in blocks(loss.shape, MOST_RESIDUALS / n):
        left = unfitted[trials, lams]
        one_minus_leverage = left @ shares[trials] + outside[trials]
        residuals = (along[trials, responses, None] * left[:, None]) @ u.mT[trials, None]
        residuals += outside_y[trials, responses, None]
        residuals /= one_minus_leverage[:, None]
        loss[trials, responses, lams] = np.vecdot(residuals, residuals)
    return loss, doubtful


def _directions(z: Floats, always: Floats, size: Floats) -> tuple[Floats, Floats]:
    """The left singular vectors and values of designs (trial, point, column), apart from `always`.

    Those orthonormal columns go in as the strongest, so that even a null vector is clear of them.
    """
    strongest = always * (2 * np.where(size > 0, size, 1.0)[:, None, None])
    z = np.concatenate([strongest, z - always @ (always.mT @ z)], axis=2)
    if z.shape[2] > 2 * z.shape[1]:  # The right ones are not needed, and would be large.
        z = np.asarray(np.linalg.qr(z.mT, mode="r")).mT
    u, strength, _ = np.linalg.svd(z, full_matrices=False)
    return u[..., always.shape[2] :], strength[:, always.shape[2] :]


RULE = LeaveOneOut("loo")
