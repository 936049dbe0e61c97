"""A user's table, through `sweep.fit`."""

import csv

import mpmath
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import sweep
from tests.oracles import scikit_learn
from tests.support import random_table

AWKWARD = {
    "plain": random_table(),
    "wide": random_table(12, 30),
    "many rows": random_table(6000, 5),
    "constant and 0/1": random_table().assign(c=7.1, flag=lambda f: (f.x0 > 3).astype(int)),
    "constant y": random_table().assign(y=0.1),
}


@pytest.mark.parametrize("name", ["ridge", "lasso"])
@pytest.mark.parametrize("form", AWKWARD)
def test_fits_agree_with_scikit_learn(form, name):
    frame = AWKWARD[form]
    x = frame.drop(columns="y")
    model, expected = (
        sweep.fit(frame, "y", regularizer=name, lam=2),
        scikit_learn(name, 2, len(x)).fit(x, frame.y).predict(x),
    )
    np.testing.assert_allclose(model.predict(frame), expected, rtol=1e-9)
    np.testing.assert_allclose(
        x.assign(intercept=1) @ pd.Series(model.coefficients), expected, rtol=1e-9
    )
    assert model.ein == pytest.approx(((expected - frame.y) ** 2).mean(), abs=1e-10)


@pytest.mark.parametrize("form", [*AWKWARD, "repeated"])
def test_a_search_copes_with_awkward_tables(client, form):
    frame = AWKWARD.get(form, random_table().assign(twin=lambda f: f.x1))
    model = sweep.fit(frame, "y", client=client)
    assert model.ein <= model.cv_error + 1e-20 <= 1.3 * frame.y.var() + 1e-12
    assert (
        model.ein
        <= model.cv_error_least + 1e-20
        <= min(1.3 * frame.y.var(), model.cv_error_unregularized) + 1e-12
    )
    if form == "constant y":
        assert model.coefficients == pytest.approx(
            {"intercept": 0.1} | dict.fromkeys(frame.columns.drop("y"), 0)
        )


def test_repeated_columns_share_their_weight():
    frame = random_table()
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
    frame = random_table(columns=1).assign(flag=lambda f: (f.y > 10).astype(int))
    u = 2 * (frame.x0 - frame.x0.min()) / np.ptp(frame.x0) - 1
    z = np.c_[np.polynomial.legendre.legvander(u, 3)[:, 1:], 2 * frame.flag - 1]
    z *= np.sqrt([3, 5, 7, 3]) if basis == "orthonormal" else 1
    model = sweep.fit(
        frame, "y", degree=3, regularizer="ridge", lam=5, basis=basis, standardize=False
    )
    assert list(model.coefficients) == ["intercept", "x0", "x0^2", "x0^3", "flag"]
    np.testing.assert_allclose(model.predict(frame), Ridge(5).fit(z, frame.y).predict(z))


@pytest.mark.parametrize("name", ["l0", "stepwise"])
def test_a_budget_of_three_weights(saved, fit_json, name):
    found = fit_json(saved(random_table(200, 8)), "--y", "y", "--regularizer", name, "--budget", 3)
    assert [term for term, value in found["coefficients"].items() if value] == [
        "intercept",
        "x0",
        "x1",
        "x2",
    ]
    assert (found["lam"], found["omega"], found["d_eff"]) == (None, 3, 4)


def test_a_parameter_is_given_or_chosen(saved, fit_json):
    path = saved(frame := random_table(60, 12))
    options = path, "--y", "y", "--regularizer", "relaxed_lasso"
    found = fit_json(*options, "--gamma", 0, "--lam", 30)
    kept = [name for name in frame.columns[:-1] if found["coefficients"][name]]
    refit = sweep.fit(frame, "y", kept, regularizer="ridge", lam=0).coefficients
    assert {name: found["coefficients"][name] for name in refit} == pytest.approx(refit)
    errors = {gamma: fit_json(*options, "--gamma", gamma)["cv_error_least"] for gamma in (0, 1)}
    assert fit_json(*options, "--gamma", 0, "--gamma", 1)["gamma"] == min(errors, key=errors.get)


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


def test_one_se_takes_the_largest_lambda_within_a_standard_error():
    frame = random_table(80, 8)
    best, sparse = (
        sweep.fit(frame, "y", regularizer="lasso", one_se=each) for each in (False, True)
    )
    curve = best.search.cube.eout.squeeze()
    se = best.search.cube.sweep.optimal_lambda().eout_se.item()
    assert sparse.lam == curve.lam[curve <= best.cv_error_least + se].max() > best.lam
    assert sparse.cv_error_least == best.cv_error_least


def test_the_baseline_is_the_mean_of_each_splits_training_rows():
    model = sweep.fit(random_table(), "y", regularizer="ridge")
    at_infinity = model.search.cube.eout.isel(lam=-1).item()
    assert model.baseline_error == pytest.approx(at_infinity, rel=0.01)


