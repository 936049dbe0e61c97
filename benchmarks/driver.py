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
from sweep.engine.tiles import OpenTile

from .common import TEXTBOOK, report, summation, timed_run, typical, work


def driver_seconds(written, client):
    """Processor time in this process for each task, with tasks as short as they can be.

    Each result is followed by a commit of its tile's sums, as it is when tasks are long.
    """
    submit, commit = driver.Dispatcher.submit, OpenTile.commit
    with (
        patch.object(backlog, "task_seconds", lambda *_: 1e-9),
        patch.object(driver, "COMMIT_SECONDS", 0),
        patch.object(OpenTile, "commit", lambda tile, writer, _=False: commit(tile, writer, False)),
        patch.object(driver.Dispatcher, "submit", autospec=True, side_effect=submit) as counter,
    ):
        start = time.process_time()
        timed_run(written, client)
        return time.process_time() - start, counter.call_count


def main():
    one_tile = TEXTBOOK | {"degree": 10, "n": 60, "qf": list(range(46, 61))}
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
        few, many = ({"trials": trials, "grid": one_tile} for trials in (2**12, 2**16))
        driver_seconds(few, client)
        (fixed, first), (seconds, tasks) = (driver_seconds(each, client) for each in (few, many))
        per_task = (seconds - fixed) / (tasks - first)
        eight = {"trials": 16, "grid": one_tile | {"n": range(60, 69)}}
        per_tile = (
            driver_seconds(eight, client)[0] - driver_seconds(few | {"trials": 16}, client)[0]
        ) / 8
    trials = summation(few)
    tile_seconds = typical(lambda: trials.sum(range(4096)), repeats=3) * 2**22 / 4096
    report("driver's time a task of the full grid, with its checkpoint", f"{per_task * 1e3:.1f} ms")
    report("driver's time to finish and store a tile", f"{per_tile * 1e3:.0f} ms")
    report("a worker's time for that tile at 2^22 trials", f"{tile_seconds:.0f} s")
    # A task takes between half of the longest time and all of it.
    tasks = tile_seconds / (0.75 * backlog.LONGEST_ON_A_CLUSTER)
    workers = (1 - backlog.SHARE_FOR_SHOWING) * tile_seconds / (tasks * per_task + per_tile)
    report("projection: workers that one driver keeps busy", f"{workers:,.0f}")
