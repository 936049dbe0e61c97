"""The elastic net with far more columns than points, on the inputs that break other solvers."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import enet_path

from sweep import kernels
from sweep.errors import RunError
from sweep.observations import Observations
from sweep.regularizers import built_in
from sweep.solvers.elastic_net import is_wide
from tests import oracles

from .test_contract import LAM, problems
from .test_exact_zeros import LAM as KINKS
from .test_exact_zeros import tied_problems
from .test_solve import sample

COLUMNS = 70


def elastic_net(l1_ratio=0.5):
    return built_in()["elastic_net"].at(l1_ratio=l1_ratio)


def wide_path(z, y, lam, l1_ratio=0.5, penalty=None):
    assert is_wide(*z.T.shape)
    penalty = np.ones(z.shape[1]) if penalty is None else penalty
    return elastic_net(l1_ratio).path(Observations.of(z, y), np.array(lam, float), penalty)


def among_zeros(z):
    return np.c_[z, np.zeros((len(z), COLUMNS - z.shape[1]))]


def stable_path(z, y, lam, l1, l2):
    """The weights and measures by the stable method alone, on all columns at once."""
    w, measures = np.empty((1, 1, len(lam), len(l1))), np.empty((3, 1, 1, len(lam)))
    unsolved = np.array([[len(lam)]])
    kernels.active_set.finish(z.T[None], y[None, None], lam, l1, l2, unsolved, w, measures)
    return w[0, 0], measures[:, 0, 0]


def correlated(n, p, seed=0, noise=(1.0,)):
    """Z as (point, column), a response for each level of noise, and a grid that ends at w = 0."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    y = z[:, :5].sum(axis=1) + np.outer(noise, rng.normal(size=n))
    return z, y, 4 * abs(y @ z).max() * np.geomspace(0.01, 1, 20)


def hat_trace(z, w, lam, l2):
    on = z[:, w != 0]
    return np.trace(on @ np.linalg.solve(on.T @ on + lam * np.diag(l2[w != 0]), on.T))


