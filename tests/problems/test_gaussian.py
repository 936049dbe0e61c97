"""The Gaussian problem against theory and brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import sweep
from sweep import spec
from sweep.predictors import Weights
from sweep.problems.gaussian.correlations import Correlation
from sweep.trials import Stream, Trials
from tests.support import gaussian, in_memory

CORRELATIONS = ["ar1", "equal"]

T_95 = 2.1314

# From plain sampling with NumPy and scikit-learn: a cell; its Eout, non-zeros and F1; their errors.
# fmt: off
BRUTE_FORCE = [
    ("ridge", 40, 120, 10, 0.5, 2, "ar1", "first", 1,
     (28.3104, 120, 0.153846), (0.023, 0, 0)),
    ("ridge", 40, 120, 10, 0.5, 2, "ar1", "first", 100,
     (26.6329, 120, 0.153846), (0.016, 0, 0)),
    ("lasso", 100, 10, 5, 0.35, 0.7, "ar1", "spaced", 10,
     (9.20321, 9.17855, 0.706525), (0.0029, 0.0059, 0.00032)),
    ("lasso", 100, 10, 5, 0.35, 0.7, "ar1", "spaced", 80,
     (9.70772, 6.09, 0.875622), (0.0045, 0.0072, 0.00063)),
    ("lasso", 50, 1000, 5, 0.35, 3, "ar1", "first", 20,
     (5.86937, 36.2625, 0.222661), (0.02, 0.051, 0.00059)),
    ("lasso", 50, 1000, 5, 0.35, 3, "ar1", "first", 60,
     (5.77542, 15.161, 0.446807), (0.02, 0.051, 0.0017)),
    ("lasso", 60, 80, 8, 0.4, 6, "equal", "decreasing", 100,
     (225.358, 28.4031, 0.345657), (0.28, 0.032, 0.00057)),
    ("lasso", 60, 80, 8, 0.4, 6, "equal", "decreasing", 500,
     (246.99, 13.8244, 0.504801), (0.42, 0.028, 0.001)),
    ("relaxed_lasso", 100, 300, 10, 0.7, 2, "ar1", "decaying", 120,
     (32.3557, 29.8723, 0.180832), (0.033, 0.053, 0.00029)),
    ("relaxed_lasso", 100, 300, 10, 0.7, 2, "ar1", "decaying", 300,
     (27.9146, 8.54833, 0.0553526), (0.027, 0.022, 0.00014)),
    ("elastic_net", 40, 60, 5, 0.7, 2, "ar1", "first", 20,
     (10.8773, 33.3767, 0.258431), (0.016, 0.045, 0.00036)),
    ("elastic_net", 40, 60, 5, 0.7, 2, "ar1", "first", 80,
     (10.9424, 16.5122, 0.47322), (0.019, 0.044, 0.001)),
    ("stepwise", 80, 200, 5, 0.35, 3, "ar1", "first", 25,
     (3.77646, 5.2565, 0.888008), (0.011, 0.012, 0.0016)),
    ("stepwise", 80, 200, 5, 0.35, 3, "ar1", "first", 50,
     (4.28183, 3.63283, 0.821166), (0.01, 0.01, 0.0015)),
]
# fmt: on


@pytest.mark.parametrize("row", BRUTE_FORCE, ids=lambda row: f"{row[0]}-{row[2]}-{row[8]}")
def test_against_brute_force(row):
    name, n, p, s, rho, snr, correlation, pattern, lam, means, errors = row
    tables = {"design": {"correlation": correlation}, "target": {"pattern": pattern}}
    grid = {"regularizer": name, "n": n, "p": p, "s": s, "rho": rho, "snr": snr, "lam": lam}
    ds = in_memory(gaussian(1024, 0, tables | {"metrics": ["nonzeros", "f1"]}, **grid))
    for variable, mean, error in zip(("eout", "nonzeros", "f1"), means, errors, strict=True):
        assert abs(ds[variable] - mean) <= 5 * np.hypot(ds[f"{variable}_se"], error) + 1e-6


def least_squares(n, p, sigma2):
    """Eout at λ = 0 for independent inputs, with ‖β‖² = 3, from the inverse Wishart's mean."""
    if abs(n - p) <= 1:
        return np.inf
    bias = 3 * max(1 - n / p, 0)
    return sigma2 + bias + sigma2 * min(n, p) / (abs(n - p) - 1)


