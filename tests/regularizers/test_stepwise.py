"""Forward selection against brute force and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from numpy.polynomial.legendre import legvander
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression

import sweep
from sweep.observations import Observations
from sweep.regularizers import built_in
from tests import oracles

from .test_contract import problems

LAM = np.array([0.01, 0.3, 2, 30])


def sample(n, p, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    return z, z[:, :3] @ [2, -1, 1] + rng.normal(size=n)


@pytest.mark.parametrize("free", [[], [0], [2, 5]])
@pytest.mark.parametrize(("n", "p"), [(40, 12), (12, 30)])
def test_every_size_and_every_lambda_against_brute_force(n, p, free):
    (z, y), penalty = sample(n, p), 1.0 - np.isin(np.arange(p), free)
    z *= np.geomspace(1e-3, 1e3, p)
    steps = np.array(list(oracles.forward_steps(z, y, free)))[: min(n - 1, p) - len(free) + 1]
    sizes, rss = np.arange(len(steps)), ((steps @ z.T - y) ** 2).sum(axis=1)
    found = built_in()["stepwise"].constrained(Observations.of(z, y), sizes + 0.5, penalty)
    np.testing.assert_allclose(found.weights, steps, rtol=1e-7)
    np.testing.assert_allclose([found.omega, found.d_eff], [sizes, sizes + len(free)])
    found = built_in()["stepwise"].path(Observations.of(z, y), LAM[1:], penalty)
    best = (rss + LAM[1:, None] * sizes).argmin(axis=1)
    np.testing.assert_allclose(found.weights, steps[best], rtol=1e-7)
    np.testing.assert_allclose(found.loss, rss[best], rtol=1e-7)


@given(problems(most_columns=12))
def test_each_step_is_a_best_one_even_among_ties_and_repeats(problem):
    z, y = problem
    steps = sweep.solve(z, y, regularizer="stepwise", budget=np.arange(z.shape[1] + 1))
    rss = ((steps @ z.T - y) ** 2).sum(axis=1)
    least_squares = ((z @ np.linalg.lstsq(z, y, rcond=1e-12)[0] - y) ** 2).sum()
    assert rss[-1] == pytest.approx(least_squares, abs=1e-9)
    for size, w in enumerate(steps[:-1]):
        if np.count_nonzero(abs(w) > 1e-9) == size:  # An exact 0 would hide a chosen column.
            _, following, *_ = *oracles.forward_steps(z, y, np.flatnonzero(w)), w
            assert rss[size + 1] == pytest.approx(((z @ following - y) ** 2).sum(), abs=1e-9)
    costs = [
        oracles.objective("stepwise", z, y, *each)
        for each in zip(LAM, sweep.solve(z, y, LAM, "stepwise"), strict=True)
    ]
    np.testing.assert_allclose(
        costs, (rss + LAM[:, None] * np.arange(len(rss))).min(axis=1), atol=1e-9
    )


def test_nearly_dependent_columns_keep_their_digits():
    x = np.random.default_rng(0).uniform(0.5, 1, 40)
    z, y = legvander(x, 7), np.sin(9 * x)
    steps = np.array(list(oracles.forward_steps(z, y)))
    found = sweep.solve(z, y, regularizer="stepwise", budget=np.arange(9))
    np.testing.assert_allclose(found, steps, rtol=1e-5)


@pytest.mark.slow
def test_against_scikit_learn_at_two_thousand_columns():
    z, y = sample(60, 2000)
    rows = [(np.arange(60), np.arange(60))]
    peer = SequentialFeatureSelector(
        LinearRegression(fit_intercept=False), n_features_to_select=4, cv=rows
    )
    (w,) = sweep.solve(z, y, regularizer="stepwise", budget=4)
    np.testing.assert_array_equal(w != 0, peer.fit(z, y).get_support())
