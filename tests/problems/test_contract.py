"""What every problem must do. A new built-in needs only an entry in `example`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sweep
from sweep import metrics, problems, regularizers, spec
from sweep.averaging import Summation
from sweep.metrics import classification
from sweep.trials import SumTree, aligned_blocks
from tests.support import (
    WorstWeight,
    assert_agree,
    data_spec,
    gaussian,
    in_memory,
    outliers,
    random_table,
    small,
)

NAMES = [*problems.built_in(), "a user's"]
LAM = [0.3, 1, 10]


@pytest.fixture(scope="module", params=NAMES)
def example(request, tmp_path_factory):
    """A small spec of the problem, with two labels on each axis that can have them."""
    random_table().to_csv(table := tmp_path_factory.mktemp("table") / "table.csv", index=False)
    examples = {
        "polynomial": small(degree=[2, 4], n=[20, 25], density=[0.5, 1], lam=LAM),
        "gaussian": gaussian(n=[20, 30], p=[4, 8], s=[1, 3], rho=[0, 0.5], snr=[1, 4], lam=LAM),
        "table": data_spec(table, degree=[1, 2], n=[30, 40], lam=LAM),
        "a user's": outliers(lam=LAM, metrics=[WorstWeight()]),
    }
    return examples[request.param]


def with_everything(written):
    """The spec with every regularizer and metric that has a meaning in its problem."""
    loaded = spec.load(written).prepared()
    has_orders = all(size.columns.orders is not None for size in loaded.problem.extreme_sizes())
    usable = [
        name for name, r in regularizers.built_in().items() if has_orders or not r.needs_orders
    ]
    known = loaded.problem.may_know_target
    of_regressions = (m for m in metrics.built_in().values() if m not in classification.METRIC)
    measured = [m.name for m in of_regressions if known or not m.needs_target]
    grid = written["grid"] | {"regularizer": usable}
    return written | {
        "grid": grid,
        "rules": ["cv2", "gcv"],
        "metrics": [*measured, *written.get("metrics", [])],
    }


def test_its_record_reads_back_and_its_axes_are_declared(example):
    loaded = spec.load(example).prepared()
    assert spec.from_record(loaded.record()).record() == loaded.record()
    assert list(loaded.problem.grid) == [*loaded.unshared_axes, *loaded.shared_axes]


@pytest.mark.slow
def test_a_cell_is_the_same_in_any_grid(example):
    written = with_everything(example)
    wide, loaded = in_memory(written), spec.load(written).prepared()
    assert np.isfinite(wide.eout).all()
    for end in 0, -1:
        labels = {axis: [each[end]] for axis, each in loaded.problem.grid.items()} | {"lam": LAM}
        narrow = in_memory(written | {"grid": written["grid"] | labels})
        assert_agree(wide.sel(labels).reindex_like(narrow), narrow)  # It may have fewer columns.


@settings(max_examples=4)
@given(st.lists(st.integers(0, 64), max_size=6))
@pytest.mark.slow
def test_any_cut_of_the_trials_gives_the_same_bits(example, cuts):
    loaded = spec.load(with_everything(example)).prepared()
    for name in loaded.regularizers:
        labels = {axis: loaded.grid[axis][-1] for axis in loaded.unshared_axes}
        summation = Summation(loaded, loaded.cells(labels | {"regularizer": name}))
        ends = sorted({0, 64, *(cut - cut % summation.shortest_block for cut in cuts)})
        tree = SumTree()
        for part in reversed([*map(range, ends, ends[1:])]):
            for block in aligned_blocks(part):
                tree.add(block, summation.sum(block))
        np.testing.assert_equal(tree.blocks, {range(64): summation.sum(range(64))})


def test_plain_trials_average_to_the_cube(example):
    """This holds each fast path and each importance sampler to drawing, fitting and scoring."""
    written = with_everything(example) | {"metrics": [], "rules": [], "trials": 128}
    ds, objects = in_memory(written), {"problem": example.get("problem")}
    objects = {} if isinstance(objects["problem"], str) else objects
    trials = ds.sweep.sample(128, **objects).compute()
    for name in "eout", "ein":
        error = np.hypot(trials[name].std("trial") / 64**0.5, ds.eout_se)
        gap = abs(trials[name].mean("trial") - ds[name])
        assert (gap <= 5 * error + 1e-9).where(ds.reliable, True).all()
    assert ds.reliable.mean() > 0.5


def test_a_users_metric_sees_the_trial_that_was_scored(example):
    class Rescored:
        name, version = "rescored", "1"

        def __call__(self, trial, w):
            np.testing.assert_allclose(w, sweep.solve(trial.Z, trial.y, LAM, "lasso"), atol=1e-8)
            if trial.truth is None:
                return ((w @ trial.Z_test.T - trial.y_test) ** 2).mean(axis=1)
            covariance = np.eye(w.shape[1]) if trial.covariance is None else trial.covariance
            return ((w - trial.truth) @ covariance * (w - trial.truth)).sum(axis=1) + trial.sigma2

    written = example | {"trials": 16, "metrics": [Rescored()]}
    written["grid"] = written["grid"] | {"regularizer": "lasso"}
    loaded = spec.load(written).prepared()
    if loaded.problem.name in ("polynomial", "table"):
        loaded = spec.load(written | {"model": {"penalize_intercept": True}}).prepared()
    ds = in_memory(loaded)
    unfittable = ds.sweep.deterministic_noise() if loaded.problem.deterministic_noise_axes() else 0
    np.testing.assert_allclose((ds.rescored + unfittable).transpose(*ds.eout.dims), ds.eout)
