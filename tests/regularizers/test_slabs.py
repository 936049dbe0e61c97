"""Long paths on large designs take bounded memory, and give the answers of whole ones."""

import tracemalloc

import numpy as np
import pytest

import sweep
from sweep.predictors import weights
from sweep.problems.table import splits
from sweep.solvers import leverages
from sweep.trials import cells
from tests.support import WorstWeight, data_spec, gaussian, in_memory, random_table, shops, small

PENALTIES = {
    "regularizer": ["ridge", "lasso", "elastic_net", "relaxed_lasso", "stepwise"],
    "l1_ratio": [0, 0.5],
    "gamma": [0, 0.5, 1],
    "lam": [0.3, 1, 2, 5, 10, 30, 100],
}
RULES = ["cv3_1se", "gcv", "validation"]
METRICS = ["variance", "f1", WorstWeight()]


def shrink_limits(monkeypatch, numbers):
    for module in cells, splits:
        monkeypatch.setattr(module, "MOST_WEIGHTS", numbers)
    for module in weights, leverages:
        monkeypatch.setattr(module, "MOST_RESIDUALS", numbers)


@pytest.mark.parametrize("problem", ["wide", "leave-one-out", "polynomial", "table"])
def test_slabs_change_no_answer(problem, saved, monkeypatch):
    asked = {"rules": RULES, "metrics": METRICS}
    written = {
        "wide": gaussian(16, 0, asked, n=5, p=70, s=2, snr=[1, 4], **PENALTIES),
        "leave-one-out": gaussian(16, 0, {"rules": "loo"}, regularizer="ridge", snr=[1, 4]),
        "polynomial": small(16, 0, asked, n=6, degree=2, qf=3, sigma2=1, **PENALTIES),
        "table": data_spec(saved(shops()), 16, n=20, **PENALTIES) | {"rules": RULES[1:]},
    }[problem]
    whole = in_memory(written)
    shrink_limits(monkeypatch, 20)
    cut = in_memory(written)
    for name, values in whole.data_vars.items():
        np.testing.assert_allclose(cut[name], values, rtol=1e-7, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("y", ["amount", "classes"])
def test_a_wide_tables_kept_predictions_score_as_its_weights_do(y, saved, monkeypatch):
    frame = random_table(30, 40)
    if y == "classes":
        frame["y"] = [*"abc"] * 10
    written = data_spec(saved(frame), 16, lam=[1, 3, 10, 30, 100]) | {"rules": ["cv3"]}
    whole = in_memory(written)
    monkeypatch.setattr(splits, "MOST_WEIGHTS", 150)
    for name, values in in_memory(written).data_vars.items():
        np.testing.assert_allclose(values, whole[name], rtol=1e-7, atol=1e-9, err_msg=name)


LAM = {"start": 0.1, "stop": 1e4, "num": 1000, "log": True}


@pytest.mark.parametrize(
    ("asked", "grid"),
    [
        ({"metrics": ["variance", "nonzeros"], "rules": "cv2"}, {"n": 6, "p": 2000}),
        ({"rules": "loo"}, {"n": 2000, "p": 2}),
        ({"rules": "validation"}, {"n": 2000, "p": 65}),
    ],
)
def test_memory_does_not_grow_as_lambda_times_columns_or_points(asked, grid, monkeypatch):
    """One number for each λ and each column, or each point, would take 16 MB."""
    shrink_limits(monkeypatch, 2**16)
    in_memory(gaussian(16, 0, asked, regularizer="ridge", **grid))  # It loads the kernels.
    tracemalloc.start()
    try:
        in_memory(gaussian(16, 0, asked, regularizer="ridge", lam=LAM, **grid))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 16e6


def test_a_replay_of_too_many_weights_is_refused_before_it_is_solved():
    ds = in_memory(gaussian(16, regularizer="lasso", n=5, p=50_000, s=1, lam=100))
    with pytest.raises(sweep.InputError, match="fewer values of lam"):
        ds.sweep.replay(1, lam=np.linspace(1, 2, 10_000))