@st.composite
def wide_problems(draw):
    """Of full and of low rank, with ties, repeated and zero columns, and exact sparse fits."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, p = draw(st.integers(1, 12)), COLUMNS
    designs = [
        rng.normal(size=(n, p)),
        rng.integers(-1, 2, (n, p)).astype(float),
        rng.integers(0, 2, (n, p)).astype(float),
        rng.normal(size=(n, 9))[:, rng.integers(0, 9, p)] * rng.integers(0, 3, p),
        rng.normal(size=(n, 3)) @ rng.normal(size=(3, p)),
        rng.normal(size=(n, p)) * np.geomspace(1e-3, 1e3, p),
    ]
    z = draw(st.sampled_from(designs))
    responses = [rng.normal(size=n), np.ones(n), z[:, 5] - z[:, 6], np.zeros(n)]
    penalty = draw(st.sampled_from([np.ones(p), rng.uniform(0.2, 5, p)]))
    penalty[: draw(st.sampled_from([0, 0, 1, 3]))] = 0.0
    return z, draw(st.sampled_from(responses)), penalty


@settings(max_examples=25)
@given(problems())
def test_no_brute_force_does_better(problem):
    z, y = problem
    for lam, w in zip(LAM, wide_path(among_zeros(z), y, LAM).weights, strict=True):
        found = oracles.objective("elastic_net", among_zeros(z), y, lam, w)
        least = oracles.least_objective("elastic_net", z, y, lam)
        assert found == pytest.approx(least, rel=1e-9, abs=1e-10)


@settings(max_examples=150)
@given(wide_problems(), st.sampled_from([0, 0.05, 0.5, 0.95, 1]))
def test_optimality_holds_down_to_tiny_lambda_and_the_measures_are_right(problem, l1_ratio):
    (z, y, penalty), lams = problem, [1e-7, 1e-3, 1, 2]
    found = wide_path(z, y, lams, l1_ratio, penalty)
    l1, l2 = l1_ratio * penalty, (1 - l1_ratio) * penalty
    for lam, w in zip(lams, found.weights, strict=True):
        rounding = 1e-14 * (abs(z).T @ (abs(y) + abs(z) @ abs(w))).max()
        assert oracles.violation(z, y, lam, w, l1, l2) <= 1e-8 * lam + rounding
    omega = abs(found.weights) @ l1 + found.weights**2 @ l2
    np.testing.assert_allclose(found.omega, omega, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(found.loss, ((found.weights @ z.T - y) ** 2).sum(1), atol=1e-9)


@settings(max_examples=150)
@given(wide_problems(), st.sampled_from([LAM, np.zeros(1)]), st.sampled_from([0.05, 0.5, 0.95]))
def test_it_agrees_with_the_stable_method_on_all_columns(problem, lam, l1_ratio):
    z, y, penalty = problem
    found = wide_path(z, y, lam, l1_ratio, penalty)
    w, measures = stable_path(z, y, lam, l1_ratio * penalty, (1 - l1_ratio) * penalty)
    np.testing.assert_allclose(found.weights, w, atol=1e-8 * (1 + abs(w).max()))
    np.testing.assert_allclose(found[1:], measures, rtol=1e-8, atol=1e-8)


@settings(max_examples=150)
@given(tied_problems(), st.integers(1, 5))
def test_ties_leave_exact_zeros_and_d_eff_is_that_of_the_other_weights(problem, copies):
    z, y = among_zeros(np.tile(problem[0], copies)), problem[1]
    found = wide_path(z, y, KINKS)
    assert ((found.weights == 0) | (abs(found.weights) > 1e-11)).all()
    for lam, w, d_eff in zip(KINKS[1:], found.weights[1:], found.d_eff[1:], strict=True):
        assert d_eff == pytest.approx(hat_trace(z, w, lam, np.full(COLUMNS, 0.5)), abs=1e-8)


@pytest.mark.parametrize("seed", [347, 5375])  # two in 6,000 on which the method went in circles
def test_columns_that_differ_by_rounding_do_not_take_turns_for_ever(seed):
    rng, lam = np.random.default_rng(seed), 1e-7
    z = rng.normal(size=(rng.integers(1, 13), 9))[:, rng.integers(0, 9, COLUMNS)]
    z *= rng.integers(0, 3, COLUMNS)
    rng.normal(size=len(z))
    y, penalty = (
        z[:, 5] - z[:, 6],
        [np.ones(COLUMNS), rng.uniform(0.2, 5, COLUMNS)][rng.integers(2)],
    )
    penalty[: rng.choice([0, 1, 3])] = 0
    w = wide_path(z, y, [lam, 2], 0.05, penalty).weights[0]
    rounding = 1e-14 * (abs(z).T @ (abs(y) + abs(z) @ abs(w))).max()
    assert oracles.violation(z, y, lam, w, 0.05 * penalty, 0.95 * penalty) <= 1e-8 * lam + rounding


@pytest.mark.parametrize("lam", [0, 1e-12, 0.1])
def test_truly_small_weights_stay(lam):
    lengths, y = np.array([1e20, 1, 1, 1e-6]), np.array([1, 1, 1e-10, 1])
    exact = np.maximum(lengths * y - lam / 4, 0) / (lengths**2 + lam / 2)
    (w,) = wide_path(among_zeros(np.diag(lengths)), y, [lam]).weights
    np.testing.assert_allclose(w, among_zeros(exact[None])[0], rtol=1e-5)


def test_a_column_of_tiny_scale_beside_a_repeated_constant():
    (z, y), scale = sample(30, 4), np.array([1, 1, 1e-12, 1, 1])
    (w,) = wide_path(among_zeros(np.c_[z * scale, z[:, 0]]), y, [0]).weights
    least_squares = np.linalg.lstsq(z, y)[0]
    np.testing.assert_allclose(np.r_[w[0] + w[5], w[1:5]] * scale, least_squares, rtol=1e-9)


@pytest.mark.parametrize("repeated_rows", [0, 3])
def test_zero_is_the_limit_from_above_and_repeated_columns_share_weight(repeated_rows):
    z, (y,), _ = correlated(15, 200)
    z[:repeated_rows] = z[-1]
    limit, near = wide_path(np.c_[z, z[:, :50]], y, [0, 1e-10]).weights
    np.testing.assert_allclose(limit[:50], limit[200:], atol=1e-10)
    np.testing.assert_allclose(limit, near, atol=1e-9)


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_units_of_z_and_y_do_not_matter(unit):
    z, (y,), lam = correlated(15, 200)
    lam = np.r_[0, lam]
    scaled = wide_path(unit * z, unit * y, unit**2 * lam)
    np.testing.assert_allclose(scaled.weights, wide_path(z, y, lam).weights, atol=1e-10)


@pytest.mark.parametrize("repeated_rows", [0, 2])
@pytest.mark.parametrize("unit", [3e3, 1e8])
def test_thousands_of_active_columns(unit, repeated_rows):
    z, (y,), _ = correlated(10, 8000)
    z[:repeated_rows] = z[-1]
    y, lam = unit * y, [0, 1e-9, 1, 100]
    found = wide_path(z, y, lam)
    assert np.count_nonzero(found.weights, axis=1).min() > 1000
    np.testing.assert_allclose(found.weights[0], found.weights[1], atol=1e-11 * unit)
    for each, w in zip(lam, found.weights, strict=True):
        assert oracles.violation(z, y, each, w, 0.5, 0.5) < 1e-13 * abs(y @ z).max()


def test_a_stable_solve_that_would_need_a_huge_matrix_is_refused():
    z, y, _ = correlated(4, 4000)
    half = np.full(4000, 0.5)
    solver = kernels.working_set.Solver(z.T, y, half, half)
    with pytest.raises(RunError, match="raise λ or l1_ratio"):
        solver.solve(0, 0.0, np.ones(4000))


@pytest.mark.parametrize("l1_ratio", [pytest.param(0.5, marks=pytest.mark.slow), 0.9])
def test_against_scikit_learn(l1_ratio):
    z, (y,), lam = correlated(30, 2000)
    found, mix = wide_path(z, y, lam, l1_ratio), l1_ratio / (2 - l1_ratio)
    alphas = lam[::-1] * (2 - l1_ratio) / (2 * len(y))
    _, peer, _ = enet_path(z, y, l1_ratio=mix, alphas=alphas, tol=1e-13, max_iter=10**6)
    np.testing.assert_allclose(found.weights, peer.T[::-1], atol=1e-8)


@pytest.mark.parametrize("free", [0, 2])
@pytest.mark.parametrize(("n", "p"), [(21, 400), (90, 45)])
def test_ordinary_data_need_no_stable_method_and_d_eff_is_the_trace(n, p, free):
    z, y, lam = correlated(n, p)
    half = np.r_[np.zeros(free), np.full(p - free, 0.5)]
    fits = kernels.newton.follow(z.T[None], y[None], lam, half, half, dense=True)
    assert not fits.unsolved.any()
    traces = [hat_trace(z, w, each, half) for each, w in zip(lam, fits.values[0, 0], strict=True)]
    np.testing.assert_allclose(fits.measures[2, 0, 0], traces, atol=1e-9)


@pytest.mark.parametrize(("n", "p"), [(13, 300), (40, 11)])
def test_a_trial_has_the_same_bits_in_any_company(n, p):
    """One trial needs more places than the others, and one needs the stable method."""
    drawn = [correlated(n, p, seed, noise=(0, 3)) for seed in range(4)]
    design, y = np.array([each[0].T for each in drawn]), np.array([each[1] for each in drawn])
    y[0] *= 1e3
    design[1, :, 0] = design[1, :, 1]
    lam, penalty = np.r_[0, drawn[0][2]], np.ones(p)
    together = elastic_net().paths(Observations(design, y), lam, penalty)
    for t in range(len(design)):
        alone = elastic_net().paths(Observations(design[t : t + 1], y[t : t + 1]), lam, penalty)
        np.testing.assert_array_equal(alone.weights.dense()[0], together.weights.dense()[t])
        np.testing.assert_array_equal(np.array(alone[1:])[:, 0], np.array(together[1:])[:, t])


@pytest.mark.slow
@pytest.mark.parametrize("repeated_rows", [0, 1])
def test_fifty_thousand_columns_take_little_memory(repeated_rows):
    z, y, lam = correlated(100, 50_000, noise=(0.5, 2))
    z[:repeated_rows] = z[-1]
    design, lam = np.ascontiguousarray(z.T)[None], np.r_[0, lam]
    tracemalloc.start()
    try:
        weights = elastic_net().paths(Observations(design, y[None]), lam, np.ones(50_000)).weights
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak + design.nbytes < 300e6
    assert (np.diff(weights.support) >= 0).all()
    for each, w in zip(lam, weights.of(0, 1), strict=True):
        assert oracles.violation(z, y[1], each, w, 0.5, 0.5) < 1e-9 * (1 + each)
