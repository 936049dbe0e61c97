"""What a run does with estimators: their specs, failures, warnings, seeds and changes."""

import json
import sys
import threading
import warnings

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.tree import ExtraTreeRegressor
from threadpoolctl import threadpool_info

import sweep
from sweep import Estimator, InputError, RunError, notes
from sweep import spec as specs
from sweep.engine import vetting
from sweep.schema import any_labels, value_of_label
from tests.support import data_spec, in_memory, shops

KNN = Estimator("knn", KNeighborsRegressor(), {"k": "n_neighbors"})
KNN_TABLE = {"estimator": "sklearn.neighbors.KNeighborsRegressor", "tune": {"k": "n_neighbors"}}


@pytest.fixture(autouse=True)
def few_probes(monkeypatch):
    monkeypatch.setattr(vetting, "SECONDS_FOR_MORE", 0.01)


def spec(regularizer, trials=16, **grid):
    grid = {"regularizer": regularizer, "n": 64, "qf": 3, "sigma2": 0.25} | grid
    return {"trials": trials, "grid": grid}


class Mean(RegressorMixin, BaseEstimator):
    """Predicts the mean, and misbehaves as it is told."""

    library_shift = 0.0

    def __init__(self, habit="none", random_state=None, n_jobs=None):
        self.habit, self.random_state, self.n_jobs = habit, random_state, n_jobs

    def fit(self, X, y):
        assert not hasattr(self, "mean_")
        assert self.n_jobs == 1
        if self.habit == "warns":
            warnings.warn("it did not converge", stacklevel=1)
        if self.habit == "breaks":
            raise KeyError("a bug")
        if self.habit == "counts threads":
            assert {e["num_threads"] for e in threadpool_info() if e["user_api"] == "openmp"} == {1}
        self.mean_, self.rows_ = y.mean() + Mean.library_shift, len(y)
        if self.habit == "scribbles":
            X[:], y[:] = np.nan, np.nan
        return self

    def predict(self, X):
        assert np.isfinite(X).all()
        if self.habit == "NaN on new rows" and len(X) != self.rows_:
            return np.full(len(X), np.nan)
        return np.full(len(X), self.random_state if self.habit == "shows its seed" else self.mean_)


MEAN = Estimator("mean", Mean(n_jobs=-1), {"habit": "habit"})


def test_a_setting_that_cannot_be_fitted_fails_with_its_reason(run, capsys):
    ds = run(spec(KNN, k=[3, 65]) | {"rules": ["validation"]}, progress=True).squeeze()
    assert ds.failed.values.tolist() == [0, 1]
    assert ds.rule_eout.item() == pytest.approx(ds.eout.sel(k=3).item())
    assert capsys.readouterr().err.count("'knn' failed: Expected n_neighbors <= n_samples_fit") == 1


def test_nan_never_wins_and_warnings_are_counted(run, saved, capsys):
    habits = ["NaN on new rows", "scribbles", "none", "warns"]
    written = data_spec(saved(shops()), regularizer=MEAN, trials=16, habit=habits)
    ds = run(written, progress=True).squeeze()
    assert "lam" not in ds.coords
    assert ds.failed.values.tolist() == [1, 0, 0, 0]
    assert len(set(ds.eout.values[1:])) == 1
    assert ds.sweep.best("habit").best_habit.item() != habits[0]
    said = capsys.readouterr().err
    assert said.count("'mean' warned: UserWarning: it did not converge (16 times)") == 1
    assert "predict() gave NaN" in said


def test_only_the_estimators_own_thread_has_its_warnings_taken():
    other = threading.Thread(target=warnings.warn, args=("elsewhere",))
    expected = pytest.warns(UserWarning, match="elsewhere")
    with expected as shown, notes.collected() as noted, notes.warnings_noted("it"):
        other.start()
        other.join()
        warnings.warn("here", stacklevel=1)
    assert (len(shown), noted) == (1, {"it: UserWarning: here": 1})


