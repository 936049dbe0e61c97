"""Best subset and stepwise along their size."""

from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pytest

import sweep
from sweep.trials import T_95
from tests.support import Outliers, WorstWeight, gaussian, in_memory, outliers, small

BOTH = ["l0", "stepwise"]
SIZES = [0, 1, 2, 3, 4, 6, 9]


@pytest.fixture(scope="module")
def ds():
    tables = {"rules": ["bic", "cv5", "cv5_1se"], "metrics": ["nonzeros"]}
    grid = {"regularizer": [*BOTH, "lasso"], "p": 6, "s": 2, "rho": 0.6, "size": SIZES}
    return in_memory(gaussian(64, 0, tables, **grid))


def rss(z, y, columns):
    z = z[:, list(columns)]
    return np.sum((y - z @ np.linalg.lstsq(z, y)[0]) ** 2)


def test_each_size_is_what_a_search_by_hand_finds(ds):
    best, stepwise = (ds.sweep.replay(4, regularizer=name) for name in BOTH)
    for t, (z, y) in enumerate(zip(best.Z.values, best.y.values, strict=True)):
        taken = []
        for size in range(5):
            least = min(rss(z, y, each) for each in combinations(range(6), size))
            assert best.ein.sel(size=size)[t] * 30 == pytest.approx(least)
            assert stepwise.ein.sel(size=size)[t] * 30 == pytest.approx(rss(z, y, taken))
            taken.append(min({*range(6)} - {*taken}, key=lambda j: rss(z, y, [*taken, j])))
    assert (ds.nonzeros.sel(regularizer=BOTH) == np.minimum(ds["size"], 6)).all()


def test_size_takes_the_place_of_lam(ds):
    assert (ds.eout.sel(regularizer=BOTH).diff("lam") == 0).all()
    assert (ds.eout.sel(regularizer="lasso").diff("size") == 0).all()
    found = ds.sel(regularizer="l0").sweep.best("size")
    assert found.best_size.item() == 2
    assert found.lam_opt.isnull().all()
    assert "lam" not in in_memory(gaussian(16, regularizer=BOTH, size=[1, 2])).dims


def test_rules_choose_a_size_and_prefer_the_smaller(ds):
    trials = ds.sel(regularizer="l0", lam=0).sweep.sample(64).squeeze().compute()
    bic = 30 * np.log(trials.ein) + np.log(30) * trials.nonzeros
    assert (trials.rule_size.sel(rule="bic") == bic.idxmin("size")).all()
    gap = trials.rule_size.sel(rule="cv5") - trials.rule_size.sel(rule="cv5_1se")
    assert gap.min() == 0 < gap.max()
    assert trials.rule_size.max() <= 6  # Size 9 is the same fit.
    assert trials.rule_lam.isnull().all()


def test_a_problems_own_size_leaves_lam_alone():
    class Sized(Outliers):
        axes = ("size",)

        def draw(self, rng, size):
            return super().draw(rng, size, 0)

    grid = {"regularizer": "l0", "size": [20, 30], "lam": [0, 50]}
    ds = in_memory({"problem": Sized(), "trials": 16, "grid": grid})
    assert (ds.eout.diff("lam") != 0).all()


def test_a_users_problem_and_metric_follow_the_sizes():
    grid = {"regularizer": "stepwise", "size": [0, 3], "n": 40, "share": 0}
    ds = in_memory(outliers(16, metrics=[WorstWeight()], **grid)).squeeze()
    assert ds.worst_weight[0] == 1 > 2 * ds.worst_weight[1]


def test_a_subset_has_the_tails_of_least_squares_on_as_many_columns():
    grid = {"regularizer": "stepwise", "n": 12, "p": 40, "s": 2, "size": [0, 2, 8, 11, 12, 40]}
    wide = in_memory(gaussian(2048, **grid)).squeeze()
    assert np.isinf(wide.eout).values.tolist() == [False] * 3 + [True] * 3
    assert wide.reliable.values.tolist() == [True] * 2 + [False] * 4
    curve = in_memory(small(64, regularizer="l0", n=7, size=[0, 3, 4, 5], qf=4, sigma2=0.5))
    assert np.isinf(curve.eout).values.ravel().tolist() == [False, False, True, True]


@pytest.mark.slow
def test_figures_and_the_page_run_along_the_sizes(ds, tmp_path):
    subsets = ds.sel(regularizer=BOTH)
    assert "size" in np.ravel(subsets.sweep.plot.curves())[0].get_xlabel()
    ds.sweep.plot()
    subsets.sweep.plot.fits()
    plt.close("all")
    ds.sweep.report(tmp_path / "page.html")
    with pytest.raises(sweep.InputError, match="`best` chooses along size"):
        subsets.sweep.optimal_lambda()


@pytest.mark.slow
@pytest.mark.parametrize(
    "written",
    [
        lambda *run: gaussian(*run, regularizer=BOTH, n=14, p=10, s=2, snr=[2, 50], size=SIZES),
        lambda *run: small(*run, regularizer=BOTH, n=[15, 30], sigma2=[0.01, 1], size=SIZES[:5]),
    ],
)
def test_reliable_intervals_cover(written):
    truth = in_memory(written(2**15, 1000))
    runs = [in_memory(written(512, seed)) for seed in range(30)]
    error = (abs(ds.eout - truth.eout) / np.hypot(ds.eout_se, truth.eout_se) for ds in runs)
    held = np.concatenate([e.values[ds.reliable] < T_95 for e, ds in zip(error, runs, strict=True)])
    print(f"{held.mean():.1%} of {len(held)} intervals held")
    assert len(held) > 300
    assert held.mean() > 0.93
