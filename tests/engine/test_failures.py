"""Trials that have no fit are counted out of each mean, and the run goes on."""

import shutil

import numpy as np
import pytest
import xarray as xr

import sweep
from sweep import spec as specs
from sweep.engine.job import Job, JobPlan
from sweep.observations import Observations
from sweep.regularizers import Columns, Learner
from sweep.trials import T_95, DesignDraws, Trials
from tests.support import (
    ROOT,
    Outliers,
    Shrink,
    assert_same_bits,
    data_spec,
    gaussian,
    in_memory,
    outliers,
    random_table,
    whole,
)

LAM = [0.01, 1, 10, 100]


class Brittle(Shrink):
    """Always fails at the first λ, and at the second when y starts high."""

    name = "brittle"

    def path(self, Z, y, lam):
        if lam.min() < 0.1 or (y[0] > 0.5 and 1 in lam):
            raise sweep.FitFailed("too little penalty")
        return super().path(Z, y, lam)

    def d_eff(self, Z, y, lam):
        squares = np.linalg.svd(Z, compute_uv=False) ** 2
        return (squares / (squares + lam[:, None])).sum(axis=1)


class Unlucky(Outliers):
    """`share` of the draws fail."""

    name = "unlucky"

    def draw(self, rng, n, share):
        if rng.random() < share:
            raise sweep.FitFailed("no such sample")
        return super().draw(rng, n, 0)


class LargeFirstWeight:
    """It is undefined where the first weight is small."""

    name, version = "first", "1"

    def __call__(self, trial, w):
        return np.where(w[:, 0] > 0.6, w[:, 0], np.nan)


class LeastRss:
    """It would take the fits that fail. It has no opinion when y ends low."""

    name, version = "least_rss", "1"

    def __call__(self, training, w):
        return training.lam * (np.nan if training.y[-1] < -1 else 1)


def study(trials=64, **grid):
    grid = {"regularizer": Brittle(), "n": 20, "share": [0, 0.3, 1], "lam": LAM} | grid
    spec = outliers(trials, Unlucky(), [LargeFirstWeight(), "nonzeros"], **grid)
    return spec | {"rules": [LeastRss(), "aic"]}


def brute_force(trials, share):
    """Every value of every trial, with NaN for what is undefined."""
    found = {
        name: np.full((trials, 4), np.nan) for name in ("eout", "ein", "omega", "d_eff", "first")
    }
    chosen = np.full((trials, 2), np.nan)
    for t in range(trials):
        try:
            trial = Unlucky().draw(Trials(0, range(trials)).generator(t), 20, share)
        except sweep.FitFailed:
            continue
        for i in range(1 + (trial.y[0] > 0.5), 4):
            lam = np.array(LAM[i : i + 1])
            (w,) = Shrink().path(trial.Z, trial.y, lam)
            found["eout"][t, i] = ((w - trial.truth) ** 2).sum() + 1
            found["ein"][t, i] = ((trial.Z @ w - trial.y) ** 2).mean()
            found["omega"][t, i] = w @ w
            found["d_eff"][t, i] = Brittle().d_eff(trial.Z, trial.y, lam)[0]
            found["first"][t, i] = w[0] if w[0] > 0.6 else np.nan
        if trial.y[-1] >= -1:
            chosen[t, 0] = found["eout"][t, 1 + (trial.y[0] > 0.5)]
        aic = 20 * np.log(found["ein"][t]) + 2 * found["d_eff"][t]
        chosen[t, 1] = found["eout"][t, np.nanargmin(aic)]
    return found | {"rule_eout": chosen}


