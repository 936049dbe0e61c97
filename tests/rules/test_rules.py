"""Every rule against its definition, by brute force and by plain refits."""

import numpy as np
import pytest
import xarray as xr
from sklearn.linear_model import RidgeCV

import sweep
from sweep import regularizers, rules, spec
from sweep.rules.base import FOLDS
from sweep.trials import Trials
from tests.oracles import scikit_learn
from tests.support import (
    Outliers,
    Shrink,
    WorstWeight,
    assert_agree,
    assert_same_bits,
    contents,
    data_spec,
    gaussian,
    in_memory,
    outliers,
    random_table,
    small,
)

LAM = np.array([0.1, 1, 3, 10, 30, 100, 1000])


def fold_errors(name, z, y, folds):
    errors = []
    for rows in folds:
        w = sweep.solve(np.delete(z, rows, 0), np.delete(y, rows), LAM, name)
        errors.append(((w @ z[rows].T - y[rows]) ** 2).mean(axis=1))
    return np.array(errors)


def last_least(criterion):
    return np.flatnonzero(criterion <= criterion.min() + 1e-12 * abs(criterion.min()))[-1]


def one_standard_error(errors):
    best = last_least(errors.mean(axis=0))
    reach = errors[:, best].std(ddof=1) / np.sqrt(len(errors))
    return np.flatnonzero(errors.mean(axis=0) <= errors[:, best].mean() + reach)[-1]


DEFINITIONS = {
    "loo": lambda t: last_least(fold_errors(t.name, t.z, t.y, np.c_[range(20)]).mean(axis=0)),
    "cvK": lambda t: last_least(fold_errors(t.name, t.z, t.y, t.folds).mean(axis=0)),
    "cvK_1se": lambda t: one_standard_error(fold_errors(t.name, t.z, t.y, t.folds)),
    "gcv": lambda t: last_least(t.ein / (1 - t.d_eff / 20) ** 2),
    "aic": lambda t: last_least(20 * np.log(t.ein) + 2 * t.d_eff),
    "bic": lambda t: last_least(20 * np.log(t.ein) + np.log(20) * t.d_eff),
    "validation": lambda t: last_least(((t.w @ t.fresh.Z.T - t.fresh.y) ** 2).sum(axis=1)),
}
"""The place of the λ that each rule picks in a trial of 20 points. A new rule needs an entry."""


class Seen:
    def __init__(self, name, trial):
        number, trials = int(trial.trial), Trials(0, range(16))
        self.name, self.z, self.y, self.w = (
            name,
            trial.Z.values,
            trial.y.values,
            trial.weights.values,
        )
        self.ein, self.d_eff = trial.ein.values, trial.d_eff.values
        self.folds = trials.uniforms(FOLDS, 20)[number].argsort().reshape(4, 5)
        self.fresh = Outliers().draw(Trials(0, range(16), data_set=2).generator(number), 20, 0.1)


@pytest.mark.parametrize("name", regularizers.built_in())
def test_each_rule_picks_what_its_definition_says(name):
    names = [each.replace("K", "4") for each in rules.built_in()]
    written = outliers(16, metrics=[WorstWeight()], regularizer=name, n=20, share=0.1, lam=LAM)
    ds = in_memory(written | {"rules": names}).squeeze()
    trials = ds.sweep.replay(16, problem=Outliers())
    seen = [Seen(name, trials.isel(trial=i)) for i in range(16)]
    for family, rule in zip(rules.built_in(), names, strict=True):
        picks, found = [*map(DEFINITIONS[family], seen)], ds.sel(rule=rule)
        worst = abs(trials.weights.values[range(16), picks] - Outliers.truth).max(axis=1)
        np.testing.assert_allclose(found.rule_eout_batch, trials.eout.values[range(16), picks])
        assert found.rule_lam == pytest.approx(np.exp(np.log(LAM[picks]).mean()))
        assert found.rule_worst_weight == pytest.approx(worst.mean())


# From plain sampling with NumPy and scikit-learn: each rule's Eout and its standard error.
LECTURE = {
    "loo": (0.46881, 0.00051),
    "cv5": (0.468256, 0.0005),
    "cv5_1se": (0.555436, 0.00071),
    "gcv": (0.463691, 0.00053),
    "aic": (0.497512, 0.00067),
    "bic": (0.474669, 0.00054),
    "validation": (0.441941, 0.00043),
}
SPARSE = {
    "cv5": (11.1869, 0.017),
    "cv5_1se": (12.0875, 0.024),
    "gcv": (11.288, 0.018),
    "aic": (11.7223, 0.022),
    "bic": (11.7085, 0.023),
    "validation": (10.7856, 0.011),
}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (
            small(
                4096,
                regularizer="ridge",
                degree=15,
                n=30,
                qf=15,
                sigma2=0.25,
                lam=np.geomspace(0.05, 50, 25),
            ),
            LECTURE,
        ),
        (
            gaussian(
                4096,
                regularizer="lasso",
                n=50,
                p=20,
                s=5,
                rho=0.35,
                snr=1,
                lam=np.geomspace(1, 1000, 25),
            ),
            SPARSE,
        ),
    ],
)
def test_against_brute_force(written, expected):
    ds = in_memory(written | {"rules": list(expected)})
    found, best = ds.sweep.regret().squeeze(), ds.sweep.optimal_lambda()
    means, errors = np.array(list(expected.values())).T
    assert (abs(found.eout - means) < 5 * np.hypot(found.eout_se, errors)).all()
    assert found.reliable.all()
    np.testing.assert_allclose(found.regret, found.eout - best.eout.item())


