"""Whole sweeps against theory, the published figure and brute force."""

import numpy as np
import pytest
import xarray as xr
from numpy.polynomial import legendre
from scipy import stats

import sweep
from tests.support import assert_agree, assert_same_bits, small

# From plain sampling with direct solves, coordinate descent or enumeration: a cell and its spec's
# other tables; then Eout, Ein, Ω and d_eff; then the standard errors of those.
# fmt: off
BRUTE_FORCE = [
    (("ridge", 15, 30, 15, 0.5, 0.1), {},
     (0.918017, 0.273249, 10.0704, 12.6688), (0.00045, 0.00021, 0.009, 0.0021)),
    (("ridge", 15, 30, 100, 0.25, 2), {},
     (0.745907, 0.383777, 2.10243, 6.99805), (0.00025, 0.00026, 0.0021, 0.0013)),
    (("ridge", 10, 8, 5, 0.1, 0.5), {},
     (0.344383, 0.0521341, 1.52752, 4.25023), (0.00045, 6.9e-05, 0.0024, 0.0012)),
    (("ridge", 2, 60, 20, 1, 0), {},
     (1.47044, 1.31147, 1.45837, 3), (0.0004, 0.00066, 0.0027, 3.1e-21)),
    (("lasso", 15, 30, 15, 0.5, 1), {},
     (0.819861, 0.336969, 5.66985, 9.55279), (0.00037, 0.00022, 0.0039, 0.0038)),
    (("lasso", 15, 30, 100, 0, 2), {},
     (0.503562, 0.246657, 2.79643, 6.36942), (0.00027, 0.00016, 0.0027, 0.0039)),
    (("lasso", 12, 9, 6, 0.25, 0.5), {},
     (0.630867, 0.106579, 2.94356, 4.82857), (0.00067, 0.00014, 0.0028, 0.0028)),
    (("low_order", 15, 30, 15, 0.5, 0.01), {},
     (0.887959, 0.436194, 138.845, 7.2673), (0.00058, 0.00029, 0.19, 0.001)),
    (("symmetry", 5, 60, 6, 0.25, 3), {"target": {"parity": "even"}},
     (0.338866, 0.271046, 0.0732836, 5.1614), (0.00023, 0.00019, 0.0002, 0.00026)),
    (("elastic_net", 15, 30, 30, 0.25, 1), {},
     (0.593164, 0.246683, 4.38824, 8.83859), (0.00027, 0.00017, 0.0034, 0.0024)),
    (("l0", 5, 60, 5, 0.25, 1), {},
     (0.295816, 0.235599, 4.01251, 4.01251), (0.0001, 9.9e-05, 0.0025, 0.0025)),
    (("ridge", 8, 30, 10, 0.25, 0.1), {"model": {"basis": "monomial", "penalize_intercept": False}},
     (0.54982, 0.31892, 9.47378, 4.88287), (0.00054, 0.00025, 0.016, 0.00052)),
    (("ridge", 15, 30, 15, 0.25, 4), {"model": {"basis": "orthonormal"}},
     (0.514505, 0.154973, 0.738244, 11.416), (0.00037, 0.00011, 0.001, 0.0019)),
    (("lasso", 15, 30, 15, 0.25, 2), {"target": {"density": 0.2}},
     (0.358506, 0.239286, 2.51889, 4.68611), (0.00027, 0.00013, 0.0041, 0.0039)),
]
# fmt: on


@pytest.mark.parametrize(("cell", "tables", "means", "errors"), BRUTE_FORCE)
@pytest.mark.slow
def test_against_brute_force(run, cell, tables, means, errors):
    grid = dict(zip(("regularizer", "degree", "n", "qf", "sigma2", "lam"), cell, strict=True))
    cubes = [run(small(4096, seed, tables, **grid)) for seed in range(10)]
    ours = np.array(
        [[ds[name].item() for name in ("eout", "ein", "omega", "d_eff")] for ds in cubes]
    )
    combined = np.hypot(errors, ours.std(axis=0, ddof=1) / np.sqrt(len(ours)))
    assert (abs(ours.mean(axis=0) - means) <= np.maximum(5 * combined, 1e-6)).all()


@pytest.mark.parametrize(
    ("sigma2", "qf", "lam", "eout"),
    [
        (0, 15, 0, 0),
        (0.25, 15, 0.59, 0.439),
        (0.5, 15, 1.18, 0.749),
        (0, 30, 0.55, 0.271),
        (0, 100, 1.10, 0.452),
    ],
)
def test_the_published_figure(lecture, sigma2, qf, lam, eout):
    """Learning From Data, Figure 4.7, read to about ±0.05 in λ and ±0.005 in Eout."""
    best = lecture.sel(regularizer="ridge", sigma2=sigma2, qf=qf).sweep.optimal_lambda()
    assert best.lam_opt.item() == pytest.approx(lam, abs=0.05)
    assert best.eout.item() == pytest.approx(eout, abs=0.005)
    assert best.reliable.item()
    assert not best.at_edge.item()


def test_ridge_is_the_bayes_estimator_at_every_n(run):
    lam = {"start": 0.01, "stop": 10, "num": 25, "log": True}
    ds = run(
        small(regularizer="ridge", degree=15, qf=15, n=[5, 16, 30, 300], sigma2=[0.1, 1], lam=lam)
    )
    best = ds.sweep.optimal_lambda()
    bayes = best.sigma2 * sum(1 / (2 * q + 1) for q in range(16))
    assert (abs(best.lam_opt / bayes - 1) < 2e-3).all()
    assert ((best.lam_low < bayes) & (bayes < best.lam_high)).all()


