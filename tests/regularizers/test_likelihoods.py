"""The solver of the logistic, Poisson and multinomial losses, against peers and its conditions."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import expit, logsumexp, softmax, xlogy
from sklearn.linear_model import LogisticRegression, PoissonRegressor

import sweep
from sweep import kernels, losses
from sweep.observations import Observations
from sweep.regularizers import built_in

LOSSES = ["logistic", "poisson", "multinomial"]
L1_RATIOS = {"ridge": 0, "lasso": 1, "elastic_net": 0.5}


def sample(loss, n, p, seed=0, strength=1.0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    eta = strength * z[:, :3] @ rng.normal(size=(min(p, 3), 3)) / 2
    y = {
        "squared": lambda: eta[:, 0] + rng.normal(size=n),
        "logistic": lambda: rng.random(n) < expit(eta[:, 0]),
        "poisson": lambda: rng.poisson(np.exp(np.minimum(eta[:, 0], 8))),
        "multinomial": lambda: (eta + rng.gumbel(size=eta.shape)).argmax(axis=1),
    }[loss]()
    return z, y.astype(float)


def fitted(name, loss, z, y, lam, factors=None, weight=None, offset=None):
    loss = losses.built_in()[loss]
    data = Observations.of(z, y, weight, offset, loss.outputs(y))
    factors = np.ones(z.shape[1]) if factors is None else factors
    return replace(built_in()[name], loss=loss).path(data, np.array(lam, float), factors)


def loss_and_slope(loss, y, eta):
    """By the definitions, for predictions (point, output)."""
    if loss == "multinomial":
        own = y[:, None] == np.arange(eta.shape[1])
        return logsumexp(eta, axis=1) - eta[own], softmax(eta, axis=1) - own
    y = y[:, None]
    value, slope = {
        "squared": lambda: ((eta - y) ** 2, 2 * (eta - y)),
        "logistic": lambda: (np.logaddexp(0, eta) - y * eta, expit(eta) - y),
        "poisson": lambda: (np.exp(eta) - y * eta + xlogy(y, y) - y, np.exp(eta) - y),
    }[loss]()
    return value[:, 0], slope


def assert_optimal(name, loss, z, y, lams, factors=None, weight=None, offset=None):
    """To 1e-8 λ, or to the rounding of the gradient's own terms where that is larger."""
    found = fitted(name, loss, z, y, lams, factors, weight, offset)
    z = z.toarray() if sparse.issparse(z) else z
    factors = np.ones(z.shape[1]) if factors is None else factors
    weight = np.ones(len(y)) if weight is None else weight
    offset = np.zeros(len(y)) if offset is None else offset
    l1, l2 = L1_RATIOS[name] * factors, (1 - L1_RATIOS[name]) * factors
    assert not np.isnan(found.loss).any()
    for lam, w, total, omega in zip(lams, found.weights, found.loss, found.omega, strict=True):
        w = w.reshape(-1, z.shape[1])
        eta = z @ w.T + offset[:, None]
        values, slopes = loss_and_slope(loss, y, eta)
        gradient = (weight * slopes.T) @ z + 2 * lam * l2 * w
        gap = np.where(w != 0, abs(gradient + lam * l1 * np.sign(w)), abs(gradient) - lam * l1)
        sizes = 1 + (abs(z) @ abs(w.T)).max(axis=1) + abs(offset)  # of the terms of a prediction
        terms = weight * (1 + abs(y) + abs(slopes).max(axis=1)) * sizes
        rounding = 1e-14 * np.linalg.norm(terms) * np.linalg.norm(z, axis=0)
        assert (gap <= 1e-8 * lam + rounding).all(), (lam, gap.max() / (lam or 1))
        assert total == pytest.approx(weight @ values, rel=1e-9, abs=1e-14 * terms.sum())
        assert omega == pytest.approx((l1 * abs(w) + l2 * w**2).sum())
    return found


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("name", L1_RATIOS)
@pytest.mark.parametrize(("n", "p"), [(100, 10), (60, 55), (30, 400)])
def test_a_path_is_optimal(loss, name, n, p):
    assert_optimal(name, loss, *sample(loss, n, p), np.geomspace(1e-3, 100, 60))


