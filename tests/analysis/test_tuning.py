"""Methods as a rule tunes them, and copies along a parameter that a regularizer lacks."""

import csv

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from scipy import stats

import sweep
from sweep.plots.quantities import quantity
from tests.support import gaussian, in_memory

LAM = {"start": 0.1, "stop": 300, "num": 25, "log": True}
GRID = {"regularizer": ["ridge", "lasso", "stepwise"], "s": 3, "rho": 0.5, "lam": LAM}
AIC_STUDY = gaussian(1024, 0, {"rules": ["cv10_1se", "aic"]}, **GRID)
"""The oracle does best with the lasso, and AIC with ridge."""


@pytest.fixture(scope="module")
def study_path(run, tmp_path_factory):
    run(AIC_STUDY, path := tmp_path_factory.mktemp("study") / "cube.zarr")
    return path


@pytest.fixture(scope="module")
def study(study_path):
    return sweep.open(study_path).load()


@pytest.fixture(scope="module")
def with_gamma():
    """Ridge wins where all the weights matter, and the relaxed lasso where one does."""
    tables = {"rules": ["validation"], "metrics": ["nonzeros"]}
    grid = {"regularizer": ["ridge", "relaxed_lasso"], "gamma": [0, 0.5, 1], "s": [1, 10]}
    return in_memory(gaussian(256, 0, tables, **grid, lam=LAM | {"num": 15}))


@pytest.mark.parametrize(
    ("chosen", "options", "tuning"),
    [
        (lambda ds: ds, {"rule": "aic"}, "aic"),
        (lambda ds: ds, {"rule": ["AIC"]}, "aic"),
        (lambda ds: ds.sel(rule="aic"), {}, "aic"),
        (lambda ds: ds.sel(rule="aic"), {"rule": "aic"}, "aic"),
        (lambda ds: ds.sel(rule=["aic"]), {}, "aic"),
        (lambda ds: ds.sel(rule=["aic"]).squeeze(), {}, "aic"),
        (lambda ds: ds.sel(rule="aic", lam=0.1), {}, "aic"),
        (lambda ds: ds.sel(rule="aic").transpose("lam", "batch", ...), {}, "aic"),
        (lambda ds: ds.drop_attrs(deep=False), {"rule": "aic"}, "aic"),
        (lambda ds: ds.sel(rule="aic", drop=True), {}, "the selected rule"),
        (lambda ds: ds.sel(rule=["aic"]).squeeze(drop=True), {}, "the selected rule"),
    ],
)
def test_every_way_to_choose_a_rule_gives_its_answer(study, chosen, options, tuning):
    batches = study.rule_eout_batch.sel(rule="aic").squeeze()
    gap = (batches.sel(regularizer="ridge") - batches.sel(regularizer="lasso")).values
    # What each stored error adds to its batches' spread is paired too.
    stored = study.rule_eout_se.sel(rule="aic").values.ravel()
    margins = np.sqrt(np.maximum(stored**2 - stats.sem(batches.values, axis=1) ** 2, 0))
    error = np.hypot(stats.sem(gap), margins[0] - margins[1])
    best = chosen(study).sweep.best("regularizer", **options)
    assert (best.best_regularizer.item(), best.decided.item()) == ("ridge", True)
    assert best.eout.item() == pytest.approx(batches.sel(regularizer="ridge").mean().item())
    assert best.lam_opt.isnull() and not best.at_edge
    found = chosen(study).sweep.compare("ridge", "lasso", **options)
    assert found.winner.item() == "ridge"
    assert found.difference.item() == pytest.approx(gap.mean())
    assert found.difference_se.item() == pytest.approx(error)
    assert (best.tuning, found.tuning) == (tuning, tuning)


def test_with_no_rule_chosen_the_answer_is_the_oracles(study, with_gamma):
    for ds in study, study.squeeze(), study.isel(rule=[1, 0]), study.drop_dims("rule"):
        best = ds.sweep.best("regularizer")
        assert (best.best_regularizer.item(), best.tuning) == ("lasso", "oracle")
    expected = with_gamma.drop_dims("rule").sweep.compare("ridge", "relaxed_lasso").difference
    for ds in with_gamma, with_gamma.squeeze(), with_gamma.squeeze(drop=True):
        found = ds.sweep.compare("ridge", "relaxed_lasso")
        np.testing.assert_array_equal(found.difference.squeeze(), expected.squeeze())
        assert found.tuning == "oracle"