def test_the_weight_decay_homework(tmp_path, fit_json):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-1, 1, (35, 2)), rng.choice([-1.0, 1.0], 35)
    np.savetxt(tmp_path / "in.dta", np.c_[x, y])
    z = np.c_[np.ones(35), x]
    options = "--y 3 --loss squared --regularizer ridge --lam 10 --basis monomial --no-standardize"
    found = fit_json(tmp_path / "in.dta", *options.split(), "--penalize-intercept")
    expected = np.linalg.solve(z.T @ z + 10 * np.eye(3), z.T @ y)
    assert found["coefficients"] == pytest.approx(
        dict(zip(["intercept", "1", "2"], expected, strict=True))
    )


def test_a_column_that_is_constant_but_for_rounding_gets_no_weight():
    frame = random_table().assign(k=[0.3, 0.1 + 0.2] * 30)
    for basis in "legendre", "monomial":
        assert sweep.fit(frame, "y", regularizer="ridge", lam=0, basis=basis).coefficients["k"] == 0


def test_a_wide_table_finds_its_few_inputs():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 2500))).add_prefix("x")
    frame = frame.assign(y=3 * frame.x7 - 2 * frame.x900 + 0.3 * rng.normal(size=60))
    model, x = sweep.fit(frame, "y"), frame.drop(columns="y")
    assert (model.regularizer, model.cv_error < 0.4) == ("lasso", True)
    expected = scikit_learn("lasso", model.lam, 60).fit(x, frame.y).predict(x)
    np.testing.assert_allclose(model.predict(x), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("leak", "words"),
    [
        (lambda f: 1.19 * f.y, "extra alone all but gives y away"),
        (lambda f: np.exp(f.y), "extra alone"),
        (lambda f: f.y - f.x2, "the inputs give y exactly"),
    ],
)
def test_an_input_that_gives_y_away_is_named(leak, words):
    with pytest.warns(sweep.TableWarning, match=words):
        sweep.fit(random_table().assign(extra=leak), "y", regularizer="ridge", lam=0)


def test_python_says_what_it_left_out_unasked(recwarn):
    frame = random_table().assign(note=[f"row {i}" for i in range(60)])
    assert "left_out=[note (text)]" in repr(sweep.fit(frame, "y", regularizer="ridge", lam=1))
    sweep.fit(frame, "y", regularizer="ridge", lam=1, ignore="note")
    assert [str(each.message) for each in recwarn] == ["columns left out: note (text)"]


def test_a_small_table_needs_no_cluster_and_gives_a_clusters_bits(client, monkeypatch):
    on_cluster = sweep.fit(random_table(), "y", client=client)
    monkeypatch.setattr(sweep.engine, "Runner", None)
    assert sweep.fit(random_table(), "y").summary() == on_cluster.summary()


@pytest.mark.slow
def test_the_error_bar_hardly_moves_with_the_seed(client):
    rng = np.random.default_rng(0)
    frame = random_table(400, 6)
    frame["y"] += 3 * rng.exponential(size=400) * (rng.random(400) < 0.2)
    errors = [sweep.fit(frame, "y", seed=seed, client=client).cv_error_se for seed in range(6)]
    assert max(errors) < 1.1 * min(errors)


def test_the_command_scores_predicts_and_reports(saved, command, fit_json, tmp_path):
    frame, other = (
        random_table().rename(columns={"x0": "=cmd"}),
        random_table(20, seed=1).rename(columns={"x0": "=CMD"}),
    )
    path, plain = saved(frame), fit_json(saved(frame), "--y", "y")
    tested = fit_json(path, "--y", "y", "--test", saved(other, "test.csv"))
    expected = frame.drop(columns="y").columns
    predictions = (
        other.drop(columns="y").values @ [plain["coefficients"][c] for c in expected]
        + plain["coefficients"]["intercept"]
    )
    assert tested.pop("test_error") == pytest.approx(((predictions - other.y) ** 2).mean())
    assert (tested.pop("test_rows_used"), tested["notes"].pop()) == (
        20,
        "test table: rows used: 20",
    )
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
        words in err for words in ("cost of searching", "with no regularization", "rows used: 60")
    )
    assert (tmp_path / "p.html").stat().st_size > 10**5


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (random_table(), {"lam": 1}, "exactly one `regularizer`"),
        (random_table(), {"lam": 1, "budget": 1}, "at most one"),
        (random_table(), {"budget": -1, "regularizer": "ridge"}, "negative"),
        (random_table(), {"x": ["x0", "y"]}, "both y and an x"),
        (random_table(4), {}, "too few rows: 4"),
        (random_table(30, 25), {"regularizer": "l0"}, "at most 21"),
        (random_table(2100, 30), {"degree": 70}, "2,100 features"),
        (random_table(), {"lam": 1, "one_se": True}, "at most one"),
        (random_table(), {"group": "x0", "time": "x1"}, "at most one"),
        (random_table(), {"x": "x0", "ignore": "x0"}, "both an x column and left out"),
        (random_table().assign(g=[1, 2, 3] * 20), {"group": "g"}, "too few groups"),
        (random_table().rename(columns={"x0": "intercept"}), {}, "rename"),
    ],
)
def test_bad_fits(frame, options, cause):
    with pytest.raises(sweep.InputError, match=cause):
        sweep.fit(frame, "y", **options)
