"""A paper's table: its entries, its contenders and its text."""

import csv
import re

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import sweep
from sweep.analysis.contenders import best
from sweep.analysis.medians import as_batches
from sweep.trials import T_95
from tests.support import ROOT, Outliers, gaussian, in_memory, outliers

AWKWARD = ["=1+1", "[a]_b | *c* <i>", "50% & #1 {x} \\ ~ $"]


@pytest.fixture(scope="module")
def ds():
    tables = {"metrics": ["f1", "nonzeros", "relative_error", "bias2"], "rules": ["aic", "bic"]}
    grid = {"regularizer": ["ridge", "lasso", "relaxed_lasso"], "gamma": [0, 1], "n": [30, 60]}
    return in_memory(gaussian(256, 0, tables, s=3, lam=np.geomspace(0.5, 256, 19), **grid))


@pytest.mark.parametrize("metric", ["eout", "f1"])
def test_entries_are_the_answers_of_best(ds, metric):
    entries = ds.sweep.table("regularizer", "n", metric=metric).entries
    own = ds.sweep.best("gamma", metric=metric).squeeze()
    verdict = ds.sweep.best("regularizer", "gamma", metric=metric).contender.any("gamma").squeeze()
    np.testing.assert_array_equal(entries.value, own[metric])
    np.testing.assert_array_equal(entries.se, own[f"{metric}_se"])
    np.testing.assert_array_equal(entries.contender, verdict)
    assert not entries.contender[0].any()


def test_a_rule_is_selected_named_or_a_dimension(ds):
    by_rule = ds.sel(n=30).sweep.table("rule", "regularizer")
    np.testing.assert_allclose(by_rule.entries.value, ds.rule_eout.sel(n=30).squeeze().T)
    selected, named = ds.sel(rule="bic").sweep, ds.sweep
    tables = selected.table("regularizer", "n"), named.table("regularizer", "n", rule="bic")
    assert tables[0].text() == tables[1].text()
    assert "tuned by the rule bic" in tables[0].text()
    assert "tuned by the oracle" in named.table("regularizer", "n").text()


def test_lam_as_a_dimension_gives_the_cells(ds):
    cells = ds.sel(n=30, gamma=1).squeeze()
    table = cells.sweep.table("lam", "regularizer")
    np.testing.assert_allclose(table.entries.value, cells.eout.T)
    assert table.entries.contender.isel(cells.eout.argmin(["lam"])).all()


def test_a_metric_with_no_direction_is_at_the_least_eout_and_is_never_bold(ds):
    table = ds.sweep.table("regularizer", "n", metric="nonzeros")
    expected = ds.nonzeros.isel(ds.eout.argmin(["gamma", "lam"])).squeeze()
    np.testing.assert_allclose(table.entries.value, expected)
    assert "**" not in table.text()


def test_a_median_is_that_of_the_sample_and_has_the_bootstraps_error(ds):
    options = {"metric": "relative_error", "stat": "median", "rule": "bic", "trials": 1024}
    entries = ds.sweep.table("regularizer", "n", **options).entries
    trials = ds.sweep.sample(1024).rule_relative_error.sel(rule="bic").squeeze().values
    np.testing.assert_allclose(entries.value, np.median(trials, axis=-1))
    error = stats.bootstrap(
        [trials], np.median, axis=-1, n_resamples=300, method="basic", random_state=0
    )
    assert np.mean(entries.se / error.standard_error) == pytest.approx(1, abs=0.25)
    assert entries.contender.values.tolist() == [[False] * 2, [False] * 2, [True] * 2]


def test_a_median_exists_where_the_mean_is_infinite():
    ds = in_memory(gaussian(64, n=[11, 30], lam=0))
    assert "| ridge       |      - |" in ds.sweep.table("regularizer", "n").text()
    entries = ds.sweep.table("regularizer", "n", stat="median").entries
    np.testing.assert_allclose(entries.value, ds.sweep.sample(64).eout.median("trial").squeeze())
    assert entries.reliable.all()


def test_a_median_takes_a_users_objects():
    ds = in_memory(outliers(64, share=0, lam=1))
    assert ds.sweep.table("regularizer", "n", stat="median", problem=Outliers()).entries.se.all()


DRAWS = {
    "heavy": lambda rng, shape: abs(rng.standard_cauchy(shape)),
    "nearly the same": lambda rng, shape: (
        9 + rng.normal(size=shape[::2])[:, None] + 1e-4 * rng.normal(size=shape)
    ),
    "correlated": lambda rng, shape: (
        9 + rng.normal(size=shape[::2])[:, None] + 0.1 * rng.normal(size=shape)
    ),
    "counts": lambda rng, shape: 1.0 + rng.poisson(2.6, shape),
}