def hard(case, loss):
    z, y = sample(loss, 60, 8, seed=1)
    rng, more = np.random.default_rng(2), {}
    if case == "near separation":
        z, y = sample(loss, 60, 8, seed=1, strength=30)
    elif case == "copies":
        z = np.c_[z, z[:, :3], -z[:, 0], z[:, 1] + z[:, 2], np.zeros(60)]
    elif case == "nearly collinear":
        z = np.c_[z, z[:, :4] + 1e-7 * rng.normal(size=(60, 4))]
    elif case == "badly scaled":
        z = z * np.geomspace(1e-6, 1e6, 8)
    elif case == "far from the origin":
        z, more = np.c_[np.ones(60), z + 1e4], {"factors": np.r_[0, np.ones(8)]}
    elif case == "powers":
        z = np.vander(np.tanh(z[:, 0]), 15, increasing=True)
    elif case == "an outlier":
        z[0] *= 1e3
    elif case == "all zero":
        y = 0 * y
    elif case == "huge counts" and loss == "poisson":
        z, more = np.c_[np.ones(60), z], {"factors": np.r_[0, np.ones(8)]}
        y = rng.poisson(1e9 * np.exp(z[:, 1])).astype(float)
    elif case == "uneven factors":
        more = {"factors": np.r_[0, np.geomspace(1e-6, 1e6, 7)]}
    elif case == "uneven weights":
        more = {"weight": np.r_[0, 0, np.geomspace(1e-4, 1e4, 58)]}
    elif case == "large offsets" and loss != "multinomial":
        more = {"offset": 10 * rng.normal(size=60)}
    elif case == "signs":
        z = rng.choice([-1.0, 1.0], size=(12, 300))
        y = y[:12]
    return z, y, more


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    "case",
    [
        *("near separation", "copies", "nearly collinear", "badly scaled", "far from the origin"),
        *("powers", "an outlier", "all zero", "huge counts", "uneven factors", "uneven weights"),
        *("large offsets", "signs"),
    ],
)
def test_hard_inputs_are_solved_on_fine_and_coarse_grids(loss, case):
    z, y, more = hard(case, loss)
    for name in L1_RATIOS:
        for lams in np.geomspace(1e-6, 1e4, 50), [1e-6], [1e-3, 1e12]:
            assert_optimal(name, loss, z, y, lams, **more)


def test_uncentred_columns_do_not_lead_the_path_astray():
    """A weight that is foreseen wrongly moves all predictions by thousands there."""
    for seed in range(40):
        z, y = sample("multinomial", 60, 8, seed)
        z, factors = np.c_[np.ones(60), z + 1e4], np.r_[0, np.ones(8)]
        assert_optimal("lasso", "multinomial", z, y, np.geomspace(1e-3, 100, 30), factors)


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
@pytest.mark.parametrize("name", L1_RATIOS)
def test_offsets_that_leave_no_curvature_are_overcome(loss, name):
    z, y = sample(loss, 60, 8)
    z, offset = np.c_[np.ones(60), z], -200 + 40 * z[:, 0] * (loss == "logistic")
    assert_optimal(name, loss, z, y, [1e-3, 1], np.r_[0, np.ones(8)], offset=offset)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    loss=st.sampled_from(["squared", *LOSSES]),
    name=st.sampled_from([*L1_RATIOS]),
    n=st.integers(1, 40),
    p=st.integers(1, 80),
    seed=st.integers(0, 10**6),
    density=st.sampled_from([0.05, 0.3, 1]),
    lams=st.lists(st.floats(-4, 3), min_size=1, max_size=6),
)
def test_any_problem_is_solved_dense_or_sparse(loss, name, n, p, seed, density, lams):
    (z, y), rng = sample(loss, n, p, seed, strength=3), np.random.default_rng(seed)
    z = np.round(z * (rng.random(z.shape) < density), 1)
    more = {"weight": rng.integers(1, 4, n).astype(float), "factors": rng.uniform(0.5, 2, p)}
    more |= {"offset": None if loss == "multinomial" else rng.normal(size=n)}
    for matrix in z, sparse.csr_array(z):
        assert_optimal(name, loss, matrix, y, 10.0 ** np.array(lams), **more)