def test_a_bug_stops_the_run_and_can_be_seen_again(run):
    written = spec(MEAN, habit=["none", "breaks"])
    with pytest.raises(
        RunError, match=r"'mean': fit\(\) raised KeyError.*test_running.py.*run_trial"
    ):
        run(written)
    sweep.run_trial(written, 0, {"habit": "none"})
    with pytest.raises(KeyError, match="a bug"):
        sweep.run_trial(written, 0, {})


def test_each_trial_has_its_own_seed_and_one_thread(run):
    ds = run(spec(MEAN, habit=["shows its seed", "counts threads"]))
    errors = ds.sweep.sample(8, regularizer=MEAN, habit="shows its seed").ein.values
    assert len(np.unique(np.round(errors**0.5, -3))) == 8


def test_one_predict_serves_eout_metrics_and_rules(monkeypatch):
    calls, predict = [], Mean.predict
    monkeypatch.setattr(Mean, "predict", lambda self, X: calls.append(len(X)) or predict(self, X))
    in_memory(spec(MEAN, habit="none") | {"metrics": ["bias2"], "rules": ["cv2"]})
    own_rows, folds, fresh_of_two_data_sets = [64], [32, 32], [512, 512]
    assert sorted(calls) == sorted(16 * (own_rows + folds + fresh_of_two_data_sets))


def test_a_random_estimator_resumes_and_grows_to_the_same_bits(run, path):
    pipeline = make_pipeline(FunctionTransformer(), ExtraTreeRegressor())
    tree = Estimator("tree", pipeline, {"depth": "extratreeregressor__max_depth"})
    run(spec(tree, depth=[None]), path)
    grown = run(spec(tree, depth=[2, None]), path)
    xr.testing.assert_equal(grown, run(spec(tree, depth=[2, None])))
    topped_up, at_once = (run(spec(tree, 32, depth=[2, None]), each) for each in (path, None))
    xr.testing.assert_allclose(topped_up, at_once, rtol=1e-12)


def test_a_changed_option_or_library_is_refused(run, path, monkeypatch):
    ds = run(spec(Estimator("mean", Mean())), path)
    run(spec(Estimator("mean", Mean(n_jobs=2))), path)
    changed = Estimator("mean", Mean(random_state=1))
    with pytest.raises(InputError, match="random_state=1"):
        run(spec(changed, 32), path)
    with pytest.raises(InputError, match="random_state=1"):
        ds.sweep.sample(2, regularizer=changed)
    monkeypatch.setattr(Mean, "library_shift", 0.01)
    with pytest.raises(InputError, match="'mean' has changed since it filled"):
        run(spec(Estimator("mean", Mean()), 32), path)


def test_a_table_in_the_spec_is_the_same_estimator_as_the_object():
    named = specs.load(spec("knn", k=3) | {"regularizers": {"knn": KNN_TABLE}})
    assert named.record() == specs.load(spec(KNN, k=3)).record()


