"""The textbook's full grid: time, memory and files, and what ten times the work does to them."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from .common import TEXTBOOK, report, timed

RUN = "import json, sys, sweep; sweep.run(json.loads(sys.argv[2]), sys.argv[1], progress=False)"
QUERY = "import sys, sweep; sweep.open(sys.argv[1]).sweep.optimal_lambda()"


def process(code, *arguments):
    """Seconds and peak gigabytes. A child's `ru_maxrss` would start at its parent's."""
    peak = "; print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    seconds, kilobytes = timed(
        subprocess.check_output, [sys.executable, "-c", code + peak, *arguments]
    )
    return seconds, int(kilobytes) * 1024 / 1e9


def main():
    tenfold_n = {"start": 20, "stop": 229, "step": 1}
    base = None
    for label, trials, grid in (
        ("8.6 million cells", 1024, TEXTBOOK),
        ("ten times the trials", 10240, TEXTBOOK),
        ("ten times the cells", 1024, TEXTBOOK | {"n": tenfold_n}),
    ):
        with TemporaryDirectory() as folder:
            cube = Path(folder, "cube.zarr")
            figures = (
                process(RUN, cube, json.dumps({"trials": trials, "grid": grid})),
                process(QUERY, cube),
            )
            files = [file.stat().st_size for file in cube.rglob("*") if file.is_file()]
        base = base or figures
        report(f"{label}: files", f"{len(files):,}, {sum(files) / 1e9:.2f} GB")
        for step, (seconds, peak), (first, first_peak) in zip(
            ("run", "optimal_lambda()"), figures, base, strict=True
        ):
            growth = f"({seconds / first:.1f}× the time, {peak / first_peak:.1f}× the memory)"
            report(f"  {step}", f"{seconds:.1f} s, {peak:.2f} GB {growth}")
