"""The lasso's peers, run in their own environment: `python -m benchmarks.lasso_peers FILE`.

FILE holds problems and their exact paths. Prints each peer's time a path and the
median and worst of its paths' weight errors.
"""

import json
import sys
import warnings

import numpy as np
import sklearn
from adelie import glm, grpnet
from celer import celer_path
from sklearn.linear_model import lars_path_gram

from .common import LAM, N, timed

ALPHA = LAM[::-1] / (2 * N)


def lars(z, gram, y):
    knots, _, w = lars_path_gram(y @ z, gram, n_samples=N, method="lasso", alpha_min=ALPHA[-1])
    place = np.interp(-ALPHA, -knots, np.arange(len(knots)))
    left = place.astype(int)
    return (
        w[:, left] + (place - left) * (w[:, np.minimum(left + 1, len(knots) - 1)] - w[:, left])
    ).T


def celer(z, gram, y):
    return celer_path(z, y, "lasso", alphas=ALPHA, tol=1e-12, p0=z.shape[1])[1].T


def adelie(z, gram, y):
    exact = {
        "tol": 1e-18,
        "max_iters": 10**8,
        "early_exit": False,
        "adev_tol": 1.0,
        "ddev_tol": 0.0,
    }
    state = grpnet(
        z, glm.gaussian(y), lmda_path=ALPHA, intercept=False, progress_bar=False, **exact
    )
    return state.betas.toarray()


def paths(solver, designs, responses):
    grams = designs.swapaxes(1, 2) @ designs
    trials = zip(map(np.asfortranarray, designs), grams, responses, strict=True)
    return [[solver(z, gram, y)[::-1] for y in ys] for z, gram, ys in trials]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    given, results = np.load(sys.argv[1]), {}
    for solver, count in (lars, 100), (celer, 1), (adelie, 2):
        z, y, exact = (given[name][:count] for name in ("z", "y", "w"))
        paths(solver, z[:1], y[:1])
        seconds, w = timed(paths, solver, z, y)
        gaps = abs(np.array(w) - exact).max(axis=(2, 3))
        results[solver.__name__] = seconds / gaps.size, np.median(gaps), gaps.max()
    print(json.dumps(results))