def assert_close(first, second):
    for name in first.data_vars:
        np.testing.assert_allclose(first[name], second[name], rtol=1e-9, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_each_mean_is_over_the_trials_that_have_a_value(share):
    ds, expected = in_memory(study(share=share)).squeeze(), brute_force(64, share)
    for name, values in expected.items():
        mean = xr.DataArray(values).mean("dim_0")
        np.testing.assert_allclose(ds[name], mean, rtol=1e-10, err_msg=name)
    for prefix in "", "rule_":
        failed = np.isnan(expected[f"{prefix}eout"]).mean(axis=0)
        np.testing.assert_allclose(ds[f"{prefix}failed"], failed, rtol=1e-14)
        assert not ds[f"{prefix}reliable"].values[failed > 0].any()


def test_the_run_goes_on_and_gives_each_reason_once(run, path, capsys):
    ds = run(study(), path, progress=True)
    said = capsys.readouterr().err
    assert said.count("regularizer 'brittle' failed: too little penalty") == 1
    assert said.count("problem 'unlucky' failed: no such sample") == 1
    assert whole(path)
    assert "too little penalty" in xr.open_zarr(path).attrs["notes"]
    assert_same_bits(ds, in_memory(study())[list(ds)])


def test_it_takes_more_trials_grows_and_is_reused(run, path, tmp_path, computed):
    run(study(16, share=[0.3, 1]), path)
    assert_close(run(study(32, share=[0.3, 1]), path), in_memory(study(32, share=[0.3, 1])))
    larger = study(32, share=[0.3, 1], lam=[*LAM, 3], regularizer=[Brittle(), "ridge"])
    assert_close(run(larger, path), in_memory(larger))
    computed.clear()
    assert_close(run(larger, tmp_path / "copy.zarr", reuse=path), sweep.open(path))
    assert not computed
    assert sweep.open(tmp_path / "copy.zarr").notes == sweep.open(path).notes


def test_a_job_that_is_stopped_after_each_trial_ends_on_the_same_bits():
    spec, region = specs.load(study(share=0.3)), {"regularizer": [0], "n": [0], "share": [0]}
    job = Job(spec, region, JobPlan([0], 0, 64))
    for trial in np.random.default_rng(0).permutation(64).tolist():
        job.tree.add(block := range(trial, trial + 1), job.summation.sum(block))
        job = Job.restored(spec, region, job.checkpoint())
    np.testing.assert_equal(job.unbroken_total(0), (64, job.summation.sum(range(64))))


def test_a_precision_is_met_though_cells_fail(run):
    ds = run(study(2**20) | {"rules": [], "metrics": []}, precision=0.1)
    assert ds.trials.max() <= 512


def test_a_cube_in_which_nothing_can_fail_says_so_and_grows_into_one_that_can(run, path):
    def spec(trials, *regularizers):
        grid = {"regularizer": ["ridge", *regularizers], "n": 30, "qf": 5, "sigma2": 1, "lam": LAM}
        return {"trials": trials, "grid": grid}

    assert (run(spec(16), path).failed == 0).all()
    assert_close(run(spec(32, Brittle()), path), run(spec(32, Brittle())))


def test_a_released_cube_does_not_forget_failures(run, path, tmp_path):
    class Later(Outliers):
        def draw(self, rng, n, share):
            if pickled(rng) == pickled(Trials(0, range(96)).generator(90)):
                raise sweep.FitFailed
            return super().draw(rng, n, share)

    def pickled(rng):
        return str(rng.bit_generator.state)

    shutil.copytree(ROOT / "tests" / "cubes" / "v2-own.zarr", path)
    spec = outliers(96, Later(), regularizer="lasso", n=20, lam=[1, 10, 100])
    with pytest.raises(sweep.RunError, match="`reuse` copies"):
        run(spec, path)
    np.testing.assert_allclose(run(spec, tmp_path / "new.zarr", reuse=path).failed, 1 / 96)


def test_a_sample_is_nan_where_there_is_no_fit(run):
    objects = {"problem": Unlucky(), "regularizer": Brittle()}
    ds, expected = run(study(16, share=0.3)), brute_force(16, 0.3)
    np.testing.assert_allclose(ds.sweep.sample(16, **objects).eout.squeeze().T, expected["eout"])
    replayed = ds.sweep.replay(16, **objects)
    np.testing.assert_allclose(replayed.eout, expected["eout"][replayed.trial])
    assert (replayed.weights.isnull() == replayed.eout.isnull()).all()


def test_a_problem_that_always_fails_has_nothing_to_replay(run):
    objects = {"problem": Unlucky(), "regularizer": Brittle()}
    ds = run(study(16, share=1))
    assert ds.sweep.sample(4, **objects).eout.isnull().all()
    with pytest.raises(sweep.FitFailed, match="share=1, the draw failed in each trial"):
        ds.sweep.replay(4, **objects)


def test_one_trial_prints_why_it_failed(capsys):
    sweep.run_trial(study(), 3, {"share": 1})
    assert "no such sample" in capsys.readouterr().err


class Fickle(Shrink):
    """Ridge that fails at random, in a `share` of the trials, at each λ under 2.

    The middle digits of a sum of the inputs decide, since its last bits differ between machines.
    """

    name = "fickle"

    def __init__(self, share):
        self.share = share

    def path(self, Z, y, lam):
        if lam.min() < 2 and abs(Z).sum() * 1e4 % 1 < self.share:
            raise sweep.FitFailed
        return super().path(Z, y, lam)


class Sampled(Shrink):
    """Ridge that fails where the inputs leave the right end bare, which the tilt draws often."""

    def path(self, Z, y, lam):
        if Z[:, 1].max() < 0.85:
            raise sweep.FitFailed
        return super().path(Z, y, lam)


def test_shares_and_means_undo_the_importance_weights(run):
    grid = {"regularizer": Sampled(), "degree": 4, "n": 20, "qf": 4, "sigma2": 0.5, "lam": 1}
    ds = run({"trials": 2048, "grid": grid}).squeeze()
    plain = ds.sweep.sample(2048, regularizer=Sampled()).eout.compute()
    assert ds.failed.item() == pytest.approx(0.925**20, abs=0.03)
    plain_error = plain.std() / np.sqrt(plain.count())
    assert abs(ds.eout - plain.mean()) < 3 * np.hypot(ds.eout_se, plain_error)


def test_a_pair_is_out_of_the_variance_if_either_fit_failed():
    tables = {"metrics": ["bias2", "variance"]}
    ds = in_memory(gaussian(1024, 0, tables, regularizer=["ridge", Fickle(0.4)], lam=1)).squeeze()
    for name in "bias2", "variance":
        assert abs(ds[name].diff("regularizer")) < 3 * ds[f"{name}_se"].max()
    assert ds.variance_se.max() < 0.05 * ds.variance.min()


def test_a_second_data_set_that_fails_is_drawn_again():
    grid = {"regularizer": ["ridge", "stepwise"], "n": 20, "share": [0, 0.5], "lam": [1, 10]}
    plain = outliers(256, Unlucky(), **grid)
    ds = in_memory(plain | {"metrics": ["variance"], "rules": ["validation"]}).squeeze()
    np.testing.assert_array_equal(ds.failed, in_memory(plain).failed.squeeze())
    assert (ds.rule_failed == ds.failed).all()
    for name in "variance", "rule_eout":
        assert (abs(ds[name].diff("share")) < 3 * ds[f"{name}_se"].max("share")).all()


def test_a_learner_fails_where_it_says_so_or_predicts_nan():
    class Mean(Learner):
        def train(self, z, y):
            if y[0] > 0:
                raise sweep.FitFailed
            return lambda rows: np.full(len(rows), np.nan if y[1] > 0 else y.mean())

    y = np.array([[[1.0, -1]], [[-1, 1]], [[-1, -3]]])
    paths = Mean("mean").fit({}, Observations(np.ones((3, 1, 2)), y), Columns(1))
    np.testing.assert_array_equal(paths.loss.ravel(), [np.nan, np.nan, 2])
    assert np.isfinite(paths.predictors.predict(0, 0, np.ones((2, 1)))).all()


def test_a_tables_own_error_is_not_that_of_the_fits_that_failed(tmp_path):
    random_table(200).to_csv(table := tmp_path / "table.csv", index=False)
    grid = {"regularizer": ["ridge", Fickle(0.4)], "n": 100, "lam": [1, 3]}
    ds = in_memory(data_spec(table, 256, **grid)).squeeze()
    assert 0.3 < ds.failed.max() < 0.5
    for name in "eout_scoring_noise", "eout_training_noise":
        whole_ridge, fickle = np.sqrt((ds[name] ** 2).sum("component"))
        np.testing.assert_allclose(fickle, whole_ridge, rtol=0.1)


@pytest.mark.parametrize("rule", ["cv5", "cv5_1se", "loo"])
def test_no_rule_takes_a_setting_that_failed_in_a_fold(rule):
    class NeedsAllPoints(Shrink):
        def path(self, Z, y, lam):
            if len(y) < 12 and (lam != 1000).any():
                raise sweep.FitFailed
            return super().path(Z, y, lam)

    def swept(lam):
        grid = {"regularizer": NeedsAllPoints(), "n": 12, "p": 3, "lam": lam}
        return in_memory(gaussian(16, 0, {"rules": [rule]}, **grid)).squeeze()

    assert swept([1, 1000, 2000]).rule_lam == pytest.approx(1000)
    no_choice = swept([1, 2000])
    assert (no_choice.failed == 0).all()
    assert no_choice.rule_failed == 1
    assert no_choice.rule_eout.isnull()


def test_d_eff_is_the_mean_of_the_trials_that_have_one(run, path, monkeypatch):
    spec = gaussian(32, regularizer="lasso", lam=[1, 10])
    each = run(spec).sweep.replay(48).d_eff
    fit = DesignDraws.fit

    def sparing(draws):
        paths = fit(draws)
        return paths._replace(d_eff=np.where(draws.wants_d_eff[:, None, None], paths.d_eff, np.nan))

    monkeypatch.setattr(DesignDraws, "fit", sparing)
    run(spec, path)
    np.testing.assert_allclose(run(spec, path, trials=48).d_eff.squeeze(), each[::16].mean("trial"))


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.3, 0.8, 0.95])
def test_the_error_bars_cover_though_most_trials_fail(share):
    """The failures are blind to the fit, so the truth is that of ridge."""
    tables, seeds = {"metrics": ["relative_risk"]}, range(1500)  # A coverage is then within 1.3%.
    truth = in_memory(gaussian(2**16, len(seeds), tables, regularizer="ridge", lam=1))
    specs = (gaussian(64, seed, tables, regularizer=Fickle(share), lam=1) for seed in seeds)
    runs = xr.concat(map(in_memory, specs), "seed")
    for name in "eout", "relative_risk":
        error = runs[f"{name}_se"]
        covered = (abs(runs[name] - truth[name].item()) <= T_95 * error).sum() / error.count()
        print(f"{share:.0%} fail: {name} is covered in {covered:.1%} of {error.count():d} runs")
        assert covered > 0.92
