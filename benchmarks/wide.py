"""Paths a second on correlated Gaussian designs, beside glmnet and scikit-learn's `lars_path`.

All times are CPU times. `RSCRIPT` names an Rscript that has glmnet.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.linear_model import lars_path

import sweep

from .common import laptop, report, summation, timed_run

SHAPES = (100, 10), (500, 100), (50, 1000), (100, 1000), (100, 5000)
BETWEEN = (70, 300), (300, 300), (250, 2000), (3000, 200)
LARGE = (600, 3000), (1000, 5000), (2000, 2000)
SNR = np.geomspace(0.05, 6, 10)
GAMMA = np.linspace(0, 1, 10)
RHO, NONZEROS = 0.35, 5
ROUNDS = 3
SECONDS = 2.0  # of each timed run, so that making the cube is a small part of it
PEER_NUMBERS = 2 * 10**6  # The peers get up to four designs, or as many as hold this many numbers.


def problems(n, p):
    """Designs (trial, column, point) and y (trial, SNR, point), drawn by NumPy."""
    rng = np.random.default_rng(0)
    design = rng.normal(size=(np.clip(PEER_NUMBERS // (n * p), 1, 4), p, n))
    for j in range(1, p):
        design[:, j] = RHO * design[:, j - 1] + np.sqrt(1 - RHO**2) * design[:, j]
    signal = (RHO ** abs(np.subtract.outer(range(NONZEROS), range(NONZEROS)))).sum()
    noise = np.sqrt(signal / SNR)[:, None] * rng.normal(size=(len(design), 1, n))
    return design, design[:, None, :NONZEROS].sum(axis=2) + noise


def grid_of_lam(design, y, alpha=1.0):
    """glmnet's usual 100 λ, down from the typical λ at which the first column enters."""
    p, n = design.shape[1:]
    largest = 2 * np.median(abs(y @ design.swapaxes(1, 2)).max(axis=2)) / alpha
    return largest * np.geomspace(1e-4 if n > p else 1e-2, 1, 100)


def spec(n, p, lam, regularizer, trials=16, **more):
    grid = {"n": n, "p": p, "s": NONZEROS, "rho": RHO, "snr": SNR, "lam": lam}
    grid |= {"regularizer": regularizer} | more
    return {"problem": "gaussian", "trials": trials, "grid": grid}


