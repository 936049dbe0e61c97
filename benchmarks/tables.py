"""A user's table: the same splits and λ, against scikit-learn's RidgeCV and LassoCV.

Set WINE_TABLE to the red wine table of Cortez et al. (2009) to measure on that too.
"""

import os
import shutil
import subprocess
import tracemalloc
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.model_selection import ShuffleSplit

import sweep
from sweep import spec as specs
from sweep import tables
from sweep.engine.pools import Borrowed

from .common import laptop, report, timed, timed_run, typical

LAM = np.geomspace(0.01, 1e4, 50)


def tall(rows):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, 50)) + rng.standard_normal((rows, 1))
    y = x[:, :10] @ rng.standard_normal(10) + 3 * rng.standard_normal(rows)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def wide(columns):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((100, columns))
    return pd.DataFrame(x).add_prefix("x").assign(y=x[:, :5].sum(axis=1) + rng.standard_normal(100))


def generated(folder, rows):
    tall(rows).to_parquet(path := Path(folder, f"{rows}.parquet"))
    return path


def written(path, y, regularizer, splits):
    return {
        "trials": splits,
        "grid": {"regularizer": regularizer, "lam": LAM},
        "data": {"path": path, "y": y, "split_copies": True},
    }


def timed_search(spec, client):
    """The time from a table in memory to a cube, on a laptop cluster that is already up."""
    prepared = specs.load(spec).prepared()
    with patch.object(Borrowed, "in_process", True):
        return timed_run(prepared, client)


def against_scikit_learn(label, path, y, splits, client):
    """The peers get the table standardized, and LassoCV keeps its loose tolerance."""
    table = tables.read(path, tables.Options(y=y))
    x, rows = (table.x - table.x.mean(axis=0)) / table.x.std(axis=0), np.arange(len(table.y))
    for name in "ridge", "lasso":
        timed_search(written(path, y, name, 16), client)
        ours, ds = timed_search(written(path, y, name, splits), client)
        folds = [
            (train, np.setdiff1d(rows, train))
            for train in ds.sweep.replay(splits, lam=1).train.values
        ]
        if name == "ridge":
            peer = RidgeCV(LAM, cv=folds, scoring="neg_mean_squared_error")
            theirs, error = timed(peer.fit, x, table.y)[0], -peer.best_score_
        else:
            peer = LassoCV(alphas=LAM / (2 * ds.n.item()), cv=folds, precompute=True)
            theirs, error = timed(peer.fit, x, table.y)[0], peer.mse_path_.mean(axis=1).min()
        gap = abs(float(ds.eout.min()) / error - 1)
        report(
            f"{label}, {splits} splits, {name}",
            f"{ours:.2f} s: {theirs / ours:.1f}× faster; least errors differ by {gap:.0e}",
        )


def against_glmnet(folder, client, splits=64):
    """The lasso on 100 × 5,000. glmnet gets the same splits and λ, at its own tolerance."""
    frame = wide(5000)
    frame.to_parquet(path := Path(folder, "wide.parquet"))
    x, y = frame.drop(columns="y"), frame.y
    spec = written(path, "y", "lasso", splits)
    spec["grid"]["lam"] = lam = np.geomspace(2, 200, 100)
    timed_search(spec | {"trials": 16}, client)
    ours, ds = timed_search(spec, client)
    arrays = np.c_[y, x], ds.sweep.replay(splits, lam=lam[0]).train.values + 1.0, lam
    for name, array in zip(("table", "train", "lam"), arrays, strict=True):
        np.savetxt(Path(folder, name), array)
    command = [os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_name("tables.R"), folder]
    theirs, of_cv_glmnet, error = map(float, subprocess.check_output(command).split())
    gap = abs(float(ds.eout.min()) / error - 1)
    report(
        f"100 × 5,000, {splits} splits, lasso, against glmnet",
        f"{ours:.2f} s: {theirs / ours:.1f}× faster; least errors differ by {gap:.0e}",
    )
    report("  against cv.glmnet, on as many folds", f"{of_cv_glmnet / ours:.1f}× faster")


def small_fit():
    """A whole `sweep.fit`, from a CSV file, beside the two searches of scikit-learn."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((400, 7))
    y = x.sum(axis=1) + rng.standard_normal(400)
    with TemporaryDirectory() as folder:
        pd.DataFrame(x).add_prefix("x").assign(y=y).to_csv(
            path := Path(folder, "t.csv"), index=False
        )
        ours = typical(lambda: sweep.fit(path, "y"))
    splits = ShuffleSplit(256, test_size=0.2, random_state=0)
    theirs, _ = timed(lambda: LassoCV(cv=splits).fit(x, y))
    report("sweep.fit on 400 × 7", f"{ours:.2f} s: {theirs / ours:.1f}× faster than LassoCV alone")


def main():
    warnings.simplefilter("ignore")
    small_fit()
    with laptop(1) as pool, TemporaryDirectory() as folder:
        against_glmnet(folder, pool.client)
        if wine := os.environ.get("WINE_TABLE"):
            wine = shutil.copy(wine, folder)  # A cube keeps no path to a table that is far away.
            against_scikit_learn("red wine", wine, "quality", 256, pool.client)
        paths = {rows: generated(folder, rows) for rows in (100_000, 1_000_000)}
        against_scikit_learn("100,000 × 50", paths[100_000], "y", 16, pool.client)
        small, large = (
            timed_search(written(path, "y", "lasso", 32), pool.client)[0] for path in paths.values()
        )
        report("ten times the rows", f"{large / small:.1f}× the time")
        pd.read_parquet(paths[100_000]).to_csv(
            text := Path(folder, "table.csv"), index=False, float_format="%.6g"
        )
        ours = typical(lambda: tables.read(text, tables.Options(y="y")))
        theirs = typical(lambda: pd.read_csv(text))
        report("reading 100,000 × 50 from CSV", f"{ours / theirs:.1f}× the time of pandas")
        for path in paths[100_000], text:
            tracemalloc.start()
            sweep.fit(path, "y")
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            report(
                f"peak allocation of sweep.fit on that {path.suffix}",
                f"{peak / (100_000 * 51 * 8):.1f} copies of the table",
            )
