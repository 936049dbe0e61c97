"""Error bars hold the truth where the batches' spread alone would not, in each cell by itself."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats
from sklearn.linear_model import LassoLars

import sweep
from sweep.trials import T_95
from tests.support import assert_agree, gaussian, in_memory, outliers, small


def long_run(written, trials):
    """It stands for the truth, so it has a seed that no other run has."""
    return in_memory(written | {"trials": trials, "seed": 10**6}).squeeze()


def over_seeds(written, seeds):
    return xr.concat([in_memory(written | {"seed": s}).squeeze() for s in range(seeds)], "seed")


def assert_each_cell_covered(written, truth, seeds, truth_se=0.0):
    """Returns the share of the runs in which each cell was reliable."""
    runs = over_seeds(written, seeds)
    assert_covered(runs, "eout", runs.reliable, truth, truth_se)
    return runs.reliable.mean("seed")


def assert_covered(runs, name, is_reliable, truth, truth_se):
    holds = abs(runs[name] - truth) <= T_95 * np.hypot(runs[f"{name}_se"], truth_se) + 1e-12
    is_reliable = is_reliable.broadcast_like(holds)
    reliable, held = is_reliable.sum("seed"), (holds & is_reliable).sum("seed")
    print(
        f"{name}: {int(held.sum()) / max(int(reliable.sum()), 1):.0%} of {is_reliable.mean():.0%}"
    )
    assert (stats.binom.cdf(held, reliable, 0.9) > 0.01 / held.size).all(), (name, held, reliable)


def fixed_target(trials, **grid):
    usual = {"n": 20, "degree": 4, "sigma2": 0.3}
    return {"trials": trials, "target": {"coefficients": [0, 0.8, 0.5]}, "grid": usual | grid}


def test_a_weight_that_seldom_enters():
    written = fixed_target(256, regularizer="lasso", lam=list(range(15, 46, 3)))
    truth = long_run(written, 2**17)
    reliable = assert_each_cell_covered(written, truth.eout, 60, truth.eout_se)
    assert (reliable == 1).all()


def test_the_floor_covers_what_scikit_learn_finds_beyond_the_trials():
    """At this λ no weight enters in 64 trials, and yet the mean is not that of the empty fit."""
    ds = in_memory(fixed_target(64, regularizer="lasso", lam=27)).squeeze()
    empty_fit = 0.3 + 0.8**2 / 3 + 0.5**2 / 5
    assert ds.eout == pytest.approx(empty_fit, rel=1e-12)

    rng, target, gains = np.random.default_rng(0), np.array([0, 0.8, 0.5, 0, 0]), []
    for _ in range(5_000):
        Z = np.polynomial.legendre.legvander(rng.uniform(-1, 1, 20), 4)
        y = Z @ target + np.sqrt(0.3) * rng.normal(size=20)
        if abs(Z.T @ y).max() > 27 / 2:
            w = LassoLars(27 / 40, fit_intercept=False).fit(Z, y).coef_
            gains.append((target**2 - (w - target) ** 2) @ (1 / (2 * np.arange(5) + 1)))
    assert 1e-9 < abs(sum(gains)) / 5_000 < ds.eout_se
    assert ds.reliable
    assert ds.expand_dims("lam").sweep.optimal_lambda().eout_se == pytest.approx(ds.eout_se.item())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lasso", "l0", "relaxed_lasso"])
def test_a_fixed_target_at_every_lambda(name):
    lam = np.geomspace(0.03, 150, 24).tolist()
    written = fixed_target(256, regularizer=name, sigma2=[0, 1e-3, 0.3, 3], lam=lam)
    truth = long_run(written, 2**17)
    assert assert_each_cell_covered(written, truth.eout, 100, truth.eout_se).mean() > 0.4


class Linear:
    """Five normal inputs, and noise of variance 1. Least squares has Eout = 1 + 5/(n − 6)."""

    name, version, axes = "linear", "1", ("n", "noise")
    truth = np.array([1.0, -1.0, 0.0, 0.0, 0.0])

    def draw(self, rng, n, noise):
        Z = rng.normal(size=(n, 5))
        if noise == "student":
            errors = rng.standard_t(3, n) / np.sqrt(3)
        elif noise == "lognormal":  # Its square has σ = 2.
            errors = rng.choice([-1, 1], n) * rng.lognormal(-1, 1, n)
        else:
            errors = rng.normal(size=n) * (noise == "normal")
        return sweep.Trial(Z, Z @ self.truth + errors, truth=self.truth, sigma2=noise != "none")


def linear(trials, n, noise, regularizer="ridge", lam=0):
    grid = {"regularizer": regularizer, "n": n, "noise": noise, "lam": lam}
    return {"problem": Linear(), "trials": trials, "grid": grid}


@pytest.mark.slow
@pytest.mark.parametrize("trials", [256, 1024])
@pytest.mark.parametrize(
    ("n", "noise"), [(30, "student"), (30, "lognormal"), (9, "normal"), (12, "normal")]
)
def test_a_users_heavy_tails(n, noise, trials):
    seeds = 2**16 // trials
    reliable = assert_each_cell_covered(linear(trials, n, noise), 1 + 5 / (n - 6), seeds)
    assert reliable > 0.5 or n == 9


@pytest.mark.slow
def test_a_users_tail_with_no_variance_is_seldom_called_reliable():
    runs = [in_memory(linear(256, 7, "normal") | {"seed": seed}) for seed in range(100)]
    assert np.mean([run.reliable.item() for run in runs]) <= 0.03


def test_a_users_light_tail_keeps_its_precision():
    """Eout − 1 is χ²(5)/χ²(26), whose variance is known."""
    variance = (5 * 7) / (24 * 22) - (5 / 24) ** 2
    errors = [in_memory(linear(1024, 30, "normal") | {"seed": s}).eout_se.item() for s in range(8)]
    assert 0.9 < np.mean(errors) / np.sqrt(variance / 1024) < 1.4


def test_a_users_selection_that_never_failed_is_not_known_to_be_exact():
    """Best subset loses a true weight where its column's own part is short: χ²(9) < λ."""
    written = linear(64, 13, "none", "l0", lam=1.4)
    truth = long_run(written, 8192).eout.item()
    runs = [in_memory(written | {"seed": seed}).squeeze() for seed in range(10)]
    exact = [run for run in runs if run.eout < 1e-20]
    assert exact
    assert all(1e-4 < truth < T_95 * run.eout_se and not run.reliable for run in exact)


