"""How busy 200 worker threads are kept, on a real Dask cluster whose trials sleep."""

import threading
import time
from unittest.mock import patch

import dask
import numpy as np
from distributed import Client, LocalCluster, get_task_stream

import sweep
from sweep.engine import backlog
from sweep.engine.pools import NO_ROUTES, quiet

from .common import PRIVATE_CLUSTER, report, summation, timed_run

WORKERS, THREADS = 10, 20
SLEEP = 0.5  # a trial
ROUNDS = 128  # trials for each thread
SHORT_TASK = 4.2  # seconds

# Each worker would spend a tenth of a core on watching itself, and here they all share a few.
NO_MONITORS = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.tick.interval": "1s",
    "distributed.worker.memory.monitor-interval": "10s",
}


class Sleeper:
    name, version, axes = "sleeper", "1", ("cell",)

    def __init__(self, slow_share=0.0, slow_seconds=0.0):
        self.slow_share, self.slow_seconds = slow_share, slow_seconds

    def draw(self, rng, cell):
        is_slow = rng.random() < self.slow_share and cell == 0
        time.sleep(self.slow_seconds if is_slow else SLEEP)
        return sweep.Trial([[1.0]], [1 + rng.normal()], truth=[1.0], sigma2=1.0)


def slow_share(trials):
    """The share under which exactly one of the first few trials draws."""
    from sweep.trials import Trials

    early = Trials(0, range(trials))
    least = sorted(early.generator(number).random() for number in early.numbers)
    return (least[0] + least[1]) / 2


def _warm_up():
    """Import and load on every worker, which they cannot all do at once on a small machine."""
    grid = {"regularizer": "ridge", "cell": 0, "lam": 1}
    summation({"problem": Sleeper(), "grid": grid}).sum(range(1))


def measure(label, problem, cells, lams, trials, deaths=0):
    with (
        quiet(),
        dask.config.set(NO_ROUTES | NO_MONITORS),
        LocalCluster(
            n_workers=WORKERS, threads_per_worker=THREADS, silence_logs=60, **PRIVATE_CLUSTER
        ) as cluster,
        Client(cluster) as client,
    ):
        grid = {"regularizer": "ridge", "cell": range(cells), "lam": np.geomspace(0.1, 10, lams)}
        client.run(_warm_up)
        work = cells * trials * SLEEP + (problem.slow_seconds and problem.slow_seconds - SLEEP)
        dying_at = work / WORKERS / THREADS / 3
        for nanny in list(cluster.workers.values())[:deaths]:
            threading.Timer(dying_at, lambda n=nanny: cluster.sync(n.kill, timeout=0.1)).start()
        with get_task_stream(client) as stream:
            seconds, _ = timed_run({"problem": problem, "trials": trials, "grid": grid}, client)
    offered = (
        THREADS * WORKERS * seconds
    )  # A dead worker counts as idle until its nanny replaces it.
    spans = [
        s["stop"] - s["start"]
        for t in stream.data
        for s in t["startstops"]
        if s["action"] == "compute"
    ]
    figures = f"median task {np.median(spans):.1f} s, longest {max(spans):.0f} s"
    report(label, f"{work / offered:.0%} busy with useful work over {seconds:.0f} s; {figures}")


def main():
    total = WORKERS * THREADS * ROUNDS
    measure("one curve", Sleeper(), 1, 10, total)
    with patch.object(backlog, "task_seconds", lambda *_: SHORT_TASK):
        trials = 5 * total // 200  # The run must outlast the slow task.
        slow = Sleeper(slow_share(trials), 30 * SHORT_TASK)
        measure("one task that takes 30 times as long", slow, 100, 10, trials)
    measure("results of 10,000 cells", Sleeper(), 25, 10_000, total // 25)
    measure("a tenth of the workers die", Sleeper(), 100, 10, total // 100, deaths=WORKERS // 10)
