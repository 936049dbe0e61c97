"""MCP, SCAD, the adaptive lasso, the group lasso and the rescaled elastic net."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.integrate import quad
from scipy.optimize import minimize
from sklearn.linear_model import ElasticNet, LassoLars, LogisticRegression, RidgeCV

import sweep
from sweep import losses, solvers
from sweep.observations import Observations
from sweep.penalties import GroupLengths
from sweep.regularizers import built_in
from sweep.regularizers.method import Method
from sweep.solvers.general import ProximalGradient
from tests.support import Shrink, data_spec, gaussian, in_memory, random_table

from .test_likelihoods import LOSSES, fitted, hard, loss_and_slope, sample

ALL_LOSSES = ["squared", *LOSSES]


def slope_of(name, size, t):
    """The derivative of P(size; t), as its paper gives it."""
    if name == "mcp":
        return np.maximum(t - size / 3, 0)
    return np.where(size <= t, t, np.maximum(3.7 * t - size, 0) / 2.7)


def gradient_and_rounding(loss, z, y, w, weight):
    _, slopes = loss_and_slope(loss, y, z @ w.T)
    terms = weight * (1 + abs(y) + abs(slopes).max(axis=1)) * (1 + (abs(z) @ abs(w.T)).max(axis=1))
    return (weight * slopes.T) @ z, 1e-14 * np.linalg.norm(terms) * np.linalg.norm(z, axis=0)


def assert_stationary(name, loss, matrix, y, lams, factors=None, weight=None):
    found = fitted(name, loss, matrix, y, lams, factors, weight)
    z = matrix.toarray() if sparse.issparse(matrix) else matrix
    factors = np.ones(z.shape[1]) if factors is None else factors
    weight = np.ones(len(y)) if weight is None else weight
    count = weight.sum() * (2 if loss == "squared" else 1)
    assert loss != "squared" or not np.isnan(found.loss).any()
    for lam, w in np.array([*zip(lams, found.weights, strict=True)], object)[~np.isnan(found.loss)]:
        w = w.reshape(-1, z.shape[1])
        gradient, rounding = gradient_and_rounding(loss, z, y, w, weight)
        pull = count * slope_of(name, abs(w), factors * lam / count)
        gap = np.where(w != 0, abs(gradient + pull * np.sign(w)), abs(gradient) - pull)
        assert (gap <= 1e-8 * lam + rounding).all(), (lam, gap.max() / lam)
    return found


@pytest.mark.parametrize("name", ["mcp", "scad"])
@pytest.mark.parametrize("loss", ALL_LOSSES)
@pytest.mark.parametrize(("n", "p"), [(100, 10), (60, 55), (30, 200)])
def test_a_concave_path_is_stationary_and_no_grid_changes_it(name, loss, n, p):
    (z, y), lams = sample(loss, n, p), np.geomspace(0.5, 200, 24)
    found = assert_stationary(name, loss, z, y, lams)
    assert np.count_nonzero(found.weights[~np.isnan(found.loss)].any(axis=1)) > 1
    alone = [fitted(name, loss, z, y, [lam]).weights[0] for lam in lams]
    np.testing.assert_allclose(alone, found.weights, atol=1e-5)


@pytest.mark.parametrize("name", ["mcp", "scad"])
def test_on_orthogonal_columns_the_fit_is_the_least_of_each_weights_own_objective(name):
    best, n, t = np.linspace(-5, 5, 21), 21, 1.0
    found = fitted(name, "squared", np.sqrt(n) * np.eye(n), np.sqrt(n) * best, [2 * n * t])
    grid = np.linspace(-6, 6, 120_001)
    penalty = np.cumsum(slope_of(name, np.arange(60_001) * 1e-4, t)) * 1e-4
    costs = (grid - best[:, None]) ** 2 / 2 + np.r_[penalty[:0:-1], penalty]
    np.testing.assert_allclose(found.weights[0], grid[costs.argmin(axis=1)], atol=3e-4)
    paid = sum(
        quad(lambda size: slope_of(name, size, t), 0, abs(w), points=[1, 3, 3.7])[0]
        for w in found.weights[0]
    )
    assert found.omega[0] == pytest.approx(paid / t)


def test_a_concave_fit_fails_where_its_large_weights_separate_the_classes():
    z, _ = sample("logistic", 40, 3)
    with pytest.raises(sweep.FitFailed, match=r"at lam=1, .*separate the classes"):
        sweep.solve(z, z[:, 0] > 0, [1, 100], "scad", loss="logistic")


def grouped(loss, z, y, lams, groups, factors=None, weight=None):
    loss = losses.built_in()[loss]
    regularizer = replace(built_in()["group_lasso"], loss=loss, groups=tuple(groups))
    factors = np.ones(z.shape[1]) if factors is None else factors
    data = Observations.of(z, y, weight, outputs=loss.outputs(y))
    return regularizer.path(data, np.array(lams, float), factors)


def assert_groups_are_optimal(loss, matrix, y, lams, groups, factors=None, weight=None):
    found = grouped(loss, matrix, y, lams, groups, factors, weight)
    z = matrix.toarray() if sparse.issparse(matrix) else matrix
    is_free = np.zeros(z.shape[1], bool) if factors is None else factors == 0
    weight = np.ones(len(y)) if weight is None else weight
    assert not np.isnan(found.loss).any()
    for lam, w, omega in zip(lams, found.weights, found.omega, strict=True):
        w, paid = w.reshape(-1, z.shape[1]), 0.0
        gradient, rounding = gradient_and_rounding(loss, z, y, w, weight)
        assert (abs(gradient) <= 1e-8 * lam + rounding)[:, is_free].all()
        for on in ((groups == label) & ~is_free for label in set(groups[~is_free])):
            price, length = np.sqrt(on.sum()), np.linalg.norm(w[:, on])
            gap = np.linalg.norm(gradient[:, on]) - lam * price
            if length:
                gap = abs(gradient[:, on] + lam * price * w[:, on] / length).max()
            assert gap <= 1e-8 * lam + np.linalg.norm(rounding[on]), (lam, gap / lam)
            paid += price * length
        assert omega == pytest.approx(paid)


@pytest.mark.parametrize("loss", ALL_LOSSES)
@pytest.mark.parametrize(
    ("n", "p", "size"), [(100, 10, 2), (60, 55, 5), (30, 300, 3), (20, 90, 30)]
)
def test_a_group_lassos_path_is_optimal(loss, n, p, size):
    lams = np.geomspace(1e-2, 300, 40)
    assert_groups_are_optimal(loss, *sample(loss, n, p), lams, np.arange(p) // size)


@pytest.mark.parametrize("loss", ALL_LOSSES)
@pytest.mark.parametrize(
    "case", ["copies", "nearly collinear", "powers", "an outlier", "all zero", "signs"]
)
def test_hard_inputs_are_solved_under_every_penalty(loss, case):
    z, y, _ = hard(case, loss)
    for lams in np.geomspace(1e-3, 1e3, 20), [1e-3]:
        assert_groups_are_optimal(loss, z, y, lams, np.arange(z.shape[1]) % 4)
        assert_stationary("scad", loss, z, y, lams)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    loss=st.sampled_from(ALL_LOSSES),
    n=st.integers(4, 40),
    p=st.integers(2, 60),
    seed=st.integers(0, 10**6),
    density=st.sampled_from([0.1, 0.4, 1]),
    lams=st.lists(st.floats(-2, 2), min_size=1, max_size=4),
)
def test_any_problem_is_solved_with_labels_in_any_order(loss, n, p, seed, density, lams):
    (z, y), rng = sample(loss, n, p, seed, strength=2), np.random.default_rng(seed)
    z = np.round(z * (rng.random(z.shape) < density), 1)
    z[:, 0], y[:3] = 1, [0, 1, 2 if loss == "multinomial" else 1]
    more = np.r_[0, np.ones(p - 1)], rng.integers(1, 4, n).astype(float)
    groups, lams = rng.choice([*"edcba"], p), 10.0 ** np.array(lams)
    for matrix in z, sparse.csr_array(z):
        assert_groups_are_optimal(loss, matrix, y, lams, groups, *more)
        assert_stationary("mcp", loss, matrix, y, lams, *more)


@pytest.mark.parametrize("loss", ALL_LOSSES)
def test_the_general_solver_reaches_the_same_groups(loss):
    (z, y), penalty, loss = (
        sample(loss, 50, 6),
        GroupLengths((0, 1, 0, 2, 2, 2)),
        losses.built_in()[loss],
    )
    problem = Observations.of(z, y, outputs=loss.outputs(y)), np.array([0.5, 5]), np.ones(6)
    fast, plain = (
        each.paths(*problem).first()
        for each in (solvers.fastest(loss, penalty), ProximalGradient(loss, penalty))
    )
    np.testing.assert_allclose(fast.weights, plain.weights, atol=1e-7)
    np.testing.assert_allclose(fast.omega, plain.omega, rtol=1e-7)


def test_the_group_lassos_dimension_is_its_sensitivity_to_y():
    (z, y), groups = sample("squared", 25, 9), np.arange(9) // 3

    def predictions(y):
        return z @ grouped("squared", z, y, [12], groups).weights[0]

    moves = [(predictions(y + step) - predictions(y - step)) @ step for step in 1e-3 * np.eye(25)]
    assert 1 < sum(moves) / 2e-6 < 8
    assert grouped("squared", z, y, [12], groups).d_eff[0] == pytest.approx(
        sum(moves) / 2e-6, rel=1e-4
    )


def test_at_zero_the_group_lasso_interpolates_with_the_least_omega():
    (z, y), groups = sample("squared", 5, 12), np.arange(12) // 3
    found = grouped("squared", z, y, [0], groups)
    np.testing.assert_allclose(z @ found.weights[0], y, atol=1e-12)
    # The dual problem: the most y·u, where no group's ‖Zᵀu‖ passes √3.
    bound = {"type": "ineq", "fun": lambda u: 3 - ((u @ z) ** 2).reshape(4, 3).sum(axis=1)}
    dual = minimize(lambda u: -y @ u, np.zeros(5), constraints=bound, tol=1e-13)
    assert found.omega[0] == pytest.approx(-dual.fun, rel=1e-7)


@pytest.mark.parametrize("p", [6, 40])
def test_the_adaptive_lasso_is_scikit_learns_two_steps(p):
    z, y = sample("squared", 30, p)
    alphas = np.geomspace(1e-4, 100, 25) * (z**2).sum() / 30
    first = (
        RidgeCV(alphas, fit_intercept=False).fit(z, y).coef_ if p > 30 else np.linalg.lstsq(z, y)[0]
    )
    second = LassoLars(0.7 / 60, fit_intercept=False).fit(z * abs(first), y).coef_
    found = fitted("adaptive_lasso", "squared", z, y, [0.7])
    assert 0 < np.count_nonzero(second) < p
    np.testing.assert_allclose(found.weights[0], second * abs(first), atol=1e-9)
    assert found.omega[0] == pytest.approx(abs(second).sum())


@pytest.mark.parametrize("p", [4, 30])
def test_an_adaptive_classifier_is_scikit_learns_two_steps(p):
    z, y = sample("logistic", 24, p, strength=1 if p == 4 else 4)

    def ridge(lam, rows):
        peer = LogisticRegression(
            C=0.5 / lam, fit_intercept=False, solver="newton-cholesky", tol=1e-12
        )
        return peer.fit(z[rows], y[rows]).coef_[0]

    def held_out(lam):
        fits = np.array([ridge(lam, np.arange(24) != i) for i in range(24)])
        return losses.LOGISTIC.value(y, np.vecdot(fits, z)).sum()

    lam = (
        min(np.geomspace(1e-4, 100, 25)[::-1] * (z**2).sum() / 24, key=held_out)
        if p > 24
        else 1e-14
    )
    sizes = abs(ridge(lam, slice(None)))
    expected = sweep.solve(z * sizes, y, 0.05, "lasso", loss="logistic") * sizes
    assert expected.any()
    np.testing.assert_allclose(
        sweep.solve(z, y, 0.05, "adaptive_lasso", loss="logistic"), expected, atol=1e-6
    )


def test_the_rescaled_elastic_net_is_zou_and_hasties():
    z, y = sample("squared", 20, 8)
    z = (z - z.mean(axis=0)) / z.std(axis=0) / np.sqrt(20)
    naive = ElasticNet(0.2 / 40 + 0.2 / 20, l1_ratio=1 / 3, tol=1e-14).fit(z, y)  # λ₁ = λ₂ = 0.2
    found = fitted(
        "rescaled_elastic_net", "squared", np.c_[np.ones(20), z + 5], y, [0.4], np.r_[0, np.ones(8)]
    )
    expected = 1.2 * naive.coef_
    np.testing.assert_allclose(
        found.weights[0], np.r_[y.mean() - 5 * expected.sum(), expected], atol=1e-8
    )


def test_a_group_of_counts_does_not_overshoot_as_it_comes_in():
    for seed in range(30):
        z, y = sample("poisson", 20, 3, seed, strength=5)
        assert_groups_are_optimal(
            "poisson", z * [1e-3, 1, 1e3] if seed % 2 else z, y, [1e-3], np.zeros(3)
        )


# From 10,000 trials by proximal gradient steps: N, ρ and λ, then Eout and nonzeros with errors
REFERENCE = {
    "mcp": (200, 0.1, 160, (9.15256, 0.0013), (3.285, 0.0052)),
    "scad": (200, 0.1, 160, (9.17715, 0.0017), (3.2906, 0.0052)),
    "adaptive_lasso": (60, 0.5, 30, (9.86488, 0.0072), (4.046, 0.0092)),
    "pairs": (60, 0.5, 50, (10.232, 0.0081), (5.2886, 0.013)),
}


class ThreeOfEight:
    name, version, axes = "three_of_eight", "1", ("n", "rho")

    def draw(self, rng, n, rho):
        sigma, truth = rho ** abs(np.subtract.outer(range(8), range(8))), [3, 1.5, 0, 0, 2, 0, 0, 0]
        z = rng.normal(size=(n, 8)) @ np.linalg.cholesky(sigma).T
        y = z @ truth + 3 * rng.normal(size=n)
        return sweep.Trial(z, y, truth=truth, sigma2=9, covariance=sigma)


@pytest.mark.parametrize("name", REFERENCE)
def test_means_are_those_of_brute_force(name):
    n, rho, lam, *expected = REFERENCE[name]
    written = {"problem": ThreeOfEight(), "trials": 4096, "metrics": ["nonzeros"]}
    written["regularizers"] = {"pairs": {"kind": "group_lasso", "groups": [0, 0, 1, 1, 2, 2, 3, 3]}}
    ds = in_memory(written | {"grid": {"regularizer": name, "n": n, "rho": rho, "lam": lam}})
    for variable, (mean, error) in zip(("eout", "nonzeros"), expected, strict=True):
        assert abs(ds[variable] - mean) < 4 * np.hypot(error, ds[f"{variable}_se"])


def test_concavity_is_an_axis_that_ends_in_the_lasso():
    ds = in_memory(gaussian(regularizer=["lasso", "mcp", "scad"], concavity=[3, 1e9], lam=[2, 10]))
    late, early = (ds.eout.sel(concavity=each) for each in (1e9, 3))
    np.testing.assert_allclose(late[1:], [late[0]] * 2, rtol=1e-6)
    assert (abs(early[1:] - early[0]) > 1e-3).all()


@pytest.mark.parametrize("y", ["amount", "is_large"])
def test_on_a_table_each_input_is_a_group(y):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=300), "noise": rng.normal(size=300)})
    table["shop"], table["day"] = rng.choice([*"abcd"], 300), rng.choice([*"mtwf"], 300)
    amount = 2 * table.x + 4 * (table.shop == "b") + rng.normal(size=300)
    table[y] = amount if y == "amount" else amount > 1
    lam = 100 if y == "amount" else 15
    model = sweep.fit(table, y, regularizer="group_lasso", lam=lam, degree=2)
    used = {name for name, value in model.coefficients.items() if value}
    assert used == {name for name in model.coefficients if name.startswith(("x", "shop", "inter"))}


@pytest.mark.parametrize("name", ["mcp", "scad", "adaptive_lasso", "group_lasso"])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_search_finds_a_model_as_good_as_the_lassos(name, loss):
    z, y = sample(loss, 150, 5, strength=2)
    table = pd.DataFrame(z, columns=[*"abcde"]).assign(y=y)
    found, lasso = (sweep.fit(table, "y", regularizer=each) for each in (name, "lasso"))
    assert found.cv_error_least == pytest.approx(lasso.cv_error_least, rel=0.05)
    assert found.cv_error < 0.9 * found.baseline_error


def test_weights_that_add_up_to_one_leave_the_adaptive_lasso_its_unpenalized_first_fit():
    z, y = sample("squared", 80, 5)
    plain = sweep.solve(z, y, 4.0, "adaptive_lasso")
    shares = sweep.solve(z, y, 4.0 / 80, "adaptive_lasso", sample_weight=np.full(80, 1 / 80))
    assert np.count_nonzero(plain) > 0
    np.testing.assert_allclose(shares, plain, atol=1e-10)


@pytest.mark.parametrize("name", ["mcp", "scad", "adaptive_lasso"])
@pytest.mark.parametrize("rows", [60, 6000])
@pytest.mark.parametrize("weight", [None, "w"])
def test_a_condensed_table_still_counts_its_rows(name, rows, weight, saved, monkeypatch):
    frame = random_table(rows).assign(w=np.random.default_rng(0).uniform(0.5, 4, rows))
    data = {"weight": weight} if weight else {}
    written = data_spec(saved(frame), 16, data, regularizer=name, lam=[0.3 * rows, rows])
    condensed = in_memory(written)
    monkeypatch.setattr(Method, "needs_rows", True)
    for variable in "eout", "ein", "omega", "d_eff":
        np.testing.assert_allclose(condensed[variable], in_memory(written)[variable], rtol=1e-8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"regularizer": "group_lasso", "groups": [0, 0, 1]}, "needs one for each of 2 columns"),
        ({"regularizer": "lasso", "groups": [0, 0]}, "for group_lasso only"),
        ({"regularizer": "mcp", "concavity": 1}, "concavity"),
        ({"regularizer": "scad", "lam": None, "budget": 1}, "not convex"),
        ({"regularizer": "rescaled_elastic_net", "loss": "poisson"}, "cannot fit the poisson loss"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.solve(**{"Z": np.eye(2), "y": [0, 1], "lam": 1} | arguments)


def test_a_users_own_of_the_same_name_takes_the_place_of_a_newer_built_in(run):
    own = type("Own", (Shrink,), {"name": "scad"})()
    written = gaussian(16, regularizer=[own, "mcp", "ridge"], lam=2)
    ds = run(written | {"regularizers": {"mcp": {"kind": "ridge"}}})
    np.testing.assert_allclose(ds.eout.squeeze(), ds.eout.sel(regularizer="ridge").item())
    assert ds.sweep.optimal_lambda().eout.size == 3


def test_the_adaptive_lasso_has_the_tails_of_a_selection_but_interpolates_finitely():
    grid = {"regularizer": "adaptive_lasso", "n": 10, "p": [8, 40], "s": 3, "lam": [0, 1, 8]}
    ds = in_memory({"problem": "gaussian", "trials": 256, "grid": grid | {"sigma2": 1}}).squeeze()
    assert np.isfinite(ds.eout).all()
    assert ds.reliable.values.tolist() == [[False, False, True]] * 2
