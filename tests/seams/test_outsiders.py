"""A loss, a penalty and a method, each one file outside the package, work through every layer."""

from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.neighbors import KNeighborsRegressor

import sweep
from sweep import losses, problems, regularizers
from sweep.regularizers import Learner
from sweep.trials import Trials
from tests.support import data_spec, gaussian, in_memory, outliers, random_table, small

from . import capped, huber, neighbours

LAM = [0.3, 1, 3, 10, 30]


@dataclass(frozen=True)
class RidgeWithoutWeights(Learner):
    """The same fits as ridge's at λ = 2, which only the plain way can score."""

    def train(self, z, y):
        w = np.linalg.solve(z.T @ z + 2 * np.eye(z.shape[1]), z.T @ y)
        return lambda new: new @ w


@pytest.fixture(autouse=True)
def found_as_built_ins(monkeypatch):
    monkeypatch.setitem(losses.built_in(), "huber", huber.LOSS)
    for method in capped.REGULARIZER, neighbours.REGULARIZER, RidgeWithoutWeights("plain"):
        monkeypatch.setitem(regularizers.built_in(), method.name, method)
    yield
    plt.close("all")


def on_test_rows(rng, n):
    z = rng.normal(size=(n + 40, 3))
    y = np.sin(2 * z[:, 0]) + z[:, 1] + rng.standard_t(3, n + 40) / 2
    return sweep.Trial(z[:n], y[:n], Z_test=z[n:], y_test=y[n:])


class Wavy:
    name, version, axes = "wavy", "1", ("n",)

    def __init__(self):
        self.draw = on_test_rows


def wavy(trials=16, **grid):
    return {"problem": Wavy(), "trials": trials, "grid": {"n": 30} | grid}


def wavy_trials():
    """Those that a run of 16 draws."""
    return [on_test_rows(Trials(0, range(16)).generator(number), 30) for number in range(16)]


def shows(ax, values):
    """Whether a line has these values, apart from any that run off the top."""
    lines = (line.get_ydata() for line in ax.lines)
    return any(len(y) == len(values) and np.isclose(y, values).sum() >= 3 for y in lines)


def test_a_loss_is_minimized_and_scores_as_scipy_finds():
    written = wavy(regularizer="ridge", lam=[1, 10]) | {"loss": "huber"}

    def errors(trial, lam):
        def objective(w):
            return huber.LOSS.value(trial.y, trial.Z @ w).sum() + lam * w @ w

        w = minimize(objective, np.zeros(3), method="Nelder-Mead", tol=1e-10).x
        sets = (trial.y, trial.Z), (trial.y_test, trial.Z_test)
        return [huber.LOSS.value(y, z @ w).mean() for y, z in sets]

    expected = np.mean([[errors(t, lam) for lam in (1, 10)] for t in wavy_trials()], axis=0)
    ds = in_memory(written).squeeze()
    np.testing.assert_allclose(np.c_[ds.ein, ds.eout], expected, rtol=1e-6)


def test_a_method_without_weights_scores_as_scikit_learn_finds():
    written = wavy(regularizer="knn", k=[1, 4])

    def eout(trial, k):
        found = KNeighborsRegressor(k).fit(trial.Z, trial.y).predict(trial.Z_test)
        return ((found - trial.y_test) ** 2).mean()

    ds = in_memory(written).squeeze()
    expected = np.mean([[eout(trial, k) for k in (1, 4)] for trial in wavy_trials()], axis=0)
    np.testing.assert_allclose(ds.eout, expected)
    assert ds.eout.dims == ("k",)


