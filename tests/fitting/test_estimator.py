"""What scikit-learn's users hand to the estimators: names, weights, sparse rows, NumPy's truth."""

import warnings

import numpy as np
import polars as pl
import pytest
from scipy.sparse import coo_matrix
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency

import sweep
from tests.support import data_spec, in_memory, random_table

pytestmark = pytest.mark.filterwarnings("error")
FIXED = {"regularizer": "ridge", "lam": 2}
RAW = {"standardize": False, "basis": "monomial"}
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


def counts_and_classes(rows=90):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 6)) * (rng.random((rows, 6)) < 0.4)
    return x, rng.poisson(np.exp(x[:, 0] - x[:, 1] / 2)), rng.integers(0, 4, rows)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_classifier_is_scikit_learns_with_weights(classes):
    x, counts, weight = counts_and_classes()
    y = np.array(["none", "one", "several"])[np.minimum(counts, classes - 1)]
    ours = sweep.SweepClassifier(**FIXED, **RAW).fit(x, y, weight)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # on C, from 1.10 on
        peer = LogisticRegression(C=1 / 4, solver="newton-cg", tol=1e-12).fit(x, y, weight)
    for name in "coef_", "intercept_":
        np.testing.assert_allclose(getattr(ours, name), getattr(peer, name), atol=1e-7)
    for name in "predict_proba", "predict_log_proba":
        np.testing.assert_allclose(getattr(ours, name)(x), getattr(peer, name)(x), atol=1e-7)
    assert [*ours.predict(x)] == [*peer.predict(x)] == [*ours.model_.predict(x)]


def test_the_regressor_fits_counts_if_asked_and_never_classes():
    x, y, weight = counts_and_classes()
    ours = sweep.SweepRegressor(loss="poisson", **FIXED, **RAW).fit(x, y, weight)
    peer = PoissonRegressor(alpha=4 / weight.sum(), solver="newton-cholesky", tol=1e-12)
    np.testing.assert_allclose(ours.predict(x), peer.fit(x, y, weight).predict(x), rtol=1e-7)
    ours = sweep.SweepRegressor(**FIXED, **RAW).fit(x, y > 0, weight)
    np.testing.assert_allclose(ours.coef_, Ridge(2).fit(x, y > 0, weight).coef_)
    with pytest.raises(sweep.InputError, match="use SweepClassifier"):
        sweep.SweepRegressor(loss="logistic").fit(x, y > 0)


@pytest.mark.parametrize("kind", ["SweepRegressor", "SweepClassifier"])
def test_a_search_is_the_same_on_sparse_rows_and_on_repeated_ones(kind):
    x, counts, weight = counts_and_classes()
    x[:, -1], y = np.arange(len(x)) % 7 + x[:, 0], counts > 0
    dense, sparse, repeated = (
        getattr(sweep, kind)("lasso").fit(*given)
        for given in (
            (x, y, weight),
            (coo_matrix(x), y, weight),
            (x.repeat(weight, axis=0)[::-1], y.repeat(weight)[::-1]),
        )
    )
    assert sparse.model_.search.spec.problem.table.is_sparse
    for other in sparse, repeated:
        np.testing.assert_allclose(other.coef_, dense.coef_, rtol=1e-5, atol=1e-9)
        assert other.score(coo_matrix(x), y) == pytest.approx(dense.score(x, y))
        assert other.model_.predict(coo_matrix(x)) == pytest.approx(dense.predict(x), rel=1e-5)


def test_ridge_alone_fits_a_wide_sparse_matrix_as_it_does_a_dense_one():
    x, y = coo_matrix(np.random.default_rng(0).poisson(0.3, (20, 60))), np.arange(20.0)
    searched = sweep.SweepRegressor("ridge").fit(x, y)
    dense = sweep.SweepRegressor("ridge", lam=searched.lam_).fit(x.toarray(), y)
    np.testing.assert_allclose(searched.coef_, dense.coef_, atol=1e-6)
