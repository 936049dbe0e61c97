"""The contract of every built-in regularizer. Only some of it needs a convex penalty."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.polynomial.legendre import legvander

import sweep
from sweep.observations import Observations
from sweep.regularizers import Columns, built_in
from tests import oracles

NAMES = list(built_in())
CONVEX = [name for name in NAMES if name in oracles.PENALTIES]
BUDGETED = [*CONVEX, "l0", "stepwise"]
OF_THE_DATA = ["mcp", "scad", "adaptive_lasso"]  # `test_more_penalties` checks their Ω.
LAM = np.array([0, 1e-4, 0.05, 0.5, 2, 30])


def path(name, z, y, lam, weights=None):
    """The weights with their residual, Ω and d_eff."""
    regularizer = replace(built_in()[name], weights=weights)
    penalty = regularizer.factors(Columns.by_order(z.shape[1]))
    return regularizer.path(Observations.of(z, y), np.array(lam, float), penalty)


@st.composite
def problems(draw, most_columns=5):
    """Tall and wide, smooth and full of ties, with repeated columns and exact fits."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, p = draw(st.integers(1, 12)), draw(st.integers(1, most_columns))
    designs = [
        rng.normal(size=(n, p)),
        legvander(np.cos(np.pi * (np.arange(n) + rng.random(n) / 2) / n), p - 1),
        rng.integers(-1, 2, (n, p)).astype(float),
        rng.normal(size=(n, p))[:, rng.integers(0, p, p)],
    ]
    z = designs[draw(st.integers(0, 3))]
    responses = [rng.normal(size=n), np.ones(n), z @ rng.integers(-1, 2, p), np.zeros(n)]
    return z, responses[draw(st.integers(0, 3))]


@pytest.mark.parametrize("name", [*CONVEX, "l0"])  # The others minimize no objective.
@settings(max_examples=40)
@given(problems())
def test_no_brute_force_does_better(name, problem):
    z, y = problem
    for lam, w in zip(LAM, sweep.solve(z, y, LAM, name), strict=True):
        least = oracles.least_objective(name, z, y, lam)
        assert oracles.objective(name, z, y, lam, w) == pytest.approx(least, rel=1e-9, abs=1e-10)


@pytest.mark.parametrize("name", NAMES)
@given(problems(most_columns=12))
def test_the_measures_are_those_of_the_weights(name, problem):
    z, y = problem
    found = path(name, z, y, LAM)
    if name not in OF_THE_DATA:
        expected = oracles.omega(name, found.weights)
        np.testing.assert_allclose(found.omega, expected, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(found.loss, ((found.weights @ z.T - y) ** 2).sum(1), atol=1e-9)


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=25)
@given(problems(most_columns=12))
def test_no_fit_is_worse_than_no_weights_or_depends_on_the_other_lambdas(name, problem):
    """Neither needs convexity. The fits are compared by their loss, since weights may tie."""
    z, y = problem
    found = path(name, z, y, LAM)
    assert (found.loss <= y @ y + 1e-9).all()
    alone = [path(name, z, y, [lam]).loss.item() for lam in LAM]
    np.testing.assert_allclose(alone, found.loss, atol=1e-8)


@pytest.mark.parametrize("name", BUDGETED)
@settings(max_examples=50)
@given(problems(most_columns=12))
def test_omega_never_rises_where_a_budget_is_taken(name, problem):
    omega = path(name, *problem, LAM).omega
    assert (np.diff(omega) <= 1e-9 * (1 + omega[1:])).all()


@pytest.mark.parametrize("name", CONVEX)
@settings(max_examples=25)
@given(problems())
def test_budget_and_lambda_forms_agree(name, problem):
    z, y = problem
    w = sweep.solve(z, y, LAM[2:], name)
    budget = oracles.omega(name, w)
    within = sweep.solve(z, y, regularizer=name, budget=budget)
    np.testing.assert_allclose(within @ z.T, w @ z.T, atol=1e-7)
    assert (oracles.omega(name, within) <= budget * (1 + 1e-9) + 1e-12).all()
    same = sweep.solve(z, y, sweep.lam_for_budget(z, y, budget, name), name)
    np.testing.assert_allclose(same, within, atol=1e-9)


@pytest.mark.parametrize("name", BUDGETED)
def test_the_ends_of_the_budget(name):
    rng = np.random.default_rng(0)
    z, y = rng.normal(size=(20, 6)), rng.normal(size=20)
    none, ample, endless = sweep.solve(z, y, regularizer=name, budget=[0, 1e6, np.inf])
    assert oracles.omega(name, none) == 0
    np.testing.assert_allclose([ample, endless], [np.linalg.lstsq(z, y)[0]] * 2, rtol=1e-10)


@pytest.mark.parametrize("name", CONVEX)
def test_a_budget_gives_back_its_lambda(name):
    rng = np.random.default_rng(1)
    z, y = rng.normal(size=(20, 6)), rng.normal(size=20)
    budget = oracles.omega(name, sweep.solve(z, y, [0.1, 1.5], name))
    np.testing.assert_allclose(
        sweep.lam_for_budget(z, y, [*budget, 1e9], name), [0.1, 1.5, 0], rtol=1e-9
    )


@pytest.mark.parametrize("name", CONVEX)
def test_d_eff_is_the_trace_of_the_hat_matrix(name):
    rng = np.random.default_rng(2)
    z, y, orders = rng.normal(size=(15, 8)), rng.normal(size=15), np.arange(8)
    found, (_, l2) = path(name, z, y, LAM), oracles.PENALTIES[name](orders)
    for lam, w, d_eff in zip(LAM, found.weights, found.d_eff, strict=True):
        on = z[:, w != 0]
        hat = on @ np.linalg.solve(on.T @ on + lam * np.diag(l2[w != 0]), on.T)
        assert d_eff == pytest.approx(np.trace(hat), abs=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_every_row_twice_at_twice_the_lambda_and_in_any_order(name):
    rng = np.random.default_rng(3)
    z, y = legvander(rng.uniform(-1, 1, 25), 7), rng.normal(size=25)
    shuffled = [3, 0, 5, 3, 1]
    twice = sweep.solve(np.r_[z, z], np.r_[y, y], 2 * LAM[shuffled], name)
    np.testing.assert_allclose(twice, sweep.solve(z, y, LAM, name)[shuffled], atol=1e-9)


@pytest.mark.parametrize(("n", "p"), [(30, 12), (7, 12)])
def test_l0_finds_the_best_subset_of_every_size(n, p):
    rng = np.random.default_rng(n)
    z, y = legvander(rng.uniform(-1, 1, n), p - 1), rng.normal(size=n)
    fits = np.array(list(oracles.subset_fits(z, y)))
    rss, sizes = ((fits @ z.T - y) ** 2).sum(1), np.count_nonzero(fits, axis=1)
    w = sweep.solve(z, y, regularizer="l0", budget=np.arange(p + 1) + 0.5)
    assert (np.count_nonzero(w, axis=1) <= np.arange(p + 1)).all()
    np.testing.assert_allclose(
        ((w @ z.T - y) ** 2).sum(1), [rss[sizes <= k].min() for k in range(p + 1)], atol=1e-9
    )


@pytest.mark.parametrize("name", BUDGETED)
def test_a_budget_of_zero_leaves_no_trace_of_a_weight(name):
    for z in np.random.default_rng(4).normal(size=(20, 2, 2)):
        w = sweep.solve(z, [1, 1], regularizer=name, budget=[0.1, 0])
        assert oracles.omega(name, w[1]) == 0
