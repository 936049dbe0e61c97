"""A cube of a user's table, and its error bars."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sweep
from sweep import tables
from sweep.problems.table import condensing
from sweep.problems.table.features import checked_terms
from sweep.problems.table.learning import learn
from sweep.tables import Table
from tests.oracles import scikit_learn
from tests.support import Shrink, assert_agree, data_spec, in_memory, random_table, shops


@pytest.mark.parametrize("with_test", [False, True])
def test_a_cube_is_the_mean_of_scikit_learns_splits(run, saved, with_test):
    frame, other = random_table(), random_table(25, seed=1)
    data = {"test": saved(other, "test.csv")} if with_test else {}
    ds = run(data_spec(saved(frame), data=data, n=[10, 40]))
    assert ds.eout.dims == ("regularizer", "degree", "n", "lam")
    for name, n in ("ridge", 10), ("lasso", 40):
        errors = []
        for rows in ds.sweep.replay(64, regularizer=name, n=n).train.values:
            train, test = frame.iloc[rows], other if with_test else frame.drop(rows)
            fitted = scikit_learn(name, 3, n).fit(train.drop(columns="y"), train.y)
            errors.append(
                [
                    ((fitted.predict(part.drop(columns="y")) - part.y) ** 2).mean()
                    for part in (test, train)
                ]
            )
        cell = ds.sel(regularizer=name, n=n, lam=3)
        np.testing.assert_allclose(
            [cell.eout.item(), cell.ein.item()], np.mean(errors, axis=0), rtol=1e-9
        )


@pytest.mark.parametrize("degree", [1, 3])
@pytest.mark.parametrize("hazard", ["none", "weights", "outlier", "rare level", "exact", "twins"])
def test_gram_matrices_of_a_tall_table_change_no_answer(hazard, degree, saved, monkeypatch):
    frame, rng = shops(6000), np.random.default_rng(1)
    frame["skewed"], frame["w"] = 1e6 + rng.lognormal(0, 1, 6000), rng.uniform(0.1, 3, 6000)
    test = saved(frame[:50].assign(shelf=["new", "good"] * 25), "test.csv")
    if hazard == "outlier":
        frame.loc[0, "price"] = 1e5
    if hazard == "rare level":
        frame.loc[0, "shelf"] = "top"
    if hazard == "exact":
        frame["y"] = frame.price + 1e-3 * rng.normal(size=6000)
    if hazard == "twins":
        frame["twin"] = frame.price + 1e-4 * rng.normal(size=6000)
    data = {"weight": "w", "test": test} if hazard == "weights" else {}
    written = data_spec(saved(frame), 16, data, degree=degree, n=4800, lam=[0.01, 10, 1000])
    quick = in_memory(written)
    monkeypatch.setattr(condensing, "_MANY_ROWS", 10**9)
    plain = in_memory(written)
    for name in "eout", "ein", "omega", "d_eff":
        np.testing.assert_allclose(quick[name], plain[name], rtol=1e-9, err_msg=name)


def test_a_column_that_is_constant_on_the_training_rows_of_a_tall_table_gets_no_scale():
    frame = random_table(9000).assign(late=np.arange(9000) // 5000 * 0.3)
    table = tables.read(frame, tables.Options(y="y"))
    terms = checked_terms(table, "legendre", 1)[1]
    features, _ = learn(table, np.arange(5000), terms, True, True, free_intercept=True)
    assert features.scale[:-1].all() and features.scale[-1] == 0


def test_a_users_regularizer_on_a_table(run, saved):
    ds = run(data_spec(saved(random_table()), regularizer=["ridge", Shrink()], degree=2))
    np.testing.assert_allclose(*ds.eout.values, rtol=1e-9)


@pytest.mark.slow
def test_resume_follows_the_data_and_not_the_file(run, saved, tmp_path, command):
    frame, cube = random_table(), tmp_path / "cube.zarr"
    path = saved(frame)
    (tmp_path / "spec.toml").write_text(
        'trials = 16\n[grid]\nregularizer = "ridge"\nlam = [1, 10]\n'
        '[data]\npath = "table.csv"\ny = "y"'
    )
    ds = run(tmp_path / "spec.toml", cube)
    assert ds.n.item() == 48
    frame.to_csv(path, sep=";", decimal=",", index=False)
    assert_agree(
        run(tmp_path / "spec.toml", cube, trials=512), run(tmp_path / "spec.toml", trials=512)
    )
    for kind in "curves", "surface", "fits":
        assert command("plot", cube, "-o", tmp_path / "figure.png", "--kind", kind)[0] == 0
    assert command("report", cube, "-o", tmp_path / "page.html")[0] == 0
    saved(frame.assign(y=frame.y + (frame.index == 5)))
    for action in lambda: run(tmp_path / "spec.toml", cube), ds.sweep.replay:
        with pytest.raises(sweep.InputError, match="have changed"):
            action()
    with pytest.raises(sweep.InputError, match="allow up to 59"):
        run(data_spec(path, n=60))


def test_the_table_reaches_a_worker_once(run, saved, monkeypatch):
    arrivals = []

    def arrive(self, state):
        arrivals.append(vars(self).update(state))

    monkeypatch.setattr(Table, "__setstate__", arrive, raising=False)
    run(data_spec(saved(random_table()), n=[10, 20, 30]))
    assert len(arrivals) == 1


def test_a_test_tables_own_error_counts_when_every_split_is_the_same(run, saved):
    frame, other = random_table(), random_table(200, seed=1)
    ds = run(
        data_spec(
            saved(frame), data={"test": saved(other, "t.csv")}, regularizer="ridge", n=60, lam=3
        )
    )
    squares = (sweep.fit(frame, "y", regularizer="ridge", lam=3).predict(other) - other.y) ** 2
    assert ds.eout.item() == pytest.approx(squares.mean())
    assert ds.sweep.optimal_lambda().eout_se.item() == pytest.approx(squares.sem(), rel=0.25)


def population(rows, columns, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns))
    y = x @ 0.7 ** np.arange(columns) + rng.normal(size=rows)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


@pytest.mark.parametrize(
    ("rows", "n", "columns", "trials"),
    [
        (60, 48, 8, 64),
        (500, 10, 4, 64),
        (5000, 100, 10, 128),
        (260, 15, 20, 256),
        (200, 100, 10, 256),
        (100, 80, 100, 64),
    ],
)
@pytest.mark.slow
def test_errors_match_the_spread_over_tables_of_one_population(saved, rows, n, columns, trials):
    lam, found, winners = np.geomspace(0.3, 300, 10), [], []
    for seed in range(80):
        frame = population(rows, columns, seed)
        written = data_spec(saved(frame), trials, n=n, lam=lam) | {"seed": seed}
        ds = in_memory(written)
        at_one_lam = ds.isel(lam=[4]).sweep
        best, gap = at_one_lam.optimal_lambda().squeeze(), at_one_lam.compare("ridge", "lasso")
        found.append([*best.eout, gap.difference.item(), *best.eout_se, gap.difference_se.item()])
        winners.append(ds.sweep.compare("ridge", "lasso").squeeze())
    estimates, errors = np.split(np.array(found, float), 2, axis=1)
    ratios = np.sqrt((errors**2).mean(axis=0)) / estimates.std(axis=0, ddof=1)
    print(rows, n, columns, "error over spread of ridge, lasso and their gap:", ratios.round(2))
    assert (abs(np.log(ratios[:2])) < np.log(1.5)).all()

    # Shifted to a true gap of zero, every winner that is named would be a false one.
    false_winners = abs(estimates[:, 2] - estimates[:, 2].mean()) > 2.1314 * errors[:, 2]
    assert false_winners.mean() <= 0.05
    verdicts = xr.concat(winners, "table")
    loser = "ridge" if verdicts.difference.mean() > 0 else "lasso"
    assert (verdicts.winner == loser).mean() <= 0.05


def test_a_small_training_set_leaves_the_optimum_inside_the_grid(saved):
    written = data_spec(saved(population(5000, 10, 0)), 256, n=100, lam=np.geomspace(0.3, 300, 19))
    best = in_memory(written).sweep.optimal_lambda()
    assert not best.at_edge.any()
    assert ((best.lam_low > 0) & (best.lam_high < np.inf)).all()


@pytest.mark.parametrize("with_test", [False, True])
def test_no_selection_changes_an_answer(run, saved, with_test):
    data = {"test": saved(random_table(25, seed=1), "test.csv")} if with_test else {}
    ds = run(data_spec(saved(random_table()), data=data, n=[20, 40]))
    whole = ds.sweep.compare("ridge", "lasso").sel(n=40).squeeze(drop=True).reset_coords(drop=True)
    for part in (
        ds.sel(n=[40]).squeeze(drop=True),
        ds.sel(n=40, degree=1, drop=True).transpose("lam", ...),
        ds.where(ds.n == 40, drop=True).reset_coords(drop=True).squeeze(),
    ):
        found = part.sweep.compare("ridge", "lasso").reset_coords(drop=True)
        xr.testing.assert_allclose(found, whole)
    with pytest.raises(sweep.InputError, match="eout_scoring_noise"):
        ds.drop_dims("component").sweep.optimal_lambda()
