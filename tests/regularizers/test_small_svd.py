"""The SVD that ridge takes of small designs."""

import mpmath
import numpy as np
import pytest

import sweep
from sweep.kernels import jacobi


@pytest.mark.parametrize("unit", [1e-120, 1, 1e120])
@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (3, 7), (24, 24)])
def test_it_agrees_with_lapack(shape, unit):
    wide = np.random.default_rng(0).normal(size=(11, *shape))
    u, s, vt = jacobi.svd(wide * unit)
    np.testing.assert_allclose(-np.sort(-s) / unit, np.linalg.svdvals(wide), rtol=1e-11)
    np.testing.assert_allclose(u * s[:, None] / unit @ vt, wide, atol=1e-13)
    for vectors in u, vt:
        np.testing.assert_allclose(vectors @ vectors.mT - np.eye(shape[0]), 0, atol=1e-13)


def test_a_matrix_has_the_same_bits_beside_any_others():
    wide = np.random.default_rng(0).normal(size=(11, 6, 9))
    wide[::2] *= np.geomspace(1e-9, 1, 9)  # These take fewer sweeps.
    together = jacobi.svd(wide)
    for i in range(len(wide)):
        for alone, among in zip(jacobi.svd(wide[[i]]), together, strict=True):
            np.testing.assert_array_equal(alone[0], among[i])


@pytest.mark.parametrize("points", [5, 20])
@pytest.mark.parametrize("spread", [1, 1e6, 1e20])
def test_ridge_keeps_the_digits_of_each_weight_on_uneven_columns(points, spread):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(points, 8)) * rng.permutation(np.geomspace(1 / spread, spread, 8))
    y = rng.normal(size=points)
    with mpmath.workdps(300):
        exact = mpmath.matrix(z.tolist())
        w = mpmath.lu_solve(exact.T * exact + mpmath.eye(8), exact.T * mpmath.matrix(y.tolist()))
    found = sweep.solve(z, y, lam=1.0, regularizer="ridge")
    np.testing.assert_allclose(found.ravel(), [float(each) for each in w], rtol=1e-10)
