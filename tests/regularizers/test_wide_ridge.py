"""Ridge where p is far above N."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from sklearn.linear_model import Ridge

import sweep
from sweep.observations import Observations
from sweep.regularizers import built_in
from sweep.solvers import quadratic
from sweep.solvers.normal_equations import by_normal_equations

from .test_contract import LAM, problems


def test_against_scikit_learn_at_two_thousand_columns():
    rng = np.random.default_rng(0)
    z, y = rng.normal(size=(50, 2000)) + rng.normal(size=(50, 1)), rng.normal(size=50)
    expected = [np.linalg.pinv(z) @ y, Ridge(7, fit_intercept=False, solver="svd").fit(z, y).coef_]
    np.testing.assert_allclose(sweep.solve(z, y, [0, 7]), expected, atol=1e-12)
    with_intercept = built_in()["ridge"].path(
        Observations.of(np.c_[np.ones(50), z], y), np.array([7.0]), np.r_[0, np.ones(2000)]
    )
    peer = Ridge(7, solver="svd").fit(z, y)
    np.testing.assert_allclose(
        with_intercept.weights[0], [peer.intercept_, *peer.coef_], atol=1e-12
    )


@pytest.mark.parametrize("free", [0, 1, 3])
@given(problems(most_columns=40))
def test_the_quicker_ways_agree_with_orthogonal_steps_on_hard_inputs(free, problem):
    z, y = problem
    is_free = np.arange(z.shape[1]) < free
    z = z / np.sqrt(np.where(is_free, 1, 1 + np.arange(z.shape[1]) % 3))
    expected = quadratic._by_reduction(z.T[None], y[None, None], LAM, is_free)
    is_sound, *normal = by_normal_equations(z.T[None], y[None, None], LAM, is_free)
    in_the_dual = quadratic._in_the_dual(z.T, y[None], LAM, is_free)
    for fits in filter(None, [is_sound.item() and normal, in_the_dual]):
        for found, wanted in zip(fits, expected, strict=True):
            np.testing.assert_allclose(found.ravel(), wanted.ravel(), rtol=1e-8, atol=1e-9)


def spectra(rng):
    peaks = np.exp(-(((np.linspace(0, 1, 400) - rng.random((12, 1))) / 0.1) ** 2))
    return rng.lognormal(size=(40, 12)) @ peaks + 1e-4 * rng.normal(size=(40, 400))


def condensed(rng):
    """It is nearly square, and ends in rows of zeros."""
    return np.r_[np.eye(297, 299) + 0.01 * rng.normal(size=(297, 299)), np.zeros((4, 299))]


@pytest.mark.parametrize("inputs", [spectra, condensed])
def test_the_dual_solves_these_by_itself_as_orthogonal_steps_do(inputs, monkeypatch):
    rng = np.random.default_rng(0)
    x = inputs(rng)
    z, y = np.c_[x.any(axis=1), x], rng.normal(size=len(x))
    penalty = np.r_[0, rng.uniform(1, 2, x.shape[1])]
    scale = 1 / np.sqrt(np.where(penalty, penalty, 1))
    w, rss, d_eff = quadratic._by_reduction((z * scale).T[None], y[None, None], LAM, penalty == 0)
    expected = w * scale, rss, (w * scale) ** 2 @ penalty, d_eff
    monkeypatch.delattr(quadratic, "_by_reduction")
    found = built_in()["ridge"].path(Observations.of(z, y), LAM, penalty)
    for part, wanted in zip(found, expected, strict=True):
        gap = np.linalg.norm((part - wanted[0, 0]).reshape(len(LAM), -1), axis=1)
        assert (gap <= 1e-9 * np.linalg.norm(wanted.reshape(len(LAM), -1), axis=1) + 1e-20).all()


@pytest.mark.parametrize("name", ["ridge", "stepwise"])
def test_nothing_has_the_size_of_p_squared(name):
    rng = np.random.default_rng(0)
    z, y = rng.normal(size=(10, 50_000)), rng.normal(size=10)
    sweep.solve(z[:, :300], y, 1, name)
    tracemalloc.start()
    sweep.solve(z, y, [0, 1], name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * z.nbytes
