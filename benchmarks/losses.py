"""Paths a second of the logistic, Poisson and multinomial losses, beside glmnet.

All times are CPU times. `RSCRIPT` names an Rscript that has glmnet.
"""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import sweep
from sweep import engine, losses
from sweep.spec import load

from .common import laptop, report, summation, timed_run
from .wide import NONZEROS, RHO, cpu_time

SHAPES = (100, 10), (500, 100), (5000, 50), (100, 1000), (100, 5000)
NOT_TUNED_ON = (40, 25), (1000, 400), (300, 2000), (20_000, 12)
FAMILIES = {"logistic": "binomial", "poisson": "poisson", "multinomial": "multinomial"}
SIGNALS = {"logistic": 4, "poisson": 0.5}
SECONDS = 1.0  # of each timed run, so that making the cube is a small part of it
PEER_TRIALS = 3
TEST_ROWS = 20


def three_classes(rng, n, p):
    """Z and y, where each class has columns of its own."""
    design = rng.standard_normal((p, n))
    eta = np.array([design[:2].sum(axis=0), design[2:4].sum(axis=0), -design[4]])
    return design.T, (eta + rng.gumbel(size=eta.shape)).argmax(axis=0)


def problems_of(loss, n, p):
    """Some Z and y of the kind that the sweep draws."""
    if loss == "multinomial":
        return [three_classes(np.random.default_rng(seed), n, p) for seed in range(PEER_TRIALS)]
    ds = engine.in_memory(load(spec(loss, "lasso", n, p, 1e9)))
    trials = ds.sweep.replay(PEER_TRIALS).squeeze()
    return list(zip(trials.Z.values, trials.y.values, strict=True))


class ThreeClasses:
    name, version, axes = "three_classes", "1", ("n", "p")

    def draw(self, rng, n, p):
        z, y = three_classes(rng, n + TEST_ROWS, p)
        return sweep.Trial(z[:n], y[:n], Z_test=z[n:], y_test=y[n:])


def spec(loss, regularizer, n, p, lam):
    grid = {"n": n, "p": p, "regularizer": regularizer, "lam": lam}
    written = {"loss": loss, "trials": 16}
    if loss == "multinomial":
        return written | {"problem": ThreeClasses(), "grid": grid}
    grid |= {"s": NONZEROS, "rho": RHO, "signal": SIGNALS[loss]}
    return written | {"problem": "gaussian", "grid": grid}


def gradient(loss, z, y, w):
    """That of the summed loss, for weights (λ, output, column)."""
    eta = (w @ z.T).swapaxes(1, 2)
    slope = losses.built_in()[loss].slope(y, eta if loss == "multinomial" else eta[..., 0])
    return slope.reshape(eta.shape).swapaxes(1, 2) @ z


def grid_of_lam(loss, problems, alpha):
    """glmnet's usual 100 λ. For ridge it starts where a lasso of a thousandth would."""
    n, p = problems[0][0].shape
    zero = np.zeros((1, 3 if loss == "multinomial" else 1, p))
    largest = np.median([abs(gradient(loss, z, y, zero)).max() for z, y in problems])
    return largest * (1 if alpha else 500) * np.geomspace(1e-4 if n > p else 1e-2, 1, 100)


def violation(loss, z, y, lam, w, alpha):
    """The worst miss of the optimality conditions, as a fraction of λ."""
    w = w.reshape(len(lam), -1, z.shape[1])
    slope = gradient(loss, z, y, w) / lam[:, None, None] + 2 * (1 - alpha) * w
    return np.where(w != 0, abs(slope + alpha * np.sign(w)), abs(slope) - alpha).max()


def glmnet(loss, problems, lam, alpha):
    """The time a path, and the first problem's weights as (λ, output, column)."""
    n, p = problems[0][0].shape
    arrays = {"z": [z.T for z, _ in problems], "y": [y for _, y in problems], "lam": lam}
    with TemporaryDirectory() as folder:
        for name, array in arrays.items():
            np.array(array, float).tofile(Path(folder, name))
        script = os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_suffix(".R")
        numbers = map(str, (n, p, len(problems), alpha, SECONDS / 2))
        seconds = float(subprocess.check_output([*script, folder, FAMILIES[loss], *numbers]))
        return seconds, np.fromfile(Path(folder, "w")).reshape(-1, len(lam), p).swapaxes(0, 1)[::-1]


def through_run(written, client):
    """The time a path of `sweep.run`. A user's problem is vetted first, which is not counted."""
    sums = summation(written)
    sums.sum(range(1))  # compiles
    rounds = max(round(SECONDS / cpu_time(sums.sum, range(16))), 1)
    short, long = (
        cpu_time(timed_run, written | {"trials": 16 * k}, client) for k in (1, 1 + rounds)
    )
    if written["problem"] == "gaussian":
        return long / (16 * (1 + rounds))
    return (long - short) / (16 * rounds)


def compare(client, loss, regularizer, n, p):
    problems, alpha = problems_of(loss, n, p), int(regularizer == "lasso")
    lam = grid_of_lam(loss, problems, alpha)
    ours = through_run(spec(loss, regularizer, n, p, lam), client)
    theirs, their_w = glmnet(loss, problems, lam, alpha)
    our_w = sweep.solve(*problems[0], lam, regularizer, loss=loss)
    misses = [violation(loss, *problems[0], lam, w, alpha) for w in (our_w, their_w)]
    figures = f"{ours * 1e3:.3g} ms, {theirs * 1e3:.3g} ms: {theirs / ours:.1f}×"
    report(f"{loss} {regularizer}, {n} × {p}", f"{figures}; {misses[0]:.0e} λ, {misses[1]:.0e} λ")


def main():
    report("", "a path of sweep and of glmnet; the worst violation of each")
    with laptop(1) as pool:
        for loss in FAMILIES:
            for n, p in SHAPES + NOT_TUNED_ON * (loss == "logistic"):
                for regularizer in "lasso", "ridge":
                    compare(pool.client, loss, regularizer, n, p)
