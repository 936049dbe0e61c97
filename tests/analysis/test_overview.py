"""The sentences that a run and a page open with."""

import numpy as np

from sweep.analysis.overview import Overview
from tests.analysis.test_tuning import AIC_STUDY
from tests.support import gaussian, in_memory, small


def test_the_best_value_of_a_lone_methods_parameter_is_named():
    lam = np.geomspace(1, 300, 12)
    ds = in_memory(gaussian(regularizer="relaxed_lasso", gamma=[0, 0.5, 1], lam=lam))
    best = ds.sweep.optimal_lambda().eout.idxmin("gamma").item()
    (sentence,) = Overview(ds).sentences()
    assert sentence.startswith(f"The best is relaxed_lasso at gamma {best:g} with λ")


def test_a_range_of_optima_counts_those_that_it_leaves_out():
    grid = {"regularizer": "ridge", "n": 60, "qf": 4, "sigma2": [0.5, 50]}
    ds = in_memory(small(256, **grid, lam=np.geomspace(0.05, 10, 12)))
    assert ds.eout.idxmin("lam").values.ravel()[-1] == ds.lam[-1]
    assert Overview(ds).sentences()[0].endswith("That leaves out 1 at the grid's edge.")


def test_methods_are_first_compared_as_a_rule_tunes_them():
    ds = in_memory(AIC_STUDY)
    rule = ds.rule.values[0]
    winner = ds.rule_eout.sel(rule=rule).idxmin("regularizer").item()
    sentences = Overview(ds).sentences()
    assert sentences[0].startswith(f"The best is {winner} tuned by {rule},")
    assert sentences[2].startswith("As the oracle tunes them, the best is")
