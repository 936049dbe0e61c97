"""Grids of awkward shapes, the dry run's accuracy, and what a precision saves."""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import sweep
from sweep import cube, engine
from sweep import spec as specs
from sweep.engine.plan import manifest_for

from .common import LAM, TEXTBOOK, laptop, report, summation, timed, timed_run, work
from .scale import RUN, process


def steps(start, stop):
    return {"start": start, "stop": stop, "step": 1}


def one_curve(regularizer, trials, **grid):
    usual = {"regularizer": regularizer, "qf": 15, "sigma2": 0.25, "lam": [0.1, 1, 10]}
    return {"trials": trials, "grid": usual | grid}


def planned(written, path):
    return engine.estimate(specs.load(written).prepared(), path, None, False)


def against_dry_run(label, written, client):
    with TemporaryDirectory() as folder:
        estimate = planned(written, path := Path(folder, "cube"))
        seconds, _ = timed(lambda: sweep.run(written, path, client, progress=False))
        files = [file.stat().st_size for file in path.rglob("*") if file.is_file()]
    time_ratio, size_ratio = estimate.core_seconds / seconds, estimate.size / sum(files)
    ratios = f"{time_ratio:.2f}× the time, {size_ratio:.2f}× the size"
    report(
        label, f"{seconds:.1f} s, {len(files):,} files, {sum(files) / 1e6:.3g} MB; dry run {ratios}"
    )
    return seconds


def first_commit(written):
    """Seconds until a run has stored some progress."""
    with TemporaryDirectory() as folder:
        path, start = Path(folder, "cube"), time.perf_counter()
        with subprocess.Popen([sys.executable, "-c", RUN, path, json.dumps(written)]) as child:
            while not (path.exists() and cube.Store.at(path).survey(False).progress):
                time.sleep(0.5)
            child.kill()
        return time.perf_counter() - start


def on_one_thread(written):
    """The seconds and the peak gigabytes of a whole process."""
    with TemporaryDirectory() as folder:
        code = RUN.replace("progress", "workers=1, progress")
        return process(code, Path(folder, "cube"), json.dumps(written))


def main():
    with laptop(1) as pool:
        for name in "ridge", "lasso":
            timed_run(work(name, 16), pool.client)
            against_dry_run(f"W with {name}", work(name, 2**16), pool.client)
        against_dry_run(
            "a tenth of the full grid",
            {"trials": 1024, "grid": TEXTBOOK | {"n": [40, 100]}},
            pool.client,
        )
        many = one_curve("ridge", 16, n=steps(20, 1000), degree=steps(1, 100))
        some = one_curve("ridge", 16, n=steps(20, 1000) | {"step": 70}, degree=steps(1, 100))
        against_dry_run("ridge, n 20..1000 by 70 × degree 1..100", some, pool.client)
        whole = manifest_for(specs.load(many))
        size = f"{whole.layout.tile_count} tiles, {whole.size / 1e6:.0f} MB"
        report("  with every n, from its layout", size)
        deep = one_curve("ridge", 16, n=100_000, qf=steps(0, 2000), lam=LAM[::2])
        seconds = against_dry_run("ridge, n 100,000, qf 0..2000, 50 λ", deep, pool.client)
        shared, _ = timed(summation(deep).sum, range(16))
        report("  against the shared work alone", f"{seconds / shared:.1f}×")

        mixed = work(["ridge", "lasso"], 2**24, lam=LAM[::3]) | {"precision": 0.01}
        seconds, ds = timed_run(mixed, pool.client)
        fixed, _ = timed_run(
            work(["ridge", "lasso"], int(ds.trials.max()), lam=LAM[::3]), pool.client
        )
        fewer = float(ds.trials.max() / ds.trials.mean())
        saving = f"{fewer:.1f}× fewer trials, {fixed / seconds:.1f}× sooner"
        report("precision 0.01 on W with both, against the count that it needs", saving)

    lam = {"start": 1e-3, "stop": 10, "num": 10_000, "log": True}
    slow = one_curve("elastic_net", 16, degree=200, n=300, lam=lam)
    report("elastic net, degree 200, 10,000 λ: first commit after", f"{first_commit(slow):.0f} s")
    noisy = one_curve("lasso", 16, n=100_000, degree=2, sigma2=steps(1, 10_000))
    _, idle = on_one_thread(one_curve("lasso", 16, n=30, degree=2))
    seconds, peak = on_one_thread(noisy)
    report(
        "lasso, n 100,000, 10,000 σ², on one thread",
        f"{seconds:.0f} s, {peak:.2f} GB: {peak - idle:.2f} GB more than a tiny run",
    )