@pytest.mark.parametrize("trials", [64, 512])
@pytest.mark.parametrize("kind", DRAWS)
def test_medians_that_are_equal_stay_contenders_and_their_intervals_cover(kind, trials):
    values = DRAWS[kind](np.random.default_rng(0), (600, 4, trials))
    batches, error = as_batches(values)
    median, dims = batches.mean(axis=-1), ("run", "method")
    variables = {"eout": median, "eout_se": error, "reliable": np.isfinite(error)}
    ds = xr.Dataset({name: (dims, each) for name, each in variables.items()}, {"method": range(4)})
    found = best(ds.assign(eout_batch=((*dims, "batch"), batches)), "method")
    truth = {"heavy": 1, "counts": 3}.get(kind, 9)
    held = np.mean(abs(median - truth) <= T_95 * error + 1e-12)
    kept = found.contender.all("method").mean().item()
    print(f"{kind}, {trials}: {held:.1%} of intervals held, and {kept:.1%} kept all")
    assert min(held, kept) >= 0.93


@pytest.fixture(scope="module")
def awkward(ds):
    table = ds.sweep.table("regularizer", "n", rule="aic")
    table.entries["regularizer"] = AWKWARD
    table.entries.value[0] = [1234.5678, 0.00123456]
    table.entries.se[0] = [23.456, 0.0000456]
    table.entries.reliable[0, 0] = table.entries.contender[0] = False
    return table


def test_digits_follow_the_error_and_doubts_are_marked(awkward):
    first = awkward.text().splitlines()[2]
    assert [cell.strip() for cell in first.split("|")[2:4]] == [
        "1235 ± 23 †",
        "0.001235 ± 0.000046",
    ]
    assert "† is unreliable" in awkward.caption


def test_labels_stay_text_in_markdown(awkward):
    from markdown_it import MarkdownIt

    html = MarkdownIt().enable("table").render(awkward.text())
    labels = re.findall(r"<tr>\n<td>(.*)</td>", html)
    assert labels == [each.replace("&", "&amp;").replace("<i>", "&lt;i&gt;") for each in AWKWARD]
    assert html.count("<strong>") == awkward.entries.contender.sum()


def test_labels_stay_text_in_latex_and_csv(awkward):
    text = awkward.text("latex")
    assert text.isascii()
    assert r"{[}a]\_b \textbar{} {*}c{*} \textless{}i\textgreater{} " in text
    assert r"50\% \& \#1 \{x\} \textbackslash{} \textasciitilde{} \$ " in text
    rows = list(csv.DictReader(awkward.text("csv").splitlines()))
    assert [row["regularizer"] for row in rows[::2]] == ["'=1+1", *AWKWARD[1:]]
    assert (rows[0]["value"], rows[0]["tuning"]) == ("1234.5678", "aic")


@pytest.mark.parametrize("format", ["markdown", "latex", "csv"])
def test_the_command_prints_the_same(command, format):
    path = ROOT / "tests/cubes/v2-study.zarr"
    layout = "--rows", "regularizer", "--columns", "n", "--metric", "f1", "--format", format
    table = sweep.open(path).sweep.table("regularizer", "n", metric="f1")
    assert command("table", path, *layout)[:2] == (0, table.text(format) + "\n")


@pytest.mark.parametrize(
    ("dims", "options", "cause"),
    [
        (("n", "n"), {}, "both n"),
        (("n", "degree"), {}, "unknown dimension 'degree'"),
        (("regularizer", "gamma"), {}, "select one n of 30, 60"),
        (("regularizer", "n"), {"rule": ["aic", "bic"]}, "select one rule"),
        (("regularizer", "lam"), {"rule": "aic"}, "a rule chooses lam"),
        (("regularizer", "n"), {"stat": "mode"}, "unknown stat"),
        (("regularizer", "n"), {"trials": 100}, "is for a median"),
        (("regularizer", "n"), {"stat": "median", "trials": 3}, "at least 16 trials"),
        (("regularizer", "n"), {"stat": "median", "metric": "bias2"}, "has no median"),
    ],
)
def test_bad_tables(ds, dims, options, cause):
    with pytest.raises(sweep.InputError, match=cause):
        ds.sweep.table(*dims, **options)