def test_infinite_means_are_marked(run):
    free = {"regularizers": {"free_line": {"kind": "lasso", "weights": [0, 0, 1, 1, 1, 1]}}}
    names = ["ridge", "lasso", "l0", "symmetry", "free_line"]
    ds = run(small(16, 0, free, regularizer=names, degree=5, n=list(range(1, 14)), lam=[0, 1]))
    largest_n = xr.DataArray(
        [[11, 0], [11, 0], [11, 11], [11, 8], [11, 3]], dims=("regularizer", "lam")
    )
    expected = (ds.sigma2 > 0) & (ds.n >= 2) & (ds.n <= largest_n)
    assert (np.isposinf(ds.eout) == expected).all()
    assert (np.isposinf(ds.eout_batch) == expected).all()
    assert (ds.eout_se.isnull() == expected).all()
    assert not (ds.reliable & expected).any()
    assert (ds.eout >= ds.sigma2).all()


def test_error_bars_and_the_reliable_flag_follow_from_the_batches(lecture):
    ds = lecture.load().where(np.isfinite(lecture.eout))
    skewness = ds.eout.copy(data=stats.skew(ds.eout_batch.values, axis=-1))
    plain = ds.where((abs(skewness) < 1) & (ds.eout_se < 0.01 * ds.eout))
    assert plain.eout.notnull().mean() > 0.5
    np.testing.assert_allclose(plain.eout_se, plain.eout_batch.std("batch", ddof=1) / 4, rtol=1e-9)
    assert not (lecture.reliable & (ds.eout_se > 0.05 * ds.eout) & (ds.eout_se > 1e-12)).any()
    assert lecture.reliable.sel(lam=slice(0.1, None)).all()
    assert not lecture.reliable.sel(lam=0, qf=100).any()


@pytest.mark.slow
def test_a_cell_is_the_same_in_any_grid(run):
    names = ["ridge", "symmetry", "low_order", "lasso", "elastic_net", "l0"]
    wide = run(
        small(256, regularizer=names, degree=[3, 6], n=[5, 40], qf=[2, 6, 30], sigma2=[0, 0.2, 1])
    )
    for qf, sigma2, lam in (6, 0.2, [0.3]), (2, 0, [0, 10]), (30, 1, [0, 1]):
        narrow = run(
            small(256, regularizer=names[::-1], degree=6, n=40, qf=qf, sigma2=sigma2, lam=lam)
        )
        assert_agree(wide.sel(narrow.drop_dims("batch").coords), narrow)


@pytest.mark.slow
def test_the_bits_depend_on_the_seed_and_not_on_the_workers(run, tmp_path):
    spec = small(2**16)
    assert_same_bits(run(spec), sweep.run(spec, tmp_path / "alone.zarr", workers=1))
    assert (run(small(seed=1)).eout != run(small()).eout).sel(lam=1).all()


def test_symmetry_wins_on_even_targets_and_lasso_on_sparse_ones(run):
    lam = {"start": 0.03, "stop": 1000, "num": 19, "log": True}
    grid = {
        "regularizer": ["ridge", "symmetry", "lasso"],
        "degree": 6,
        "qf": 6,
        "n": 80,
        "sigma2": 0.5,
        "lam": lam,
    }
    usual, even, sparse = (
        run(small(4096, 0, {"target": t}, **grid)).sweep
        for t in ({}, {"parity": "even"}, {"density": 0.15})
    )
    assert usual.compare("ridge", "symmetry").winner.item() == "ridge"
    assert usual.compare("ridge", "lasso").winner.item() == "ridge"
    assert even.compare("ridge", "symmetry").winner.item() == "symmetry"
    assert sparse.compare("ridge", "lasso").winner.item() == "lasso"


@pytest.mark.parametrize("target", [{}, {"parity": "odd"}, {"parity": "even", "density": 0.3}])
def test_targets_have_unit_energy_of_which_deterministic_noise_is_a_part(run, target):
    ds = run(
        small(8192, 0, {"target": target}, degree=[2, 9], n=400, qf=7, sigma2=0, lam=[0, 1e12])
    )
    assert (abs(ds.eout - 1) <= 5 * ds.eout_se + 1e-6).sel(lam=1e12).all()
    noise = ds.sweep.deterministic_noise()
    assert noise.sel(degree=9) == 0
    np.testing.assert_allclose(ds.eout.sel(degree=2, lam=0), noise.sel(degree=2).item(), rtol=0.02)


@pytest.mark.parametrize("name", ["ridge", "lasso"])
def test_replayed_trials_are_the_fits_behind_the_mean(lecture, name):
    cell = {"regularizer": name, "qf": 30, "sigma2": 0.25, "lam": 1.0}
    trials, mean = lecture.sweep.replay(4096, **cell), lecture.sel(cell).squeeze()
    assert abs(trials.eout.mean() - mean.eout) < 4 * trials.eout.std() / 64
    assert abs(trials.ein.mean() - mean.ein) < 4 * trials.ein.std() / 64
    worst = trials.isel(trial=int(trials.eout.argmax("trial")))
    (w,) = sweep.solve(legendre.legvander(worst.x.values, 15), worst.y, 1.0, name)
    np.testing.assert_allclose(worst.weights, w, atol=1e-9)
    x, weight = legendre.leggauss(40)
    gap = legendre.legval(x, w) - legendre.legval(x, worst.target.values)
    assert worst.eout == pytest.approx(weight @ gap**2 / 2 + 0.25)
    xr.testing.assert_allclose(lecture.sel(cell).sweep.replay(3), trials.isel(trial=slice(3)))


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["regularizers", "overfit"])
def test_every_mean_of_the_other_presets_is_reliable(run, preset):
    assert run(preset).reliable.all()
