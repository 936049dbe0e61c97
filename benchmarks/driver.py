"""How many workers one driver could keep busy on the textbook's full grid at 2²² trials.

The real driver fills the real cube, but its worker only pretends to compute, and soon answers with
sums of the right size. The work that those answers stand for, over the time that the driver needs
to take them, is the number of workers that it can serve.

The driver shares a process with the scheduler, as it does under `--cluster`. The worker is another
process, behind TLS. Tasks stand for as much work as on a large cluster. Their time is shortened,
and the wait between commits in proportion, so that a tile is committed as often as it would be.
"""

import random
import time
from unittest.mock import patch

import dask
from distributed import Client, LocalCluster

from sweep import spec as specs
from sweep.engine import backlog, driver, task
from sweep.engine.plan import groups, manifest_for
from sweep.engine.pools import NO_ROUTES
from sweep.trials import BATCHES, aligned_blocks

from .common import PRIVATE_CLUSTER, TEXTBOOK, report, timed_run, typical

FULL_GRID = {"trials": 2**22, "grid": TEXTBOOK}
THREADS = 128  # so that a result is always waiting
TIME_SCALE = 1 / 40
TIMED_TRIALS = 2048


def kind_of(region):
    """Groups of one kind differ only in N, and so have sums of one shape."""
    return region["degree"][0], region["qf"][0]


def measured_paces():
    """What a trial takes for each kind of group, at the middle N, and the kind of every group."""
    spec = specs.load(FULL_GRID).prepared()
    layout = manifest_for(spec).layout
    regions = [region for tile in layout.tiles() for region in groups(spec, layout, tile)]

    def seconds_a_trial(region):
        trials = task.Summation(spec, spec.cells_in(region))
        return typical(lambda: trials.sum(range(TIMED_TRIALS)), repeats=3) / TIMED_TRIALS

    middle = [region for region in regions if region["n"][0] == layout.sizes["n"] // 2]
    return {kind_of(each): seconds_a_trial(each) for each in middle}, [*map(kind_of, regions)]


def only_pretend(paces):
    """Make this worker give the sums of one round for any block of a group of that kind."""
    known = {}

    def pretend(spec, piece, must_stop):
        if (kind := kind_of(piece.region)) not in known:
            known[kind] = task.Summation(spec, spec.cells_in(piece.region)).sum(range(BATCHES))
        # The tasks of one tile start whenever a thread is free, so they end far apart.
        time.sleep(random.uniform(0, TIME_SCALE * backlog.LONGEST_ON_A_CLUSTER))
        return task.Outcome(dict.fromkeys(aligned_blocks(piece.trials), known[kind]), paces[kind])

    task._sum = pretend


def main():
    paces, kinds = measured_paces()
    work = sum(paces[kind] for kind in kinds) * FULL_GRID["trials"]
    submit = driver.Dispatcher.submit
    with (
        dask.config.set(NO_ROUTES),
        LocalCluster(n_workers=1, threads_per_worker=THREADS, **PRIVATE_CLUSTER) as cluster,
        Client(cluster) as client,
        patch.object(backlog, "task_seconds", lambda *_: backlog.LONGEST_ON_A_CLUSTER),
        patch.object(driver, "COMMIT_SECONDS", TIME_SCALE * driver.COMMIT_SECONDS),
    ):
        client.run(only_pretend, paces)
        timed_run(FULL_GRID | {"grid": TEXTBOOK | {"n": 60}}, client)
        with patch.object(driver.Dispatcher, "submit", autospec=True, side_effect=submit) as tasks:
            seconds, _ = timed_run(FULL_GRID, client)
    report("the full grid at 2^22 trials: the workers' time", f"{work / 3600:.1f} h")
    report(
        f"  the driver's, for {tasks.call_count:,} tasks and {len(kinds)} tiles", f"{seconds:.1f} s"
    )
    report("  projection: workers that one driver keeps busy", f"{work / seconds:,.0f}")
