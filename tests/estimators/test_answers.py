"""Estimators' errors, against built-ins, theory and scikit-learn's own scores."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import issparse
from scipy.special import expit
from sklearn.dummy import DummyRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import sweep
from sweep import Estimator, InputError
from tests.support import data_spec, gaussian, in_memory, shops

ALPHA = {"lam": "alpha"}
SCALED_RIDGE = Estimator("own", make_pipeline(StandardScaler(), Ridge()), {"lam": "ridge__alpha"})
MEAN = Estimator("mean", DummyRegressor())


def assert_agree(ds, names, rtol):
    """The cube's two methods have the same values."""
    for name in names:
        built_in, own = ds[name].values
        assert np.isfinite(built_in).all()
        np.testing.assert_allclose(own, built_in, rtol=rtol, err_msg=name)


@pytest.mark.slow
def test_known_answers():
    methods = [
        Estimator("knn", KNeighborsRegressor(4)),
        Estimator("tree", DecisionTreeRegressor(max_depth=3)),
        Estimator("kernel", KernelRidge(kernel="rbf", gamma=2, alpha=0.1)),
    ]
    grid = {"regularizer": methods, "n": 30, "sigma2": 0.25}
    ds = in_memory({"trials": 1024, "grid": grid, "target": {"coefficients": [0, 0.95, 0, -1.16]}})
    known, known_se = [0.346084, 0.413567, 0.301039], [0.00076, 0.0014, 0.00065]
    errors = np.hypot(ds.eout_se.values.ravel(), known_se)
    assert "lam" not in ds.dims
    assert errors.max() < 0.005
    assert (abs(ds.eout.values.ravel() - known) < 4 * errors).all()


def test_ridge_on_raw_x_has_the_built_ins_draws_and_error():
    pipeline = make_pipeline(PolynomialFeatures(2), Ridge(fit_intercept=False))
    own = Estimator("own", pipeline, {"lam": "ridge__alpha"})
    grid = {"regularizer": ["ridge", own], "degree": 2, "n": 12, "sigma2": 0.25, "lam": 0.5}
    tables = {"model": {"basis": "monomial"}, "target": {"coefficients": [0, 1, 0, -1]}}
    ds = in_memory({"trials": 64, "grid": grid, "metrics": ["bias2", "variance"]} | tables)
    assert_agree(ds, ["ein"], 1e-9)
    assert_agree(ds, ["eout", "bias2", "variance"], 0.05)  # 512 fresh points leave 6% in a trial


def test_ridge_in_the_gaussian_problem_sees_no_constant_column():
    class Checked(Ridge):
        def fit(self, X, y):
            assert X.shape == (30, 10)
            return super().fit(X, y)

    own, tables = Estimator("own", Checked(), ALPHA), {"model": {"fit_intercept": True}}
    ds = in_memory(gaussian(32, tables=tables, regularizer=["ridge", own], lam=3))
    assert_agree(ds, ["ein"], 1e-9)
    assert_agree(ds, ["eout"], 0.04)


def test_single_trials_of_a_sparse_target_are_scored_on_that_target(run):
    zero = Estimator("zero", DummyRegressor(strategy="constant", constant=0))
    grid = {"regularizer": ["ridge", zero], "n": 64, "qf": 3, "density": 0.2, "sigma2": 0}
    ds = run({"trials": 16, "grid": grid | {"lam": 1e30}})
    exact, own = ds.sweep.sample(24, regularizer=["ridge", zero]).eout.squeeze().values
    assert 0 < np.count_nonzero(exact) < 24
    np.testing.assert_allclose(own, exact, rtol=0.3)


@pytest.mark.parametrize("beside", [{}, {"weight": "w"}, {"weight": "w", "offset": "o"}])
def test_ridge_on_a_table_with_gaps_categories_weights_and_offsets(saved, beside):
    rng, table = np.random.default_rng(1), shops()
    table.loc[::9, "price"] = np.nan
    extra = {"w": rng.uniform(0.5, 2, 80), "o": rng.normal(size=80)}
    path = saved(table.assign(**{column: extra[column] for column in beside.values()}))
    spec = data_spec(
        path, 16, beside | {"impute": True}, regularizer=["ridge", SCALED_RIDGE], lam=5
    )
    assert_agree(in_memory(spec), ["eout", "eout_se", "ein"], 1e-8)


def test_a_sparse_table_stays_sparse_only_for_an_estimator_that_takes_that(saved):
    class Sparse(Ridge):
        def fit(self, X, y):
            assert issparse(X)
            return super().fit(X.toarray(), y)

    rng, levels = np.random.default_rng(0), np.arange(3000) % 400
    table = pd.DataFrame({"shop": [f"shop {i}" for i in levels], "y": rng.normal(np.sin(levels))})
    centred = make_pipeline(StandardScaler(with_std=False), Ridge())  # It refuses sparse rows.
    both = [Estimator("sparse", Sparse()), Estimator("dense", centred)]
    spec = data_spec(saved(table), 16, {"x": ["shop"]}, regularizer=both, n=100)
    assert_agree(in_memory(spec), ["eout", "ein"], 1e-8)


def test_a_rule_chooses_as_it_does_for_the_built_in(saved):
    spec = data_spec(saved(shops()), 16, regularizer=["ridge", SCALED_RIDGE], lam=[0.3, 3])
    assert_agree(in_memory(spec | {"rules": ["cv2"]}), ["rule_eout", "rule_lam"], 1e-8)