def test_least_squares_on_either_side_of_its_peak():
    ds = in_memory(
        gaussian(
            1024, regularizer="ridge", n=[4, 10, 19, 20, 21, 30, 60], p=20, s=3, sigma2=2, lam=0
        )
    ).squeeze()
    truth = np.array([least_squares(n, 20, 2) for n in ds.n.values])
    np.testing.assert_array_equal(np.isinf(ds.eout), np.isinf(truth))
    np.testing.assert_array_equal(ds.reliable, np.isfinite(truth))
    assert (abs(ds.eout - truth) < 4 * ds.eout_se)[ds.reliable].all()


def test_the_relaxed_lasso_of_an_exact_fit_is_the_lasso():
    ds = in_memory(gaussian(regularizer=["lasso", "relaxed_lasso"], n=10, p=40, s=3, lam=0))
    assert np.isfinite(ds.eout).all()
    np.testing.assert_allclose(*ds.eout.values)


def test_correlation_does_not_change_tall_least_squares_and_no_noise_costs_nothing():
    names = ["ridge", "lasso", "elastic_net", "l0", "stepwise", "relaxed_lasso"]
    ds = in_memory(gaussian(regularizer=names, rho=[-0.5, 0, 0.9], p=6, sigma2=[0, 1], lam=0))
    np.testing.assert_allclose(ds.eout.sel(sigma2=1), ds.eout.sel(sigma2=1).values.flat[0])
    assert (ds.eout.sel(sigma2=0) == 0).all()


@pytest.mark.parametrize("correlation", CORRELATIONS)
def test_ridge_is_the_bayes_estimator_of_random_weights(correlation):
    tables = {"design": {"correlation": correlation}, "target": {"pattern": "random"}}
    grid = {"regularizer": "ridge", "n": [6, 12, 40], "p": 12, "rho": 0.6, "snr": [0.5, 4]}
    best = in_memory(
        gaussian(1024, 0, tables, **grid, lam=np.geomspace(0.3, 300, 25))
    ).sweep.optimal_lambda()
    bayes = 12 / best.snr
    assert (abs(np.log(best.lam_opt / bayes)) < np.log(best.lam_high / best.lam_low)).all()
    assert (best.lam_high < 1.6 * best.lam_low).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "trials"),
    [("ridge", 4096), *((name, 256) for name in ("ridge", "lasso", "relaxed_lasso", "stepwise"))],
)
def test_reliable_cells_cover_the_truth_near_the_peak(name, trials):
    grid = {
        "regularizer": name,
        "n": [3, 4, 6, 7, 8, 9, 10, 12, 13, 14, 16, 18],
        "p": 10,
        "s": 3,
        "sigma2": 2,
    }
    grid["lam"] = [0, 1e-6, 1e-3, 0.03, 0.3, 3, 8]
    truth = in_memory(gaussian(2**16, 10**6, **grid)).squeeze()
    if name == "ridge":
        truth.eout[:, 0], truth.eout_se[:, 0] = [least_squares(n, 10, 2) for n in grid["n"]], 0
    reliable, covered = 0, 0
    for seed in range(100 if trials < 1000 else 25):
        ds = in_memory(gaussian(trials, seed, **grid)).squeeze()
        within = abs(ds.eout - truth.eout) <= T_95 * np.hypot(ds.eout_se, truth.eout_se)
        reliable, covered = reliable + ds.reliable, covered + (within & ds.reliable)
    for dim in "n", "lam":
        runs, rates = reliable.sum(dim), covered.sum(dim) / reliable.sum(dim)
        print(name, trials, "runs", runs.values, "coverage", rates.values.round(2))
        # No regime may be under 90% by more than its own count of runs explains.
        assert (stats.binom.cdf(covered.sum(dim), runs, 0.9) > 0.01).all()
    assert covered.sum() / reliable.sum() > 0.92


