"""Designs of many points, which are made square before they are solved."""

import numpy as np
import pytest

import sweep
from sweep.kernels.compressing import MANY_POINTS, compress
from tests import oracles

N, P = 2 * MANY_POINTS, 7


def tall(apart, noise, seed=0):
    """Columns of very different units, which differ in direction by about `apart`."""
    rng = np.random.default_rng(seed)
    z = (rng.normal(size=(N, 1)) + apart * rng.normal(size=(N, P))) * np.geomspace(0.01, 100, P)
    w = rng.normal(size=P) / z.std(axis=0)
    return z, z @ w + noise * rng.normal(size=N)


@pytest.mark.parametrize("noise", [1, 1e-6])
@pytest.mark.parametrize("apart", [10, 0.011, 0.009, 1e-5])
def test_the_square_problem_has_the_same_fit_and_the_same_rss(apart, noise):
    z, y = tall(apart, noise)
    r, c, rest = compress(z.T[None], y[None, None])
    length = np.linalg.norm(z, axis=0)
    w, rss, *_ = np.linalg.lstsq(z / length, y)
    found = np.linalg.solve(r[0].T, c[0, 0]) * length
    assert np.linalg.norm(found - w) <= 1e-9 * np.linalg.norm(w)
    assert rest.item() == pytest.approx(rss.item(), rel=1e-8, abs=0)


def test_a_trials_route_does_not_depend_on_the_others():
    designs, ys = zip(tall(1, 1), tall(0, 1), strict=True)
    design, y = np.array(designs).mT.copy(), np.array(ys)[:, None]
    for trial in 0, 1:
        alone = compress(design[[trial]], y[[trial]])
        for part, together in zip(alone, compress(design, y), strict=True):
            np.testing.assert_array_equal(part[0], together[trial])


@pytest.mark.parametrize("apart", [1, 1e-3])
def test_stepwise_takes_the_steps_of_brute_force(apart):
    z, y = tall(apart, apart)
    found = sweep.solve(z, y, budget=range(P + 1), regularizer="stepwise")
    np.testing.assert_allclose(found, list(oracles.forward_steps(z, y)), rtol=1e-7)
