"""Searches for λ a second: cv10 against cv.glmnet, and loo against scikit-learn's RidgeCV."""

import os
import subprocess
from pathlib import Path
from statistics import median

import numpy as np
from sklearn.linear_model import RidgeCV

from .common import LAM, laptop, plain_trials, report, timed, timed_run, work

SNR = np.geomspace(0.05, 6, 10)
SIGNAL = (0.35 ** abs(np.arange(5) - np.arange(5)[:, None])).sum()
ROUNDS = 3


def cv_glmnet(n, p, trials, lam):
    arguments = [",".join(map(str, np.ravel(each))) for each in (n, p, trials, SIGNAL / SNR, lam)]
    script = Path(__file__).with_name("cv_glmnet.R")
    return float(
        subprocess.check_output([os.environ.get("RSCRIPT", "Rscript"), script, *arguments])
    )


def ridge_cv():
    z, y, *_ = plain_trials(np.random.default_rng(0), 10)
    model = RidgeCV(LAM, fit_intercept=False)
    return (
        timed(lambda: [model.fit(z[t], each) for t in range(10) for each in y[t]])[0]
        / y[..., 0].size
    )


def compare(label, spec, peer, client):
    timed_run(spec | {"trials": 16}, client)
    rounds = [(timed_run(spec, client)[0] / spec["trials"] / 10, peer()) for _ in range(ROUNDS)]
    ours, theirs = map(median, zip(*rounds, strict=True))
    report(label, f"{ours * 1e3:.3g} ms against {theirs * 1e3:.3g} ms: {theirs / ours:.1f}×")


def main():
    with laptop(1) as pool:
        for n, p, trials, least in (100, 10, 2048, 1e-4), (100, 1000, 32, 1e-2):
            lam = np.geomspace(least * 600, 600, 100)  # At about 600, the last weight vanishes.
            grid = {
                "regularizer": "lasso",
                "n": n,
                "p": p,
                "s": 5,
                "rho": 0.35,
                "snr": SNR,
                "lam": lam,
            }
            spec = {"problem": "gaussian", "trials": trials, "rules": "cv10", "grid": grid}
            label = f"cv10 for the lasso, {n} × {p:,}, against cv.glmnet"
            compare(label, spec, lambda n=n, p=p, lam=lam: cv_glmnet(n, p, 2, lam), pool.client)
        spec = work("ridge", 4096, qf=15, sigma2=1 / SNR) | {"rules": "loo"}
        compare("loo for ridge, the lecture's cell, against RidgeCV", spec, ridge_cv, pool.client)