REFIT = {"regularizers": {"refit": {"kind": "relaxed_lasso", "gamma": 0}}}


@pytest.mark.parametrize(
    ("name", "n", "p", "lam"),
    [("refit", 16, 10, 0.8), ("stepwise", 40, 60, 1), ("lasso", 36, 60, 0)],
)
def test_a_run_that_saw_no_recovery_fail_does_not_vouch_for_zero(name, n, p, lam):
    grid = {"regularizer": name, "p": p, "s": 3, "rho": 0.35, "sigma2": 0, "lam": lam}
    few = in_memory(gaussian(64, 0, REFIT, n=[n, 1000], **grid)).squeeze()
    assert (few.eout < 1e-20).all()
    assert few.reliable.values.tolist() == [False, True]


@pytest.mark.slow
@pytest.mark.parametrize(("n", "p", "seeds"), [(8, 8, 240), (16, 10, 120), (20, 28, 60)])
def test_reliable_cells_cover_the_truth_with_little_noise(n, p, seeds):
    grid = {"regularizer": ["ridge", "lasso", "refit", "stepwise"], "n": n, "p": p, "s": 3}
    grid |= {"rho": 0.35, "sigma2": [0, 0.001, 0.25], "lam": [1e-10, 1e-3, 0.1, 0.4, 1.5, 3, 6, 25]}
    truth, reliable, covered = in_memory(gaussian(2**16, 10**6, REFIT, **grid)), 0, 0
    for seed in range(seeds):
        ds = in_memory(gaussian(512, seed, REFIT, **grid))
        within = abs(ds.eout - truth.eout) <= T_95 * np.hypot(ds.eout_se, truth.eout_se) + 1e-12
        reliable, covered = reliable + ds.reliable, covered + (within & ds.reliable)
    for dim in "sigma2", "lam":  # by regularizer and the other of the two
        assert (stats.binom.cdf(covered.sum(dim), reliable.sum(dim), 0.9) > 0.001).all()
    assert covered.sum() / reliable.sum() > 0.92


def replayed(count, tables=None, **grid):
    return in_memory(gaussian(16, 0, tables, regularizer="ridge", lam=1, **grid)).sweep.replay(
        count
    )


@pytest.mark.parametrize(
    ("pattern", "truth"),
    [
        ("first", [1, 1, 1, 0, 0, 0]),
        ("spaced", [1, 0, 1, 0, 0, 1]),
        ("decreasing", [10, 5.25, 0.5, 0, 0, 0]),
        ("decaying", [1, 1, 1, 0.5, 0.25, 0.125]),
    ],
)
@pytest.mark.parametrize("correlation", CORRELATIONS)
def test_a_trial_follows_its_definition(correlation, pattern, truth):
    tables = {"design": {"correlation": correlation}, "target": {"pattern": pattern}}
    trials = replayed(200, tables, n=200, p=6, s=3, rho=0.6, snr=3)
    gaps = abs(np.arange(6) - np.arange(6)[:, None])
    covariance = 0.6 ** (gaps if correlation == "ar1" else gaps > 0)
    z, sigma2 = trials.Z.values.reshape(-1, 6), truth @ covariance @ truth / 3
    np.testing.assert_array_equal(trials.truth[0], truth)
    np.testing.assert_allclose(z.T @ z / len(z), covariance, atol=0.03)
    assert np.var(trials.y.values.ravel() - z @ truth) == pytest.approx(sigma2, rel=0.03)
    errors = trials.weights.values[:, 0] - truth
    np.testing.assert_allclose(trials.eout[:, 0], (errors @ covariance * errors).sum(1) + sigma2)


def test_random_weights_are_drawn_anew_with_unit_signal():
    truth = replayed(4000, {"target": {"pattern": "random"}}, n=2, p=8, s=3).truth.values
    assert (np.count_nonzero(truth, axis=1) == 3).all()
    np.testing.assert_allclose((truth != 0).mean(axis=0), 3 / 8, atol=0.03)
    assert stats.kstest(truth[truth != 0] * 3**0.5, "norm").pvalue > 1e-4


