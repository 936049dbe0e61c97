"""Squared error with a penalty Σ factor·w², whose fit is linear in y."""

import numpy as np

from sweep import kernels
from sweep.arrays import Bools, Floats
from sweep.observations import Observations
from sweep.predictors import Paths, Weights

from .base import Solver

_WELL_CONDITIONED = 1e-4  # Down to this ratio of singular values, the usual SVD keeps 12 digits.
_WELL_CONDITIONED_GRAM = 1e-5  # and down to this ratio of its eigenvalues, a Gram matrix keeps 11
_FEW_COLUMNS = 256  # Up to here, orthogonal steps are quick on any shape.


class Spectral(Solver):
    """One decomposition of a design serves every λ and every response."""

    def applies(self) -> bool:
        return self.l1_ratio == 0

    def paths(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        design, y = data.least_squares()
        p, n = design.shape[1:]
        if p <= max(2 * n, _FEW_COLUMNS):
            w, rss, d_eff = _by_reduction(design, y, lam, factors)
        else:
            w = np.empty((*y.shape[:2], len(lam), p))
            rss, d_eff = np.empty((2, *w.shape[:3]))
            for t in range(len(design)):
                rss[t], d_eff[t] = _in_the_dual(design[t], y[t], lam, factors, w[t])
        omega = np.vecdot(w, w if (factors == 1).all() else w * factors)
        return Paths(Weights(w), rss, omega, d_eff)


def _in_the_dual(
    design: Floats, y: Floats, lam: Floats, factors: Floats, w: Floats
) -> tuple[Floats, Floats]:
    """Solve one wide design through its n × n Gram matrix, if that keeps its digits.

    Fills `w` (response, λ, column), and returns rss and d_eff.
    """
    free = factors == 0
    inverse_penalty = np.divide(1, factors, out=np.zeros(len(factors)), where=~free)
    scaled = design if (factors == 1).all() else design * inverse_penalty[:, None]
    gram = design.T @ scaled
    # The penalized columns need only fit what the free ones cannot.
    basis, strength, _ = np.linalg.svd(design[free].T)
    rest = basis[:, len(strength) :]
    squares, vectors = np.linalg.eigh(rest.T @ gram @ rest)
    is_sound = len(squares) and squares[0] > _WELL_CONDITIONED_GRAM * np.linalg.norm(gram)
    if not is_sound or (strength[-1:] <= _WELL_CONDITIONED * strength[:1]).any():
        w[:], rss, d_eff = (x[0] for x in _by_reduction(design[None], y[None], lam, factors))
        return rss, d_eff
    directions = rest @ vectors
    along = (y @ directions)[:, None] / (squares + lam[:, None])
    dual = along @ directions.T
    np.matmul(dual, scaled.T, out=w)
    if free.any():
        w[..., free] = (y[:, None] - dual @ gram) @ np.linalg.pinv(design[free])
    d_eff = len(strength) + (squares / (squares + lam[:, None])).sum(axis=1)
    return ((along * lam[:, None]) ** 2).sum(axis=2), d_eff


def _by_reduction(
    design: Floats, y: Floats, lam: Floats, factors: Floats
) -> tuple[Floats, Floats, Floats]:
    """Solve designs of any shape and rank by orthogonal steps. Returns w, rss and d_eff."""
    p, free = len(factors), factors == 0
    scale = 1 / np.sqrt(np.where(free, 1.0, factors))
    tableau, rank, rest = kernels.qr.reduce(design * scale[:, None], y, free)
    r, c = tableau[..., :p], tableau[..., p : p + y.shape[1]].swapaxes(1, 2)
    free_rank = np.count_nonzero(r[..., free].any(axis=2), axis=1)
    w = np.empty((*y.shape[:2], len(lam), p))
    rss, d_eff = np.empty((2, *w.shape[:3]))
    for rows, top in set(zip(rank.tolist(), free_rank.tolist(), strict=True)):
        alike = (rank == rows) & (free_rank == top)
        solved = _shrink(r[alike, :rows], c[alike, :, :rows], free, top, lam)
        w[alike], rss[alike], d_eff[alike] = solved
    w *= scale
    return w, rss + rest[..., None], d_eff


def _shrink(
    r: Floats, c: Floats, free: Bools, top: int, lam: Floats
) -> tuple[Floats, Floats, Floats]:
    """Ridge on reduced problems, whose free columns are zero below the `top` rows.

    `r` is (trial, row, column) and `c` is (trial, response, row). Returns w, rss and d_eff.
    """
    u, s, vt = _svd(r[:, top:, ~free])
    along = (c[..., top:] @ u)[:, :, None]
    s = s[:, None, None]
    inverse = 1 / (s**2 + lam[:, None])
    shrunk = (along * s * inverse) @ vt[:, None]
    rss = ((along * lam[:, None] * inverse) ** 2).sum(axis=3)
    d_eff = top + (s**2 * inverse).sum(axis=3)
    if not free.any():
        return shrunk, rss, d_eff
    # The free weights fit whatever the penalized ones leave in the top rows.
    left = c[:, :, None, :top] - shrunk @ r[:, None, :top, ~free].swapaxes(2, 3)
    u, s, vt = _svd(r[:, :top, free])
    w = np.empty((*shrunk.shape[:3], len(free)))
    w[..., ~free], w[..., free] = shrunk, (left @ u[:, None] / s[:, None, None]) @ vt[:, None]
    return w, rss, d_eff


def _svd(wide: Floats) -> tuple[Floats, Floats, Floats]:
    """U, s and Vᵀ of matrices of full row rank, accurate however uneven their columns are."""
    from scipy.linalg.lapack import dgejsv

    u, s, vt = np.linalg.svd(wide, full_matrices=False)
    uneven = (s[:, -1:] <= _WELL_CONDITIONED * s[:, :1]).any(axis=1)
    for i in np.flatnonzero(uneven):  # Jacobi's method, with full pivoting
        values, v, u[i], scaling, *_ = dgejsv(wide[i].T, joba=2, jobr=0, jobp=0)
        s[i], vt[i] = values * scaling[0] / scaling[1], v.T
    return u, s, vt
