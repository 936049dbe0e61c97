"""`sweep.fit` on classes and counts, with weights and offsets, against statsmodels and others."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression

import sweep

FREE = {"regularizer": "ridge", "lam": 0}
FIXED = {"regularizer": "ridge", "lam": 2}
INPUTS = ["a", "b", "c"]
FAMILIES = {
    "squared": sm.families.Gaussian(),
    "logistic": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
}


def drawn(loss, rows=150, seed=0, labels=("=no", "yes", "z"), strength=1.0):
    """A table with the inputs, y, a weight `w`, an offset `o` and its exposure `t`."""
    rng = np.random.default_rng(seed)
    x, offset = rng.normal(size=(rows, 3)), rng.uniform(-1, 1, rows)
    eta = strength * x @ [1, -0.5, 0] + offset
    classes = (strength * x + rng.gumbel(size=x.shape)).argmax(axis=1)
    y = {
        "squared": lambda: eta + rng.normal(size=rows),
        "logistic": lambda: np.take(labels, (rng.random(rows) < expit(eta - 0.5)).astype(int)),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "multinomial": lambda: np.take(labels, classes),
    }[loss]()
    frame = pd.DataFrame(x * [1, 10, 0.1] + 3, columns=INPUTS)
    return frame.assign(y=y, w=rng.integers(1, 4, rows), o=offset, t=np.exp(offset))


def as_numbers(y):
    return y if pd.api.types.is_numeric_dtype(y) else (y == "yes").astype(float)


@pytest.mark.parametrize("loss", FAMILIES)
def test_weights_and_offsets_reach_the_fit_the_baseline_the_test_and_the_predictions(loss):
    frame, test, family = drawn(loss), drawn(loss, seed=1), FAMILIES[loss]
    known = {"exposure": "t"} if loss == "poisson" else {"offset": "o"}
    model = sweep.fit(frame, "y", INPUTS, weight="w", test=test, **known, **FREE)
    design, given = sm.add_constant(frame[INPUTS]), {"offset": frame.o, "freq_weights": frame.w}
    peer, constant = (
        sm.GLM(as_numbers(frame.y), x, family, **given).fit(tol=1e-13)
        for x in (design, design[["const"]])
    )
    per_loss = 1 if loss == "squared" else 2  # A deviance is twice the other losses.
    assert model.loss == loss
    np.testing.assert_allclose([*model.coefficients.values()], peer.params, rtol=1e-7)
    assert model.ein == pytest.approx(peer.deviance / per_loss / frame.w.sum())
    assert model.baseline_error == pytest.approx(constant.deviance / per_loss / frame.w.sum())

    expected = peer.predict(sm.add_constant(test[INPUTS]), offset=test.o)
    deviance = family.deviance(as_numbers(test.y), expected, freq_weights=test.w)
    assert model.test_error == pytest.approx(deviance / per_loss / test.w.sum())
    for rows in test.drop(columns=["y", "w"]), test[[*INPUTS, *known.values()]].to_numpy():
        found = model.predict_proba(rows)[:, 1] if model.classes else model.predict(rows)
        np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_a_classifier_and_its_test_scores_are_scikit_learns(loss):
    frame, test = drawn(loss), drawn(loss, seed=1)
    model = sweep.fit(frame, "y", INPUTS, test=test, standardize=False, basis="monomial", **FIXED)
    peer = LogisticRegression(C=1 / 4, solver="newton-cg", tol=1e-12).fit(frame[INPUTS], frame.y)
    named = [model.coefficients] if loss == "logistic" else model.coefficients.values()
    found = [[*each.values()] for each in named]
    np.testing.assert_allclose(found, np.c_[peer.intercept_, peer.coef_], atol=1e-6)
    assert model.classes == [*peer.classes_]
    assert [*model.predict(test)] == [*peer.predict(test[INPUTS])]

    chances = peer.predict_proba(test[INPUTS])
    squares = (chances - pd.get_dummies(test.y).to_numpy()) ** 2
    ranked = chances[:, 1] if loss == "logistic" else chances
    assert model.test_error == pytest.approx(metrics.log_loss(test.y, chances))
    assert model.test_scores == pytest.approx(
        {
            "error_rate": 1 - peer.score(test[INPUTS], test.y),
            "brier": squares[:, 1].mean() if loss == "logistic" else squares.sum(axis=1).mean(),
            "auc": metrics.roc_auc_score(test.y, ranked, multi_class="ovr"),
        }
    )


@pytest.mark.parametrize("loss", [*FAMILIES, "multinomial"])
def test_a_search_estimates_the_error_and_the_scores_on_new_rows(loss):
    known = {"poisson": {"exposure": "t"}, "multinomial": {}}.get(loss, {"offset": "o"})
    frame, test = drawn(loss, 1500), drawn(loss, 20_000, seed=1)
    model = sweep.fit(frame, "y", INPUTS, weight="w", test=test, regularizer="lasso", **known)
    assert abs(model.cv_error - model.test_error) < 2 * model.cv_error_se < 0.2 * model.cv_error
    assert model.cv_error_least <= model.cv_error_unregularized < model.baseline_error
    if not model.classes:
        rmse = np.average((model.predict(test) - test.y) ** 2, weights=test.w) ** 0.5
        assert model.scores.keys() == {"rmse", "r2"}
        assert model.scores["rmse"] == pytest.approx(rmse, rel=0.1)
        return
    assert model.scores == pytest.approx(model.test_scores, abs=0.03)
    for band in model.calibration:
        assert band["low"] <= band["predicted"] <= band["high"]
        assert abs(band["observed"] - band["predicted"]) < 1.5 / band["rows"] ** 0.5
    assert loss == "multinomial" or model.calibration_slope == pytest.approx(1, abs=0.1)
    assert sum(band["rows"] for band in model.calibration) == len(frame)


def test_breast_cancer_has_the_brier_score_of_logistic_regression():
    model = sweep.fit(load_breast_cancer(as_frame=True).frame, "target")
    assert model.scores["brier"] == pytest.approx(0.021, abs=0.003)
    assert model.baseline_scores["error_rate"] == pytest.approx(212 / 569)
    assert model.cv_error_unregularized is None  # Its classes are separable.


def test_separation_is_refused_at_a_lam_of_zero_and_searched_around():
    frame = drawn("logistic", 40).assign(y=lambda f: f.a + f.b / 10 > 3.3)
    for more in {}, {"degree": [1, 2]}:
        with pytest.raises(sweep.InputError, match=r"separation.*`lam` above 0"):
            sweep.fit(frame, "y", INPUTS, **FREE, **more)
    model = sweep.fit(frame, "y", INPUTS)
    assert model.lam > 0
    assert model.scores["auc"] > 0.95
    refitted = sweep.fit(frame, "y", INPUTS, regularizer="relaxed_lasso", gamma=0)
    assert np.isfinite(refitted.cv_error)


def test_a_count_that_never_varies_has_no_error():
    model = sweep.fit(drawn("poisson", 30).assign(y=3), "y", INPUTS, loss="poisson")
    assert model.cv_error == pytest.approx(0)
    assert model.predict([1, 2, 3]) == pytest.approx(3)


def test_a_cell_with_a_failed_split_is_never_chosen():
    frame = drawn("logistic", 60).assign(y=lambda f: (f.a > 3) ^ (f.a == f.a.max()))
    assert sweep.fit(frame, "y", "a", **FREE).coefficients["a"] > 0
    model = sweep.fit(frame, "y", "a", regularizer="ridge")
    assert 0 < model.search.cube.failed.sel(lam=0).item() < 0.5
    assert model.lam > 0
    assert model.cv_error_unregularized is None
    with pytest.raises(sweep.InputError, match=r"separation.*some splits"):
        sweep.fit(frame, "y", "a", cross_validate=True, **FREE)


@pytest.mark.parametrize("loss", ["logistic", "multinomial", "poisson"])
def test_an_outcome_that_one_row_has_is_fitted(loss):
    frame = drawn(loss, 40)
    is_rare = frame.index == 7
    others = {"logistic": "no", "multinomial": np.where(frame.a > 3, "no", "yes")}
    y = is_rare * 1 if loss == "poisson" else np.where(is_rare, "rare", others[loss])
    model = sweep.fit(frame.assign(y=y), "y", INPUTS, loss=loss, regularizer="lasso")
    assert np.isfinite([model.cv_error, model.cv_error_se, model.baseline_error]).all()
    assert loss == "multinomial" or "under 5 rows" in model.why_unreliable


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_range_of_lam_follows_the_weights_and_the_units(scale):
    frame = drawn("logistic", 80)
    raw = {"standardize": False, "basis": "monomial", "weight": "w", "regularizer": "lasso"}
    usual = sweep.fit(frame, "y", INPUTS, **raw)
    for scaled in frame.assign(w=frame.w * scale), frame.assign(**(frame[INPUTS] * scale)):
        model = sweep.fit(scaled, "y", INPUTS, **raw)
        assert model.lam == pytest.approx(usual.lam * scale, rel=0.02)
        assert model.cv_error == pytest.approx(usual.cv_error, rel=0.01)


@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (2, 10), (-1.5, 0.5)])
def test_classes_come_back_as_they_were_written_also_from_a_file(labels, tmp_path):
    frame = drawn("logistic", labels=labels)
    fitted = sweep.fit(frame, "y", INPUTS, save=tmp_path / "m.json", **FIXED)
    for model in fitted, sweep.load(tmp_path / "m.json"):
        assert repr(model.classes) == repr([*labels])
        assert model.coefficients["a"] > 0
        assert np.mean(model.predict(frame) == frame.y) > 0.6
        assert model.predict([[3, np.nan, 3], [30, 3, 3]]).tolist() == [None, labels[1]]
        assert np.isnan(model.predict_proba([[3, np.nan, 3]])).all()


@pytest.mark.parametrize(
    ("loss", "options", "version"),
    [
        ("squared", {}, 1),
        ("squared", {"weight": "w"}, 2),
        ("squared", {"offset": "o"}, 2),
        ("logistic", {}, 2),
        ("poisson", {"exposure": "t"}, 2),
        ("multinomial", {}, 2),
    ],
)
def test_a_saved_model_is_the_same_and_has_the_least_format(loss, options, version, tmp_path):
    frame, path = drawn(loss), tmp_path / "m.json"
    lasso = {"regularizer": "lasso", "lam": 5, "degree": 2}
    model = sweep.fit(frame, "y", INPUTS, save=path, test=frame, **lasso, **options)
    loaded = sweep.load(path)
    assert json.loads(path.read_text("utf-8"))["format_version"] == version
    assert loaded.summary() == model.summary()
    predict = sweep.Model.predict_proba if model.classes else sweep.Model.predict
    np.testing.assert_allclose(predict(loaded, frame), predict(model, frame), rtol=1e-10)


@pytest.mark.parametrize(
    "change",
    [
        lambda m: m["table"]["classes"].pop(),
        lambda m: m["table"].update(loss="logistic"),
        lambda m: m["table"].update(loss="hinge"),
        lambda m: m["table"].update(offset="o2"),
        lambda m: m["predictor"].update(intercept=1.0),
        lambda m: m["predictor"]["terms"][0][2].pop(),
        lambda m: m["fit"].update(calibration=[{"low": 0}]),
    ],
)
def test_a_damaged_classifier_is_refused(change, tmp_path):
    sweep.fit(drawn("multinomial"), "y", INPUTS, save=(path := tmp_path / "m.json"), **FIXED)
    change(stored := json.loads(path.read_text("utf-8")))
    path.write_text(json.dumps(stored))
    with pytest.raises(sweep.InputError, match="damaged"):
        sweep.load(path)


def test_predict_prints_the_class_and_each_probability_as_text(saved, command, tmp_path):
    frame = drawn("multinomial")[[*INPUTS, "y"]]
    model = sweep.fit(frame, "y", save=tmp_path / "m.json", **FIXED)
    new = pd.DataFrame({"a": [30, 3], "b": [3, np.nan], "c": [3, 3]})
    status, out, _ = command("predict", tmp_path / "m.json", saved(new))
    header, first, second = csv.reader(io.StringIO(out))
    assert status == 0
    assert header[3:] == ["predicted_y", "probability_=no", "probability_yes", "probability_z"]
    assert first[3] == "'=no"
    by_hand = [np.dot([*each.values()], [1, 30, 3, 3]) for each in model.coefficients.values()]
    np.testing.assert_allclose([*map(float, first[4:])], softmax(by_hand), rtol=1e-8)
    assert second[3:] == [""] * 4


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_the_summary_and_the_page_show_the_librarys_figures(loss, saved, command, tmp_path):
    table, page = saved(drawn(loss, 80)[[*INPUTS, "y"]]), tmp_path / "p.html"
    files = "--save", tmp_path / "m.json", "--report", page
    status, out, err = command("fit", table, "--y", "y", "--loss", loss, *files)
    assert status == 0, err
    found = sweep.load(tmp_path / "m.json").summary()
    assert found["loss"] == loss
    shown = [f"{found['baseline_error']:.5g}", "rows used: 80"]
    if found["classes"]:
        assert [*found["scores"]] == ["error_rate", "brier", "auc"]
        rates = (found[key]["error_rate"] for key in ("scores", "baseline_scores"))
        shown += [f"{100 * rate:.3g}%" for rate in rates] + [f"{found['scores']['auc']:.4g}"]
        shown += [f"{band['observed']:.1%}" for band in found["calibration"]]
    for text in out, page.read_text("utf-8"):
        assert [each for each in shown if each not in text] == []
        assert "mean squared" not in text.lower()


def test_only_a_classifier_has_probabilities():
    with pytest.raises(sweep.InputError, match="squared loss has no classes"):
        sweep.fit(drawn("squared"), "y", INPUTS, **FIXED).predict_proba([[1, 2, 3]])


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_an_input_that_gives_the_class_away_is_named(loss):
    frame = drawn(loss)[[*INPUTS, "y"]]
    number = pd.factorize(frame.y)[0]
    assert sweep.fit(frame, "y", **FIXED).warnings == []
    for leak in number * np.exp(frame.a / 20), np.take(["p", "q", "r"], number):
        with pytest.warns(sweep.TableWarning, match="refund alone all but gives y away"):
            sweep.fit(frame.assign(refund=leak), "y", **FIXED)


def test_a_rare_class_at_an_inputs_end_is_no_leak():
    frame = drawn("logistic", 30).assign(y=lambda f: f.a == f.a.max())
    assert sweep.fit(frame, "y", INPUTS, **FIXED).warnings == []


def test_rows_that_are_arranged_by_class_are_not_taken_to_be_in_time():
    frame = drawn("multinomial", 90).sort_values("y", key=lambda y: y.map({"yes": 0, "z": 2}))
    assert sweep.fit(frame, "y", INPUTS, cross_validate=True, **FIXED).cv_error_forward is None


def test_a_drifting_class_has_an_error_on_later_rows():
    frame, rng = drawn("logistic", 400), np.random.default_rng(1)
    y = rng.random(400) < expit(frame.a - 3 + np.linspace(-4, 4, 400))
    model = sweep.fit(frame.assign(y=y), "y", INPUTS, cross_validate=True, **FIXED)
    assert model.cv_error_forward > 1.2 * model.cv_error
