"""The textbook's full grid on a bucket whose every request takes 30 ms more, beside a folder.

`MINIO` names the server's program. It and the proxy share this machine's cores with the run.
"""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import sweep
from tests import s3

from .common import TEXTBOOK, report, timed

DELAY_SECONDS = 0.03
SPEC = {"trials": 1024, "grid": TEXTBOOK}
CURVE = {"regularizer": "ridge", "degree": 10, "n": 50, "qf": 20, "sigma2": 1.0}


def whole_process(address):
    """The time of a run by the clock, and its own processor time."""
    script = f"import sweep; sweep.run({SPEC}, {str(address)!r}, progress=False)"
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds, _ = timed(subprocess.check_call, [sys.executable, "-c", script])
    return seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main():
    with (
        TemporaryDirectory() as folder,
        s3.minio(Path(folder, "server")) as port,
        s3.Proxy(port) as proxy,
    ):
        proxy.handle = lambda request: time.sleep(DELAY_SECONDS) or proxy.forward(request)
        os.environ.update(s3.variables(proxy.port))
        local, remote = Path(folder, "cube.zarr"), f"s3://{s3.BUCKET}/cube.zarr"

        def counted(function, *arguments):
            proxy.requests.clear()
            seconds, result = timed(function, *arguments)
            return f"{len(proxy.requests):,} requests, {seconds:.2g} s", result

        whole_process(Path(folder, "first.zarr"))  # compiles
        on_disk, on_bucket = whole_process(local), whole_process(remote)
        report("run: on a folder, on the bucket", f"{on_disk[0]:.1f} s, {on_bucket[0]:.1f} s")
        report("  by the clock (at most 1.5×)", f"{on_bucket[0] / on_disk[0]:.2f}×")
        report("  in the run's own processor time", f"{on_bucket[1] / on_disk[1]:.2f}×")
        report("  requests", f"{len(proxy.requests):,}")
        figures, ds = counted(sweep.open, remote)
        report("sweep.open", figures)
        report("eout of one curve", counted(ds.eout.sel(CURVE).load)[0])
        report("optimal_lambda() of one curve", counted(ds.sel(CURVE).sweep.optimal_lambda)[0])
        report("optimal_lambda() of all", counted(ds.sweep.optimal_lambda)[0])
        report("  on the folder", f"{timed(sweep.open(local).sweep.optimal_lambda)[0]:.2g} s")
