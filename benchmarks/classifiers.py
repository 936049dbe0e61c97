"""A whole `sweep.fit` of a classifier, against glmnet and scikit-learn on the same splits and λ.

Times are CPU seconds. The peers run on the first 16 splits, and their times are scaled up to all.
"""

import os
import subprocess
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.sparse import random_array
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.linear_model import LogisticRegressionCV

import sweep
from sweep.trials import BATCHES, Trials

from .common import report


def cpu_seconds(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def generated(rows, inputs, classes=2):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, inputs)) + 0.5 * rng.standard_normal((rows, 1))
    scores = x[:, :5] @ rng.standard_normal((5, classes)) + rng.gumbel(size=(rows, classes))
    return x, scores.argmax(axis=1)


def against_the_peers(label, x, y):
    frame = pd.DataFrame(x).add_prefix("x").assign(y=[f"class {each}" for each in y])
    ours, model = cpu_seconds(sweep.fit, frame, "y")
    spec = model.search.spec
    lam = np.array([each for each in spec.tuning["lam"] if each])
    training, _ = spec.problem.splitting.split(Trials(0, range(BATCHES)), spec.grid["n"][0])
    splits = [(np.flatnonzero(each), np.flatnonzero(~each)) for each in training]

    with TemporaryDirectory() as folder:
        arrays = np.c_[y, x], [rows + 1.0 for rows, _ in splits], lam
        for name, array in zip(("table", "train", "lam"), arrays, strict=True):
            np.savetxt(Path(folder, name), array)
        command = [os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_suffix(".R"), folder]
        glmnet, cv_glmnet = map(float, subprocess.check_output(command).split())
    peer = LogisticRegressionCV(Cs=np.sort(0.5 / lam), cv=splits, scoring="neg_log_loss")
    scikit_learn = cpu_seconds(peer.fit, (x - x.mean(axis=0)) / x.std(axis=0), y)[0] / BATCHES
    ratios = (f"{each * spec.trials / ours:.1f}×" for each in (glmnet, cv_glmnet, scikit_learn))
    report(f"{label}, {spec.trials} splits, {len(lam)} λ", f"{ours:.2f} s: {', '.join(ratios)}")


def sparse():
    """Like counts of words: 30 entries a row, of which those in 200 columns bear on the class."""
    rng = np.random.default_rng(0)
    x = random_array((4000, 4896), density=30 / 4896, format="csr", random_state=rng)
    y = x[:, :200] @ rng.normal(0, 5, 200) + rng.logistic(size=4000) > 0
    ours, fitted = cpu_seconds(sweep.SweepClassifier().fit, x, y)
    report(f"sparse 4,000 × 4,896, {fitted.model_.search.spec.trials} splits", f"{ours:.1f} s")


def main():
    warnings.simplefilter("ignore")
    sweep.SweepClassifier().fit(*generated(50, 5))  # This loads the compiled loops.
    report("", "times as fast as glmnet, cv.glmnet, and LogisticRegressionCV's ridge alone")
    against_the_peers("breast cancer, 569 × 30", *load_breast_cancer(return_X_y=True))
    against_the_peers("wine, 178 × 13, 3 classes", *load_wine(return_X_y=True))
    for shape in (100, 10), (500, 100), (5000, 50), (100, 1000), (500, 20, 4):
        against_the_peers(" × ".join(f"{size:,}" for size in shape), *generated(*shape))
    sparse()
