"""Tall problems as square ones, with no regard to rank: ‖Zw − y‖² = ‖Rw − c‖² + rest."""

import numpy as np
from scipy.linalg import solve_triangular

from sweep.arrays import Floats

MANY_POINTS = 1024
"""From here on, a Gram matrix is several times as quick as orthogonal steps."""

_LEAST_EIGENVALUE = 1e-4  # of columns of length 1. Above it, their Gram matrix keeps eleven digits.


def compress(design: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """R and c, in the layout of Z (trial, column, point) and y, and the rest."""
    if design.shape[2] < MANY_POINTS:
        return _by_orthogonal_steps(design, y)
    by_trial = [
        _by_gram(z, ys) or _by_orthogonal_steps(z, ys) for z, ys in zip(design, y, strict=True)
    ]
    r, c, rest = map(np.array, zip(*by_trial, strict=True))
    return r, c, rest


def _sound_factor(design: Floats) -> Floats | None:
    """The lower Cholesky factor of one design's Gram matrix, unless that would lose digits."""
    gram = design @ design.T
    try:
        np.linalg.cholesky(gram - _LEAST_EIGENVALUE * np.diag(gram.diagonal()))
    except np.linalg.LinAlgError:
        return None
    return np.linalg.cholesky(gram)


def _by_gram(design: Floats, y: Floats) -> tuple[Floats, Floats, Floats] | None:
    if (factor := _sound_factor(design)) is None:
        return None
    inside = solve_triangular(factor, design @ y.T, lower=True)
    # ‖y‖² − ‖c‖² would cancel where the fit is close.
    residual = y - solve_triangular(factor.T, inside).T @ design
    return factor, inside.T, np.vecdot(residual, residual)


def _by_orthogonal_steps(design: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    p = design.shape[-2]
    both = np.concatenate([design, y], axis=-2).mT
    if y.shape[-2] <= p:
        triangle = np.asarray(np.linalg.qr(both, mode="r")).mT
        rest = (triangle[..., p:, p:] ** 2).sum(axis=-1)
        return triangle[..., :p, :p], triangle[..., p:, :p], rest
    q, r = np.linalg.qr(both[..., :p])  # Many responses are cheaper to project than to factor.
    inside = y @ q
    return r.mT, inside, ((y - inside @ q.mT) ** 2).sum(axis=-1)
