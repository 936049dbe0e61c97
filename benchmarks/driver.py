"""What a task costs the driver, and so how many workers one driver could keep busy.

The driver shares a process with the scheduler, as it does under `--cluster`. The worker is another
process, behind TLS. Tasks are cut small, so that there are many to count.
"""

import time
from unittest.mock import patch

import dask
from distributed import Client, LocalCluster

from sweep.engine import backlog, driver
from sweep.engine.pools import NO_ROUTES

from .common import TEXTBOOK, report, timed_run, work


def driver_seconds(written, client):
    """Processor time in this process for each task, when tasks are as short as they can be."""
    submit = driver.Dispatcher.submit
    with (
        patch.object(backlog, "task_seconds", lambda *_: 1e-9),
        patch.object(driver.Dispatcher, "submit", autospec=True, side_effect=submit) as counter,
    ):
        start = time.process_time()
        timed_run(written, client)
        return (time.process_time() - start) / counter.call_count


def main():
    one_tile = TEXTBOOK | {"degree": 10, "n": 60, "qf": list(range(1, 16))}
    with (
        dask.config.set(NO_ROUTES),
        LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            host="127.0.0.1",
            protocol="tls://",
            security=True,
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster) as client,
    ):
        timed_run(work("ridge", 16), client)
        for label, written in (
            ("W with ridge", work("ridge", 2**18)),
            ("W with lasso", work("lasso", 512)),
            ("a tile of the full grid", {"trials": 2**17, "grid": one_tile}),
        ):
            cost = driver_seconds(written, client)
            workers = backlog.LONGEST_ON_A_CLUSTER / cost
            report(f"{label}: driver's time a task", f"{cost * 1e3:.1f} ms")
            report("  projection: workers kept busy", f"{workers:,.0f}")