def test_all_three_are_swept_tuned_and_plotted(run, tmp_path):
    written = gaussian(
        32, regularizer=["lasso", "capped", "knn"], p=4, s=1, lam=LAM, cap=[0.2, 5], k=[1, 4, 6, 9]
    )
    ds = run(written | {"loss": "huber", "rules": ["cv3", "validation"]}, tmp_path / "cube")
    ds = ds.squeeze()
    # No weight reaches a cap of 5, so there the penalty is the lasso's.
    capped_late, lasso = (ds.eout.sel(regularizer=name, cap=5) for name in ("capped", "lasso"))
    np.testing.assert_allclose(capped_late, lasso, rtol=1e-8)
    best = ds.sweep.best("regularizer", "cap", "k")
    assert (best.best_regularizer, best.best_cap) == ("capped", 0.2)

    knn = ds.sel(regularizer="knn", cap=5)
    assert (knn.eout == knn.eout.isel(lam=0)).all()
    assert (knn.rule_eout < knn.eout.sel(k=1, lam=1)).all() and knn.rule_lam.isnull().all()
    assert ds.sweep.best("regularizer", rule="cv3").best_regularizer != "knn"

    cell = {"regularizer": "capped", "cap": 0.2, "k": 1}
    assert shows(ds.sweep.plot.curves(**cell), ds.eout.sel(cell))
    ax = ds.sweep.plot.curves(x="k", regularizer="knn", cap=5, lam=1)
    assert shows(ax, knn.eout.sel(lam=1))
    ds.sweep.report(tmp_path / "page.html")
    assert "knn" in (tmp_path / "page.html").read_text("utf-8")


def test_a_cube_without_lambda_is_grown_and_tuned(run, tmp_path):
    def written(k, trials):
        return wavy(trials, regularizer="knn", k=k) | {"rules": ["cv3"]}

    run(written([1, 4], 16), tmp_path / "cube")
    ds = run(written([1, 4, 25], 64), tmp_path / "cube")
    assert "lam" not in ds.coords
    np.testing.assert_allclose(ds.eout, in_memory(written([1, 4, 25], 64)).eout)
    assert ds.sweep.best("k").best_k.item() == 4
    assert ds.eout.min() * 0.9 < ds.rule_eout < ds.eout.max()


@pytest.mark.parametrize("problem", [*problems.built_in(), "a truth", "a test set"])
def test_scores_from_weights_equal_those_from_predictions(problem, tmp_path):
    """Exactly where there are rows to score on, and else to within the noise of fresh points."""
    random_table().to_csv(table := tmp_path / "table.csv", index=False)
    grid = {"regularizer": ["ridge", "plain"], "lam": 2}
    written = {
        "polynomial": small(256, degree=3, qf=5, sigma2=0.5, **grid),
        "gaussian": gaussian(256, p=5, rho=0.5, **grid),
        "table": data_spec(table, data={"penalize_intercept": True}, **grid),
        "a truth": outliers(**grid) | {"trials": 128},
        "a test set": wavy(**grid),
    }[problem]
    has_rows = problem in ("table", "a test set")
    metrics = [] if has_rows else ["bias2", "variance"]
    ds = in_memory(written | {"rules": ["cv3"], "metrics": metrics})
    exact, plain = (ds.sel(regularizer=name) for name in ("ridge", "plain"))
    for name in "eout", "rule_eout", *metrics:
        noise = 0 if has_rows else 4 * np.hypot(exact[f"{name}_se"], plain[f"{name}_se"])
        assert (abs(plain[name] - exact[name]) <= noise + 1e-10 * exact[name]).all(), name
    if not has_rows:  # Trial by trial, the two are far closer than the trials are to each other.
        objects = {} if problem in problems.built_in() else {"problem": written["problem"]}
        eout = ds.sweep.sample(128, **objects).eout.compute()
        gap = eout.sel(regularizer="plain") - eout.sel(regularizer="ridge")
        assert (abs(gap.mean("trial")) < 4 * gap.std("trial") / 128**0.5).all()


@pytest.mark.parametrize(
    ("extra", "regularizer", "message"),
    [
        ({"metrics": ["f1"]}, "knn", "metric 'f1' needs weights, and regularizer 'knn' has none"),
        ({"rules": ["aic"]}, "capped", "rule 'aic' needs a d_eff, and regularizer 'capped'"),
        ({"loss": "huber", "metrics": ["variance"]}, "ridge", "needs a squared loss"),
        ({"loss": "huber"}, "stepwise", "'stepwise' cannot fit the huber loss"),
        ({"loss": "hubber"}, "ridge", "huber"),
    ],
)
def test_what_has_no_meaning_is_refused_before_the_run(extra, regularizer, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.spec.load(gaussian(regularizer=regularizer) | extra)


def test_a_cube_of_one_loss_takes_no_trials_of_another(run, tmp_path):
    written = gaussian(16, regularizer="ridge", lam=1)
    run(written, tmp_path / "cube")
    with pytest.raises(sweep.InputError, match="loss"):
        run(written | {"loss": "huber", "trials": 32}, tmp_path / "cube")