def test_a_cube_imports_nothing_that_it_names(run, tmp_path, monkeypatch):
    (tmp_path / "far_away.py").write_text(
        "from sklearn.linear_model import Ridge\nclass Own(Ridge): pass"
    )
    monkeypatch.syspath_prepend(tmp_path)
    table = {"estimator": "far_away.Own", "tune": {"a": "alpha"}}
    ds = run(spec("own", a=[1, 100]) | {"regularizers": {"own": table}})
    monkeypatch.delitem(sys.modules, "far_away")
    record = json.loads(ds.attrs["spec"]) | {"regularizers": {"own": table}}
    for each in ds, ds.assign_attrs(spec=json.dumps(record)):
        assert each.sweep.best("a").best_a.item() == 1
        with pytest.raises(InputError, match="a cube stores no code"):
            each.sweep.sample(2)
    ds.sweep.report(tmp_path / "page.html")
    assert "far_away" not in sys.modules


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Estimator("a", Ridge(), {"a": "alpah"}), "did you mean 'alpha'"),
        (lambda: Estimator("a", Ridge(), {"alpha": [1, 2]}), "the values go in the grid"),
        (lambda: Estimator("a", Ridge(), {"a": "alpha", "b": "alpha"}), "two axes tune 'alpha'"),
        (lambda: Estimator("a", Ridge), "not the class itself"),
        (lambda: Estimator("a", "Ridge"), "has no get_params"),
        (lambda: spec(Ridge()), "as sweep.Estimator"),
        (lambda: spec(KNN), "grid.k is missing"),
        (lambda: spec(KNN, k=3, kk=1), "unknown key 'kk'"),
        (lambda: spec(KNN, k=[Ridge()]), "is not a number, text, None"),
        (lambda: spec(Estimator("ridge", Ridge())), "a built-in's name"),
        (lambda: spec(Estimator("a", Ridge(), {"degree": "alpha"})), "along 'degree', which is"),
        (lambda: spec(Estimator("a", LogisticRegression())), "is a classifier, and the spec's"),
        (lambda: spec(KNN, k=3) | {"rules": ["gcv"]}, "regularizer 'knn' has none"),
        (lambda: spec(KNN, k=3) | {"rules": ["cv5_1se"]}, "known to get simpler"),
    ],
)
def test_what_cannot_work_is_refused_at_once(make, message):
    with pytest.raises(InputError, match=message):
        specs.load(make())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimator": "Ridge"}, "give a class with its module"),
        ({"estimator": "sklearn.svm.SVRR"}, "did you mean 'SVR'"),
        ({"estimator": "math.sqrt"}, "is not the class of an estimator"),
        ({"estimator": "not_installed.Model"}, "cannot import not_installed"),
        ({"options": {"wieghts": "distance"}}, "options: .*'wieghts'"),
        ({"option": {}}, "regularizers.knn: unknown key 'option'"),
    ],
)
def test_a_wrong_table_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        specs.load(spec("knn", k=3) | {"regularizers": {"knn": KNN_TABLE | change}})


@pytest.mark.parametrize(
    ("estimator", "data", "message"),
    [
        (KNeighborsRegressor(), {"weight": "price"}, "takes no sample_weight"),
        (SVC(), {"y": "urban"}, "has no predict_proba"),
        (LogisticRegression(), {"y": "urban", "offset": "price"}, "cannot take an offset"),
    ],
)
def test_what_a_table_needs_of_an_estimator(saved, estimator, data, message):
    written = data_spec(saved(shops()), data=data, regularizer=Estimator("own", estimator))
    with pytest.raises(InputError, match=message):
        specs.load(written).prepared()


def test_the_preset_says_that_it_needs_scikit_learn(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("sklearn.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(InputError, match="needs scikit-learn: pip install scikit-learn"):
        specs.load("flexibility")


def test_the_record_holds_no_address_and_no_data():
    def version(scale):
        step = FunctionTransformer(lambda x, by: x * by, kw_args={"by": np.full(2000, scale)})
        return Estimator("a", make_pipeline(step, RandomForestRegressor(n_jobs=4))).version

    assert version(1.25) == version(1.25) != version(1.5)
    assert "1.25" not in version(1.25)


NUMBERS = st.integers(-99, 99) | st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.none() | st.booleans() | NUMBERS | st.sampled_from(["l2", "a b"]) | st.tuples(NUMBERS)


@given(st.lists(VALUES, unique_by=str))
def test_labels_of_mixed_kinds_give_their_values_back(values):
    values = ["sqrt", *values]
    assert repr([*map(value_of_label, any_labels(values))]) == repr(values)


@pytest.mark.slow
def test_the_preset_trades_bias_for_variance(run):
    ds = run("flexibility", trials=64).squeeze()
    paths = {"ridge": ("lam", 1), "knn": ("k", 1), "tree": ("depth", -1)}
    for name, (axis, towards_simpler) in paths.items():
        others = {other: 0 for other, _ in paths.values() if other != axis}
        curve = ds.sel(regularizer=name).isel(others)
        flexible, simple = (curve.isel({axis: end}) for end in [0, -1][::towards_simpler])
        assert simple.bias2 > flexible.bias2
        assert simple.variance < flexible.variance
        assert 0 < curve.eout.argmin(axis) < curve.sizes[axis] - 1
        np.testing.assert_allclose(curve.bias2 + curve.variance + 0.1, curve.eout)
