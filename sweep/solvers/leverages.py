"""Leave-one-out errors of a quadratic penalty with squared error, from one decomposition.

Point i's held-out residual is its residual over 1 − h_i, for its leverage h_i. Both are sums over
the design's singular directions, of what λ leaves unfitted.
"""

import numpy as np

from sweep.arrays import Bools, Floats, blocks
from sweep.predictors.weights import MOST_RESIDUALS

_FEW_DIGITS = 1e-7  # A quantity this far below its own scale has under nine digits left.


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
