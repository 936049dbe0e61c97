"""The polynomial problem: its inputs, its targets, and its exact expectations."""

import numpy as np
import pytest
from scipy import stats

from sweep import spec
from sweep.averaging import Summation
from sweep.problems.polynomial import integration, streams
from sweep.trials import Trials
from tests import oracles
from tests.support import assert_agree, in_memory, small


@pytest.mark.parametrize("n", [1, 2, 30, 100])
def test_every_trial_is_a_uniform_sample(n):
    """The k-th smallest of n uniform points follows Beta(k, n + 1 − k)."""
    x = np.concatenate(
        [streams.plain_inputs(Trials(seed, range(80, 96)), n) for seed in range(200)]
    )
    ranked = (np.sort(x, axis=1) + 1) / 2
    for k in {1, (n + 1) // 2, n}:
        assert stats.kstest(ranked[:, k - 1], stats.beta(k, n + 1 - k).cdf).pvalue > 1e-4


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
@pytest.mark.slow
def test_the_integral_over_targets_and_noise_against_mpmath(
    monkeypatch, name, basis, intercept, n, degree, qf, lam
):
    (x,), sigma2 = streams.plain_inputs(Trials(0, range(1)), n), 0.3 if lam else 0.0
    monkeypatch.setattr(integration, "tilted_inputs", lambda *_: (np.tile(x, (16, 1)), np.ones(16)))
    model = {"model": {"basis": basis, "penalize_intercept": intercept}}
    labels = {"regularizer": name, "degree": degree, "n": n, "qf": qf, "sigma2": sigma2}
    checked = spec.load(small(tables=model, **labels))
    summation = Summation(checked, checked.curve(labels, {"lam": [float(lam)]}))
    sums = summation.expand(summation.sum(range(16)))
    by_batch, pooled = sums.by_batch, sums.pooled
    ours = [by_batch["eout"].sum(), *(pooled[each].item() for each in ("ein", "omega", "d_eff"))]
    penalty = oracles.PENALTIES[name](np.arange(degree + 1))[1] * np.r_[intercept, np.ones(degree)]
    exact = oracles.exact_expectations(x, degree, qf, sigma2, penalty, lam, basis)
    np.testing.assert_allclose(np.array(ours) / 16, exact, rtol=1e-9, atol=1e-12)


def test_fewer_points_than_free_weights_interpolate_with_the_shortest_weights(run):
    ds = run(small(regularizer="symmetry", degree=11, n=3, sigma2=0, qf=4, lam=[0, 1]))
    np.testing.assert_allclose([ds.ein, ds.omega, ds.d_eff - 3], 0, atol=1e-12)
    trial = ds.sweep.replay(1, lam=1).isel(trial=0)
    even = np.polynomial.legendre.legvander(trial.x, 11)[:, ::2]
    np.testing.assert_allclose(trial.weights[::2], np.linalg.pinv(even) @ trial.y.values, atol=1e-9)


def test_density_as_an_axis_gives_the_cells_of_separate_cubes():
    ds = in_memory(small(density=[0.2, 1]))
    assert ds.eout.dims == ("regularizer", "degree", "n", "qf", "density", "sigma2", "lam")
    for density in 0.2, 1:
        alone = in_memory(small(tables={"target": {"density": density}}))
        assert_agree(ds.sel(density=density), alone)


def test_l1_ratio_as_an_axis_gives_the_cells_of_variants(run, computed):
    variants = {"regularizers": {"mostly_l2": {"kind": "elastic_net", "l1_ratio": 0.2}}}
    names = ["elastic_net", "mostly_l2", "lasso"]
    ds = run(small(tables=variants, regularizer=names, l1_ratio=[0.2, 1]))
    assert ds.eout.dims[-2:] == ("l1_ratio", "lam")
    assert computed["lasso", 20] == list(range(64))
    for name, l1_ratio in ("mostly_l2", 0.2), ("lasso", 1):
        for anywhere in 0.2, 1:
            swept = ds.sel(regularizer="elastic_net", l1_ratio=l1_ratio)
            assert_agree(ds.sel(regularizer=name, l1_ratio=anywhere), swept)


def fixed(trials, target, **grid):
    written = small(trials, tables={"target": target}, **grid)
    del written["grid"]["qf"]
    return written


def test_a_fixed_target_against_quadrature(run):
    """With two points and no noise, Eout is a double integral of a smooth function."""
    ds = run(
        fixed(4096, {"function": np.exp}, regularizer="ridge", degree=1, n=2, sigma2=0, lam=0.1)
    )
    nodes, weight = np.polynomial.legendre.leggauss(60)
    x = np.stack(np.meshgrid(nodes, nodes), axis=-1)
    z = np.stack([np.ones(x.shape), x], axis=-1)
    w = np.linalg.solve(z.mT @ z + 0.1 * np.eye(2), z.mT @ np.exp(x)[..., None])
    errors = (w[..., 0, :] + w[..., 1, :] * nodes - np.exp(nodes)) ** 2 @ weight / 2
    assert "qf" not in ds.dims
    assert abs(ds.eout.item() - weight @ errors @ weight / 4) < 4 * ds.eout_se.item() < 0.004
    linear = np.sinh(1) ** 2 + 3 / np.e**2
    assert ds.sweep.deterministic_noise().item() == pytest.approx(np.sinh(2) / 2 - linear)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.sin(np.pi * x),
        lambda x: 1 / (1 + 25 * x**2),
        abs,
        lambda x: 3,
        lambda x: np.exp(-1e4 * x**2),
    ],
)
def test_a_function_is_stored_as_its_series(function):
    series = spec.load(fixed(16, {"function": function})).record()["target"]["coefficients"]
    x = np.linspace(-1, 1, 1000)
    assert np.mean((np.polynomial.legendre.legval(x, series) - function(x)) ** 2) < 1e-9


def test_the_preset_holds_the_series_of_the_sine():
    sine = spec.load(fixed(16, {"function": lambda x: np.sin(np.pi * x)})).record()["target"]
    preset = spec.load("bias-variance").record()["target"]["coefficients"]
    assert not any(sine["coefficients"][::2])
    np.testing.assert_allclose(preset, sine["coefficients"][: len(preset)], atol=1e-10)
