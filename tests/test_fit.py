"""A user's table, through `sweep.fit` and through a `[data]` spec."""

import csv

import mpmath
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LassoLars, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sweep
from sweep.problems import TableSplits

from .support import Shrink, assert_agree
from .test_queries import in_memory


def generated(rows=60, columns=4, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) * np.geomspace(0.01, 100, columns) + 3
    signal = (x - 3) / x.std(axis=0) @ (0.7 ** np.arange(columns))
    return pd.DataFrame(x).add_prefix("x").assign(y=10 + signal + rng.normal(size=rows))


def peer(name, lam, rows):
    return make_pipeline(
        StandardScaler(),
        Ridge(lam, solver="svd") if name == "ridge" else LassoLars(lam / (2 * rows)),
    )


@pytest.fixture
def saved(tmp_path):
    def saved(frame, name="table.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return saved


def data_spec(path, trials=32, data=None, **grid):
    grid = {"regularizer": ["ridge", "lasso"], "lam": [0.1, 1, 3, 10, 30]} | grid
    return {"trials": trials, "grid": grid, "data": {"path": path, "y": "y"} | (data or {})}


AWKWARD = {
    "plain": generated(),
    "wide": generated(12, 30),
    "many rows": generated(6000, 5),
    "constant and 0/1": generated().assign(c=7.1, flag=lambda f: (f.x0 > 3).astype(int)),
    "constant y": generated().assign(y=0.1),
}


@pytest.mark.parametrize("name", ["ridge", "lasso"])
@pytest.mark.parametrize("form", AWKWARD)
def test_fits_agree_with_scikit_learn(form, name):
    frame = AWKWARD[form]
    x = frame.drop(columns="y")
    model, expected = (
        sweep.fit(frame, "y", regularizer=name, lam=2),
        peer(name, 2, len(x)).fit(x, frame.y).predict(x),
    )
    np.testing.assert_allclose(model.predict(frame), expected, rtol=1e-9)
    np.testing.assert_allclose(
        x.assign(intercept=1) @ pd.Series(model.coefficients), expected, rtol=1e-9
    )
    assert model.ein == pytest.approx(((expected - frame.y) ** 2).mean(), abs=1e-10)


@pytest.mark.parametrize("form", [*AWKWARD, "repeated"])
def test_a_search_copes_with_awkward_tables(client, form):
    frame = AWKWARD.get(form, generated().assign(twin=lambda f: f.x1))
    model = sweep.fit(frame, "y", client=client)
    assert (
        model.ein
        <= model.cv_error + 1e-20
        <= min(1.3 * frame.y.var(), model.search.unregularized_error) + 1e-12
    )
    if form == "constant y":
        assert model.coefficients == pytest.approx(
            {"intercept": 0.1} | dict.fromkeys(model.table.columns, 0)
        )


def test_repeated_columns_share_their_weight():
    frame = generated()
    alone, twins = (
        sweep.fit(f, "y", regularizer="ridge", lam=0).coefficients
        for f in (frame, frame.assign(twin=frame.x1))
    )
    assert [twins["x1"], twins["twin"]] == pytest.approx([alone["x1"] / 2] * 2)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("basis", ["legendre", "orthonormal", "monomial"])
@pytest.mark.parametrize(("low", "high", "degree"), [(-9, -3, 10), (1.5e5, 3e6, 2), (0, 20, 5)])
def test_least_squares_keeps_its_digits_on_ill_conditioned_powers(
    low, high, degree, basis, standardize
):
    rng = np.random.default_rng(0)
    x = rng.uniform(low, high, 60)
    y = np.sin(6 * x / (high - low)) + 0.1 * rng.normal(size=60)
    with mpmath.workdps(100):
        powers = mpmath.matrix([[mpmath.mpf(value) ** q for q in range(degree + 1)] for value in x])
        exact = [float(c) for c in mpmath.qr_solve(powers, y.tolist())[0]]
    options = {"degree": degree, "basis": basis, "standardize": standardize}
    model = sweep.fit(pd.DataFrame({"x": x, "y": y}), "y", regularizer="lasso", lam=0, **options)
    assert list(model.coefficients) == ["intercept", "x", *(f"x^{q}" for q in range(2, degree + 1))]
    np.testing.assert_allclose(list(model.coefficients.values()), exact, rtol=1e-9)


def test_monomials_unstandardized_are_the_blog_posts_objective(saved, fit_json):
    x, y = np.array([0.0, 1, 2, 3, 4.5]), np.array([1.0, 3, 2, 6, 5])
    z = np.vander(x, 4, increasing=True)
    w = np.linalg.solve(z.T @ z + 0.7 * np.diag([0, 1, 1, 1]), z.T @ y)
    options = [
        "--y",
        "y",
        "--degree",
        "3",
        "--regularizer",
        "ridge",
        "--basis",
        "monomial",
        "--no-standardize",
    ]
    path = saved(pd.DataFrame({"x": x, "y": y}))
    for fixed in ("--lam", 0.7), ("--budget", w[1:] @ w[1:]):
        found = fit_json(path, *options, *fixed)
        assert list(found["coefficients"].values()) == pytest.approx(w)
        assert [found["lam"], found["omega"]] == pytest.approx([0.7, w[1:] @ w[1:]])
        assert "cv_error" not in found


@pytest.mark.parametrize("basis", ["legendre", "orthonormal"])
def test_lambda_refers_to_the_basis_as_fitted(basis):
    frame = generated(columns=1).assign(flag=lambda f: (f.y > 10).astype(int))
    u = 2 * (frame.x0 - frame.x0.min()) / np.ptp(frame.x0) - 1
    z = np.c_[np.polynomial.legendre.legvander(u, 3)[:, 1:], 2 * frame.flag - 1]
    z *= np.sqrt([3, 5, 7, 3]) if basis == "orthonormal" else 1
    model = sweep.fit(
        frame, "y", degree=3, regularizer="ridge", lam=5, basis=basis, standardize=False
    )
    assert list(model.coefficients) == ["intercept", "x0", "x0^2", "x0^3", "flag"]
    np.testing.assert_allclose(model.predict(frame), Ridge(5).fit(z, frame.y).predict(z))


def test_a_budget_of_three_weights(saved, fit_json):
    found = fit_json(saved(generated(200, 8)), "--y", "y", "--regularizer", "l0", "--budget", 3)
    assert [name for name, value in found["coefficients"].items() if value] == [
        "intercept",
        "x0",
        "x1",
        "x2",
    ]
    assert (found["lam"], found["omega"], found["d_eff"]) == (None, 3, 4)


def test_the_choice_follows_the_units_of_y_and_finds_the_degree(client):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": (x := rng.uniform(-1, 1, 80)), "y": 4 * x**3 - 3 * x + 0.2 * rng.normal(size=80)}
    )
    options = {"degree": [1, 3, 14], "regularizer": "lasso", "client": client}
    model, scaled = (
        sweep.fit(frame.assign(y=frame.y * unit), "y", **options) for unit in (1, 1e-9)
    )
    assert (model.degree, scaled.degree) == (3, 3)
    assert [scaled.lam / 1e-9, scaled.cv_error / 1e-18] == pytest.approx(
        [model.lam, model.cv_error], rel=1e-3
    )


