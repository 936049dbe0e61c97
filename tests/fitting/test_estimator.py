"""What scikit-learn's users hand to `SweepRegressor` and `sweep.fit`: names, and NumPy's truth."""

import numpy as np
import polars as pl
import pytest
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency

import sweep
from tests.support import data_spec, in_memory, random_table

pytestmark = pytest.mark.filterwarnings("error")
FIXED = {"regularizer": "ridge", "lam": 2}
TABLE = random_table(40, 3).set_axis(["area", "y", "age", "price"], axis=1)
X = TABLE.drop(columns="price")


@pytest.mark.parametrize("kind", [lambda frame: frame, pl.from_pandas])
def test_a_frames_names_reach_the_model(kind, tmp_path):
    table = kind(TABLE)
    estimator = sweep.SweepRegressor(degree=2, **FIXED).fit(kind(X), table["price"])
    model, expected = estimator.model_, sweep.fit(TABLE, "price", degree=2, **FIXED)
    assert model.coefficients == pytest.approx(expected.coefficients)
    assert model.schema.response.name == "price"
    model.save(tmp_path / "model.json")
    for each in model, sweep.load(tmp_path / "model.json"):
        predicted = each.predict(table[["age", "price", "area", "y"]])
        np.testing.assert_allclose(predicted, estimator.predict(kind(X)))
    with pytest.raises(ValueError, match="same order"):
        estimator.predict(table[["age", "area", "y"]])


def test_an_unnamed_y_takes_no_inputs_name_and_a_refit_forgets_the_names():
    estimator = sweep.SweepRegressor(**FIXED).fit(X, TABLE.price.values)
    assert list(estimator.model_.summary()["column_types"]) == ["area", "y", "age", "y_"]
    estimator.fit(X.values, TABLE.price.values)
    assert list(estimator.model_.coefficients) == ["intercept", "x0", "x1", "x2"]


@pytest.mark.parametrize("names", [["intercept", "a", "b"], ["a", "a^2", "b"]])
def test_names_that_clash_with_a_coefficients_still_fit(names):
    named, bare = (
        sweep.SweepRegressor(degree=2, **FIXED).fit(x, TABLE.price)
        for x in (X.set_axis(names, axis=1), X.values)
    )
    assert named.model_.coefficients == bare.model_.coefficients
    np.testing.assert_array_equal(named.coef_, bare.coef_)


def test_names_are_checked_as_scikit_learn_checks_them():
    check_dataframe_column_names_consistency("SweepRegressor", sweep.SweepRegressor(**FIXED))


@pytest.mark.parametrize("truth", [True, False])
def test_numpys_booleans_are_booleans(truth, saved):
    options = "standardize penalize_intercept impute split_copies quotes comments cross_validate"

    def results(value):
        lam = {"start": 1, "stop": 9, "num": 3, "log": value}
        cube = in_memory(data_spec(saved(random_table()), 16, {"standardize": value}, lam=lam))
        model = sweep.fit(saved(TABLE), "price", **FIXED, **dict.fromkeys(options.split(), value))
        estimator = sweep.SweepRegressor("ridge", one_se=value, standardize=value)
        return cube.eout.values.tolist(), model.summary(), estimator.fit(X, TABLE.price).lam_

    assert results(np.bool_(truth)) == results(truth)


def test_numpys_booleans_are_not_numbers():
    with pytest.raises(sweep.InputError, match="seed: True is not a number"):
        sweep.fit(TABLE, "price", seed=np.True_)
