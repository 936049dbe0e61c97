"""A user's own regularizer."""

import threading

import numpy as np
import pytest

import sweep
from tests.support import Shrink, small


class Lasso(Shrink):
    """Keeps state between calls, as an estimator does."""

    def path(self, Z, y, lam):
        self.Z = Z
        w = sweep.solve(Z, y, lam, "lasso")
        assert self.Z is Z
        Z[:], y[:] = 0, 0
        return w

    def omega(self, w):
        return abs(w).sum()

    def d_eff(self, Z, y, lam):
        return np.count_nonzero(sweep.solve(Z, y, lam, "lasso"), axis=1)


@pytest.mark.parametrize("intercept", [True, False])
def test_it_sees_the_same_trials_as_a_built_in(run, intercept):
    model = {"model": {"penalize_intercept": intercept}}
    ds = run(small(128, 0, model, regularizer=["lasso", Lasso()], lam=[0.1, 1]))
    for name in "eout", "ein", "omega", "d_eff":
        np.testing.assert_allclose(*ds[name].values, rtol=1e-8)


def test_replay_needs_the_object_again(run):
    ds, newer = run(small(16, regularizer=Shrink(), qf=4, sigma2=0.5)), Shrink()
    assert ds.d_eff.isnull().all()
    ridge = run(small(16, regularizer="ridge", qf=4, sigma2=0.5))
    np.testing.assert_allclose(
        ds.sweep.replay(16, regularizer=Shrink()).weights, ridge.sweep.replay(16).weights, atol=1e-9
    )
    with pytest.raises(sweep.InputError, match="stores no code"):
        ds.sweep.replay()
    newer.version = 2
    with pytest.raises(sweep.InputError, match="version 1"):
        ds.sweep.replay(regularizer=newer)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            {"path": lambda self, Z, y, lam: 1 / 0},
            r"qf=4, sigma2=0: regularizer 'shrink': path\(\) raised ZeroDivisionError",
        ),
        ({"path": lambda self, Z, y, lam: np.zeros(5)}, r"gave shape \(5,\), not \(6, 5\)"),
        (
            {"path": lambda self, Z, y, lam: np.where(lam[:, None] == 3, np.nan, Z[0])},
            "NaN at lam=3",
        ),
        ({"omega": lambda self, w: np.nan}, r"omega\(\) returned NaN"),
    ],
)
def test_a_failure_names_the_cell_and_the_cause(run, change, cause):
    with pytest.raises(sweep.RunError, match=f"regularizer=shrink, degree=4, n=20, .*{cause}"):
        run(small(regularizer=type("Broken", (Shrink,), change)()))


def test_unusable_objects_are_refused_at_once(run):
    locked, usurper = Shrink(), Shrink()
    locked.lock, usurper.name = threading.Lock(), "ridge"
    for choice, cause in (
        (locked, "cannot be sent"),
        (usurper, "built-in's name"),
        (Shrink, "instance"),
        ([Shrink(), Lasso()], "two"),
    ):
        with pytest.raises(sweep.InputError, match=cause):
            run(small(regularizer=choice))
