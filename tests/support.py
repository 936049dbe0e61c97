"""Specs, processes and comparisons that several test files share."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import xarray as xr

import sweep
from sweep import engine
from sweep import spec as specs
from sweep.cube import Store

ROOT = Path(__file__).parent.parent
TOOLS = Path(sys.executable).parent


def small(trials=64, seed=0, tables=None, **grid):
    usual = {
        "regularizer": ["ridge", "lasso"],
        "degree": 4,
        "n": 20,
        "qf": [4, 8],
        "sigma2": [0, 0.5],
    }
    grid = usual | {"lam": [0, 0.1, 0.3, 1, 3, 10]} | grid
    return {"trials": trials, "seed": seed, "grid": grid} | (tables or {})


def gaussian(trials=64, seed=0, tables=None, **grid):
    usual = {"regularizer": ["ridge", "lasso"], "n": 30, "p": 10, "lam": [0, 1, 10]}
    grid = usual | ({} if "sigma2" in grid else {"snr": 2}) | grid
    return {"problem": "gaussian", "trials": trials, "seed": seed, "grid": grid} | (tables or {})


def in_memory(written):
    """A cube without the cluster or the disk, for simulations over many seeds."""
    spec = written if isinstance(written, specs.Spec) else specs.load(written).prepared()
    return engine.in_memory(spec)


def random_table(rows=60, columns=4, seed=0):
    """Inputs of very different scales, and a response with a noise variance of 1."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) * np.geomspace(0.01, 100, columns) + 3
    signal = (x - 3) / x.std(axis=0) @ (0.7 ** np.arange(columns))
    return pd.DataFrame(x).add_prefix("x").assign(y=10 + signal + rng.normal(size=rows))


def shops(rows=80, seed=0):
    """A table with a number, a category and a boolean."""
    rng = np.random.default_rng(seed)
    price, urban = rng.uniform(1, 9, rows).round(2), rng.random(rows) < 0.4
    shelf = rng.choice(["bad", "good", "medium"], rows)
    y = 20 - price + 3 * (shelf == "good") - 2 * (shelf == "bad") + urban + rng.normal(size=rows)
    return pd.DataFrame({"price": price, "shelf": shelf, "urban": urban, "y": y})


def data_spec(path, trials=64, data=None, **grid):
    grid = {"regularizer": ["ridge", "lasso"], "lam": [0.1, 1, 3, 10, 30]} | grid
    return {"trials": trials, "grid": grid, "data": {"path": path, "y": "y"} | (data or {})}


def long_lasso(trials):
    """One curve whose trials take about a second for each 2^16."""
    return small(trials, regularizer="lasso", degree=15, n=30, qf=15, sigma2=0.5, lam=[0.01, 1, 2])


def write_spec(path, spec):
    lines = [f"{key} = {value}" for key, value in spec.items() if not isinstance(value, dict)]
    for name, table in spec.items():
        if isinstance(table, dict):
            lines += [
                f"[{name}]",
                *(f"{key} = {json.dumps(value)}" for key, value in table.items()),
            ]
    path.write_text("\n".join(lines))
    return path


@contextmanager
def process(program, *arguments, env=None, **options):
    """A child process that does not outlive the test."""
    variables = os.environ | {"PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}"} | (env or {})
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    with subprocess.Popen([program, *map(str, arguments)], env=variables, **streams) as child:
        try:
            yield child
        finally:
            child.kill()


def finish(program, *arguments, **options):
    with process(program, *arguments, **options) as child:
        out, err = child.communicate(timeout=240)
        return child.returncode, out, err


def eventually(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def wait_until_idle(client):
    # Messages arrive in order, so once this task is done, the worker knows which are cancelled.
    client.submit(int, pure=False).result(timeout=60)
    (worker,) = client.cluster.workers.values()
    eventually(lambda: not (any(client.processing().values()) or worker.state.executing), 60)


def whole(path):
    return Store.at(path).survey().whole


def trials_in(path):
    return int(sweep.open(path).trials.max()) if path.exists() else 0


def listening(pid):
    connections = psutil.Process(pid).net_connections()
    return {(c.laddr.ip, c.laddr.port) for c in connections if c.status == "LISTEN"}


def contents(folder):
    return {file: file.is_file() and file.read_bytes() for file in folder.rglob("*")}


def assert_same_bits(first, second):
    xr.testing.assert_equal(first.load(), second.load())


def assert_agree(first, second):
    """The promise for a cell that is computed in another grid, or by topping up."""
    assert second.reliable.any()
    for name in {*second.data_vars} - {"reliable", "rule_reliable", "trials"}:
        trusted = second.rule_reliable if name.startswith("rule_") else second.reliable
        a, b = (ds[name].where(trusted).values for ds in (first, second))
        np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-12, err_msg=name)


def assert_consistent(ds):
    """No cell is half written."""
    ds = ds.load()
    for name in "eout", "ein", "omega":
        assert (ds[name].isnull() == (ds.trials == 0)).all()
    np.testing.assert_allclose(ds.eout, ds.eout_batch.mean("batch", skipna=False), rtol=1e-14)


class Shrink:
    """Ridge, as a user would write it."""

    name, version = "shrink", "1"

    def path(self, Z, y, lam):
        return np.array(
            [np.linalg.solve(Z.T @ Z + each * np.eye(Z.shape[1]), Z.T @ y) for each in lam]
        )

    def omega(self, w):
        return w @ w


class Outliers:
    """A linear problem as a user would write it: a share of the noise is ten times as large."""

    name, version = "outliers", "1"
    axes = ("n", "share")
    truth = np.array([1.0, -1.0, 0.0, 0.0, 0.5])

    def draw(self, rng, n, share):
        Z = rng.normal(size=(n, 5))
        noise = rng.normal(size=n) * np.where(rng.random(n) < share, 10, 1)
        return sweep.Trial(Z, Z @ self.truth + noise, truth=self.truth, sigma2=1 + 99 * share)


class WorstWeight:
    name, version = "worst_weight", "1"

    def __call__(self, trial, w):
        return abs(w - trial.truth).max(axis=1)


def outliers(trials=64, problem=None, metrics=(), **grid):
    usual = {"regularizer": ["ridge", "lasso"], "n": [20, 40], "share": [0, 0.1]}
    grid = usual | {"lam": [0, 1, 3, 10, 30, 100]} | grid
    return {"problem": problem or Outliers(), "trials": trials, "metrics": metrics, "grid": grid}
