"""Using a model later: predictions, saved files, frames of any library, and scikit-learn."""

import csv
import json
import subprocess
import sys
from dataclasses import fields

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator

import sweep
from tests.support import ROOT, random_table, shops

FIXED = {"regularizer": "ridge", "lam": 2}


def test_columns_are_matched_by_name_in_every_library():
    frame = shops()
    model, backward = sweep.fit(frame, "y", **FIXED), frame.iloc[:, ::-1]
    expected = model.predict(frame)
    for table in backward, pl.from_pandas(backward), pa.table(backward), backward.to_dict("list"):
        np.testing.assert_array_equal(model.predict(table), expected)
    for table in pl.from_pandas(frame), pa.table(frame):
        assert sweep.fit(table, "y", **FIXED).coefficients == model.coefficients
    assert model.predict(backward.iloc[3]) == pytest.approx(expected[3:4])
    assert model.predict(frame.drop(columns="y").values.tolist()) == pytest.approx(expected)
    with pytest.raises(sweep.InputError, match="unknown column 'price'"):
        model.predict(pl.from_pandas(frame).rename({"price": "cost"}))


def test_a_series_is_a_column_of_a_model_with_one_input():
    frame = shops()
    model = sweep.fit(frame, "y", "price", **FIXED)
    np.testing.assert_array_equal(model.predict(frame.price), model.predict(frame))
    with pytest.raises(sweep.InputError, match="unknown column 'price'"):
        model.predict(frame.y)


@pytest.mark.parametrize("options", [{}, {"degree": 3, "impute": True, "basis": "orthonormal"}])
def test_a_saved_model_is_the_same_and_holds_no_rows(tmp_path, options):
    frame, later = shops(500), shops(10, seed=1)
    later.loc[2, "price"] = np.nan
    model = sweep.fit(frame, "y", save=tmp_path / "m.json", **options)
    loaded = sweep.load(tmp_path / "m.json")
    np.testing.assert_allclose(loaded.predict(later), model.predict(later), rtol=1e-12)
    assert loaded.summary() == model.summary()
    assert (tmp_path / "m.json").stat().st_size < 4_000


def test_a_saved_model_keeps_every_result(tmp_path):
    model = sweep.fit(shops(), "y", regularizer="l0", budget=2, save=tmp_path / "m.json")
    loaded = sweep.load(tmp_path / "m.json")
    results = {field.name for field in fields(model)} - {"features", "weights", "search"}
    assert {n: getattr(loaded, n) for n in results} == {n: getattr(model, n) for n in results}
    assert loaded.budget == 2


def test_a_model_of_format_1_predicts_as_it_did(command):
    folder = ROOT / "tests" / "models"
    status, out, _ = command("predict", folder / "format1.json", folder / "later.csv")
    found, expected = (
        list(csv.reader(text.splitlines())) for text in (out, (folder / "format1.csv").read_text())
    )
    assert status == 0
    assert [row[:-1] for row in found] == [row[:-1] for row in expected]
    assert [float(row[-1]) for row in found[1:]] == pytest.approx(
        [float(r[-1]) for r in expected[1:]]
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m.update(format_version=3), "upgrade"),
        (lambda m: m.pop("format"), "not a whole model"),
        (lambda m: m["predictor"]["terms"].append([99, 1, 1.0]), "damaged"),
        (lambda m: m["predictor"]["middle"].pop(), "damaged"),
        (lambda m: m["fit"].pop("cv_error"), "damaged: in fit.*cv_error"),
        (lambda m: m.pop("table"), "damaged: in table"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, change, cause):
    stored = json.loads((ROOT / "tests" / "models" / "format1.json").read_text("utf-8"))
    change(stored)
    (tmp_path / "m.json").write_text(json.dumps(stored))
    with pytest.raises(sweep.InputError, match=cause):
        sweep.load(tmp_path / "m.json")


def test_predictions_keep_every_row_and_its_identifiers(tmp_path, command):
    (tmp_path / "old.csv").write_text("id;area;y\n01;850,5;1701\n02;1.200,0;2400\n03;990,0;1980\n")
    (tmp_path / "new.csv").write_text("ID;who;area\n007;=me;1.200\n008;you;\n;;\n009;us;2\n")
    options = "--y", "y", "--regularizer", "ridge", "--lam", 0, "--save", tmp_path / "m.json"
    assert command("fit", tmp_path / "old.csv", *options)[0] == 0
    _, out, err = command("predict", tmp_path / "m.json", tmp_path / "new.csv", "--id", "who")
    header, *rows = csv.reader(out.splitlines())
    assert header == ["ID", "who", "area", "predicted_y"]
    assert [row[:2] for row in rows] == [["007", "'=me"], ["008", "you"], ["", ""], ["009", "us"]]
    np.testing.assert_allclose([float(row[3] or "nan") for row in rows], [2400, np.nan, np.nan, 4])
    assert "no prediction, for a missing value: 2" in err


def test_a_later_table_cannot_change_a_percentage_into_a_number(tmp_path):
    model = sweep.fit(pd.DataFrame({"a": ["10%", "30%", "5%"], "y": [1, 3, 0.5]}), "y", **FIXED)
    assert model.predict(pd.DataFrame({"a": ["20%"]})) == model.predict([0.2])
    with pytest.raises(sweep.InputError, match="'20' is not in %"):
        model.predict(pd.DataFrame({"a": ["20"]}))


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [sweep.SweepRegressor(), sweep.SweepClassifier("ridge")])
def test_the_estimators_pass_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert [each for each in results if each["status"] == "failed"] == []
    assert len(results) > 40


def test_the_estimator_is_sweep_fit_and_works_in_a_pipeline():
    frame = random_table()
    x, model = frame.drop(columns="y"), sweep.fit(frame, "y")
    estimator = sweep.SweepRegressor().fit(x, frame.y)
    assert [estimator.intercept_, *estimator.coef_] == list(model.coefficients.values())
    assert estimator.lam_ == model.lam
    pipeline = make_pipeline(PolynomialFeatures(), sweep.SweepRegressor("lasso")).fit(x, frame.y)
    assert pipeline.score(x, frame.y) > 0.5


@pytest.mark.slow
def test_nothing_else_needs_scikit_learn():
    script = "import sys; sys.modules['sklearn'] = None; from sweep import *; import sweep.cli"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
