"""Answers from brute force, mpmath and scikit-learn, which share no code with the package."""

from itertools import combinations, product

import mpmath
import numpy as np
from sklearn.linear_model import LassoLars, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

PENALTIES = {
    "ridge": lambda q: (0 * q, 1 + 0 * q),
    "symmetry": lambda q: (0 * q, q % 2),
    "low_order": lambda q: (0 * q, 2.0**q),
    "lasso": lambda q: (1 + 0 * q, 0 * q),
    "elastic_net": lambda q: (0.5 + 0 * q, 0.5 + 0 * q),
}
"""The convex penalties: their weights on |w| and on w², by order."""


def omega(name, w):
    if name in ("l0", "stepwise"):
        return np.count_nonzero(w, axis=-1)
    if name in ("relaxed_lasso", "group_lasso"):  # By default each column is its own group.
        return abs(w).sum(axis=-1)
    name = name.removeprefix("rescaled_")
    l1, l2 = PENALTIES[name](np.arange(w.shape[-1]))
    return abs(w) @ l1 + w**2 @ l2


def objective(name, z, y, lam, w):
    return ((z @ w - y) ** 2).sum() + lam * omega(name, w)


def scikit_learn(name, lam, rows):
    """Ridge or lasso on standardized columns, with a free intercept."""
    return make_pipeline(
        StandardScaler(),
        Ridge(lam, solver="svd") if name == "ridge" else LassoLars(lam / (2 * rows)),
    )


def subset_fits(z, y):
    """Least squares on every subset of the columns."""
    for size in range(z.shape[1] + 1):
        for columns in map(list, combinations(range(z.shape[1]), size)):
            w = np.zeros(z.shape[1])
            w[columns] = np.linalg.lstsq(z[:, columns], y, rcond=1e-12)[0]
            yield w


def forward_steps(z, y, free=()):
    """Least squares after each step of forward selection, trying every column afresh."""
    chosen = list(free)

    def fit(columns):
        w = np.zeros(z.shape[1])
        w[columns] = np.linalg.lstsq(z[:, columns], y, rcond=1e-12)[0]
        return w

    yield fit(chosen)
    while others := [j for j in range(z.shape[1]) if j not in chosen]:
        chosen.append(min(others, key=lambda j: ((z @ fit([*chosen, j]) - y) ** 2).sum()))
        yield fit(chosen)


def least_objective(name, z, y, lam):
    """Try every subset, or the stationary point of every pattern of signs."""
    if name == "l0":
        return min(objective(name, z, y, lam, w) for w in subset_fits(z, y))
    l1, l2 = PENALTIES[name](np.arange(z.shape[1]))
    values = []
    for signs in map(np.array, product((-1, 0, 1) if l1.any() else (1,), repeat=z.shape[1])):
        on, w = signs != 0, np.zeros(z.shape[1])
        hessian = (z.T @ z + lam * np.diag(l2))[on][:, on]
        w[on] = np.linalg.lstsq(hessian, (z.T @ y - lam * l1 * signs / 2)[on], rcond=1e-13)[0]
        values.append(objective(name, z, y, lam, w))
    return min(values)


def violation(z, y, lam, w, l1=1.0, l2=0.0):
    """How far w is from the optimality conditions."""
    slope = 2 * z.T @ (y - z @ w) - 2 * lam * l2 * w
    return np.where(w != 0, abs(slope - lam * l1 * np.sign(w)), abs(slope) - lam * l1).max()


def exact(array):
    return np.vectorize(mpmath.mpf, otypes=[object])(np.asarray(array, float))


def exact_hat(z, penalty, lam):
    """(ZᵀZ + λW)⁻¹Zᵀ, where λ = 0 is the limit from above. Call it under `mpmath.workdps`."""
    inner = z.T @ z + np.diag(exact(penalty)) * (mpmath.mpf(lam) or mpmath.mpf("1e-70"))
    return np.array(mpmath.inverse(mpmath.matrix(inner.tolist())).tolist()) @ z.T


def exact_expectations(x, degree, qf, sigma2, penalty, lam, basis):
    """Eout, Ein, Ω and d_eff of a quadratic penalty given x, over targets and noise."""
    with mpmath.workdps(140):
        orders, x = range(max(qf, degree) + 1), exact(x)
        phi = np.array([[mpmath.legendre(q, point) for q in orders] for point in x])
        m = np.array([1 / mpmath.mpf(2 * q + 1) for q in orders])
        series = np.eye(len(m), degree + 1).astype(object)  # each basis function's coefficients
        for k in range(1, degree + 1):
            if basis == "orthonormal":
                series[k, k] = mpmath.sqrt(2 * k + 1)
            elif basis == "monomial":  # x L_q = ((q + 1) L_(q+1) + q L_(q−1)) / (2q + 1)
                lower = np.r_[0, series[:, k - 1] * m, 0]
                series[:, k] = [q * lower[q] + (q + 1) * lower[q + 2] for q in orders]
        z = phi @ series
        hat, c2 = exact_hat(z, penalty, lam), 1 / m[: qf + 1].sum()
        spread = np.r_[[c2] * (qf + 1), [sigma2] * len(x)]
        data = np.c_[phi[:, : qf + 1], np.eye(len(x))]
        w = hat @ data
        truth = np.c_[np.eye(len(m), qf + 1), np.zeros((len(m), len(x)))]
        eout = m @ (series @ w - truth) ** 2 @ spread + sigma2
        ein = ((z @ w - data) ** 2 @ spread).sum() / len(x)
        return np.array([eout, ein, exact(penalty) @ w**2 @ spread, (z * hat.T).sum()], float)
