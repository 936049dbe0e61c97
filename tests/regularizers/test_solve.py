"""Single fits against scikit-learn and mpmath, on the inputs that break other solvers."""

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from numpy.polynomial.legendre import legvander
from scipy.optimize import linprog
from sklearn.linear_model import ElasticNet, LassoLars, Ridge

import sweep
from sweep.regularizers import built_in
from tests import oracles

from .test_contract import path, problems


def sample(n, degree, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, n)
    return legvander(x, degree), np.sin(3 * x) + 0.3 * rng.normal(size=n)


@pytest.mark.parametrize("lam", [0.02, 0.5, 4])
@pytest.mark.parametrize("n", [9, 30, 200])
def test_against_scikit_learn(n, lam):
    z, y = sample(n, 15)
    peers = {
        "ridge": Ridge(lam, fit_intercept=False, solver="svd"),
        "lasso": LassoLars(lam / (2 * n), fit_intercept=False),
        "elastic_net": ElasticNet(
            0.75 * lam / n, l1_ratio=1 / 3, fit_intercept=False, tol=1e-14, max_iter=10**6
        ),
    }
    for name, peer in peers.items():
        np.testing.assert_allclose(sweep.solve(z, y, lam, name)[0], peer.fit(z, y).coef_, atol=1e-8)


@pytest.mark.parametrize(
    ("name", "n", "degree", "lams"),
    [
        ("ridge", 30, 15, [0, 1e-10, 1]),
        ("ridge", 4, 11, [0]),
        ("low_order", 60, 50, [1e-12, 1]),
        ("low_order", 12, 50, [0]),
        ("symmetry", 12, 15, [0, 1]),
    ],
)
@pytest.mark.slow
def test_quadratic_against_mpmath(name, n, degree, lams):
    z, y = sample(n, degree)
    penalty = oracles.PENALTIES[name](np.arange(degree + 1))[1]
    for lam, w in zip(lams, sweep.solve(z, y, lams, name), strict=True):
        with mpmath.workdps(140):
            exact = (oracles.exact_hat(oracles.exact(z), penalty, lam) @ oracles.exact(y)).astype(
                float
            )
        np.testing.assert_allclose(w, exact, atol=1e-9 * abs(exact).max())


@pytest.mark.parametrize("lam", [1e-9, 1e-4, 0.3])
def test_lasso_against_mpmath(lam):
    """On the right support and signs, the lasso is a linear system with a certificate."""
    z, y = sample(30, 15)
    (w,) = sweep.solve(z, y, lam, "lasso")
    with mpmath.workdps(60):
        on, all_z, all_y = oracles.exact(z[:, w != 0]), oracles.exact(z), oracles.exact(y)
        right = on.T @ all_y - oracles.exact(np.sign(w[w != 0])) * lam / 2
        exact = np.array(list(mpmath.lu_solve((on.T @ on).tolist(), right.tolist())))
        assert abs(2 * all_z.T @ (all_y - on @ exact)).max() <= lam * (1 + 1e-12)
    np.testing.assert_allclose(w[w != 0], exact.astype(float), rtol=1e-8)


@settings(max_examples=300)
@given(problems(most_columns=12))
def test_lasso_at_zero_is_the_best_fit_of_least_l1_norm(problem):
    z, y = problem
    (w,), fitted = sweep.solve(z, y, 0, "lasso"), z @ np.linalg.lstsq(z, y, rcond=1e-12)[0]
    np.testing.assert_allclose(z @ w, fitted, atol=1e-9)
    least = linprog(np.ones(2 * len(w)), A_eq=np.c_[z, -z], b_eq=fitted).fun
    assert abs(w).sum() == pytest.approx(least, rel=1e-6, abs=1e-6)


@settings(max_examples=300)
@given(problems(most_columns=12))
def test_optimality_conditions_hold_down_to_tiny_lambda(problem):
    z, y = problem
    lams = [1e-7, 1e-3, 1, 2]
    for name, l1, l2 in ("lasso", 1, 0), ("elastic_net", 0.5, 0.5):
        for lam, w in zip(lams, sweep.solve(z, y, lams, name), strict=True):
            assert oracles.violation(z, y, lam, w, l1, l2) <= 1e-8 * lam + 1e-12 * (
                1 + abs(w).sum()
            )


