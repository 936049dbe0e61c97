"""A whole `sweep.fit` of a frame, against peers at their defaults, scaled to as many splits.

Times are CPU seconds. Ours include reading the frame, the refit and the assessment of its error.
The table of 500 levels is also fitted by any checkout that the variable SWEEP_PEER names.
"""

import os
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.linear_model import LassoCV
from sklearn.model_selection import ShuffleSplit

import sweep

from .classifiers import cpu_seconds
from .common import report
from .tables import tall, wide

TIMED_FIT = """
import sys, time, pandas, sweep
frame = pandas.read_parquet(sys.argv[1])
sweep.fit(frame[:60].drop(columns="kind"), "y")
start = time.process_time()
sweep.fit(frame, "y")
print(time.process_time() - start)
"""


def spectra(rows=165, wavelengths=1107):
    """Mixtures of 30 smooth peaks with little noise. y is the amount of three of them."""
    rng = np.random.default_rng(0)
    centres, widths = rng.uniform(0, 1, (30, 1)), rng.uniform(0.02, 0.15, (30, 1))
    peaks = np.exp(-0.5 * ((np.linspace(0, 1, wavelengths) - centres) / widths) ** 2)
    amounts = rng.lognormal(0, 0.4, (rows, 30))
    x = amounts @ peaks + 1e-3 * rng.standard_normal((rows, wavelengths))
    y = amounts[:, :3].sum(axis=1) + 0.05 * rng.standard_normal(rows)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def with_category(levels, rows=5000):
    rng = np.random.default_rng(0)
    x, level = rng.standard_normal((rows, 5)), rng.integers(levels, size=rows)
    y = x.sum(axis=1) + rng.standard_normal(levels)[level] + rng.standard_normal(rows)
    return pd.DataFrame(x).add_prefix("x").assign(y=y, kind=[f"level {each}" for each in level])


def timed_fit(frame, **options):
    """Its seconds, and how many splits it took."""
    seconds, model = cpu_seconds(partial(sweep.fit, frame, "y", **options))
    return seconds, model.search.spec.trials


def against_cv_glmnet(label, frame):
    numbers = np.c_[frame.y, pd.get_dummies(frame.drop(columns="y")).to_numpy(float)]
    with TemporaryDirectory() as folder:
        numbers.T.tofile(path := Path(folder, "table"))
        script = [os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_suffix(".R")]
        ridge, lasso = map(float, subprocess.check_output([*script, path, str(len(frame))]).split())
    for names, theirs in (["ridge", "lasso"], ridge + lasso), (["lasso"], lasso):
        ours, splits = timed_fit(frame, regularizer=names)
        report(
            f"{label}, {' and '.join(names)}, {splits} splits",
            f"{ours:.1f} s: {theirs * splits / ours:.1f}× the speed of cv.glmnet",
        )


def against_lasso_cv(label, frame):
    ours, splits = timed_fit(frame, regularizer="lasso")
    peer = LassoCV(cv=ShuffleSplit(32, test_size=0.2, random_state=0))
    theirs, _ = cpu_seconds(peer.fit, frame.drop(columns="y"), frame.y)
    report(
        f"{label}, lasso, {splits} splits",
        f"{ours:.1f} s: {theirs / 32 * splits / ours:.1f}× the speed of LassoCV",
    )


def against_checkout(label, frame, peer):
    with TemporaryDirectory() as folder:
        frame.to_parquet(path := Path(folder, "table.parquet"))
        command = [sys.executable, "-P", "-c", TIMED_FIT, path]
        ours, theirs = (
            float(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(checkout)}))
            for checkout in (Path(__file__).parents[1], peer)
        )
    report(label, f"{ours:.1f} s: {theirs / ours:.1f}× sooner than the peer's {theirs:.0f} s")


def main():
    warnings.simplefilter("ignore")
    for frame in spectra(20, 300), with_category(50, 200):  # These load the compiled loops.
        timed_fit(frame)
    against_lasso_cv("100,000 × 50", tall(100_000))
    against_cv_glmnet("100 × 50,000", wide(50_000))
    against_cv_glmnet("spectra, 165 × 1,107", spectra())
    for levels in 50, 500:
        against_cv_glmnet(f"5,000 rows with {levels} levels", with_category(levels))
    if peer := os.environ.get("SWEEP_PEER"):
        against_checkout("5,000 rows with 500 levels", with_category(500), peer)
