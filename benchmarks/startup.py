"""Whole processes: the preset against a bare Dask and Zarr script, and compile times."""

import os
import subprocess
import sys
from statistics import median
from tempfile import TemporaryDirectory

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


def main():
    preset = "-m", "sweep", "run", "optimal-lambda", "-o", "cube.zarr"
    process(*preset)
    ours, bare = map(
        median, zip(*((process(*preset), process("-c", BARE)) for _ in range(5)), strict=True)
    )
    report(
        "the optimal-lambda preset, and the bare script",
        f"{ours:.2f} s, {bare:.2f} s: {ours / bare:.2f}×",
    )
    report("sweep --help", f"{median(process('-m', 'sweep', '--help') for _ in range(3)):.2f} s")
    for name in "optimal-lambda", "regularizers", "overfit":
        command = *preset[:3], name, *preset[4:]
        with TemporaryDirectory() as cache:
            cold, warm = (process(*command, NUMBA_CACHE_DIR=cache) for _ in range(2))
        report(
            f"{name}: time, and compiling on the first run", f"{warm:.1f} s, +{cold - warm:.1f} s"
        )
