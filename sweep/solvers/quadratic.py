"""Squared error with a penalty Σ factor·w², whose fit is linear in y."""

import numpy as np

from sweep import kernels
from sweep.arrays import Bools, Floats
from sweep.observations import Observations
from sweep.predictors import Paths, Weights

from .base import Solver
from .normal_equations import by_normal_equations

_WELL_CONDITIONED = 1e-4  # Down to this ratio of singular values, the usual SVD keeps 12 digits.
_FULL_RANK = 1e-8  # Above this ratio, no column's rounding could pass for a singular value.
_FEW_COLUMNS = 256  # Up to here, orthogonal steps are quick on any shape.


class Spectral(Solver):
    """One decomposition of a design serves every λ and every response.

    The quick normal equations go first, and an SVD solves the designs that they cannot.
    """

    def applies(self) -> bool:
        return self.l1_ratio == 0

    def paths(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        (design, y), free = data.least_squares(), factors == 0
        scale = 1 / np.sqrt(np.where(free, 1.0, factors))
        is_scaled = (scale != 1).any()
        design = design * scale[:, None] if is_scaled else design
        is_sound, w, rss, d_eff = by_normal_equations(design, y, lam, free)
        if len(left := np.flatnonzero(~is_sound)):
            w[left], rss[left], d_eff[left] = _by_svd(design[left], y[left], lam, free)
        omega = np.vecdot(w, w * ~free if free.any() else w)
        if is_scaled:
            w *= scale
        return Paths(Weights(w), rss, omega, d_eff)


def _by_svd(design: Floats, y: Floats, lam: Floats, free: Bools) -> tuple[Floats, ...]:
    """w, rss and d_eff, where every column but the `free` ones has a factor of 1."""
    p, n = design.shape[1:]
    if p <= _FEW_COLUMNS or n > p + 1:  # A condensed design has one row for what y has left.
        return _by_reduction(design, y, lam, free)
    by_trial = [
        _in_the_dual(z, ys, lam, free)
        or [x[0] for x in _by_reduction(z[None], ys[None], lam, free)]
        for z, ys in zip(design, y, strict=True)
    ]
    return tuple(map(np.array, zip(*by_trial, strict=True)))


def _in_the_dual(design: Floats, y: Floats, lam: Floats, free: Bools) -> list[Floats] | None:
    """Solve one design through the spectrum of its rows, if they are independent enough.

    On columns of like length, as spectra have, no other method keeps more digits.
    """
    is_used = design.any(axis=0)  # A row of zeros fits nothing.
    z, unused, y = design[:, is_used], y[:, ~is_used], y[:, is_used]
    if not free.sum() < z.shape[1] <= len(z):
        return None
    basis, strength, _ = np.linalg.svd(z[free].T)
    if (strength[-1:] <= _WELL_CONDITIONED * strength[:1]).any():
        return None
    rest = basis[:, len(strength) :]  # the directions that the free columns leave

    # The rows themselves are too nearly dependent to make the weights of.
    orthonormal, triangle = np.linalg.qr(z)
    left, values, vectors = np.linalg.svd(triangle @ rest, full_matrices=False)
    lengths = np.linalg.norm(z, axis=1)
    unevenness = lengths.max() / lengths.min(initial=np.inf, where=lengths > 0)
    size = np.sqrt(np.linalg.norm(triangle.T @ triangle))
    if not values[-1] > min(_FULL_RANK * max(unevenness, 1), _WELL_CONDITIONED) * size:
        return None

    inverse = 1 / (values**2 + lam[:, None])
    along = (y @ (rest @ vectors.T))[:, None] * inverse
    w = along @ (left * values).T @ orthonormal.T
    w[..., free] = 0.0
    if free.any():
        to_free = np.linalg.pinv(z[free])
        w[..., free] = (y @ to_free)[:, None] - w @ (z @ to_free)
    rss = (unused**2).sum(axis=1, keepdims=True) + ((along * lam[:, None]) ** 2).sum(axis=2)
    d_eff = free.sum() + (values**2 / (values**2 + lam[:, None])).sum(axis=1)
    return [w, rss, np.broadcast_to(d_eff, rss.shape)]


def _by_reduction(design: Floats, y: Floats, lam: Floats, free: Bools) -> tuple[Floats, ...]:
    """Solve designs of any shape and rank by orthogonal steps."""
    p = len(free)
    tableau, rank, rest = kernels.qr.reduce(design, y, free)
    r, c = tableau[..., :p], tableau[..., p : p + y.shape[1]].swapaxes(1, 2)
    free_rank = np.count_nonzero(r[..., free].any(axis=2), axis=1)
    w = np.empty((*y.shape[:2], len(lam), p))
    rss, d_eff = np.empty((2, *w.shape[:3]))
    for rows, top in set(zip(rank.tolist(), free_rank.tolist(), strict=True)):
        alike = (rank == rows) & (free_rank == top)
        solved = _shrink(r[alike, :rows], c[alike, :, :rows], free, top, lam)
        w[alike], rss[alike], d_eff[alike] = solved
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
    uneven = (s <= _WELL_CONDITIONED * s.max(axis=1, keepdims=True, initial=0.0)).any(axis=1)
    for i in np.flatnonzero(uneven):  # Jacobi's method, with full pivoting
        values, v, u[i], scaling, *_ = dgejsv(wide[i].T, joba=2, jobr=0, jobp=0)
        s[i], vt[i] = values * scaling[0] / scaling[1], v.T
    return u, s, vt