def test_the_command_scores_predicts_and_reports(saved, command, fit_json, tmp_path):
    frame, other = (
        generated().rename(columns={"x0": "=cmd"}),
        generated(20, seed=1).rename(columns={"x0": "=CMD"}),
    )
    path, plain = saved(frame), fit_json(saved(frame), "--y", "y")
    tested = fit_json(path, "--y", "y", "--test", saved(other, "test.csv"))
    expected = frame.drop(columns="y").columns
    predictions = (
        other.drop(columns="y").values @ [plain["coefficients"][c] for c in expected]
        + plain["coefficients"]["intercept"]
    )
    assert tested.pop("test_error") == pytest.approx(((predictions - other.y) ** 2).mean())
    assert tested == plain

    other.loc[3, "x1"], predictions[3] = np.nan, np.nan
    new = saved(other.iloc[:, 3::-1], "new.csv")
    status, out, err = command(
        "fit", path, "--y", "y", "--predict", new, "--report", tmp_path / "p.html"
    )
    header, *rows = csv.reader(out.splitlines())
    assert (status, header[0], header[-1]) == (0, "'=cmd", "predicted_y")
    np.testing.assert_allclose([float(row[-1] or "nan") for row in rows], predictions)
    assert all(
        words in err for words in ("a little optimistic", "with no regularization", "rows used: 60")
    )
    assert (tmp_path / "p.html").stat().st_size > 10**5


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (generated(), {"lam": 1}, "exactly one --regularizer"),
        (generated(), {"lam": 1, "budget": 1}, "at most one"),
        (generated(), {"budget": -1, "regularizer": "ridge"}, "negative"),
        (generated(), {"x": ["x0", "y"]}, "both y and an x"),
        (generated(4), {}, "too few rows: 4"),
        (generated(30, 25), {"regularizer": "l0"}, "at most 21"),
        (generated(100, 30), {"degree": 70}, "2,100 features"),
        (generated().rename(columns={"x0": "intercept"}), {}, "rename"),
    ],
)
def test_bad_fits(frame, options, cause):
    with pytest.raises(sweep.InputError, match=cause):
        sweep.fit(frame, "y", **options)