@pytest.mark.parametrize("loss", ["squared", *LOSSES])
@pytest.mark.parametrize("name", L1_RATIOS)
def test_a_large_sparse_problem_is_solved(loss, name):
    rng = np.random.default_rng(0)
    z = sparse.csr_array(rng.random((600, 900)) * (rng.random((600, 900)) < 0.005))
    z, (_, y) = sparse.hstack([np.ones((600, 1)), z]), sample(loss, 600, 1)
    assert_optimal(name, loss, z, y, np.geomspace(0.03, 3, 6), np.r_[0, np.ones(900)])


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_classifiers_agree_with_scikit_learn(loss):
    (z, y), weight = sample(loss, 80, 5), np.arange(80) % 3 + 0.5
    peer = LogisticRegression(C=1 / (2 * 3), solver="newton-cg", tol=1e-12).fit(z, y, weight)
    found = fitted("ridge", loss, np.c_[np.ones(80), z], y, [3], np.r_[0, np.ones(5)], weight)
    np.testing.assert_allclose(
        found.weights.reshape(-1, 6), np.c_[peer.intercept_, peer.coef_], atol=1e-7
    )


def test_counts_agree_with_scikit_learn():
    z, y = sample("poisson", 80, 5)
    peer = PoissonRegressor(alpha=2 * 3 / 80, fit_intercept=False, solver="newton-cholesky")
    peer.set_params(tol=1e-13).fit(z, y)
    np.testing.assert_allclose(sweep.solve(z, y, 3, loss="poisson")[0], peer.coef_, atol=1e-8)


@pytest.mark.parametrize("name", [*L1_RATIOS, "relaxed_lasso"])
def test_no_penalty_agrees_with_statsmodels(name):
    weight, offset = np.arange(90) % 3 + 1.0, np.linspace(-1, 1, 90)
    for loss, family in ("logistic", sm.families.Binomial()), ("poisson", sm.families.Poisson()):
        z, y = sample(loss, 90, 4)
        peer = sm.GLM(y, z, family, offset=offset, freq_weights=weight).fit(tol=1e-14)
        found = sweep.solve(z, y, 0, name, loss=loss, sample_weight=weight, offset=offset)
        np.testing.assert_allclose(found[0], peer.params, atol=1e-10)
    z, y = sample("multinomial", 90, 4)
    (found,) = sweep.solve(z, np.array(["a", "b", "c"])[y.astype(int)], 0, name, loss="multinomial")
    peer = sm.MNLogit(y, z).fit(disp=0, tol=1e-14)
    np.testing.assert_allclose(found[1:] - found[0], peer.params.T, atol=1e-10)


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
@pytest.mark.parametrize("name", L1_RATIOS)
def test_zero_is_the_limit_from_above_where_columns_are_dependent(loss, name):
    z, y = sample(loss, 80, 3)
    at_zero, near = sweep.solve(np.c_[z, z @ [2, 0.5, 0]], y, [0, 1e-5], name, loss=loss)
    np.testing.assert_allclose(at_zero, near, atol=1e-4)


def is_separated(loss, z, y):
    """By a linear program: is there a direction along which no loss rises, and one falls?"""
    if loss == "multinomial":
        unit = np.eye(int(y.max()) + 1)
        rows = [
            np.kron(unit[int(own)] - k, row) for row, own in zip(z, y, strict=True) for k in unit
        ]
        gains, fixed = np.array(rows), None
    elif loss == "logistic":
        gains, fixed = z * (2 * y - 1)[:, None], None
    else:
        gains, fixed = -z * (y == 0)[:, None], z * (y > 0)[:, None]
    zeros = np.zeros(len(gains))
    best = linprog(-gains.sum(0), -gains, zeros, fixed, None if fixed is None else zeros, (-1, 1))
    return -best.fun > 1e-7


