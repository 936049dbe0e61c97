"""Whole processes, with an empty cache of kernels and with a full one.

Each is set beside the checkout that the variable SWEEP_PEER names, if there is one. The warm preset
is also set beside a bare script of Dask and Zarr.
"""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from .common import report, timed

BARE = """
import dask, numpy, zarr
from distributed import Client, LocalCluster
dask.config.set({"distributed.scheduler.http.routes": [], "distributed.worker.http.routes": []})
with LocalCluster(
    n_workers=1, processes=False, host="127.0.0.1", protocol="tls://", security=True,
    dashboard_address="127.0.0.1:0", worker_dashboard_address="127.0.0.1:0",
    scheduler_kwargs={"dashboard": False},
) as cluster, Client(cluster):
    zarr.create_array("bare.zarr", data=numpy.zeros(100))
"""


def process(*arguments, **variables):
    with TemporaryDirectory() as folder:
        options = {"cwd": folder, "env": os.environ | variables, "capture_output": True}
        return timed(lambda: subprocess.run([sys.executable, *arguments], check=True, **options))[0]


def cold_and_warm(checkout, *arguments):
    """The seconds of a command's first run, and of a typical later one."""
    with TemporaryDirectory() as cache:
        variables = {"PYTHONPATH": str(checkout), "NUMBA_CACHE_DIR": cache}
        cold, *warm = (process("-m", "sweep", *arguments, **variables) for _ in range(4))
    return cold, median(warm)


def compare(label, ours, theirs=None):
    beside = f", against {theirs:.2f} s: {theirs / ours:.1f}×" if theirs else ""
    report(label, f"{ours:.2f} s{beside}")


def main():
    checkouts = [Path(__file__).parents[1]]
    if peer := os.environ.get("SWEEP_PEER"):
        checkouts.append(Path(peer).resolve())

    def timings(*arguments):
        return np.transpose([cold_and_warm(checkout, *arguments) for checkout in checkouts])

    compare("sweep --help", *timings("--help")[1])
    cold, warm = timings("run", "optimal-lambda", "-o", "cube.zarr")
    compare("optimal-lambda, first run", *cold)
    compare("optimal-lambda, warm", *warm)
    bare = median(process("-c", BARE) for _ in range(3))
    compare("optimal-lambda, warm, beside the bare script", warm[0], bare)
    for name in "sparse", "regularizers", "overfit", "classification":
        having = [each for each in checkouts if (each / f"sweep/spec/presets/{name}.toml").exists()]
        few_trials = "run", name, "-o", "cube.zarr", "--trials", "32"
        cold, warm = np.transpose([cold_and_warm(checkout, *few_trials) for checkout in having])
        compare(f"{name}, compiling", *(cold - warm))
    with TemporaryDirectory() as folder:
        table, rows = Path(folder, "table.csv"), np.random.default_rng(0).normal(size=(200, 6))
        np.savetxt(table, rows.cumsum(axis=1), delimiter=",", header="a,b,c,d,e,y", comments="")
        cold, warm = timings("fit", str(table), "--y", "y")
    compare("sweep fit at 200 × 5, first run", *cold)
    compare("sweep fit at 200 × 5, warm", *warm)