@pytest.mark.parametrize("with_test", [False, True])
def test_a_cube_is_the_mean_of_scikit_learns_splits(run, saved, with_test):
    frame, other = generated(), generated(25, seed=1)
    data = {"test": saved(other, "test.csv")} if with_test else {}
    ds = run(data_spec(saved(frame), data=data, n=[10, 40]))
    assert ds.eout.dims == ("regularizer", "degree", "n", "lam")
    for name, n in ("ridge", 10), ("lasso", 40):
        errors = []
        for rows in ds.sweep.replay(32, regularizer=name, n=n).train.values:
            train, test = frame.iloc[rows], other if with_test else frame.drop(rows)
            fitted = peer(name, 3, n).fit(train.drop(columns="y"), train.y)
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


def test_a_users_regularizer_on_a_table(run, saved):
    ds = run(data_spec(saved(generated()), regularizer=["ridge", Shrink()], degree=2))
    np.testing.assert_allclose(*ds.eout.values, rtol=1e-9)


def test_resume_follows_the_data_and_not_the_file(run, saved, tmp_path, command):
    frame, cube = generated(), tmp_path / "cube.zarr"
    path = saved(frame)
    (tmp_path / "spec.toml").write_text(
        'trials = 16\n[grid]\nregularizer = "ridge"\nlam = [1, 10]\n'
        '[data]\npath = "table.csv"\ny = "y"'
    )
    ds = run(tmp_path / "spec.toml", cube)
    assert ds.n.item() == 48
    frame.to_csv(path, sep=";", decimal=",", index=False)
    assert_agree(
        run(tmp_path / "spec.toml", cube, trials=64), run(tmp_path / "spec.toml", trials=64)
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

    monkeypatch.setattr(TableSplits, "__setstate__", arrive, raising=False)
    run(data_spec(saved(generated()), n=[10, 20, 30]))
    assert len(arrivals) == 1


def test_errors_use_the_corrected_resampled_variance(run, saved):
    ds = run(data_spec(saved(generated()), 1024, regularizer="ridge", lam=3))
    spread = float(ds.eout_se.item() ** 2 * 1024)
    assert spread == pytest.approx(ds.sweep.replay(1024).eout.var().item(), rel=0.75)
    assert ds.sweep.optimal_lambda().eout_se.item() ** 2 == pytest.approx(
        spread * (1 / 1024 + 12 / 48)
    )


def test_a_test_tables_own_error_counts_when_every_split_is_the_same(run, saved):
    frame, other = generated(), generated(200, seed=1)
    ds = run(
        data_spec(
            saved(frame), data={"test": saved(other, "t.csv")}, regularizer="ridge", n=60, lam=3
        )
    )
    squares = (sweep.fit(frame, "y", regularizer="ridge", lam=3).predict(other) - other.y) ** 2
    assert ds.eout.item() == pytest.approx(squares.mean())
    assert ds.sweep.optimal_lambda().eout_se.item() == pytest.approx(squares.sem(), rel=0.5)


def test_more_splits_never_make_a_coin_toss_certain(saved):
    grid, winners = {"lam": np.geomspace(0.3, 100, 12)}, []
    for seed in range(20):
        ds = in_memory(data_spec(saved(generated(50, 8, seed)), 256, **grid))
        winners.append(
            [
                each.sweep.compare("ridge", "lasso").winner.item()
                for each in (ds, ds.drop_vars("holdout"))
            ]
        )
    corrected, plain = np.array(winners).T
    assert {"ridge", "lasso"} <= set(plain)
    assert (corrected != "undecided").sum() <= 3
