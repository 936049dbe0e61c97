"""A fixed β, `pattern` as an axis, and standardizing, against theory and scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sweep
from sweep import spec
from sweep.rules import Evidence
from sweep.trials import Fits, Trials, cells
from tests.support import gaussian, in_memory

BETA = [3, 1.5, 0, 0, 2, 0, 0, 0]


def fixed(coefficients=BETA, trials=64, tables=None, **grid):
    written = gaussian(trials, 0, {"target": {"coefficients": coefficients}} | (tables or {}))
    written["grid"] = {"regularizer": "ridge", "n": 30, "lam": [0, 1]} | grid
    return written


def standardized(has_intercept, tables=None, **grid):
    model = {"standardize": True, "fit_intercept": has_intercept}
    return gaussian(tables={"model": model} | (tables or {}), **grid)


def first_fits(written, trials=3):
    loaded = spec.load(written)
    curve = loaded.cells_in({axis: [0] for axis in ("regularizer", *loaded.problem.grid)})
    draws = loaded.problem.draw(curve, Trials(0, range(trials)), plain=True)
    return loaded, Fits(draws, loaded.problem.redraw)


def chain(rho, p):
    return rho ** abs(np.subtract.outer(np.arange(p), np.arange(p)))


def test_a_fixed_beta_has_the_errors_of_least_squares_and_of_no_fit():
    tables = {"metrics": ["true_positives"]}
    ds = in_memory(fixed(trials=2048, tables=tables, rho=0.5, sigma2=9, lam=[0, 1e30])).squeeze()
    assert "p" not in ds.coords
    assert abs(ds.eout[0] - 9 * (1 + 8 / (30 - 8 - 1))) < 4 * ds.eout_se[0]
    assert ds.eout[1] == pytest.approx(9 + BETA @ chain(0.5, 8) @ BETA)
    assert ds.true_positives[0] == 3


def test_a_beta_that_spells_out_a_pattern_gives_its_cube():
    by_pattern = in_memory(gaussian(p=4, s=2, rho=0.3))
    spelt = in_memory(
        fixed([1, 1, 0, 0], regularizer=["ridge", "lasso"], rho=0.3, snr=2, lam=[0, 1, 10])
    )
    for name in "eout", "eout_se", "reliable":
        np.testing.assert_array_equal(spelt[name].squeeze(), by_pattern[name].squeeze())


def test_a_beta_of_zeros_leaves_only_the_noise():
    ds = in_memory(fixed([0, 0], regularizer=["lasso", "stepwise"], sigma2=2, lam=1e6))
    assert (ds.eout == 2).all()
    assert np.isfinite(ds.eout_se).all()


def test_each_pattern_of_an_axis_has_the_cube_of_that_pattern():
    ds = in_memory(gaussian(s=3, rho=0.5, pattern=["Spaced", "random", "first"]))
    assert ds.pattern.values.tolist() == ["spaced", "random", "first"]
    for pattern in ds.pattern.values:
        alone = in_memory(gaussian(tables={"target": {"pattern": pattern}}, s=3, rho=0.5))
        assert "pattern" not in alone.coords
        np.testing.assert_array_equal(ds.eout.sel(pattern=pattern), alone.eout)


@pytest.mark.parametrize("written", [gaussian(), gaussian(pattern="spaced"), fixed(snr=1)])
def test_a_record_reads_back(written):
    record = spec.load(written).record()
    assert spec.from_record(record).record() == record


def test_the_usual_pattern_is_recorded():
    assert spec.load(gaussian()).record()["target"] == {"pattern": "first"}


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (fixed(snr=1, p=8), "leave out grid.p"),
        (fixed(snr=1, pattern="first"), "leave out grid.pattern"),
        (fixed([0, 0], snr=1), "needs a coefficient that is not 0"),
        (fixed([], snr=1), "target.coefficients"),
        (fixed(["3"], snr=1), "target.coefficients"),
        (fixed([np.nan], snr=1), "target.coefficients"),
        (fixed([9], tables={"loss": "poisson"}), "log of a mean count"),
        (gaussian(p=None), "grid.p is missing"),
        (gaussian(pattern=["first", "sparse"]), "grid.pattern: .*'sparse'"),
        (gaussian(tables={"target": {"pattern": "first"}}, pattern="spaced"), "not in both"),
        (
            gaussian(
                tables={"loss": "poisson"}, snr=None, pattern=["first", "decreasing", "spaced"]
            ),
            "log of a mean count",
        ),
    ],
)
def test_a_bad_target_is_refused(written, words):
    with pytest.raises(sweep.InputError, match=words):
        spec.load(written)


@pytest.mark.parametrize("has_intercept", [False, True])
@pytest.mark.parametrize(("name", "p"), [("ridge", 6), ("lasso", 6), ("lasso", 200)])
def test_a_standardized_fit_is_a_pipeline_s_and_is_scored_exactly(name, p, has_intercept):
    n, lam = 20, 7.0
    grid = {"regularizer": name, "n": n, "p": p, "s": 3, "rho": 0.5, "sigma2": 2, "lam": lam}
    _, fits = first_fits(standardized(has_intercept, intercept=1.5, **grid))
    for trial in range(3):
        z, y = fits.draws.design[trial, has_intercept:].T, fits.draws.y[trial, 0]
        scaler = StandardScaler(with_mean=has_intercept).fit(z)
        peer = Ridge(lam) if name == "ridge" else Lasso(lam / 2 / n, tol=1e-13, max_iter=10**6)
        peer.set_params(fit_intercept=has_intercept).fit(scaler.transform(z), y)
        w = peer.coef_ / scaler.scale_
        intercept = peer.intercept_ - has_intercept * scaler.mean_ @ w
        gap = w - (np.arange(p) < 3)
        eout = gap @ chain(0.5, p) @ gap + (intercept - 1.5) ** 2 + 2
        np.testing.assert_allclose(fits.paths.weights.of(trial, 0)[0, -p:], w, atol=1e-8)
        assert fits.eout[trial].item() == pytest.approx(eout)
        omega = (abs(peer.coef_) ** (2 if name == "ridge" else 1)).sum()
        assert fits.paths.omega[trial].item() == pytest.approx(omega)


def test_a_standardized_classifier_is_scored_in_the_original_units():
    grid = {"regularizer": "ridge", "n": 15, "p": 3, "snr": None, "lam": 2}
    _, fits = first_fits(standardized(True, {"loss": "logistic"}, **grid))
    peer = make_pipeline(StandardScaler(), LogisticRegression(C=1 / 4, tol=1e-10))
    peer.fit(fits.draws.design[0, 1:].T, fits.draws.y[0, 0])
    nodes, masses = np.polynomial.hermite_e.hermegauss(30)
    z = np.stack(np.meshgrid(nodes, nodes, nodes), -1).reshape(-1, 3)
    mass = np.einsum("i,j,k", masses, masses, masses).ravel()
    chance, guess = 1 / (1 + np.exp(-z.sum(axis=1))), peer.predict_proba(z)[:, 1]
    weight = np.r_[mass * chance, mass * (1 - chance)]
    eout = log_loss(np.repeat([1, 0], len(z)), np.tile(guess, 2), sample_weight=weight)
    assert fits.eout[0].item() == pytest.approx(eout, rel=1e-6)


def test_each_fold_learns_its_own_scales():
    grid = {"regularizer": "ridge", "n": 12, "p": 4, "lam": 5}
    loaded, fits = first_fits(standardized(True, {"rules": ["loo", "cv12"]}, **grid))
    z, y = fits.draws.design[0, 1:].T, fits.draws.y[0, 0]
    guess = cross_val_predict(make_pipeline(StandardScaler(), Ridge(5)), z, y, cv=LeaveOneOut())
    for rule in loaded.rules.values():
        found = rule.criterion(Evidence(loaded.problem, fits))
        assert found[0].item() == pytest.approx(np.mean((guess - y) ** 2))


def test_an_estimator_sees_standardized_columns():
    peer = sweep.Estimator("peer", Ridge(), tune={"lam": "alpha"})
    _, ours = first_fits(standardized(True, regularizer="ridge", lam=5))
    _, theirs = first_fits(standardized(True, regularizer=peer, lam=5))
    z = np.random.default_rng(0).normal(size=(4, 10))
    np.testing.assert_allclose(
        theirs.paths.predictors.predict(2, 0, z),
        ours.paths.weights.predict(2, 0, np.c_[[1] * 4, z]),
    )


def test_standardized_blends_and_slabs_are_scored_from_their_own_weights(monkeypatch):
    grid = {"regularizer": "relaxed_lasso", "n": 10, "p": 6, "gamma": [0, 0.3, 1]}
    written = standardized(False, **grid, sigma2=1, lam=np.geomspace(0.1, 30, 20))
    _, whole = first_fits(written)
    eout = ((whole.paths.weights.dense() - 1) ** 2).sum(axis=3) + 1
    np.testing.assert_allclose(whole.eout, eout)
    monkeypatch.setattr(cells, "MOST_WEIGHTS", 1)
    _, cut = first_fits(written)
    assert len([*cut.paths.weights.slabs()]) > 1
    np.testing.assert_allclose(cut.eout, eout)


def test_standardized_ridge_on_one_column_has_the_tail_of_least_squares():
    """It is least squares times c = N/(N + λ), whose variance is σ²/(N − 3)."""
    n = np.array([3, 6, 12])
    written = standardized(True, regularizer="ridge", n=n, p=1, sigma2=1, lam=12) | {"trials": 4096}
    ds = in_memory(written).squeeze()
    assert ds.eout[0] == np.inf
    assert ds.reliable.values.tolist() == [False, False, True]
    slope_error = 0.5**2 + 0.5**2 / (12 - 3)
    assert abs(ds.eout[2] - (1 + slope_error) * (1 + 1 / 12)) < 4 * ds.eout_se[2]


def test_a_penalty_does_not_tame_a_standardized_poisson_fit_on_few_rows():
    grid = {"regularizer": "ridge", "n": 8, "p": 2, "snr": None, "signal": 0.2, "lam": 20}
    for written, is_tame in (gaussian(**grid), True), (standardized(False, **grid), False):
        loaded, fits = first_fits(written | {"loss": "poisson"})
        assert loaded.problem.tails(fits.draws.cells, 4096).undersampled.item() != is_tame