def test_a_rule_chooses_gamma_too_and_only_its_own_variables_depend_on_the_grid():
    grid = {"regularizer": ["relaxed_lasso", "lasso"], "s": 2, "snr": 8, "lam": LAM}
    tables = {"rules": ["validation", "cv3"], "metrics": ["nonzeros", "relative_risk", "bias2"]}
    ds = in_memory(gaussian(256, 0, tables, **grid, gamma=[0, 1]))
    assert ds.rule_eout.dims == ("regularizer", "n", "p", "s", "rho", "snr", "rule")
    assert {"rule_nonzeros_se", "rule_relative_risk"} <= set(ds) and "rule_bias2" not in ds
    relaxed, lasso = ds.rule_nonzeros
    assert (relaxed < lasso).all()
    np.testing.assert_allclose(ds.rule_relative_risk, (ds.rule_eout - 0.25) / 2)
    only_lasso = in_memory(gaussian(256, 0, tables, **grid, gamma=1))
    np.testing.assert_allclose(only_lasso.rule_eout[0], ds.rule_eout[1])
    assert_agree(ds, in_memory(gaussian(256, **grid, gamma=[0, 1])))
    fixed = ds.sweep.optimal_lambda().eout.min("gamma")
    np.testing.assert_allclose(ds.sweep.regret().regret, ds.rule_eout - fixed)


def test_undefined_criteria_are_skipped_and_a_choice_of_zero_stays_out_of_the_mean_lambda():
    tables = {"rules": ["gcv", "aic", "bic"]}
    wide = in_memory(gaussian(64, 0, tables, n=8, p=30, lam=[0, 5]))
    assert (wide.rule_lam.sel(regularizer="ridge").round(9) == 5).all()
    exact = in_memory(gaussian(64, 0, {"rules": ["loo"]}, sigma2=0, lam=[0, 5]))
    assert exact.rule_lam.isnull().all()
    assert (exact.rule_eout < 1e-12).all()


def test_on_a_table_each_fold_learns_its_own_scales(saved):
    frame = random_table(30)
    ds = in_memory(
        data_spec(saved(frame), 16, regularizer="ridge", n=12, lam=LAM) | {"rules": ["cv3", "loo"]}
    ).squeeze()
    trials, orders = ds.sweep.replay(16), Trials(0, range(16)).uniforms(FOLDS, 12).argsort()
    x, y = frame.values[:, :-1], frame.y.values

    def error(train, held_out, lam):
        fitted = scikit_learn("ridge", lam, 0).fit(x[(rest := np.delete(train, held_out))], y[rest])
        return ((fitted.predict(x[train[held_out]]) - y[train[held_out]]) ** 2).sum()

    for rule, folds, trial in [("cv3", 3, 0), ("cv3", 3, 1), ("cv3", 3, 2), ("loo", 12, 0)]:
        train, parts = trials.train.values[trial], orders[trial].reshape(folds, -1)
        pick = last_least(np.array([sum(error(train, rows, lam) for rows in parts) for lam in LAM]))
        assert ds.rule_eout_batch.sel(rule=rule)[trial] == pytest.approx(
            trials.eout[trial, pick].item()
        )


@pytest.mark.parametrize("with_test", [False, True])
def test_validation_rows_never_score(saved, with_test):
    """On pure noise, choosing by the rows that score would seem to beat predicting the mean."""
    rng, regrets = np.random.default_rng(0), []
    for _ in range(12):
        frames = [random_table(24, 6).assign(y=rng.normal(size=24)) for _ in range(2)]
        data = {"test": saved(frames[1], "test.csv")} if with_test else {}
        written = data_spec(saved(frames[0]), 32, data, regularizer="ridge", n=10, lam=[3, 1e6])
        ds = in_memory(written | {"rules": "validation"})
        regrets.append(ds.rule_eout.item() - ds.eout.sel(lam=1e6).item())
    assert np.mean(regrets) > 0
    found = ds.sweep.regret()
    assert found.eout_se > 2 * ds.rule_eout_se


class Loo:
    name, version = "my_loo", "1"

    def __call__(self, training, w):
        assert not hasattr(training, "truth")
        return sum(training.held_out_error([row]) for row in range(len(training.y)))


class ScikitLearnLoo(Loo):
    name = "their_loo"

    def __call__(self, training, w):
        peer = RidgeCV(training.lam, fit_intercept=False, store_cv_results=True)
        return peer.fit(training.Z, training.y).cv_results_.sum(axis=0)