def test_counts_with_an_offset_agree_with_the_built_in(saved):
    rng = np.random.default_rng(0)
    x, offset = rng.normal(size=(2, 80))
    path = saved(pd.DataFrame({"x": x, "o": offset, "y": rng.poisson(np.exp(1 + x / 2 + offset))}))
    own = Estimator("own", PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10))
    data = {"offset": "o", "loss": "poisson"}
    ds = in_memory(data_spec(path, 16, data, regularizer=["ridge", own], lam=0))
    assert_agree(ds, ["eout", "ein"], 1e-6)


class Classes:
    """One fixed trial for each label. Class 1 is absent from the training rows if `lacking`."""

    name, version, axes = "classes", "1", ("lacking",)
    Z, Z_test = np.random.default_rng(0).normal(size=(2, 30, 2))
    y_test = np.arange(30) % 3

    def draw(self, rng, lacking):
        rng.random()
        y = np.arange(30) % 2 * 2 if lacking else self.y_test
        return sweep.Trial(self.Z, y, Z_test=self.Z_test, y_test=self.y_test)


def test_probabilities_of_zero_and_absent_classes_cost_a_finite_loss():
    knn = KNeighborsClassifier(2)
    grid = {"regularizer": Estimator("knn", knn), "lacking": [0, 1]}
    ds = in_memory({"problem": Classes(), "loss": "multinomial", "trials": 16, "grid": grid})
    whole, lacking = (
        knn.fit(trial.Z, trial.y).predict_proba(trial.Z_test)
        for trial in (Classes().draw(np.random.default_rng(), each) for each in (0, 1))
    )
    assert (whole == 0).any()
    with_half_a_row = np.insert(lacking * 30, 1, 0.5, axis=1) / 30.5
    expected = [log_loss(Classes.y_test, each) for each in (whole, with_half_a_row)]
    np.testing.assert_allclose(ds.eout.values.ravel(), expected, rtol=1e-9)


def test_training_rows_of_one_class_leave_half_a_row_to_the_other():
    class OneClass(Classes):
        def draw(self, rng, lacking):
            return sweep.Trial(self.Z, np.ones(30), Z_test=self.Z_test, y_test=np.zeros(30))

    grid = {"regularizer": Estimator("knn", KNeighborsClassifier()), "lacking": 1}
    ds = in_memory({"problem": OneClass(), "loss": "logistic", "trials": 16, "grid": grid})
    assert ds.eout.item() == pytest.approx(np.log(30.5 / 0.5))


class WeightedGap:
    name, version = "gap", "1"

    def score(self, y, prediction, sample_weight=None):
        return np.average((y - prediction) ** 2, weights=sample_weight)


def test_a_classifier_and_a_metric_of_predictions_on_a_weighted_table(saved):
    rng = np.random.default_rng(0)
    x, weight = rng.normal(size=90), rng.uniform(0.5, 2, 90)
    y = np.where(rng.random(90) < expit(x), "yes", "no")
    logistic = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-10)
    own = Estimator("own", make_pipeline(StandardScaler(), logistic))
    path = saved(pd.DataFrame({"x": x, "w": weight, "y": y}))
    spec = data_spec(path, 16, {"weight": "w"}, regularizer=["ridge", own], lam=1)
    ds = in_memory(spec | {"metrics": ["brier", "auc", WeightedGap()]})
    assert_agree(ds, ["eout", "brier", "auc"], 1e-6)
    np.testing.assert_allclose(ds.gap, ds.brier, rtol=1e-12)


class Line:
    """y = slope·x + noise, with only a test set and its noiseless values."""

    name, version, axes = "line", "1", ("spread",)

    def draw(self, rng, spread):
        x = rng.normal(size=(210, 1))
        target = (1 + spread * rng.normal()) * x[:, 0]
        y = target + rng.normal(size=210)
        return sweep.Trial(x[:10], y[:10], Z_test=x[10:], y_test=y[10:], target_test=target[10:])


def test_bias_and_variance_from_a_test_set_and_its_noiseless_values(run):
    grid = {"regularizer": MEAN, "spread": 0}
    spec = {"problem": Line(), "trials": 512, "metrics": ["bias2", "variance"], "grid": grid}
    ds = in_memory(spec).squeeze()
    # The mean of ten y is 0 on average, where the target's mean square is 1, and y's is 2.
    for name, expected in ("bias2", 1.0), ("variance", 2 / 10):
        assert abs(ds[name] - expected) < 4 * ds[f"{name}_se"] < 0.15
    line = Estimator("line", Ridge(0.1, fit_intercept=False))
    with pytest.raises(InputError, match="draws another target each time"):
        run(spec | {"grid": {"regularizer": line, "spread": 100}})


def test_a_metric_of_weights_is_nan_where_there_are_none():
    class Largest:
        name, version = "largest", "1"

        def __call__(self, trial, w):
            return abs(w).max(axis=1)

    metrics = {"metrics": ["nonzeros", Largest()]}
    ds = in_memory(gaussian(16, regularizer=["ridge", MEAN], lam=1) | metrics).squeeze()
    np.testing.assert_array_equal(ds.nonzeros, [10, np.nan])
    assert ds.largest.isnull().values.tolist() == [False, True]
    assert not ds.failed.any()
    with pytest.raises(InputError, match="'nonzeros' needs weights, and regularizer 'mean' has"):
        in_memory(gaussian(16, regularizer=MEAN) | metrics)
