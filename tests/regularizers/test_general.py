"""The general solver, against the exact ones and against the conditions of a minimum."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from sweep import losses, solvers
from sweep.errors import FitError
from sweep.losses import SQUARED, Loss
from sweep.observations import Observations
from sweep.penalties import L1, L2, ElasticNet
from sweep.solvers.general import ProximalGradient
from tests.seams import capped, huber

from .test_contract import problems
from .test_likelihoods import LOSSES, sample

LAM = np.array([0.05, 0.5, 2, 30])


class Logistic(Loss):
    def value(self, y, prediction):
        return np.logaddexp(0, prediction) - y * prediction

    def slope(self, y, prediction):
        return 1 / (1 + np.exp(-prediction)) - y


class Poisson(Loss):
    def value(self, y, prediction):
        return np.exp(prediction) - y * prediction + y * np.log(np.maximum(y, 1)) - y

    def slope(self, y, prediction):
        return np.exp(prediction) - y


def solved(solver, z, y, lam=LAM):
    design = np.ascontiguousarray(z.T)[None]
    return solver.paths(Observations(design, y[None, None]), lam, np.ones(z.shape[1])).first()


@pytest.mark.parametrize("penalty", [L1, L2, ElasticNet(0.3)], ids=str)
@settings(max_examples=25)
@given(problems())
def test_it_reaches_the_minimum_of_each_fast_solver(penalty, problem):
    fast = solvers.fastest(SQUARED, penalty)
    assert not isinstance(fast, ProximalGradient)
    exact, found = (solved(each, *problem) for each in (fast, ProximalGradient(SQUARED, penalty)))
    np.testing.assert_allclose(found.loss, exact.loss, atol=1e-8)
    np.testing.assert_allclose(found.omega, exact.omega, atol=1e-7)


@pytest.mark.parametrize("name", LOSSES)
def test_it_reaches_the_minimum_of_each_built_in_loss_with_weights(name):
    (z, y), loss, penalty = sample(name, 50, 5), losses.built_in()[name], ElasticNet(0.3)
    data = Observations.of(z, y, weight=1.0 + np.arange(50) % 3, outputs=loss.outputs(y))
    fast, plain = solvers.fastest(loss, penalty), ProximalGradient(loss, penalty)
    exact, found = (each.paths(data, LAM, np.ones(5)).first() for each in (fast, plain))
    np.testing.assert_allclose(found.weights, exact.weights, atol=1e-7)
    np.testing.assert_allclose(found.loss, exact.loss, rtol=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_classes_and_counts_are_fitted_as_scikit_learn_fits_them(seed):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(60, 5))
    classes, counts = 1.0 * (rng.logistic(size=60) < z[:, 0]), 1.0 * rng.poisson(np.exp(z[:, 0]))
    options = {"fit_intercept": False, "solver": "newton-cholesky", "tol": 1e-12}
    for loss, y, peer in (
        (Logistic("logistic"), classes, LogisticRegression(C=1 / (2 * 0.5), **options)),
        (Poisson("poisson"), counts, PoissonRegressor(alpha=2 * 0.5 / 60, **options)),
    ):
        found = solved(solvers.fastest(loss, L2), z, y, np.array([0.5]))
        np.testing.assert_allclose(found.weights[0], peer.fit(z, y).coef_.ravel(), atol=1e-8)


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([SQUARED, huber.LOSS]))
def test_without_convexity_it_finds_a_local_minimum_that_no_grid_changes(seed, loss):
    rng = np.random.default_rng(seed)
    z, penalty, ones = rng.normal(size=(20, 4)), capped.CappedL1(0.4), np.ones(4)
    y = z @ [1, 0.4, 0, 0] + rng.normal(size=20)
    solver = solvers.fastest(loss, penalty)
    for lam, w in zip(LAM, solved(solver, z, y).weights, strict=True):
        near = np.r_[[w], w + 1e-5 * rng.normal(size=(200, 4))]
        objective = loss.total(y, near @ z.T) + lam * penalty.omega(near, ones)
        assert objective.argmin() == 0
        np.testing.assert_allclose(solved(solver, z, y, np.array([lam])).weights[0], w, atol=1e-8)


def test_it_gives_no_fit_where_it_has_found_none(monkeypatch):
    solver, z = solvers.fastest(huber.LOSS, L1), np.vander([0.1, 0.5, 0.6], 4)
    with pytest.raises(FitError, match="do not determine the fit"):
        solved(solver, z, np.ones(3), np.zeros(1))
    monkeypatch.setattr(solvers.general, "_MOST_STEPS", 3)
    with pytest.raises(FitError, match="no minimum was reached"):
        solved(solver, z, np.arange(3.0))
