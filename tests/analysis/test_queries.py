"""Optima, comparisons, and whether their intervals hold the truth."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import example, given
from hypothesis import strategies as st

import sweep
from sweep.analysis import pieces
from tests.support import data_spec, in_memory, random_table, small

LAM = np.r_[0, np.geomspace(0.01, 100, 17)]
T_95 = 2.1314


def curve(eout, lam=LAM, noise=0.0):
    batches = np.asarray(eout, float)[:, None] + noise * np.random.default_rng(0).normal(
        size=(len(lam), 16)
    )
    return xr.Dataset(
        {"eout_batch": (("lam", "batch"), batches)}, {"lam": lam}
    ).sweep.optimal_lambda()


def valley(centre, lam=LAM):
    return 1 + 0.05 * np.log((lam + 1e-9) / centre) ** 2


@pytest.mark.slow
@pytest.mark.parametrize(("name", "truth_trials"), [("ridge", 2**16), ("lasso", 2**18)])
def test_intervals_cover_the_truth(name, truth_trials):
    """Over 200 seeds, a true rate of 95% falls below 90% about once in a thousand."""
    grid = {"regularizer": name, "degree": 15, "n": 30, "qf": [15, 50], "sigma2": [0.25]}
    lam = np.geomspace(0.05, 20, 14)
    dense = in_memory(
        small(truth_trials, 10**6, **grid, lam=np.union1d(lam, np.geomspace(0.4, 3, 60)))
    )
    truth, covered = dense.sweep.optimal_lambda(), []
    means = dense.eout_batch.mean("batch").sel(lam=lam)
    for seed in range(200):
        ds = in_memory(small(512, seed, **grid, lam=lam))
        best = ds.sweep.optimal_lambda()
        cells = (abs(ds.eout - means) <= T_95 * ds.eout_se).where(ds.reliable)
        inside = (best.lam_low <= truth.lam_opt) & (truth.lam_opt <= best.lam_high)
        near = abs(best.eout - truth.eout) <= T_95 * best.eout_se
        covered.append(
            [
                *inside.values.ravel(),
                *near.values.ravel(),
                cells.mean(),
                (best.lam_high / best.lam_low).max(),
            ]
        )
    *rates, width = np.mean(covered, axis=0)
    print(name, "coverage of λ, of Eout there, and of cells:", np.round(rates, 3))
    assert min(rates) >= 0.9
    assert width < 1.6


@given(st.integers(4, 40), st.floats(0.05, 2), st.floats(-3, -1.2), st.booleans(), st.booleans())
@example(12, 0.4375, -2.625, True, False)
@pytest.mark.slow
def test_the_interval_covers_grid_error_on_any_grid(count, sigma2, start, log, zero):
    """At qf = degree, ridge's optimum is known and has no Monte Carlo error."""
    lam = (np.geomspace if log else np.linspace)(10**start, 20, count)
    written = small(
        16, regularizer="ridge", degree=6, qf=6, n=20, sigma2=sigma2, lam=[*lam, *[0] * zero]
    )
    best = in_memory(written).sweep.optimal_lambda()
    assert best.lam_low <= sigma2 * sum(1 / (2 * q + 1) for q in range(7)) <= best.lam_high


def test_an_optimum_between_grid_points():
    best = curve(valley(0.7))
    assert best.lam_opt == pytest.approx(0.7, rel=1e-3)
    assert best.eout == pytest.approx(1, abs=1e-4)
    assert 0.68 < best.lam_low < 0.7 < best.lam_high < 0.72
    assert best.reliable
    assert not best.at_edge


def test_edges():
    high, low, zero = curve(valley(1e4)), curve(valley(1e-4)[1:], LAM[1:]), curve(1 + LAM)
    assert (high.lam_opt, high.lam_high, high.at_edge) == (100, np.inf, True)
    assert (low.lam_opt, low.lam_low, low.at_edge) == (0.01, 0, True)
    assert (zero.lam_opt, zero.lam_high, zero.at_edge) == (0, 0.01, False)


def test_infinite_cells_stay_out_of_the_interpolation():
    assert curve(np.r_[np.inf, valley(0.02)[1:]]).lam_opt == pytest.approx(0.02, rel=0.01)
    beside = curve(np.r_[np.inf, valley(0.001)[1:]])
    assert (beside.lam_opt, beside.lam_low, beside.at_edge) == (0.01, 0, True)


@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_a_curve_with_no_finite_cell_is_nan(value):
    best = curve(np.full(len(LAM), value))
    assert all(
        np.isnan(best[name]) for name in ("lam_opt", "lam_low", "lam_high", "eout", "eout_se")
    )
    assert not best.reliable
    assert not best.at_edge


def test_flat_curves_and_twin_minima_widen_the_interval():
    flat = curve(np.ones(len(LAM)), noise=0.01)
    assert flat.lam_low < 0.02 and flat.lam_high > 50
    twins = curve(np.minimum(valley(0.1), valley(10)), noise=0.01)
    assert twins.lam_low < 0.1 and twins.lam_high > 10