def test_a_cubes_only_rule_is_chosen_by_name_and_chooses_gamma_too(with_gamma):
    for ds in with_gamma, with_gamma.squeeze(drop=True):
        best = ds.sweep.best("regularizer", "gamma", rule="validation")
        assert "gamma" not in best.dims and "best_gamma" not in best
        least = with_gamma.rule_eout.min("regularizer")
        np.testing.assert_allclose(best.eout.squeeze(), least.squeeze())


def test_rules_can_be_compared_or_kept(study):
    pair = study.sweep.best("regularizer", "rule")
    assert (pair.best_regularizer.item(), pair.best_rule.item()) == ("ridge", "aic")
    assert pair.eout.item() == pytest.approx(study.rule_eout.min().item())
    each = study.sweep.best("regularizer", rule=["cv10_1se", "aic"])
    assert each.best_regularizer.values.ravel().tolist() == ["lasso", "ridge"]
    xr.testing.assert_equal(study.sweep.best("rule").eout, study.sweep.regret().eout.min("rule"))


def test_an_unreliable_rule_decides_nothing(study):
    doubtful = study.assign(rule_reliable=study.rule_reliable & (study.regularizer != "ridge"))
    assert not doubtful.sweep.best("regularizer", rule="aic").decided
    assert doubtful.sweep.compare("ridge", "lasso", rule="aic").winner == "undecided"
    assert doubtful.sweep.best("regularizer").decided


def test_rounding_noise_decides_nothing_between_exact_fits():
    ds = in_memory(gaussian(64, 0, {"rules": ["validation", "cv2"]}, sigma2=0))
    assert ds.rule_eout.sel(rule="validation").all()
    found = ds.sweep.compare("ridge", "lasso", rule="validation")
    assert (found.difference.item(), found.winner.item()) == (0, "undecided")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (lambda ds: ds.sweep.best("regularizer", rule="bic"), "it has cv10_1se, aic"),
        (lambda ds: ds.sel(rule="aic").sweep.best(rule="cv10_1se"), "it has aic"),
        (lambda ds: ds.sweep.best("regularizer", rule=[]), "empty"),
        (lambda ds: ds.sweep.compare("ridge", "lasso", rule=[]), "empty"),
        (lambda ds: ds.isel(regularizer=[]).sweep.compare("ridge", "lasso"), "empty"),
        (lambda ds: ds.drop_dims("rule").sweep.best("rule"), "lists some `rules`"),
        (lambda ds: ds.sel(rule="aic").drop_vars("rule_eout_batch").sweep.best(), "keeps their"),
        (lambda ds: ds.drop_vars("rule_reliable").sweep.best(rule="aic"), "rule_reliable"),
        (lambda ds: ds.sel(rule="aic").drop_attrs(deep=False).sweep.best(), "attributes"),
        (lambda ds: ds.where(ds.reliable).sweep.best(rule="aic"), "select by label"),
    ],
)
def test_a_choice_that_cannot_be_met_is_refused(study, query, cause):
    with pytest.raises(sweep.InputError, match=cause):
        query(study)


def test_the_command_says_which_tuning_it_answers_for(command, study_path):
    for options, winner, tuning, words in (
        ([], "lasso", "oracle", "by the oracle"),
        (["--sel", "rule=aic"], "ridge", "aic", "by the rule aic"),
    ):
        line = "best", study_path, "--over", "regularizer", *options
        out = command(*line)[1]
        assert out.splitlines()[3].startswith(winner) and words in out
        rows = list(csv.DictReader(command(*line, "--format", "csv")[1].splitlines()))
        assert {(row["best_regularizer"], row["tuning"]) for row in rows} == {(winner, tuning)}
    pair = command("best", study_path, "--over", "regularizer", "--over", "rule")[1]
    assert pair.splitlines()[3].split()[:2] == ["ridge", "aic"]
    assert "optimal λ" not in command("best", study_path, "--sel", "rule=aic")[1]
    assert command("best", study_path, "--format", "csv")[1].endswith(",oracle\n")


