"""Whole processes, with an empty cache of kernels and with a full one.

Each is set beside the checkout that the variable SWEEP_PEER names, if there is one. The warm preset
is also set beside a bare script of Dask and Zarr.
"""

import compileall
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp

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


def installed(checkout, folder):
    """A copy of the package as an installer leaves it: with bytecode, and with no kernels."""
    package = Path(mkdtemp(dir=folder), "sweep")
    shutil.copytree(Path(checkout, "sweep"), package, ignore=shutil.ignore_patterns("__pycache__"))
    compileall.compile_dir(package, quiet=1)
    return package.parent


def cold_and_warm(install, arguments, repeats):
    """The seconds of a command's first run, and of a typical later one."""
    with TemporaryDirectory() as cache:
        variables = {"PYTHONPATH": str(install), "NUMBA_CACHE_DIR": cache}
        cold, *warm = (process("-m", "sweep", *arguments, **variables) for _ in range(1 + repeats))
    return cold, median(warm)


def compare(label, ours, theirs=None):
    beside = f", against {theirs:.2f} s: {theirs / ours:.1f}×" if theirs else ""
    report(label, f"{ours:.2f} s{beside}")


def main():
    checkouts = filter(None, [Path(__file__).parents[1], os.environ.get("SWEEP_PEER")])
    with TemporaryDirectory() as folder:
        installs = [installed(checkout, folder) for checkout in checkouts]

        def timings(*arguments, repeats=3):
            return np.transpose([cold_and_warm(each, arguments, repeats) for each in installs])

        compare("sweep --help", *timings("--help")[1])
        cold, warm = timings("run", "optimal-lambda", "-o", "cube.zarr")
        compare("optimal-lambda, first run", *cold)
        compare("optimal-lambda, warm", *warm)
        bare = median(process("-c", BARE) for _ in range(3))
        compare("optimal-lambda, warm, beside the bare script", warm[0], bare)
        for name in "sparse", "regularizers":
            cold, warm = timings("run", name, "-o", "cube.zarr", "--trials", "32", repeats=1)
            compare(f"{name}, compiling", *(cold - warm))