PARTS_OF_EOUT = ["excess_error", "relative_risk", "bias2", "variance"]
COUNTS = ["nonzeros", "f1", "selection_rate"]
FEW_TRIALS_DIFFER = {
    "a weight seldom enters": fixed_target(256, regularizer="lasso", lam=list(range(15, 46, 3))),
    "a selection seldom fails": fixed_target(
        256, regularizer="l0", sigma2=[0, 1e-3, 0.3, 3], lam=np.geomspace(0.03, 150, 12).tolist()
    ),
    "gaussian": gaussian(
        64, regularizer=["ridge", "lasso", "stepwise"], snr=[0.2, 2, 200], lam=[0, 1, 10, 100, 400]
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", FEW_TRIALS_DIFFER)
def test_metrics_where_few_trials_differ(case):
    written = FEW_TRIALS_DIFFER[case] | {"metrics": PARTS_OF_EOUT + COUNTS}
    truth, runs = long_run(written, 2**16), over_seeds(written, 100)
    for name in PARTS_OF_EOUT + COUNTS:
        is_reliable = runs.reliable | (name in COUNTS)
        assert_covered(runs, name, is_reliable, truth[name], truth[f"{name}_se"])


@pytest.mark.slow
def test_a_count_where_a_rule_seldom_chooses_a_far_larger_fit():
    grid = {"regularizer": "stepwise", "s": 2, "snr": 200, "lam": [0, 1, 10]}
    written = gaussian(64, 0, {"rules": ["bic"], "metrics": ["nonzeros"]}, **grid)
    truth, runs = long_run(written, 2**15), over_seeds(written, 100)
    assert 2 < truth.rule_nonzeros < 2.2
    is_reliable = runs.rule_failed == 0
    assert_covered(runs, "rule_nonzeros", is_reliable, truth.rule_nonzeros, truth.rule_nonzeros_se)


def test_eout_less_a_constant_has_the_error_of_eout():
    tables = {"metrics": ["excess_error", "relative_risk"], "rules": ["bic"]}
    ds = in_memory(gaussian(64, 0, tables, lam=[1, 10, 1000]))
    for prefix in "", "rule_":
        error = ds[f"{prefix}eout_se"]
        np.testing.assert_allclose(ds[f"{prefix}excess_error_se"], error, rtol=1e-9)
        scale = ds[f"{prefix}relative_risk"] / ds[f"{prefix}excess_error"]
        np.testing.assert_allclose(ds[f"{prefix}relative_risk_se"], scale * error, rtol=1e-9)


def test_a_count_that_never_differed_allows_for_three_trials_in_the_cube_and_in_queries():
    ds = in_memory(gaussian(64, 0, {"metrics": ["f1"]}, regularizer="lasso", lam=1000))
    assert ds.f1 == 0
    assert T_95 * ds.f1_se.item() == pytest.approx(3 / 64, rel=0.01)
    assert ds.sweep.optimal_lambda(metric="f1").f1_se.item() == pytest.approx(ds.f1_se.item())


def test_a_top_up_remembers_the_costliest_trial(run, path):
    written = outliers(128) | {"rules": "gcv"}
    run(written, path)
    assert_agree(run(written, path, trials=256), in_memory(written | {"trials": 256}))


def test_the_lectures_cells_lose_little_precision(lecture):
    ds = lecture.load().where(lecture.reliable & (lecture.eout > 0))
    widening = ds.eout_se / (ds.eout_batch.std("batch", ddof=1) / 4)
    assert widening.min() >= 1 - 1e-9
    assert widening.mean() < 1.1


def test_a_rule_is_not_blamed_for_fits_that_it_sees_to_be_poor():
    """The largest λ costs 100 times the least Eout, and shows it on the training points."""
    lam = np.geomspace(0.01, 1e4, 25)
    ds = in_memory(gaussian(1024, 0, {"rules": ["cv5", "aic"]}, snr=100, lam=lam))
    assert ds.rule_reliable.all()
    assert (ds.rule_eout_se < 0.02 * ds.rule_eout).all()


class Largest:
    name, version = "largest", "1"

    def __call__(self, training, w):
        return -training.lam


def test_a_rules_error_covers_three_choices_of_a_wild_fit_that_it_never_made():
    grid = {"regularizer": "ridge", "degree": 10, "n": 50, "qf": 10, "sigma2": 1, "lam": [0, 1]}
    ds = in_memory(small(1024, 0, {"rules": [Largest()]}, **grid)).squeeze()
    three_choices = 3 * (ds.eout.sel(lam=0) - ds.rule_eout) / 1024
    assert T_95 * ds.rule_eout_batch.std(ddof=1) / 4 < three_choices / 2
    assert T_95 * ds.rule_eout_se > 0.99 * three_choices
