"""Two workers against one, and the share of their time that workers spend computing."""

from distributed import get_task_stream

from .common import laptop, report, timed_run, work


def main():
    for regularizer, trials in ("ridge", 2**22), ("lasso", 2**20 + 2**18):
        seconds = {}
        for threads in 1, 2:
            with laptop(threads) as pool:
                timed_run(work(regularizer, 1024), pool.client)
                with get_task_stream(pool.client) as stream:
                    seconds[threads], _ = timed_run(work(regularizer, trials), pool.client)
            spans = (span for task in stream.data for span in task["startstops"])
            busy = sum(
                span["stop"] - span["start"] for span in spans if span["action"] == "compute"
            )
            share = busy / (threads * seconds[threads])
            report(
                f"{regularizer}, {threads} workers: time, and share computing",
                f"{seconds[threads]:.1f} s, {share:.0%}",
            )
        report(f"{regularizer}: two workers against one", f"{seconds[1] / seconds[2]:.2f}×")
