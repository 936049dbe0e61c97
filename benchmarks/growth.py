"""How the cost of a trial of W grows with N, the degree and Qf."""

from sweep import problems, spec
from sweep.engine.plan import Plan, manifest_for

from .common import report, typical, work

CHANGES = [
    {},
    *({"n": n} for n in (100, 1000, 10_000)),
    *({"n": 1000, "degree": degree, "qf": [15, 30, 100]} for degree in (30, 100)),
    {"qf": [15, 30, 300]},
    {"qf": [15, 30, 1000]},
    {"n": 10_000, "degree": 100, "qf": [15, 30, 1000]},
]


def seconds(regularizer, changes):
    """What a trial takes, and what the planner takes it to."""
    problem = problems.create(spec.load(work(regularizer, 16, **changes)))
    manifest = manifest_for(problem)
    plan = Plan(problem, manifest, {})
    tiles = [plan.cells(tile) for tile in manifest.layout.tiles()]
    estimate = sum(map(problem.seconds, tiles))
    depth = max(int(0.2 / estimate / 128), 1) * 8
    taken = typical(lambda: [problem.means(cells, 0, depth) for cells in tiles], repeats=1)
    return taken / (16 * depth), estimate


def main():
    for changes in CHANGES:
        timings = (seconds(regularizer, changes) for regularizer in ("ridge", "lasso"))
        figures = ", ".join(
            f"{taken * 1e6:,.0f} µs ({taken / planned:.1f}× the plan)" for taken, planned in timings
        )
        report(f"ridge, lasso: {changes or 'W'}", figures)
