"""What a task costs the driver, and so how many workers one driver could keep busy.

The driver shares a process with the scheduler, as it does under `--cluster`. The worker is another
process, behind TLS. Tasks are cut small, so that there are many to count.
"""

import time
from unittest.mock import patch

import dask
from distributed import Client, LocalCluster

from sweep import problems, spec
from sweep.engine import plan
from sweep.engine.pools import NO_ROUTES

from .common import TEXTBOOK, report, timed_run, typical, work


def shape(written):
    """A spec's tasks, the megabytes of one result, and the measured work of its longest block."""
    problem = problems.create(spec.load(written))
    planned = plan.Plan(problem, plan.manifest_for(problem), {})
    blocks = list(planned.blocks())
    block = sorted(blocks, key=lambda block: block.seconds)[len(blocks) // 2]
    size = sum(values.nbytes for values in problem.means(block.cells, 0, 1).values())
    return len(blocks), size / 1e6, lambda: problem.means(block.cells, block.start, block.stop)


def driver_seconds(written, client):
    """Processor time in this process for each task, and the megabytes of one."""
    with patch.object(plan, "LONGEST_SECONDS", 1e-9), patch.object(plan, "_own_tile_shape") as tile:
        tile.return_value = written.pop("tile")
        tasks, megabytes, _ = shape(written)
        start = time.process_time()
        timed_run(written, client)
        return (time.process_time() - start) / tasks, megabytes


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
        small, small_size = driver_seconds(work("ridge", 16 * 1000) | {"tile": [3, 3]}, client)
        large, large_size = driver_seconds(
            {"trials": 16 * 200, "grid": one_tile, "tile": [15, 41]}, client
        )
        slices = {"trials": 1024, "grid": TEXTBOOK | {"n": [60, 70, 80]}}
        start = time.process_time()
        timed_run(slices, client)
        committing = (time.process_time() - start) / shape(slices)[0]
    per_megabyte = (large - small) / (large_size - small_size)
    report("driver's time a task", f"{(small - per_megabyte * small_size) * 1e3:.1f} ms")
    report("driver's time a megabyte of results", f"{per_megabyte * 1e3:.1f} ms")
    report(
        "driver's time a task that is also committed, on the full grid",
        f"{committing * 1e3:.0f} ms",
    )
    for label, written, cost in (
        ("W with ridge, 2^28 trials", work("ridge", 2**28), small),
        ("W with lasso, 2^28 trials", work("lasso", 2**28), small),
        ("the full grid, 1,024 trials", {"trials": 1024, "grid": TEXTBOOK}, committing),
        ("the full grid, 2^22 trials", {"trials": 2**22, "grid": TEXTBOOK}, large),
    ):
        seconds = typical(shape(written)[2], repeats=3)
        report(
            f"projection: workers kept busy on {label}",
            f"{seconds / cost:.1f} ({seconds:.2f} s tasks)",
        )
