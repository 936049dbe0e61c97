"""Estimators: what the engine adds to their fits, two cores against one, and GridSearchCV.

`python -m benchmarks.estimators PART...` runs some of overhead, cores, search and precision.
Every run is a whole `sweep.run`, which starts its own cluster and processes.
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib.externals.loky import get_reusable_executor
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import sweep

from .common import report

X, Y = make_friedman1(n_samples=500, noise=1.0, random_state=0)
DEPTHS = [2, 3, 4, 6, 8, 12]
TREE = sweep.Estimator("tree", DecisionTreeRegressor(), tune={"depth": "max_depth"})
FOREST = sweep.Estimator("forest", ExtraTreesRegressor(10), tune={"depth": "max_depth"})
NEIGHBOURS = sweep.Estimator("knn", KNeighborsRegressor(), tune={"k": "n_neighbors"})


class Time(NamedTuple):
    wall: float
    processor: float  # of this process and of those that it has waited for

    def __str__(self):
        return f"{self.wall:.1f} s ({self.processor:.1f} s of processor time)"

    def against(self, other):
        wall, processor = np.divide(self, other)
        return f"{wall:.2f}× ({processor:.2f}× in processor time)"


def clocked(function, *arguments):
    def now():
        return np.array([time.perf_counter(), sum(os.times()[:4])])

    start = now()
    result = function(*arguments)
    return Time(*(now() - start)), result


def swept(folder, estimators, splits, n=(400,), **options):
    """The time of a sweep of the table into a new cube, and that cube."""
    axes = {"depth": DEPTHS, "k": [2, 4, 8, 16]}
    tuned = {axis: axes[axis] for estimator in estimators for axis in estimator.tune}
    spec = {
        "trials": splits,
        "data": {"path": folder / "table.parquet", "y": "y"},
        "grid": {"regularizer": estimators, "n": list(n)} | tuned,
    }
    options |= {"overwrite": True, "progress": False}
    return clocked(lambda: sweep.run(spec, folder / "cube", **options).load())


def splits_of(folder, count):
    """The rows of each split, which are the same for every method."""
    spec = {"data": {"path": folder / "table.parquet", "y": "y"}}
    spec |= {"trials": 16, "grid": {"regularizer": "ridge", "lam": 1}}
    ds = sweep.run(spec, folder / "splits", overwrite=True, progress=False)
    trains = ds.sweep.replay(count, lam=1).train.values
    return [(train, np.setdiff1d(np.arange(len(Y)), train)) for train in trains]


def bare_loop(splits):
    """The fits of `TREE`, and its predictions of both sets of rows. Gives the time of one fit."""
    fitting = 0.0
    with threadpool_limits(1):
        for seed, (train, test) in enumerate(splits):
            x_train, y_train, x_test = X[train], Y[train], X[test]
            for depth in DEPTHS:
                start = time.process_time()
                tree = DecisionTreeRegressor(max_depth=depth, random_state=seed)
                tree.fit(x_train, y_train)
                fitting += time.process_time() - start
                tree.predict(x_train), tree.predict(x_test)
    return fitting / (len(splits) * len(DEPTHS))


def cloning(fits):
    """What a loop adds that is given an estimator, in place of making each one."""
    for seed in range(fits):
        clone(TREE.estimator).set_params(max_depth=2, random_state=seed)


def overhead(folder, count=2048):
    """Half of the bare loop comes before the run and half after, in case the machine drifts."""
    splits = splits_of(folder, count)
    before, fit = clocked(bare_loop, splits[::2])
    whole, _ = swept(folder, [TREE], count, workers=1)
    after, _ = clocked(bare_loop, splits[1::2])
    least, _ = swept(folder, [TREE], 16, workers=1)
    bare = before.processor + after.processor
    report(f"bare loop of trees, at {fit * 1e3:.1f} ms a fit", f"{bare:.1f} s of processor time")
    report("  a whole run against that", f"{whole.processor / bare:.3f}×")
    with_clones = bare + clocked(cloning, count * len(DEPTHS))[0].processor
    report("  against that loop with a clone for each fit", f"{whole.processor / with_clones:.3f}×")
    report("  a whole run of 16 splits", least)


def cores(folder, count=768):
    (one, first), (two, second) = (swept(folder, [FOREST], count, workers=n) for n in (1, 2))
    assert first.equals(second)
    report("small forests, which mostly hold the lock: one worker", one)
    report("  two workers", two)
    report("  one against two", one.against(two))


def search(folder, count=256):
    splits = splits_of(folder, count)
    ours, ds = swept(folder, [FOREST], count)
    peer = GridSearchCV(
        FOREST.estimator,
        {"max_depth": DEPTHS},
        scoring="neg_mean_squared_error",
        cv=splits,
        n_jobs=-1,
        refit=False,
    )

    def fit_and_stop():
        peer.fit(X, Y)
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)

    theirs, _ = clocked(fit_and_stop)
    gap = abs(float(ds.eout.min()) / -peer.best_score_ - 1)
    report(f"forests on {count} splits: sweep", ours)
    report("  GridSearchCV(n_jobs=-1)", theirs)
    report("  sweep is faster by", theirs.against(ours))
    report("  its forests have other seeds, and a least error that differs by", f"{gap:.1%}")


def precision(folder, wanted=0.04, n=(25, 100, 400)):
    """Learning curves. A fixed count is as sure if it is what the hardest curve needs."""
    stopping, stopped = swept(folder, [TREE, NEIGHBOURS], 2**12, n, precision=wanted)
    fewest, most = int(stopped.trials.min()), int(stopped.trials.max())
    fixed, whole = swept(folder, [TREE, NEIGHBOURS], most, n)
    verdicts = [ds.eout.min(["depth", "k"]).idxmin("regularizer") for ds in (stopped, whole)]
    assert verdicts[0].equals(verdicts[1])
    report(f"trees against neighbours at three n: {fewest} to {most} splits", stopping)
    report(f"  {most} splits of each", fixed)
    report("  the same verdicts come sooner by", fixed.against(stopping))


PARTS = overhead, cores, search, precision


def main(parts=PARTS):
    with TemporaryDirectory() as name:
        folder = Path(name)
        pd.DataFrame(X).add_prefix("x").assign(y=Y).to_parquet(folder / "table.parquet")
        swept(folder, [TREE], 16)  # Compiling and importing do not count.
        for part in parts:
            part(folder)


if __name__ == "__main__":
    main([globals()[name] for name in sys.argv[1:]] or PARTS)
