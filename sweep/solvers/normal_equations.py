"""Ridge from the smaller of its two Gram matrices: quick, wherever that keeps enough digits.

    primal    (ZᵀZ + λI) w = Zᵀy
    dual      (ZZᵀ + λI) u = y,  where w = Zᵀu and the residual is λu

The free columns are first projected out of Z and y.
"""

from typing import NamedTuple

import numpy as np

from sweep import kernels
from sweep.arrays import Bools, Floats

_INDEPENDENT = 1e-4  # Down to this ratio of singular values, the free weights keep 12 digits.


class RidgeFits(NamedTuple):
    """Only those of the sound trials mean anything."""

    is_sound: Bools  # (trial)
    w: Floats  # (trial, response, λ, column)
    rss: Floats  # (trial, response, λ), as is the next
    d_eff: Floats


@np.errstate(all="ignore")  # A design that overflows is not sound.
def by_normal_equations(design: Floats, y: Floats, lam: Floats, free: Bools) -> RidgeFits:
    """Minimize ‖Zw − y‖² + λ‖w[~free]‖² on designs (trial, column, point)."""
    p, n = design.shape[1:]
    solve = _primal if n > p + 1 else _dual  # A condensed design has one row for what y has left.
    if not free.any():
        return solve(design, y, lam, basis=design[:, :0], removed=np.zeros(len(y)))
    if free.sum() >= min(n, p):
        w = np.empty((*y.shape[:2], len(lam), p))
        return RidgeFits(np.zeros(len(y), bool), w, *np.empty((2, *w.shape[:3])))

    basis, strength, turn = np.linalg.svd(design[:, free].mT, full_matrices=False)
    basis *= design[:, free].any(axis=1, keepdims=True).mT  # A row of zeros stays one, exactly.
    z_along, y_along = (design @ basis)[:, ~free], y @ basis
    z = design[:, ~free]
    z -= z_along @ basis.mT
    removed = np.vecdot(z_along, z_along).max(axis=1)
    is_sound, shrunk, rss, d_eff = solve(z, y - y_along @ basis.mT, lam, basis.mT, removed)
    is_sound &= strength[:, -1] > _INDEPENDENT * strength[:, 0]

    left = y_along[:, :, None] - shrunk @ z_along[:, None]
    w = np.empty((*shrunk.shape[:3], p))
    w[..., ~free], w[..., free] = shrunk, left @ (turn / strength[..., None])[:, None]
    return RidgeFits(is_sound, w, rss, d_eff + free.sum())


def _primal(z: Floats, y: Floats, lam: Floats, basis: Floats, removed: Floats) -> RidgeFits:
    """`removed` is the largest square that the projection took off a column. Its rounding stays."""
    gram = z @ z.mT
    size = np.maximum(gram.diagonal(0, 1, 2).max(axis=1), removed)
    solved = kernels.tridiagonal.solve(gram, y @ z.mT, lam, size)
    residual = y - solved.at_zero @ z
    rss = np.vecdot(residual, residual)[..., None] + solved.shrinkage
    return RidgeFits(solved.is_sound, solved.x, rss, _by_response(solved.d_eff, y))


def _dual(z: Floats, y: Floats, lam: Floats, basis: Floats, removed: Floats) -> RidgeFits:
    """The matrix is singular along the free columns' `basis`, and at each row of zeros.

    It is filled in there. No fit changes, if y has no part in those directions.
    """
    gram, points = z.mT @ z, np.arange(z.shape[2])
    size = np.maximum(gram[:, points, points].max(axis=1), removed)
    is_empty = (gram[:, points, points] == 0) & ~basis.any(axis=1)
    gram += size[:, None, None] * (basis.mT @ basis)
    gram[:, points, points] += size[:, None] * is_empty
    filled = (basis.shape[1] + is_empty.sum(axis=1))[:, None]

    unfitted = y * is_empty[:, None]
    solved = kernels.tridiagonal.solve(gram, y - unfitted, lam, size)
    residual = lam[:, None] * solved.x + unfitted[:, :, None]
    d_eff = solved.d_eff - filled * (size[:, None] / (size[:, None] + lam))
    w = solved.x @ z.mT[:, None]
    return RidgeFits(solved.is_sound, w, np.vecdot(residual, residual), _by_response(d_eff, y))


def _by_response(d_eff: Floats, y: Floats) -> Floats:
    return np.repeat(d_eff[:, None], y.shape[1], axis=1)
