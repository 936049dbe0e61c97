"""Penalties of the form Σ weight·w², whose fit is linear in y."""

import numpy as np

from sweep import kernels
from sweep.arrays import Bools, Floats, Ints

from .base import Paths, Regularizer


class Quadratic(Regularizer):
    """Ω(w) = Σ weight·w². A subclass only says what the weights are."""

    def paths(self, design: Floats, y: Floats, lam: Floats, orders: Ints) -> Paths:
        penalty = self.penalty(orders)
        p, free = len(penalty), penalty == 0
        scale = 1 / np.sqrt(np.where(free, 1.0, penalty))
        reduced = kernels.qr.reduce(design * scale[:, None], y, free)
        w = np.empty((*y.shape[:2], len(lam), p))
        rss, d_eff = np.empty((2, *w.shape[:3]))
        for t, (tableau, rank, rest) in enumerate(zip(*reduced, strict=True)):
            r, c = tableau[:rank, :p], tableau[:rank, p : p + y.shape[1]].T
            w[t], rss[t], d_eff[t] = _shrink(r, c, free, lam)
            rss[t] += rest[:, None]
        w *= scale
        return Paths(w, rss, w**2 @ penalty, d_eff)

    def seconds(self, n: int, p: int, lam: Floats) -> float:
        return 2e-4 + 1e-9 * p * min(n, p) * (p + len(lam))


def _shrink(r: Floats, c: Floats, free: Bools, lam: Floats) -> tuple[Floats, Floats, Floats]:
    """Ridge on a reduced problem, whose free columns are zero below its top rows."""
    top = np.count_nonzero(r[:, free].any(axis=1))
    u, s, v = _svd(r[top:, ~free])
    along = (c[:, top:] @ u)[:, None, :]
    share = 1 / (s**2 + lam[:, None])
    w = np.empty((len(c), len(lam), len(free)))
    w[..., ~free] = (along * s * share) @ v.T
    u, strength, v = _svd(r[:top, free])
    w[..., free] = ((c[:, None, :top] - w[..., ~free] @ r[:top, ~free].T) @ u / strength) @ v.T
    return w, ((along * lam[:, None] * share) ** 2).sum(axis=2), top + share @ s**2


def _svd(wide: Floats) -> tuple[Floats, Floats, Floats]:
    """U, s and V of a matrix of full row rank, accurate however uneven its columns are."""
    u, s, vt = np.linalg.svd(wide, full_matrices=False)
    if not len(s) or s[-1] > 1e-4 * s[0]:
        return u, s, vt.T
    from scipy.linalg.lapack import dgejsv

    s, v, u, scaling, *_ = dgejsv(wide.T, joba=2, jobr=0, jobp=0)  # Jacobi, with full pivoting
    return u, s * scaling[0] / scaling[1], v
