"""How the cost of a trial of W grows with N, the degree and Qf."""

from sweep.trials import power_of_two

from .common import report, summation, typical, work

CHANGES = [
    {},
    *({"n": n} for n in (100, 1000, 10_000)),
    *({"n": 1000, "degree": degree, "qf": [15, 30, 100]} for degree in (30, 100)),
    {"qf": [15, 30, 300]},
    {"qf": [15, 30, 1000]},
    {"n": 10_000, "degree": 100, "qf": [15, 30, 1000]},
]


def seconds(regularizer, changes):
    """What a trial of all nine curves takes."""
    trials = summation(work(regularizer, 16, **changes))
    rough = typical(lambda: trials.sum(range(16)), repeats=1) / 16
    count = max(power_of_two(0.4 / rough), 16)
    return typical(lambda: trials.sum(range(count)), repeats=1) / count


def main():
    for changes in CHANGES:
        timings = (seconds(regularizer, changes) for regularizer in ("ridge", "lasso"))
        report(f"ridge, lasso: {changes or 'W'}", ", ".join(f"{t * 1e6:,.0f} µs" for t in timings))
