"""Categories and missing inputs, against scikit-learn's encoder and imputer."""

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import sweep
from tests.oracles import scikit_learn
from tests.support import data_spec, in_memory, shops

FIXED = {"regularizer": "ridge", "lam": 2}


def one_hot(frame):
    levels = pd.get_dummies(frame.shelf, prefix="shelf", prefix_sep="=")
    return pd.concat([frame.price, levels, frame.urban.rename("urban=True")], axis=1).astype(float)


@pytest.mark.parametrize("name", ["ridge", "lasso"])
def test_a_fit_is_that_of_one_hot_columns(name):
    frame = shops()
    model, x = sweep.fit(frame, "y", regularizer=name, lam=2), one_hot(frame)
    expected = scikit_learn(name, 2, len(x)).fit(x, frame.y).predict(x)
    np.testing.assert_allclose(model.predict(frame), expected, rtol=1e-8)
    np.testing.assert_allclose(x.assign(intercept=1) @ pd.Series(model.coefficients), expected)


def test_every_way_to_save_a_category_gives_the_same_model(tmp_path, saved):
    frame = shops()
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    frame.astype({"shelf": "category"}).to_parquet(tmp_path / "t.parquet")
    typed_by_hand = frame.assign(urban=frame.urban.astype(str).str.upper())
    typed_by_hand.loc[::9, "shelf"] = " " + typed_by_hand.shelf.str.upper()
    expected = sweep.fit(frame, "y", **FIXED).coefficients
    for source in saved(frame), tmp_path / "t.xlsx", tmp_path / "t.parquet", typed_by_hand:
        assert sweep.fit(source, "y", **FIXED).coefficients == pytest.approx(expected)


def test_codes_are_levels_on_request_in_any_spelling(saved):
    frame = shops().assign(shelf=lambda f: f.shelf.map({"bad": 10, "good": 2, "medium": 1}))
    model = sweep.fit(saved(frame), "y", category="shelf", **FIXED)
    assert [key for key in model.coefficients if "shelf" in key] == [
        "shelf=1",
        "shelf=2",
        "shelf=10",
    ]
    as_floats = frame.astype({"shelf": float})
    for source in as_floats, saved(as_floats):
        np.testing.assert_array_equal(model.predict(source), model.predict(frame))


def test_a_missing_level_is_a_level_and_an_unseen_one_is_the_average():
    frame = shops()
    frame.loc[:9, "shelf"] = None
    model = sweep.fit(frame, "y", **FIXED)
    assert (model.rows_dropped, "shelf=(missing)" in model.coefficients) == (0, True)
    at_each_level = model.predict(frame.assign(price=5, urban=True))
    with pytest.warns(sweep.TableWarning, match=r"unseen level: shelf \(1\)"):
        unseen = model.predict({"price": 5, "urban": True, "shelf": "top"})
    assert unseen.item() == pytest.approx(at_each_level.mean())


def test_each_split_learns_its_levels_and_its_imputed_values(saved):
    frame = shops(30)
    frame.loc[[3, 8, 20], "price"], frame.loc[5, "shelf"] = np.nan, "rare"
    written = data_spec(saved(frame), 16, {"impute": True}, regularizer="ridge", lam=2, n=15)
    ds, errors = in_memory(written), []
    for rows in ds.sweep.replay(16).train.values:
        rest = frame.drop(rows)
        model = sweep.fit(frame.iloc[rows], "y", impute=True, test=rest, **FIXED)
        errors.append(model.test_error)
    assert ds.eout.item() == pytest.approx(np.mean(errors), rel=1e-9)


def test_imputing_is_scikit_learns_and_predicts_every_row():
    frame, later = shops(), shops(20, seed=1)
    frame.loc[::7, "price"] = later.loc[::3, "price"] = np.nan
    expected = make_pipeline(SimpleImputer(), scikit_learn("ridge", 2, 0)).fit(
        one_hot(frame), frame.y
    )
    model = sweep.fit(frame, "y", impute=True, test=later, **FIXED)
    np.testing.assert_allclose(model.predict(later), expected.predict(one_hot(later)))
    assert (model.rows_dropped, model.test_rows_used) == (0, 20)

    plain = sweep.fit(frame, "y", impute=False, test=later, **FIXED)
    assert np.isnan(plain.predict(later)).tolist() == later.price.isna().tolist()
    assert (
        plain.notes[-1] == "test table: rows used: 13; 7 dropped for a missing value in price (7)"
    )
