"""The lasso without a Gram matrix, and the compact weights that it returns."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from sklearn.linear_model import LassoLars

import sweep
from sweep import kernels
from sweep.observations import Observations
from sweep.predictors import Weights
from sweep.regularizers import Columns, built_in
from sweep.solvers import lasso
from tests import oracles

from . import test_contract, test_exact_zeros, test_solve

LASSO = built_in()["lasso"]


def wide(n, p, trials=1, responses=1, seed=0):
    """Designs (trial, column, point) with a shared factor, and responses of rising noise."""
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(trials, p, n)) + 0.5 * rng.normal(size=(trials, 1, n))
    noise = np.geomspace(0.5, 5, responses)[:, None] * rng.normal(size=(trials, responses, n))
    return design, design[:, None, :5].sum(axis=2) + noise


@pytest.fixture
def always_wide(monkeypatch):
    monkeypatch.setattr(lasso, "is_wide", lambda points, columns: True)


@pytest.fixture
def no_fallback(monkeypatch):
    monkeypatch.setattr(kernels.active_set, "finish", None)


def test_against_scikit_learn(no_fallback):
    design, y = wide(60, 2000)
    z, y, lams = design[0].T, y[0, 0], [2, 20, 100]
    for lam, w in zip(lams, sweep.solve(z, y, lams, "lasso"), strict=True):
        peer = LassoLars(lam / (2 * len(z)), fit_intercept=False).fit(z, y)
        np.testing.assert_allclose(w, peer.coef_, atol=1e-8)


@pytest.mark.parametrize("settings", [2, 100])
@pytest.mark.parametrize(("n", "p"), [(1, 70), (8, 100), (50, 1000), (100, 160), (30, 50_000)])
def test_the_homotopy_alone_reaches_zero_with_the_measures_of_its_weights(
    no_fallback, n, p, settings
):
    (design, y), lam = wide(n, p, responses=2), np.r_[0, 1e-9, np.geomspace(0.1, 500, settings)]
    paths = LASSO.paths(Observations(design, y), lam, np.ones(p))
    assert paths.weights.values.shape[3] <= kernels.simd.padded(3 * n)
    w, z = paths.weights.of(0, 1), design[0].T
    for m in range(0, len(lam), 1 + p // 5000):
        assert oracles.violation(z, y[0, 1], lam[m], w[m]) <= 1e-9 * lam[m] + 1e-11
    np.testing.assert_allclose(w[0], w[1], atol=1e-8)
    np.testing.assert_allclose(paths.loss[0, 1], ((w @ z.T - y[0, 1]) ** 2).sum(1), atol=1e-9)
    np.testing.assert_allclose(paths.omega[0, 1], abs(w).sum(1), rtol=1e-10)
    np.testing.assert_array_equal(paths.d_eff, paths.weights.count())


def test_a_stage_that_misses_columns_is_taken_again(no_fallback):
    """With one strong factor, nearly every column is near its bound."""
    design, y = wide(40, 1000, trials=8, responses=10)
    design = design + 4 * np.random.default_rng(1).normal(size=(8, 1, 40))
    y, lam = y + 5 * design[:, :1], np.array([1.0, 30, 1000])
    w = LASSO.paths(Observations(design, y), lam, np.ones(1000)).weights.dense()
    for trial, response, m in np.ndindex(w.shape[:3]):
        problem = design[trial].T, y[trial, response], lam[m]
        assert oracles.violation(*problem, w[trial, response, m]) <= 1e-9 * lam[m]


@pytest.mark.parametrize("noise", [1e-2, 1e-3])
def test_the_homotopy_alone_follows_spectra(no_fallback, noise):
    """Neighbouring columns are nearly equal, so dozens near their bound together."""
    rng, wavelength = np.random.default_rng(0), np.linspace(0, 1, 600)
    peaks = np.exp(-(((wavelength - rng.random((20, 1))) / 0.05) ** 2))
    z = rng.normal(size=(80, 20)) @ peaks + noise * rng.normal(size=(80, 600))
    y = z[:, 100] - z[:, 400] + rng.normal(size=80)
    lams = 2 * abs(y @ z).max() * np.geomspace(1e-3, 1, 30)
    for lam, w in zip(lams, sweep.solve(z, y, lams, "lasso"), strict=True):
        assert oracles.violation(z, y, lam, w) <= 2e-9 * lam


def hard_wide_inputs():
    rng = np.random.default_rng(1)
    z, y, ones = rng.normal(size=(20, 300)), rng.normal(size=20), np.ones(300)
    return {
        "repeated": (z[:, rng.integers(0, 40, 300)], y, ones),
        "zero columns": (z * (rng.random(300) < 0.03), y, ones),
        "ties": (rng.integers(0, 2, z.shape).astype(float), np.round(y), ones),
        "no noise": (z, z[:, :2].sum(axis=1), ones),
        "no response": (z, 0 * y, ones),
        "intercept": (np.c_[np.ones(20), z[:, 1:]], y + 100, np.r_[0, ones[1:]]),
        "repeated free": (np.c_[z[:, 1], z[:, 1:]], y, np.r_[0, 0, ones[2:]]),
        "more free than rows": (z, y, 1.0 * (np.arange(300) > 30)),
        "weighted": (z, y, np.geomspace(0.01, 100, 300)),
        "scales": (z * np.geomspace(1e-60, 10, 300), y, ones),
        "nearly equal": (z[:, :1] + 1e-3 * z, y, ones),
    }


@pytest.mark.parametrize("case", list(hard_wide_inputs()))
@pytest.mark.parametrize("unit", [1, 1e-50, 1e50])
def test_hard_inputs_with_more_columns_than_are_watched(case, unit):
    (z, y, penalty), lams = hard_wide_inputs()[case], np.r_[0, np.geomspace(1e-7, 100, 30)]
    regularizer = replace(LASSO, weights=tuple(penalty))
    for lam, w in zip(
        lams, regularizer.path(Observations.of(z, unit * y), unit * lams, penalty)[0], strict=True
    ):
        allowed = 1e-8 * lam + 1e-12 * (1 + abs(w / unit).sum())
        assert oracles.violation(z, y, lam, w / unit, penalty) <= allowed


@pytest.mark.parametrize(
    ("test", "arguments"),
    [
        (test_contract.test_no_brute_force_does_better, ["lasso"]),
        (test_contract.test_the_measures_are_those_of_the_weights, ["lasso"]),
        (test_contract.test_omega_never_rises_where_a_budget_is_taken, ["lasso"]),
        (test_solve.test_lasso_at_zero_is_the_best_fit_of_least_l1_norm, []),
        (test_solve.test_optimality_conditions_hold_down_to_tiny_lambda, []),
        (test_exact_zeros.test_lasso_leaves_no_rounding_error_for_a_weight, None),
    ],
)
def test_the_properties_of_the_gram_route(always_wide, test, arguments):
    check = test.hypothesis.inner_test

    @settings(max_examples=15 if test is test_contract.test_no_brute_force_does_better else 100)
    @given(test_contract.problems() if arguments else test_contract.problems(most_columns=12))
    def on_any_problem(problem):
        check(*arguments, problem)

    @settings(max_examples=150)
    @given(test_exact_zeros.tied_problems())
    def on_ties(problem):
        for unit in 1, 1e-9, 1e9:
            check(problem, unit)

    on_ties() if arguments is None else on_any_problem()


def test_the_examples_of_the_gram_route(always_wide):
    for lam in 0, 1e-12, 0.1:
        test_exact_zeros.test_truly_small_weights_stay("lasso", 1, 0, lam)
    for lam in 1e-9, 1e-4, 0.3:
        test_solve.test_lasso_against_mpmath(lam)
    for n in 2, 30:
        test_solve.test_zero_weights_are_fitted_freely("lasso", n)
    for scale in 1e-8, 1e8:
        test_solve.test_lasso_scales_with_y_and_lambda(scale)
    test_solve.test_numerically_singular_designs_are_never_dropped("lasso", 30, 30)
    test_solve.test_tied_correlations_are_soft_thresholded()
    test_solve.test_a_large_mean_with_no_intercept()
    test_solve.test_a_column_of_tiny_scale_beside_a_repeated_constant("lasso")
    test_contract.test_the_ends_of_the_budget("lasso")
    test_contract.test_a_budget_gives_back_its_lambda("lasso")
    test_contract.test_a_budget_of_zero_leaves_no_trace_of_a_weight("lasso")


@pytest.mark.parametrize("name", ["lasso", "relaxed_lasso"])
def test_a_trial_does_not_depend_on_the_others_in_its_call(name):
    (design, y), lam = wide(21, 150, trials=4, responses=3), np.r_[0, np.geomspace(0.1, 100, 20)]
    y[1, 0] = design[1, 0]  # The stable method finishes this one.
    solve = built_in()[name].paths
    together = solve(Observations(design, y), lam, np.ones(150))
    for trial in range(4):
        alone = solve(Observations(design[[trial]], y[[trial]]), lam, np.ones(150))
        np.testing.assert_array_equal(alone.weights.dense()[0], together.weights.dense()[trial])
        np.testing.assert_array_equal(np.array(alone[1:])[:, 0], np.array(together[1:])[:, trial])


@pytest.mark.parametrize("name", ["lasso", "relaxed_lasso", "ridge"])
@pytest.mark.parametrize("p", [6, 90])
def test_operations_on_weights_are_those_on_dense_arrays(name, p):
    (design, y), lam = wide(25, p, trials=3, responses=2), np.geomspace(0.5, 300, 7)
    values = {"gamma": np.array([0, 0.3, 0.8, 1])} if name == "relaxed_lasso" else {}
    first, second = (
        built_in()[name].fit(
            values | {"lam": lam}, Observations(design[..., rows], y[..., rows]), Columns(p)
        )[0]
        for rows in (slice(14), slice(5, None))
    )
    w, rng = first.dense(), np.random.default_rng(0)
    errors = ((w @ design[:, None, :, 14:] - y[:, :, None, 14:]) ** 2).sum(axis=3)
    np.testing.assert_allclose(first.squared_error(design[..., 14:], y[..., 14:]), errors, 1e-11)
    picked = rng.integers(0, w.shape[2], (3, 2, 5))
    np.testing.assert_array_equal(
        first.pick(picked).dense(), np.take_along_axis(w, picked[..., None], axis=2)
    )
    among = rng.random((3, 2, p)) < 0.5
    np.testing.assert_array_equal(first.count(among), ((w != 0) & among[:, :, None]).sum(axis=3))
    np.testing.assert_array_equal(first.of(2, 1), w[2, 1])
    np.testing.assert_array_equal(first.minus(second).dense(), w - second.dense())
    for axis in 0, 2:
        joined = Weights.joined([first, second], axis)
        assert (joined.support is None) == (first.support is None)
        np.testing.assert_array_equal(joined.dense(), np.concatenate([w, second.dense()], axis))