@pytest.mark.parametrize("correlation", CORRELATIONS)
def test_cells_share_their_draws(correlation):
    tables = {"design": {"correlation": correlation}}
    small, large = (replayed(3, tables, n=n, p=p, s=2, rho=0.3) for n, p in ((5, 4), (9, 300)))
    np.testing.assert_array_equal(small.Z, large.Z[:, :5, :4])
    np.testing.assert_allclose(small.y, large.y[:, :5])


def test_the_normal_numbers_are_normal_and_independent():
    z = Trials(0, range(32)).normal_matrices(Stream(0), 250, 250)
    edges = np.r_[-np.inf, np.linspace(-4.2, 4.2, 169), np.inf]
    expected = np.diff(stats.norm.cdf(edges)) * z.size
    assert stats.chisquare(np.histogram(z, edges)[0], expected).pvalue > 1e-4
    for axis in range(3):
        assert abs((z * np.roll(z, 1, axis)).mean()) < 5 / np.sqrt(z.size)


@given(
    st.sampled_from([*CORRELATIONS]),
    st.floats(0, 0.999),
    st.lists(st.booleans(), min_size=1, max_size=30),
)
def test_compact_weights_score_as_dense_ones_do(correlation, rho, used):
    rng, p, kind = np.random.default_rng(0), len(used), Correlation(rho, correlation == "ar1")
    support = np.r_[np.flatnonzero(used), p, p][None, None]
    w = Weights(rng.normal(size=(1, 1, 9, support.size)) * (support < p), support, p)
    truth = rng.normal(size=(1, 1, p))
    errors = w.dense()[0, 0] - truth[0]
    expected = (errors @ kind.matrix(p) * errors).sum(axis=1)
    for weights in w, Weights(w.dense()):
        np.testing.assert_allclose(kind.distance(weights, truth)[0, 0], expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (gaussian(regularizer="symmetry"), "'symmetry' depends on polynomial orders"),
        (gaussian(regularizer="low_order"), "'low_order' depends on polynomial orders"),
        (gaussian(regularizer="l0", p=[5, 22]), "at most 21"),
        (
            gaussian(
                tables={"regularizers": {"w": {"kind": "lasso", "weights": [1]}}}, regularizer="w"
            ),
            "one for each of 10",
        ),
        (gaussian(sigma2=1, snr=1), "exactly one of"),
        (gaussian(snr=0), "too small"),
        (gaussian(s=11), "do not fit into p = 10"),
        (gaussian(rho=1), "past the limit"),
        (gaussian(tables={"design": {"correlation": "equal"}}, rho=-0.1), "cannot be negative"),
        (gaussian(p=50_001), "past the limit of 50000"),
        (gaussian(n=2000, p=50_000), "past the limits"),
        (gaussian(degree=3), "unknown key 'degree'"),
        (gaussian(tables={"data": {}}), r"takes no \[data\]"),
        (gaussian(tables={"target": {"pattern": "last"}}), "target.pattern: should be"),
    ],
)
def test_bad_specs(written, cause):
    with pytest.raises(sweep.InputError, match=cause):
        spec.load(written)


@pytest.mark.slow
def test_the_optimal_lambda_removes_the_peak_of_double_descent(run):
    ds = run("double-descent").squeeze()
    best = ds.sweep.optimal_lambda()
    assert ds.eout.sel(lam=0).idxmax("n") == ds.p
    assert (best.eout.diff("n") < 0).all()
    np.testing.assert_allclose(best.lam_opt, 10, rtol=0.1)


@pytest.mark.slow
def test_lasso_wins_in_noise_stepwise_without_and_the_relaxed_lasso_is_near_the_best(run):
    ds = run("sparse").squeeze()
    winner = ds.isel(gamma=0).sweep.compare("lasso", "stepwise").winner
    assert (winner.sel(snr=0.25), winner.sel(snr=6)) == ("lasso", "stepwise")
    assert ds.rule_reliable.all()
    behind = ds.rule_eout / ds.rule_eout.min("regularizer") - 1
    assert behind.max("snr").idxmin("regularizer") == "relaxed_lasso"