def test_an_unreliable_optimum_decides_nothing(run):
    ds = run(small(256, regularizer=["ridge", "symmetry"], degree=15, n=30, qf=15, sigma2=0.5))
    assert not ds.sweep.optimal_lambda().reliable.sel(regularizer="symmetry")
    found = ds.sweep.compare("ridge", "symmetry")
    assert (found.winner.item(), found.reliable.item()) == ("undecided", False)


def test_compare_is_paired_and_antisymmetric(lecture):
    found, best = lecture.sweep.compare("ridge", "lasso"), lecture.sweep.optimal_lambda()
    np.testing.assert_allclose(
        found.difference, -best.eout.diff("regularizer").squeeze("regularizer")
    )
    np.testing.assert_allclose(
        lecture.sweep.compare("LASSO", "ridge").difference, -found.difference
    )
    assert found.winner.values.ravel().tolist() == ["undecided", *["ridge"] * 8]
    assert (lecture.sweep.compare("ridge", "ridge").winner == "undecided").all()


@pytest.mark.slow
def test_the_error_of_a_difference_is_its_spread_over_seeds():
    grid = {
        "regularizer": ["elastic_net", "lasso"],
        "qf": 8,
        "sigma2": 0.5,
        "lam": np.geomspace(0.3, 10, 12),
    }
    found = [
        in_memory(small(256, seed, **grid)).sweep.compare("elastic_net", "lasso")
        for seed in range(60)
    ]
    spread = np.std([each.difference.item() for each in found], ddof=1)
    assert np.mean([each.difference_se.item() for each in found]) == pytest.approx(spread, rel=0.3)


def test_overfit_measure(run):
    ds = run(
        small(1024, regularizer="ridge", degree=[2, 10], n=[15, 120], qf=10, sigma2=[0, 4], lam=0)
    )
    found = ds.sweep.overfit_measure(10, 2).squeeze()
    paired = (ds.eout_batch.sel(degree=10) - ds.eout_batch.sel(degree=2)).sel(n=120).squeeze()
    np.testing.assert_allclose(found.difference.sel(n=120), paired.mean("batch"))
    np.testing.assert_allclose(found.difference_se.sel(n=120), paired.std("batch", ddof=1) / 4)
    assert found.difference.sel(n=120, sigma2=0) < 0 < found.difference.sel(n=120, sigma2=4)
    assert found.difference.sel(n=15, sigma2=4) == np.inf
    assert not found.reliable.sel(n=15, sigma2=4)


def test_queries_work_on_any_selection_in_any_pieces(lecture, lecture_path, monkeypatch):
    whole = lecture.sweep.optimal_lambda()
    monkeypatch.setattr(pieces, "_CELLS_AT_ONCE", 100)
    xr.testing.assert_allclose(xr.open_zarr(lecture_path).sweep.optimal_lambda(), whole)
    turned = lecture.isel(lam=slice(None, None, -1)).transpose("lam", "sigma2", ...)
    xr.testing.assert_allclose(turned.sweep.optimal_lambda().transpose(*whole.eout.dims), whole)
    for cell in (
        {"qf": [100, 15]},
        {"regularizer": "lasso", "degree": 15, "n": 30, "qf": 30, "sigma2": 0.5},
    ):
        xr.testing.assert_allclose(lecture.sel(cell).sweep.optimal_lambda(), whole.sel(cell))


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (lambda ds: ds.sel(lam=1).sweep.optimal_lambda(), "needs the lam axis"),
        (lambda ds: ds.isel(batch=slice(4)).sweep.optimal_lambda(), "all 16 batches"),
        (lambda ds: ds[["eout"]].sweep.optimal_lambda(), "eout_batch"),
        (lambda ds: ds.drop_vars("reliable").sweep.optimal_lambda(), "needs the cube's reliable"),
        (lambda ds: ds.sweep.compare("ridge", "l0"), "it has ridge, lasso"),
        (lambda ds: ds.sweep.overfit_measure(10, 2), "degree has no value 10"),
        (
            lambda ds: ds.sweep.replay(regularizer="ridge", qf=15),
            "choose one sigma2 of 0, 0.25, 0.5",
        ),
        (lambda ds: ds.sweep.replay(10**9, regularizer="ridge", qf=15, sigma2=0), "fewer trials"),
    ],
)
def test_bad_queries(lecture, query, cause):
    with pytest.raises(sweep.InputError, match=cause):
        query(lecture)


def test_a_tables_own_error_makes_no_edge_of_a_curve_that_climbs_there(tmp_path):
    table = random_table(40, 8).assign(y=lambda rows: np.arange(40) % 2)
    table.iloc[:, 0] += 4 * table.y
    table.loc[0, "y"] = 1  # A small λ is ever surer of the wrong class for this one row.
    table.to_csv(tmp_path / "table.csv", index=False)
    written = data_spec(
        tmp_path / "table.csv", regularizer="ridge", lam=np.geomspace(1e-4, 100, 25)
    )
    best = in_memory(written).sweep.optimal_lambda()
    assert best.lam_opt > 0.01 and best.lam_low < 1e-4 and not best.at_edge