def test_a_figure_of_a_chosen_rule_is_that_rules(study):
    for ds in study.sel(rule="aic"), study.sel(rule="aic", drop=True), study.sel(rule=["aic"]):
        ax = ds.sweep.plot.surface("winner")
        assert [text.get_text() for text in ax.get_legend().get_texts()] == ["ridge"]
        assert "tuned by" in ax.texts[-1].get_text()
    assert study.sweep.plot.surface("winner", y="rule").collections[0].get_array().tolist() == [
        [2],
        [1],
    ]
    plt.close("all")


def test_a_metric_is_no_more_reliable_than_its_cell(with_gamma):
    ds = with_gamma.assign(
        reliable=with_gamma.reliable & False, rule_reliable=with_gamma.rule_reliable & False
    )
    for variable in "nonzeros", "rule_nonzeros":
        assert (ds[f"{variable}_se"] < 0.05 * ds[variable]).any()
        assert not quantity(ds, variable, ["gamma", "lam"]).reliable.any()


@pytest.mark.parametrize(
    "selected",
    [
        lambda ds: ds,
        lambda ds: ds.isel(gamma=[2, 0, 1]).transpose("gamma", ...),
        lambda ds: ds.drop_attrs(deep=False),
    ],
)
def test_copies_are_one_setting(with_gamma, selected):
    best = selected(with_gamma).sweep.best("regularizer", "gamma")
    dense, sparse = best.sel(s=10), best.sel(s=1)
    assert (dense.best_regularizer.item(), dense.decided.item()) == ("ridge", True)
    assert dense.best_gamma.isnull() and dense.contender.sel(regularizer="ridge").all()
    assert sparse.best_regularizer.item() == "relaxed_lasso" and sparse.best_gamma.notnull()


def test_a_regularizer_has_no_best_value_of_a_parameter_that_it_lacks(with_gamma):
    for ds in (
        with_gamma.sel(regularizer=["ridge"]),
        with_gamma.sel(regularizer="ridge", gamma=[0.5]),
        with_gamma.sel(regularizer="ridge", drop=True),
    ):
        best = ds.sweep.best("gamma")
        assert best.best_gamma.isnull().all() and best.decided.all()
    assert (
        with_gamma.sweep.best("gamma").best_gamma.sel(regularizer="relaxed_lasso").notnull().all()
    )


def test_a_variant_that_sets_a_parameter_lacks_its_axis(command, run, path, monkeypatch):
    variants = {"regularizers": {"half": {"kind": "elastic_net", "l1_ratio": 0.5}}}
    grid = {"regularizer": ["half", "elastic_net"], "l1_ratio": [0.1, 0.5, 0.9]}
    best = run(gaussian(64, 0, variants, **grid), path).sweep.best("l1_ratio")
    assert best.best_l1_ratio.isnull().values.ravel().tolist() == [True, False]
    monkeypatch.setattr("sweep.analysis.pieces._ROWS_AT_ONCE", 1)
    rows = [line.split()[:2] for line in command("best", path)[1].splitlines()[3:-2]]
    assert rows == [["half", "-"], *(["elastic_net", ratio] for ratio in ("0.1", "0.5", "0.9"))]


def test_a_variant_that_ignores_lam_is_at_no_edge(run, capsys):
    variant = {"regularizers": {"plain": {"kind": "ridge", "weights": [0] * 10}}, "rules": ["aic"]}
    written = gaussian(256, 0, variant, regularizer="plain", n=60, lam=[0.1, 1, 10])
    ds = run(written, progress=True)
    assert "add larger values of lam" not in capsys.readouterr().err
    found = ds.sweep.optimal_lambda().squeeze()
    assert (found.lam_low, found.lam_high, found.at_edge) == (0, np.inf, False)
    least_squares = run(gaussian(256, regularizer="ridge", n=60, lam=0)).squeeze()
    np.testing.assert_allclose(found.eout, least_squares.eout)
    np.testing.assert_allclose(found.eout_se, least_squares.eout_se)


def test_a_curve_that_is_flat_since_every_lam_is_too_large_is_at_an_edge():
    ds = in_memory(gaussian(regularizer="lasso", lam=[1e6, 1e7, 1e8]))
    assert ds.sweep.optimal_lambda().at_edge.item()
