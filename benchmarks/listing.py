"""`sweep best` on a million curves: its memory, and how soon its first lines come."""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import sweep

from .common import report

BEST = """
import sys, sweep.cli
sweep.cli.invoke(sys.argv[1:])
print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0], file=sys.stderr)
"""
GRID = {
    "regularizer": "ridge",
    "degree": 3,
    "n": 30,
    "qf": {"start": 1, "stop": 1000, "step": 1},
    "sigma2": {"start": 0.001, "stop": 1, "step": 0.001},
    "lam": [0.1, 1, 10],
}


def main():
    with TemporaryDirectory() as folder:
        sweep.run({"trials": 16, "grid": GRID}, cube := Path(folder, "cube"), progress=False)
        line, start = (
            [sys.executable, "-c", BEST, "best", cube, "--format", "json"],
            time.perf_counter(),
        )
        with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
            child.stdout.readline()
            first = time.perf_counter() - start
            while child.stdout.read(2**20):
                pass
            peak = int(child.stderr.read().split()[-1]) * 1024 / 1e9
    share = first / (time.perf_counter() - start)
    report(
        "a million curves as JSON",
        f"{peak:.2f} GB; first line after {first:.1f} s, {share:.0%} of the time",
    )
