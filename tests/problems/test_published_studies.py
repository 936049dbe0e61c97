"""One tuned cell of each study's preset, against a loop that shares no code or draws with it."""

import tomllib

import numpy as np
import pytest

from sweep import spec
from tests.support import in_memory

pytestmark = pytest.mark.slow

BETA = np.array([3, 1.5, 0, 0, 2, 0, 0, 0])
SIGMA = 0.5 ** abs(np.subtract.outer(range(8), range(8)))


def one_curve(preset, regularizer, scenario, rule):
    written = tomllib.loads(spec.preset(preset))
    entries = [entry for entry in written["grid"]["scenario"] if entry["name"] == scenario]
    written["grid"] |= {"regularizer": regularizer, "scenario": entries}
    return in_memory(written | {"rules": rule}).squeeze()


def draw(rng, trials, n, sigma):
    z = rng.normal(size=(trials, n, 8)) @ np.linalg.cholesky(SIGMA).T
    return z, z @ BETA + sigma * rng.normal(size=(trials, n))


def descend(z, y, w, l1, l2, sweeps):
    """Coordinate descent on RSS + Σ l1(|w|)·|w| + l2·w², with w as (trial, column, setting)."""
    gram, pull = z.mT @ z, z.mT @ y[..., None]
    for j in list(range(8)) * sweeps:
        own = gram[:, j, j, None]
        left = pull[:, j] - (gram[:, j, None] @ w)[:, 0] + own * w[:, j]
        w[:, j] = np.sign(left) * np.maximum(abs(left) - l1(abs(w[:, j])) / 2, 0) / (own + l2)
    return w


def model_error(w):
    return np.vecdot((w - BETA) @ SIGMA, w - BETA)


def least(w, criterion):
    return w[np.arange(len(w)), :, criterion.argmin(axis=1)]


def assert_same_mean(ds, name, values):
    error = np.hypot(ds[f"{name}_se"].item(), values.std() / len(values) ** 0.5)
    assert abs(ds[name].item() - values.mean()) < 4 * error < 0.1 * values.mean()


def test_the_rescaled_elastic_net_on_a_validation_set():
    ds = one_curve("elastic-net-study", "rescaled_elastic_net", "example 1", "validation")
    rng, n, trials = np.random.default_rng(0), 20, 2000
    (z, y), (z_new, y_new) = draw(rng, trials, n, 3), draw(rng, trials, n, 3)
    l1, l2 = (np.outer(share, ds.lam).ravel() for share in (ds.l1_ratio, 1 - ds.l1_ratio))
    centre, scale = z.mean(axis=1, keepdims=True), z.std(axis=1, keepdims=True)
    w = descend((z - centre) / scale, y, np.zeros((trials, 8, len(l1))), lambda _: l1, l2, 40)
    w *= (1 + l2 / n) / scale.mT
    intercept = y.mean(axis=1)[:, None, None] - centre @ w
    criterion = ((z_new @ w + intercept - y_new[..., None]) ** 2).sum(axis=1)
    w, intercept = least(w, criterion), least(intercept, criterion)[:, 0]
    assert_same_mean(ds, "rule_excess_error", model_error(w) + intercept**2)
    assert_same_mean(ds, "rule_nonzeros", (w != 0).sum(axis=1))


def test_scad_by_generalized_cross_validation():
    ds = one_curve("scad-study", "scad", "n 60, sigma 1", "gcv")
    n, trials, a, lam = 60, 6000, 3.7, ds.lam.values
    z, y = draw(np.random.default_rng(0), trials, n, 1)

    def slope(size):
        return np.clip((a * lam - 2 * n * size) / (a - 1), 0, lam)

    lasso = descend(z, y, np.zeros((trials, 8, len(lam))), lambda _: lam, 0, 30)
    w = descend(z, y, lasso, slope, 0, 60)
    rss = ((z @ w - y[..., None]) ** 2).sum(axis=1)
    w = least(w, rss / (1 - (w != 0).sum(axis=1) / n) ** 2)
    least_squares = np.linalg.solve(z.mT @ z, z.mT @ y[..., None])[..., 0]
    assert_same_mean(ds, "rule_relative_error", model_error(w) / model_error(least_squares))
    assert_same_mean(ds, "rule_eout", model_error(w) + 1)
