"""The mean of the survivors never beats a mean over all trials."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pytest

import sweep
from sweep.cli.summary import summary
from tests.support import Shrink, gaussian, in_memory


class Quitter(Shrink):
    """Ridge that gives up on any poor fit at λ under `below`, so that its survivors look good."""

    def __init__(self, name, below, bar):
        self.name, self.below, self.bar = name, below, bar

    def path(self, Z, y, lam):
        if lam.min() < self.below and np.linalg.cond(Z) > self.bar:
            raise sweep.FitFailed("ill-conditioned")
        return super().path(Z, y, lam)


@pytest.fixture(scope="module")
def ds():
    methods = [Quitter("low", 20, 5), Quitter("often", 1e9, 5), Quitter("always", 1e9, 0)]
    grid = {"regularizer": ["ridge", *methods], "n": 16, "p": 8, "lam": [0.3, 1, 3, 10, 30, 100]}
    return in_memory(gaussian(256, 0, {"rules": ["cv2"]}, **grid))


def test_the_optimum_is_among_the_cells_that_fail_least(ds):
    low = ds.sel(regularizer="low").squeeze()
    assert low.failed.sel(lam=low.eout.idxmin("lam")) > 0
    optima = ds.sweep.optimal_lambda().squeeze()
    assert optima.lam_opt.sel(regularizer="low") == 30
    assert optima.at_edge.sel(regularizer="low")
    assert optima.eout.sel(regularizer="often").notnull()
    assert not optima.reliable.sel(regularizer="often")
    assert optima.eout.sel(regularizer="always").isnull()


def test_a_setting_with_failures_neither_wins_nor_contends(ds):
    optima = ds.sweep.optimal_lambda().squeeze()
    assert optima.eout.idxmin("regularizer") == "often"
    best = ds.sweep.best("regularizer").squeeze()
    assert best.best_regularizer == "ridge"
    assert not best.contender.sel(regularizer=["often", "always"]).any()
    assert ds.sweep.compare("ridge", "often").winner.item() == "undecided"
    assert ds.sweep.best("regularizer", rule="cv2").best_regularizer.item() in ("ridge", "low")


def test_the_reasons_and_the_summary_say_that_trials_failed(ds):
    notes = ["regularizer 'often' failed: ill-conditioned", "a logistic fit failed: separation"]
    told = ds.assign_attrs(notes=json.dumps(notes))
    why = told.sweep.why_unreliable()
    np.testing.assert_array_equal(why.why.astype(str).str.contains("failed"), ds.failed > 0)
    assert "ill-conditioned" in why.why.sel(regularizer="often", lam=1).item()
    assert why.why.sel(regularizer="low", lam=1).item().endswith(f"({notes[1]})")
    assert "failed" in why.rule_why.sel(regularizer="always").item()
    assert "Trials failed in 16 of 24 cells (up to 100%" in summary(ds, "cube.zarr", None)


def test_the_share_that_failed_can_be_drawn(ds):
    low = ds.sel(regularizer="low")
    drawn = [line.get_ydata() for line in np.ravel(low.sweep.plot.curves("failed"))[0].lines]
    assert any(np.array_equal(each, low.failed.squeeze()) for each in drawn)
    ds.sweep.plot.curves("rule_failed", x="regularizer")
    ds.sweep.plot.surface("failed", x="lam", y="regularizer")
    plt.close("all")
