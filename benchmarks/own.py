"""A user's own problem: what the engine adds to a trial. And `sample()` of the overfit preset."""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

import sweep

from .common import laptop, report, timed, timed_run
from .scale import process

TRIALS = 32768
SAMPLE = """
import sys, sweep
eout = sweep.open(sys.argv[1]).sweep.sample(1000).eout
(eout.sel(degree=10) > eout.sel(degree=2)).mean("trial").compute()"""


class Linear:
    name, version, axes = "linear", "1", ("n",)
    truth = np.array([1.0, -1.0, 0.0, 0.0, 0.5])

    def draw(self, rng, n):
        Z = rng.normal(size=(n, 5))
        return sweep.Trial(Z, Z @ self.truth + rng.normal(size=n), truth=self.truth, sigma2=1.0)


def own_seconds():
    """The user's part of the work."""
    problem, rng = Linear(), np.random.default_rng(0)
    return timed(lambda: all(problem.draw(rng, 20) for _ in range(TRIALS)))[0]


def main():
    with laptop(1) as pool:
        for regularizer in "ridge", "lasso":
            grid = {"regularizer": regularizer, "n": 20, "lam": np.geomspace(0.01, 100, 20)}
            spec = {"problem": Linear(), "trials": TRIALS, "grid": grid}
            timed_run(spec | {"trials": 16}, pool.client)
            added = median(timed_run(spec, pool.client)[0] - own_seconds() for _ in range(3))
            report(
                f"{regularizer}, 20 × 5, 20 λ: added to draw()", f"{added / TRIALS * 1e6:.0f} µs"
            )
        report("draw() itself", f"{own_seconds() / TRIALS * 1e6:.0f} µs")
        with TemporaryDirectory() as folder:
            sweep.run(
                "overfit", cube := Path(folder, "cube"), pool.client, trials=16, progress=False
            )
            seconds, peak = process(SAMPLE, cube)
    report("sample(1000) of the overfit preset, whole process", f"{seconds:.1f} s, {peak:.2f} GB")