def cpu_time(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def timer(written, client):
    """A function that gives the time a path of `sweep.run`, on enough trials to fill `SECONDS`.

    Where the fewest trials of a run would take minutes, it times the sums of one, with no cube.
    """
    sums = summation(written)
    sums.sum(range(1))  # compiles
    trials = 1
    while (seconds := cpu_time(sums.sum, range(trials))) < SECONDS / 16:
        trials *= 2
    if seconds / trials > SECONDS / 2:
        return lambda: cpu_time(sums.sum, range(1)) / len(SNR)
    trials = 16 * max(round(trials * SECONDS / seconds / 16), 1)
    return lambda: cpu_time(timed_run, written | {"trials": trials}, client) / (trials * len(SNR))


def glmnet(design, y, lam, alpha):
    """The time a path, and the first trial's weights as (response, λ, column)."""
    trials, p, n = design.shape
    with TemporaryDirectory() as folder:
        for name, array in {"z": design, "y": y, "lam": lam}.items():
            array.tofile(Path(folder, name))
        script = os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_suffix(".R")
        numbers = n, p, trials, len(SNR), alpha, SECONDS / 4
        seconds = float(subprocess.check_output([*script, folder, *map(str, numbers)]))
        return seconds, np.fromfile(Path(folder, "w")).reshape(len(SNR), len(lam), p)[:, ::-1]


def lars(design, y, lam):
    """The same for `lars_path`, whose kinks are interpolated outside the clock."""
    z, levels = design[0].T, lam / (2 * design.shape[2])
    start = time.process_time()
    paths = [lars_path(z, each, method="lasso", alpha_min=levels[0]) for each in y[0]]
    seconds = (time.process_time() - start) / len(paths)
    w = np.array([[np.interp(-levels, -kinks, each) for each in at] for kinks, _, at in paths])
    w[abs(w) < 1e-14] = 0  # It leaves rounding error in a weight that it has dropped.
    return seconds, w.swapaxes(1, 2)


def violation(design, y, lam, w, alpha):
    """The worst miss of the optimality conditions in the first trial, as a fraction of λ."""
    slope = 2 * (y[0][:, None] - w @ design[0]) @ design[0].T / lam[:, None] - 2 * (1 - alpha) * w
    return np.where(w != 0, abs(slope - alpha * np.sign(w)), abs(slope) - alpha).max()


def against_peers(client, n, p, regularizer="lasso", alpha=1.0):
    """Report one shape. `alpha` is the regularizer's share of the L1 penalty."""
    design, y = problems(n, p)
    lam = grid_of_lam(design, y, alpha)
    ours = timer(spec(n, p, lam, regularizer), client)
    w = np.array([sweep.solve(design[0].T, each, lam, regularizer) for each in y[0]])
    solvers = {"sweep": lambda: (ours(), w), "glmnet": lambda: glmnet(design, y, lam, alpha)}
    if alpha == 1 and (n, p) in SHAPES:
        solvers["lars_path"] = lambda: lars(design, y, lam)
    rounds = [
        {name: solve() for name, solve in solvers.items()}
        for _ in range(ROUNDS if (n, p) in SHAPES else 1)
    ]
    seconds = {name: median(each[name][0] for each in rounds) for name in solvers}
    for name, (_, weights) in rounds[0].items():
        figures = f"{seconds[name] * 1e3:.3g} ms, {violation(design, y, lam, weights, alpha):.0e} λ"
        report(f"{regularizer}, {n} × {p}, {name}: time a path, violation", figures)
    target = 3 if (n, p) in LARGE else 15 if alpha == 1 else 8
    ratio = seconds["glmnet"] / seconds["sweep"]
    report(f"  paths a second against glmnet (target {target}×)", f"{ratio:.1f}×")


def ratio_of_times(client, first, second):
    timers = timer(first, client), timer(second, client)
    return median(timers[0]() / timers[1]() for _ in range(ROUNDS))


def usual_spec(n, p, regularizer="lasso", **more):
    return spec(n, p, grid_of_lam(*problems(n, p)), regularizer, **more)


def added_memory(n, p, regularizer, **more):
    """The MB by which summing trials raises the peak of a new process, with its kernels loaded."""
    lam = grid_of_lam(*problems(n, p)).tolist()
    script = f"from benchmarks.wide import _peak; _peak({n}, {p}, {lam}, {regularizer!r}, {more})"
    return float(subprocess.check_output([sys.executable, "-c", script]))


def _peak(n, p, lam, regularizer, more):
    def megabytes(field):
        return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) / 1000

    summation(spec(n, 4 * n, lam, regularizer, **more)).sum(range(1))
    before = megabytes("VmRSS:")
    summation(spec(n, p, lam, regularizer, **more)).sum(range(4))
    print(megabytes("VmHWM:") - before)


def main():
    with laptop(1) as pool:
        for n, p in SHAPES + BETWEEN + LARGE:
            against_peers(pool.client, n, p)
            against_peers(pool.client, n, p, "elastic_net", alpha=0.5)
        for n, p in SHAPES:
            relaxed = usual_spec(n, p, "relaxed_lasso", gamma=GAMMA)
            ratio = ratio_of_times(pool.client, relaxed, usual_spec(n, p))
            report(f"ten γ against the lasso, {n} × {p} (at most 2×)", f"{ratio:.2f}×")
        for p in 500, 5000:
            ratio = ratio_of_times(pool.client, usual_spec(100, 10 * p), usual_spec(100, p))
            report(f"p = {10 * p:,} against p = {p:,}, at N = 100 (at most 12×)", f"{ratio:.1f}×")
    for name, more in ("lasso", {}), ("relaxed_lasso", {"gamma": GAMMA.tolist()}):
        megabytes = added_memory(100, 50_000, name, **more)
        report(f"memory of a thread, {name}, 100 × 50,000 (under 300 MB)", f"{megabytes:.0f} MB")
