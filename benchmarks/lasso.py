"""Lasso on W: exact paths a second, time to a standard error, and what cuts its variance."""

import json
import os
import subprocess
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

import sweep

from .common import (
    LAM,
    MEAN_SQUARE,
    P,
    laptop,
    plain_trials,
    report,
    timed_run,
    work,
)

TRIALS, CURVES, EXACT = 16384, 9, 1e-6


def peers(z, y, w):
    with TemporaryDirectory() as folder:
        np.savez(file := Path(folder, "paths.npz"), z=z, y=y, w=w)
        python = os.environ.get("PEERS_PYTHON", ".venv-peers/bin/python")
        return json.loads(subprocess.check_output([python, "-m", "benchmarks.lasso_peers", file]))


def main():
    z, y, a, floor = plain_trials(np.random.default_rng(0), 1000)
    w = np.array(
        [[sweep.solve(zt, each, LAM, "lasso") for each in yt] for zt, yt in zip(z, y, strict=True)]
    )
    with laptop(1) as pool:
        timed_run(work("lasso", 1024), pool.client)
        runs, rounds = [], []
        for seed in range(7):  # In turns, so that all see the same machine.
            runs.append(timed_run(work("lasso", TRIALS, seed), pool.client))
            rounds.append(peers(*(part[100 * seed :][:100] for part in (z, y, w))))
    seconds = median(seconds for seconds, _ in runs)
    ours = seconds / (TRIALS * CURVES)
    report(f"sweep, {TRIALS:,} trials: time a path", f"{ours * 1e6:.1f} µs")
    fastest = np.inf
    for name in rounds[0]:
        times, usual, worst = np.array([timings[name] for timings in rounds]).T
        figures = f"{median(times) * 1e6:,.0f} µs, {median(usual):.0e}, {max(worst):.0e}"
        report(f"{name}: time a path; median and worst gap to sweep's weights", figures)
        fastest = min(fastest, median(times)) if median(usual) < EXACT else fastest
    report("paths a second against the fastest exact peer", f"{fastest / ours:,.0f}×")

    variance = ((w - a[:, :, None]) ** 2 @ MEAN_SQUARE[:P] + floor[..., None]).var(axis=0)
    se2 = np.mean([ds.eout_se.values.reshape(variance.shape) ** 2 for _, ds in runs], axis=0)
    best = runs[0][1].eout.values.reshape(variance.shape).argmin(axis=1)
    curves = np.flatnonzero(best > 0)
    gain = np.median((variance / se2)[curves, best[curves]]) / TRIALS
    se = np.median(np.sqrt(se2[curves, best[curves]]))
    report("standard error at the optimum, and time to it", f"{se:.1e} in {seconds:.2f} s")
    report("variance against plain sampling", f"{gain:.1f}× less")
    report("sooner to that error than the fastest exact peer", f"{gain * fastest / ours:,.0f}×")