def test_elastic_net_at_zero_shares_weight_between_repeated_columns():
    z, y = sample(6, 9)
    limit, near = sweep.solve(np.c_[z, z[:, :4]], y, [0, 1e-10], "elastic_net")
    np.testing.assert_allclose(limit[:4], limit[10:], atol=1e-10)
    np.testing.assert_allclose(limit, near, atol=1e-5)


@pytest.mark.parametrize("name", ["lasso", "elastic_net"])
@pytest.mark.parametrize(("n", "degree"), [(15, 15), (30, 30), (51, 50)])
def test_numerically_singular_designs_are_never_dropped(name, n, degree):
    for seed in range(15):
        z, y = sample(n, degree, seed)
        w = sweep.solve(z, y, [0, 1e-8, 1e-3], name)
        assert (np.diff(((w @ z.T - y) ** 2).sum(1)) > -1e-9).all()


def test_tied_correlations_are_soft_thresholded():
    y, lam = np.array([1, 1, 0.5]), np.array([0, 0.5, 1, 1.5, 2, 3])
    np.testing.assert_allclose(
        sweep.solve(np.eye(3), y, lam, "lasso"), np.maximum(y - lam[:, None] / 2, 0), atol=1e-15
    )


@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_lasso_scales_with_y_and_lambda(scale):
    (z, y), lam = sample(30, 15), np.array([0, 1e-3, 0.1, 2])
    np.testing.assert_allclose(
        sweep.solve(z, scale * y, scale * lam, "lasso") / scale,
        sweep.solve(z, y, lam, "lasso"),
        rtol=1e-7,
    )


def test_a_large_mean_with_no_intercept():
    (z, y), lams = sample(30, 15), np.geomspace(1e-3, 1e4, 30)
    for lam, w in zip(lams, sweep.solve(z[:, 1:], y + 100, lams, "lasso"), strict=True):
        assert oracles.violation(z[:, 1:], y + 100, lam, w) < 1e-6 * lam


@pytest.mark.parametrize("name", list(built_in()))
def test_a_column_of_tiny_scale_beside_a_repeated_constant(name):
    z, y = sample(30, 4)
    scale = np.array([1, 1, 1e-12, 1, 1])
    (w,) = sweep.solve(np.c_[z * scale, z[:, 0]], y, 0, name)
    np.testing.assert_allclose(
        np.r_[w[0] + w[5], w[1:5]] * scale, np.linalg.lstsq(z, y)[0], rtol=1e-9
    )


@pytest.mark.parametrize("name", ["ridge", "lasso", "elastic_net"])
@pytest.mark.parametrize("n", [2, 30])
def test_zero_weights_are_fitted_freely(name, n):
    (z, y), weights, lams = sample(n, 5), np.array([0, 0, 3, 0, 0.5, 1]), [0, 0.1, 1e6]
    l1, l2 = oracles.PENALTIES[name](weights)
    for lam, w in zip(lams, path(name, z, y, lams, weights=tuple(weights)).weights, strict=True):
        assert oracles.violation(z, y, lam, w, l1 * weights, l2 * weights) < 1e-9


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"Z": [[1, np.nan], [0, 1]]}, r"Z holds NaN .* \[0, 1\]"),
        ({"y": [1, np.inf]}, "y holds"),
        ({"y": [1, 2, 3]}, "Z has 2 rows"),
        ({"Z": [1, 2]}, "matrix"),
        ({"Z": [["a", "b"], ["c", "d"]]}, "numbers"),
        ({"lam": -1}, "negative"),
        ({"lam": []}, "at least one"),
        ({"lam": None, "budget": [-2]}, "budget must not be negative"),
        ({"budget": 1}, "exactly one"),
        (
            {"l1_ratio": 0.5},
            "`l1_ratio` is a parameter of elastic_net and rescaled_elastic_net only",
        ),
        ({"l1ratio": 0.5}, "did you mean 'l1_ratio'"),
        ({"regularizer": "elastic_net", "l1_ratio": [0.1, 0.5]}, "one value"),
        ({"regularizer": "rigde"}, "did you mean 'ridge'"),
        ({"Z": np.ones((2, 40)), "regularizer": "l0"}, "at most 21"),
    ],
)
def test_bad_input(arguments, cause):
    with pytest.raises(sweep.InputError, match=cause):
        sweep.solve(**{"Z": np.eye(2), "y": [1, 2], "lam": 1} | arguments)
