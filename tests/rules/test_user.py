"""Rules that skip values of λ."""

import numpy as np
import pytest

import sweep
from tests.support import gaussian, in_memory


def rule(call):
    return type("Mine", (), {"name": "mine", "version": "1", "__call__": call})()


@pytest.mark.parametrize("limit", [-np.inf, 2])
def test_skipping_every_lam_in_any_trial_stops_the_run(limit):
    skips = rule(lambda self, training, w: training.rss + (np.inf if training.y[0] > limit else 0))
    with pytest.raises(
        sweep.RunError, match=r"rule 'mine'.* at every λ, and so chose none, in trial"
    ):
        in_memory(gaussian(tables={"rules": [skips]}))


def test_a_rule_may_skip_the_whole_path_of_one_parameter():
    def only_dense(self, training, w):
        return training.rss + (0 if w.all() else np.inf)

    grid = {"regularizer": "elastic_net", "l1_ratio": [0, 1], "lam": [1e3, 1e4]}
    ds = in_memory(gaussian(16, tables={"rules": [rule(only_dense)]}, **grid))
    assert ds.rule_eout.item() == pytest.approx(ds.eout.sel(l1_ratio=0, lam=1e3).item())


def test_gcv_takes_the_largest_lam_where_every_fit_interpolates_and_says_so(run, capsys):
    grid = {"regularizer": "lasso", "n": 5, "p": 20, "lam": [1e-7, 1e-6]}
    ds = run(gaussian(16, tables={"rules": "gcv"}, **grid), progress=True)
    assert "rule 'gcv' took no λ above 0 but the largest in 1 of 1" in capsys.readouterr().err
    np.testing.assert_allclose(ds.d_eff, 5)
    assert ds.rule_lam.item() == pytest.approx(1e-6)
    run(gaussian(16, tables={"rules": "gcv"}), progress=True)
    assert "took no" not in capsys.readouterr().err
