"""Two workers against one, and the share of their time that workers spend computing."""

from multiprocessing import get_context

from distributed import get_task_stream

from .common import laptop, report, summation, timed, timed_run, work


def measure(spec, threads):
    with laptop(threads) as pool:
        timed_run(spec | {"trials": 1024}, pool.client)
        with get_task_stream(pool.client) as stream:
            seconds, _ = timed_run(spec, pool.client)
    spans = (span for task in stream.data for span in task["startstops"])
    busy = sum(span["stop"] - span["start"] for span in spans if span["action"] == "compute")
    return seconds, busy / (threads * seconds)


def bare(spec):
    """A few seconds of the same trials, with no Dask."""
    trials = summation(spec)
    trials.sum(range(128))
    return timed(trials.sum, range(2**17))[0]


def ceiling(spec):
    """What this machine gives two separate processes against one."""
    with get_context("spawn").Pool(2) as pool:
        before, both, after = (pool.map(bare, [spec] * count, chunksize=1) for count in (1, 2, 1))
    return (before[0] + after[0]) * 2 / sum(both)


def main():
    for regularizer, trials in ("ridge", 2**22), ("lasso", 5 * 2**18):
        (one, _), (two, share) = (measure(work(regularizer, trials), threads) for threads in (1, 2))
        report(
            f"{regularizer}: one worker against two", f"{one:.1f} s, {two:.1f} s: {one / two:.2f}×"
        )
        report("  share of the two workers' time spent computing", f"{share:.0%}")
        report("  two bare processes against one", f"{ceiling(work(regularizer, trials)):.2f}×")
