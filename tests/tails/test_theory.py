"""A rare event of bounded cost widens the error bar, and one of unbounded cost marks the cell."""

import numpy as np
import pytest
from scipy import stats

from sweep.tails import unseen_cost
from sweep.trials import T_95
from tests.problems.test_error_bars import assert_each_cell_covered
from tests.support import in_memory


def cells(trials, regularizer, **grid):
    usual = {"regularizer": regularizer, "degree": 2, "n": 30, "qf": 2}
    return {"trials": trials, "grid": usual | grid}


@pytest.mark.parametrize("trials", [64, 4096])
def test_an_interval_covers_any_event_that_a_run_often_misses(trials):
    chance = np.geomspace(1e-9, 1, 500)
    is_often_missed = stats.binom.pmf(0, trials, chance) > 0.051
    is_covered = chance <= T_95 * unseen_cost(1.0, chance, trials)
    assert is_covered[is_often_missed].all()
    assert not is_covered[chance > 3.1 / trials].any()


def test_a_selection_that_never_lost_a_small_weight_allows_for_it():
    """A weight w is lost if N·w²·E[L²] < λ. For a normal w, that costs this much on average."""
    lam, mean_squares = 1e-6, 1 / np.array([1, 3, 5])
    density_at_zero = stats.norm.pdf(0, scale=mean_squares.sum() ** -0.5)
    truth = 2 / 3 * density_at_zero * (lam / 30) ** 1.5 * (mean_squares**-0.5).sum()
    ds = in_memory(cells(256, "l0", sigma2=0, lam=lam))
    assert ds.eout < 1e-20
    assert truth < T_95 * ds.eout_se < 30 * truth
    assert not ds.reliable


@pytest.mark.slow
@pytest.mark.parametrize(("name", "lam"), [("lasso", [2e3, 3e3, 4e3]), ("l0", [1e5, 1.5e5, 2e5])])
def test_loud_noise_that_seldom_lets_a_column_in(name, lam):
    written = cells(256, name, sigma2=1e4, lam=lam)
    truth = in_memory(written | {"trials": 2**16, "seed": 10**6}).squeeze()
    assert (assert_each_cell_covered(written, truth.eout, 100, truth.eout_se) == 1).all()


def test_loud_noise_on_a_crowded_design_has_no_bound_on_its_cost():
    """With the margin alone, these cells' intervals hold the truth in under 85% of runs."""
    written = cells(256, "lasso", degree=10, n=4, qf=10, sigma2=1e4, lam=[620, 700, 1e4])
    ds = in_memory(written).squeeze()
    assert (ds.eout_se < 0.05 * ds.eout).all()
    assert ds.reliable.values.tolist() == [False, False, True]


def test_shrunk_orders_act_as_noise_on_free_ones_that_too_few_points_hold():
    """At N = 7 the mean is near 0.08, and the runs that look precise give 0.06 ± 0.002."""
    written = cells(4096, "symmetry", degree=5, n=[7, 20], qf=5, sigma2=0, lam=1e-4)
    for seed in range(8):
        ds = in_memory(written | {"seed": seed}).squeeze()
        assert not ds.reliable.sel(n=7)
    assert ds.reliable.sel(n=20)