@pytest.mark.parametrize("loss", LOSSES)
def test_a_fit_fails_just_where_a_linear_program_finds_separation(loss):
    verdicts = []
    for seed in range(150):
        z, y = sample(loss, 8 + seed % 15, 3, seed, strength=2)
        z = np.c_[np.ones(len(z)), np.round(z) if seed % 2 else z]  # Ties separate in part.
        z = np.c_[z, np.arange(len(z)) < 2] if seed % 3 == 0 else z
        found = fitted("ridge", loss, z, y, [0, 1e-3])
        verdicts.append(is_separated(loss, z, y))
        assert np.isnan(found.loss).tolist() == [verdicts[-1], False], seed
        assert not (verdicts[-1] and found.weights[0].any())
    assert 10 < sum(verdicts) < 140


def test_the_least_overlap_has_a_fit():
    z = np.c_[np.ones(6), [-2, -1, 1e-4, -1e-4, 1, 2]]
    found = assert_optimal("ridge", "logistic", z, np.array([0, 0, 0, 1, 1, 1.0]), [0])
    assert 5 < found.weights[0, 1] < 20


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_a_descent_gives_up_once_it_has_separated_the_classes(loss):
    """Going on until the gradient vanishes can take a thousand times as long."""
    (z, y), loss, none = sample(loss, 40, 30), losses.built_in()[loss], np.zeros(30)
    data, penalty = Observations.of(z, y, outputs=loss.outputs(y)), kernels.glm.Penalty(none, none)
    found = kernels.glm.follow(loss.family, data, np.ones(1), penalty, np.ones((1, 1), bool))
    assert np.isnan(found.loss.item())


def test_an_offset_that_classifies_every_point_is_no_separation():
    z, y = sample("logistic", 40, 2)
    found = fitted("ridge", "logistic", z, y, [0], offset=8 * (2 * y - 1))
    peer = sm.GLM(y, z, sm.families.Binomial(), offset=8 * (2 * y - 1)).fit(tol=1e-14)
    np.testing.assert_allclose(found.weights[0], peer.params, rtol=1e-6)


