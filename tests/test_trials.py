"""The random streams, and the exact expectation over targets and noise."""

import numpy as np
import pytest
from scipy import stats

from sweep import problems, spec
from sweep.kernels import sampling
from sweep.problems import Cells
from sweep.problems.streams import Stream, Trials

from . import oracles
from .support import small


def test_direction_numbers_are_those_of_scipy():
    table, engine = sampling.directions(), stats.qmc.Sobol(128, scramble=False)
    points = engine.random_base2(14)
    np.testing.assert_array_equal(table[:, :14].T / 2**30, points[2 ** np.arange(1, 15) - 1])


def test_a_batch_is_stratified_and_batches_differ():
    first, second = (
        Trials.rectangle(0, range(2), range(256)).uniforms(Stream.INPUTS, 64).reshape(2, 256, 64)
    )
    assert (np.arange(256) == np.sort((first * 256).astype(int), axis=0).T).all()
    assert len({*map(tuple, (first[:, :2] * 16).astype(int))}) == 256
    assert not np.isclose(first, second, atol=1e-9, rtol=0).any()


@pytest.mark.parametrize("n", [1, 2, 30, 100])
def test_every_trial_is_a_uniform_sample(n):
    """The k-th smallest of n uniform points follows Beta(k, n + 1 − k)."""
    x = np.concatenate(
        [Trials.rectangle(seed, range(16), range(5, 6)).inputs(n) for seed in range(200)]
    )
    ranked = (np.sort(x, axis=1) + 1) / 2
    for k in {1, (n + 1) // 2, n}:
        assert stats.kstest(ranked[:, k - 1], stats.beta(k, n + 1 - k).cdf).pvalue > 1e-4


def test_streams_are_independent_within_a_trial():
    draws = [Trials.rectangle(seed, range(16), range(3, 4)) for seed in range(500)]
    u = np.vstack(
        [np.hstack([trials.uniforms(stream, 70) for stream in Stream]) for trials in draws]
    )
    assert abs(np.corrcoef(u.T) - np.eye(u.shape[1])).max() < 6 / np.sqrt(len(u))


@pytest.mark.parametrize(
    ("name", "basis", "intercept", "n", "degree", "qf", "lam"),
    [
        ("ridge", "legendre", True, 30, 15, 40, 0.5),
        ("ridge", "legendre", True, 30, 15, 15, 1e-9),
        ("ridge", "legendre", True, 30, 15, 20, 0),
        ("ridge", "legendre", True, 4, 11, 6, 0),
        ("ridge", "legendre", False, 1, 3, 5, 1),
        ("ridge", "legendre", True, 90, 0, 3, 2),
        ("ridge", "orthonormal", False, 12, 8, 3, 0.1),
        ("ridge", "monomial", False, 30, 15, 20, 1e-6),
        ("symmetry", "legendre", True, 40, 9, 12, 3),
        ("symmetry", "monomial", True, 6, 7, 12, 0.1),
        ("low_order", "legendre", True, 60, 50, 50, 1e-9),
        ("low_order", "legendre", False, 20, 50, 30, 0.01),
    ],
)
def test_the_integral_over_targets_and_noise_against_mpmath(
    name, basis, intercept, n, degree, qf, lam
):
    model = {"model": {"basis": basis, "penalize_intercept": intercept}}
    checked = spec.load(small(tables=model, regularizer=name, degree=degree))
    cells = Cells(
        checked.penalties()[name],
        degree,
        n,
        {"qf": np.array([qf]), "sigma2": np.array([0, 0.3])},
        np.array([float(lam)]),
    )
    trial, sigma2 = Trials.dealt(0, range(1)), 0.3 if lam else 0.0
    distance, rss, omega, d_eff = (
        part.ravel()[-1 if lam else 0]
        for part in problems.create(checked)._integrated(cells, trial, 1)
    )
    penalty = oracles.PENALTIES[name](np.arange(degree + 1))[1] * np.r_[intercept, np.ones(degree)]
    exact = oracles.exact_expectations(trial.inputs(n)[0], degree, qf, sigma2, penalty, lam, basis)
    np.testing.assert_allclose(
        [distance + sigma2, rss / n, omega, d_eff], exact, rtol=1e-9, atol=1e-12
    )


def test_fewer_points_than_free_weights_interpolate_with_the_shortest_weights(run):
    ds = run(small(regularizer="symmetry", degree=11, n=3, sigma2=0, qf=4, lam=[0, 1]))
    np.testing.assert_allclose([ds.ein, ds.omega, ds.d_eff - 3], 0, atol=1e-12)
    trial = ds.sweep.replay(1, lam=1).isel(trial=0)
    even = np.polynomial.legendre.legvander(trial.x, 11)[:, ::2]
    np.testing.assert_allclose(trial.weights[::2], np.linalg.pinv(even) @ trial.y.values, atol=1e-9)
