"""Squared error with a penalty Σ factor·w², whose fit is linear in y."""

from typing import NamedTuple

import numpy as np

from sweep import kernels
from sweep.arrays import Bools, Floats
from sweep.observations import Observations
from sweep.predictors import Paths, Weights

from .base import Solver

_WELL_CONDITIONED = 1e-4  # Down to this ratio of singular values, the usual SVD keeps 12 digits.
_WELL_CONDITIONED_GRAM = 1e-5  # and down to this ratio of its eigenvalues, a Gram matrix keeps 11
_FULL_RANK = 1e-8  # Above this ratio, no column's rounding could pass for a singular value.
_FEW_COLUMNS = 256  # Up to here, orthogonal steps are quick on any shape.


class Spectral(Solver):
    """One decomposition of a design serves every λ and every response."""

    def applies(self) -> bool:
        return self.l1_ratio == 0

    def paths(self, data: Observations, lam: Floats, factors: Floats) -> Paths:
        design, y = data.least_squares()
        p, n = design.shape[1:]
        if p <= _FEW_COLUMNS or n > p + 1:  # A condensed design has one row for what y has left.
            w, rss, omega, d_eff = _by_reduction(design, y, lam, factors)
        else:
            w = np.empty((*y.shape[:2], len(lam), p))
            rss, omega, d_eff = np.empty((3, *w.shape[:3]))
            for t in range(len(design)):
                rss[t], omega[t], d_eff[t] = _in_the_dual(design[t], y[t], lam, factors, w[t])
        return Paths(Weights(w), rss, omega, d_eff)


def _in_the_dual(
    design: Floats, y: Floats, lam: Floats, factors: Floats, w: Floats
) -> tuple[Floats, ...]:
    """Solve one design through the spectrum of its rows, if they are independent enough.

    Fills `w` (response, λ, column), and returns rss, Ω and d_eff.
    """
    free = factors == 0
    is_used = slice(None) if design[0].all() else design.any(axis=0)  # A row of zeros fits nothing.
    scale = 1 / np.sqrt(np.where(free, 1.0, factors))
    is_scaled = (scale != 1).any()
    z = design[:, is_used] * scale[:, None] if is_scaled else design[:, is_used]
    if (spectrum := _spectrum_of_rows(z, free)) is None:
        w[:], *measures = (x[0] for x in _by_reduction(design[None], y[None], lam, factors))
        return tuple(measures)
    squares, directions, loadings, basis = spectrum
    along = (y[:, is_used] @ directions)[:, None] / (squares + lam[:, None])
    np.matmul(along @ loadings, basis, out=w)
    w[..., free] = 0.0
    omega = np.vecdot(w, w)
    if free.any():
        to_free = np.linalg.pinv(z[free])
        w[..., free] = (y[:, is_used] @ to_free)[:, None] - w @ (z @ to_free)
    if is_scaled:
        w *= scale
    unused = (np.delete(y, is_used, axis=1) ** 2).sum(axis=1, keepdims=True)
    d_eff = free.sum() + (squares / (squares + lam[:, None])).sum(axis=1)
    return unused + ((along * lam[:, None]) ** 2).sum(axis=2), omega, d_eff


class _Spectrum(NamedTuple):
    squares: Floats  # of the singular values
    directions: Floats  # (point, value)
    loadings: Floats  # (value, vector): Zᵀ·direction, in terms of the basis
    basis: Floats  # (vector, column)


def _spectrum_of_rows(design: Floats, free: Bools) -> _Spectrum | None:
    """That of what the free columns leave.

    They come from the Gram matrix of the rows, or else from their triangular factor, or not at all.
    """
    p, n = design.shape
    if not free.sum() < n <= p:
        return None
    basis, strength, _ = np.linalg.svd(design[free].T)
    if (strength[-1:] <= _WELL_CONDITIONED * strength[:1]).any():
        return None
    rest, gram = basis[:, len(strength) :], design.T @ design
    size = np.linalg.norm(gram)
    squares, vectors = np.linalg.eigh(rest.T @ gram @ rest)
    if squares[0] > _WELL_CONDITIONED_GRAM * size:
        directions = rest @ vectors
        return _Spectrum(squares, directions, directions.T, design.T)
    # On columns of like length, as spectra have, no other method keeps more digits than this one.
    lengths = np.linalg.norm(design, axis=1)
    unevenness = lengths.max() / lengths.min(initial=np.inf, where=lengths > 0)
    least = min(_FULL_RANK * max(unevenness, 1), _WELL_CONDITIONED) * np.sqrt(size)
    # The rows themselves are now too nearly dependent to make the weights of.
    orthonormal, triangle = np.linalg.qr(design)
    left, values, vectors = np.linalg.svd(triangle @ rest, full_matrices=False)
    found = _Spectrum(values**2, rest @ vectors.T, (left * values).T, orthonormal.T)
    return found if values[-1] > least else None


def _by_reduction(design: Floats, y: Floats, lam: Floats, factors: Floats) -> tuple[Floats, ...]:
    """Solve designs of any shape and rank by orthogonal steps. Returns w, rss, Ω and d_eff."""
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
    omega = np.vecdot(w, w if (factors == 1).all() else w * factors)
    return w, rss + rest[..., None], omega, d_eff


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