def test_a_users_rule_and_regularizer_agree_with_the_built_in_ones(run):
    tables = {"rules": ["loo", Loo(), ScikitLearnLoo()]}
    ds = run(small(16, 0, tables, regularizer=["ridge", Shrink()], n=9, lam=LAM))
    np.testing.assert_allclose(ds.rule_eout, ds.rule_eout[:1, ..., :1].values + 0 * ds.rule_eout)


def test_rules_resume_and_top_up(run, path, tiny_tasks):
    written = small(64, 0, {"rules": ["cv2", "bic"], "metrics": "f1"}, lam=LAM)
    assert_same_bits(run(written, path), in_memory(written))
    assert_agree(run(written, path, trials=112), in_memory(written | {"trials": 112}))
    fewer_choices = written | {"trials": 112, "grid": written["grid"] | {"lam": LAM[1:]}}
    assert_agree(run(fewer_choices, reuse=path), in_memory(fewer_choices))


def test_the_command_ranks_the_rules_by_regret(command, tmp_path):
    status, summary, _ = command("run", "rules", "-o", tmp_path / "cube", "--trials", 1024)
    regret = sweep.open(tmp_path / "cube").sweep.regret().regret.sel(sigma2=0.25).squeeze()
    ranked = regret.sortby(regret).rule.values.tolist()
    for out in summary, command("best", tmp_path / "cube", "--sel", "sigma2=0.25")[1]:
        listed = [
            word
            for line in out.splitlines()
            if "±" in line
            for word in line.split()
            if word in ranked
        ]
        assert (status, listed[: len(ranked)]) == (0, ranked)
    header, *rows = command(
        "best", tmp_path / "cube", "--rules", "--format", "csv", "--sel", "rule=loo"
    )[1].splitlines()
    assert ("rule,eout,eout_se,regret" in header, len(rows)) == (True, 2)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (small(tables={"rules": "cv21"}), "'cv21' has more folds than the 20 points"),
        (small(tables={"rules": "cv1"}), "at least 2 folds"),
        (small(tables={"rules": "loo"}, n=[1, 5]), "'loo' needs at least 2"),
        (small(tables={"rules": "gvc"}), "did you mean 'gcv'"),
        (small(tables={"rules": "aic"}, regularizer=Shrink()), "'aic' needs a d_eff.*'shrink'"),
        (small(tables={"rules": [type("Mine", (Loo,), {"name": "cv5"})()]}), "built-in's name"),
        (outliers() | {"rules": "cv30"}, "'cv30' has more folds than the 20 points"),
        ("table", "'validation' needs 48 fresh points"),
    ],
)
def test_a_rule_that_cannot_apply_is_refused_before_the_run(run, saved, tmp_path, written, cause):
    if written == "table":
        written = data_spec(saved(random_table())) | {"rules": "validation"}
    before = contents(tmp_path)
    with pytest.raises(sweep.InputError, match=cause):
        run(written, tmp_path / "cube")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda self, training, w: training.lam - np.inf, "returned an infinite value"),
        (lambda self, training, w: 0, "gave shape"),
        (lambda self, training, w: training.held_out_error(range(20)), "from 1 to 19 rows"),
    ],
)
def test_a_failure_names_the_rule_and_the_cell(run, call, cause):
    with pytest.raises(sweep.RunError, match=f"n=20, .*rule 'my_loo'.*{cause}"):
        run(small(tables={"rules": [type("Broken", (Loo,), {"__call__": call})()]}))


def test_a_record_reads_back():
    record = spec.load(small(tables={"rules": ["CV5", Loo()]})).record()
    assert record["rules"] == ["cv5", {"name": "my_loo", "version": "1"}]
    assert spec.from_record(record).record() == record


@pytest.mark.slow
@pytest.mark.parametrize("least_lam", [0, 0.05])
@pytest.mark.parametrize("problem", ["ridge", "lasso", "gaussian"])
def test_reliable_rules_cover_the_truth(problem, least_lam):
    """A grid that reaches a tiny λ lets a rule choose a wild fit now and then."""
    lam = [least_lam, *np.geomspace(max(least_lam, 1e-3) * 3, 30, 7)]
    tables = {"rules": ["cv3", "cv3_1se", "gcv", "bic", "validation"]}
    written = small(
        512, 0, tables, regularizer=problem, degree=5, n=[9, 16, 40], qf=5, sigma2=0.25, lam=lam
    )
    if problem == "gaussian":
        written = gaussian(512, 0, tables, regularizer="ridge", n=[6, 9, 14], p=8, lam=lam)
    runs = xr.concat(
        [in_memory(written | {"seed": seed}).drop_dims("lam") for seed in range(100)], "seed"
    )
    truth, reliable = runs.rule_eout.mean("seed"), runs.rule_reliable
    covered = reliable & (abs(runs.rule_eout - truth) <= 2.1314 * runs.rule_eout_se)
    print(problem, least_lam, f"{covered.sum() / reliable.sum():.0%} of {reliable.mean():.0%}")
    assert covered.sum() >= 0.9 * reliable.sum()