def test_a_free_column_that_separates_fails_at_every_lambda():
    z, y = sample("logistic", 30, 3)
    found = fitted("lasso", "logistic", np.c_[y, z], y, [0.1, 10], np.r_[0, np.ones(3)])
    assert np.isnan([found.loss, found.omega, found.d_eff]).all()
    with pytest.raises(sweep.FitFailed, match=r"at lam=0, .*separate the classes"):
        sweep.solve(np.c_[y, z], y, [1, 0], loss="logistic")


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("name", L1_RATIOS)
@pytest.mark.parametrize("p", [6, 70])
def test_the_effective_dimension_is_the_trace_of_the_hat_matrix(loss, name, p):
    z, y = sample(loss, 40, p)
    z, factors = np.c_[np.ones(40), z], np.r_[0, np.ones(p)]
    found = fitted(name, loss, z, y, [2], factors)
    w = found.weights.reshape(-1, p + 1)

    def gradient(w):
        return (loss_and_slope(loss, y, z @ w.T)[1].T @ z).ravel()

    steps = 1e-5 * np.eye(w.size).reshape(-1, *w.shape)
    hessian = np.array([gradient(w + step) - gradient(w - step) for step in steps]) / 2e-5
    on = ((w != 0) | (factors == 0)).ravel()
    ridge = np.tile(2 * 2 * (1 - L1_RATIOS[name]) * factors, len(w))[on]
    hessian = hessian[np.ix_(on, on)]
    expected = np.trace(np.linalg.pinv(hessian + np.diag(ridge), rcond=1e-8) @ hessian)
    assert found.d_eff[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("loss", ["squared", *LOSSES])
@pytest.mark.parametrize("name", [*L1_RATIOS, "relaxed_lasso"])
def test_a_weight_of_two_is_a_repeated_row(loss, name):
    (z, y), times = sample(loss, 90, 4), np.arange(90) % 3
    repeated = sweep.solve(z.repeat(times, axis=0), y.repeat(times), [0, 2], name, loss=loss)
    for matrix in z, sparse.coo_matrix(z):
        weighted = sweep.solve(matrix, y, [0, 2], name, loss=loss, sample_weight=times)
        np.testing.assert_allclose(weighted, repeated, atol=1e-7)


def test_the_relaxed_lasso_blends_with_the_refit_and_fails_where_that_does():
    z, y = sample("logistic", 25, 40, strength=3)
    lasso = sweep.solve(z, y, 4, "lasso", loss="logistic")[0]
    refit = np.zeros(40)
    refit[lasso != 0] = sm.Logit(y, z[:, lasso != 0]).fit(disp=0, tol=1e-14).params
    found = sweep.solve(z, y, 4, "relaxed_lasso", loss="logistic", gamma=0.25)[0]
    np.testing.assert_allclose(found, 0.25 * lasso + 0.75 * refit, atol=1e-8)
    with pytest.raises(sweep.FitFailed, match=r"at lam=0\.01"):
        sweep.solve(z, y, [4, 0.01], "relaxed_lasso", loss="logistic", gamma=0.25)
    assert sweep.solve(z, y, 0.01, "relaxed_lasso", loss="logistic", gamma=1).any()


@pytest.mark.parametrize("name", ["ridge", "lasso"])
def test_a_budget_is_met_even_under_separation(name):
    z, y = sample("logistic", 12, 20)
    w = sweep.solve(z, y, regularizer=name, budget=[0, 0.5, 30], loss="logistic")
    spent = abs(w).sum(axis=1) if name == "lasso" else (w**2).sum(axis=1)
    np.testing.assert_allclose(spent, [0, 0.5, 30], rtol=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("name", L1_RATIOS)
def test_a_trial_has_the_same_bits_in_any_company(loss, name):
    drawn = [sample(loss, 30, 90, seed, strength=seed) for seed in range(4)]
    design, y = np.array([z.T for z, _ in drawn]), np.array([[y, y[::-1]] for _, y in drawn])
    data = Observations(design, y, outputs=3 if loss == "multinomial" else 1)
    regularizer = replace(built_in()[name], loss=losses.built_in()[loss])
    problem = np.r_[0, np.geomspace(0.01, 10, 12)], np.r_[0, np.ones(89)]
    together = regularizer.paths(data, *problem)
    for at in np.ndindex(4, 2):
        alone = regularizer.paths(data.one(*at), *problem)
        np.testing.assert_array_equal(alone.weights.of(0, 0), together.weights.of(*at))
        np.testing.assert_array_equal(np.array(alone[1:])[:, 0, 0], np.array(together[1:])[:, *at])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [0, 2], "loss": "logistic"}, "needs a y of 0 or 1, not 2"),
        ({"y": [1, -3], "loss": "poisson"}, "0 or more, not -3"),
        ({"y": ["a", None], "loss": "multinomial"}, r"no label at \[1\]"),
        ({"loss": "multinomial", "offset": [0, 1]}, "takes no offset"),
        ({"loss": "logit"}, "unknown loss 'logit'"),
        ({"loss": "logistic", "regularizer": "stepwise"}, "cannot fit the logistic loss"),
        ({"sample_weight": [1, -1]}, "must not be negative"),
        ({"sample_weight": [1]}, r"sample_weight must have shape \(2,\)"),
        ({"offset": [0, np.nan]}, "offset holds NaN"),
        ({"Z": sparse.csr_array([[np.inf], [1]])}, "Z holds NaN or a value past"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.solve(**{"Z": [[1], [2]], "y": [0, 1], "lam": 1} | arguments)
