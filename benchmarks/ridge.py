"""Ridge on W: trials a second, and time to a standard error."""

from itertools import product
from statistics import median

import numpy as np
import sklearn
from sklearn.linear_model import Ridge

from .common import (
    LAM,
    MEAN_SQUARE,
    P,
    laptop,
    plain_trials,
    report,
    timed,
    timed_run,
    typical,
    work,
)

SEEDS = 8


def numpy_errors(z, y, a):
    """One eigendecomposition and one matrix product a trial: errors (trial, λ, curve × order)."""
    count = len(z)
    s2, v = np.linalg.eigh(z.swapaxes(1, 2) @ z)
    root = np.sqrt(MEAN_SQUARE[:P])
    parts = np.empty((count, P + 1, y.shape[1], P))
    np.multiply(
        (y @ z @ v).swapaxes(1, 2)[..., None], (v.swapaxes(1, 2) * root)[:, :, None], parts[:, :P]
    )
    parts[:, P] = -a * root
    filters = np.ones((count, len(LAM), P + 1))
    np.reciprocal(s2[:, None] + LAM[:, None], filters[..., :P])
    return filters @ parts.reshape(count, P + 1, -1)


def numpy_means(count, drawn, scored):
    """Trials are drawn in large batches, and scored in ones that stay in the cache."""
    rng, squares, floors = np.random.default_rng(0), 0.0, 0.0
    for _ in range(count // drawn):
        *trials, floor = plain_trials(rng, drawn)
        floors += floor.sum(0)
        for start in range(0, drawn, scored):
            errors = numpy_errors(*(part[start : start + scored] for part in trials))
            squares += np.einsum("tlk,tlk->lk", errors, errors)
    return (squares.reshape(len(LAM), -1, P).sum(2) + floors) / count


def numpy_spread(count):
    """The mean and the variance of one plain trial, each (curve, λ)."""
    rng, eout = np.random.default_rng(1), []
    for _ in range(count // 128):
        *trials, floor = plain_trials(rng, 128)
        errors = numpy_errors(*trials)
        eout.append((errors**2).reshape(128, len(LAM), -1, P).sum(3) + floor[:, None])
    return np.concatenate(eout).mean(0).T, np.concatenate(eout).var(0).T


def sklearn_at_once(count):
    for z, y, a, floor in zip(*plain_trials(np.random.default_rng(0), count), strict=True):
        model = Ridge(np.tile(LAM, len(y)), fit_intercept=False, solver="svd")
        w = model.fit(z, np.repeat(y, len(LAM), axis=0).T).coef_.reshape(len(y), -1, P)
        yield (w - a[:, None]) ** 2 @ MEAN_SQUARE[:P] + floor[:, None]


def sklearn_loop(count):
    for z, y, a, floor in zip(*plain_trials(np.random.default_rng(0), count), strict=True):
        w = [[Ridge(lam, fit_intercept=False).fit(z, each).coef_ for lam in LAM] for each in y]
        yield (np.array(w) - a[:, None]) ** 2 @ MEAN_SQUARE[:P] + floor[:, None]


def main():
    batchings = product((64, 256, 1024), (8, 16, 32, 64))
    sizes = min(batchings, key=lambda sizes: typical(lambda: numpy_means(1024, *sizes), 3))
    runs, numpy_times, with_metrics = {1024: [], 16384: []}, [], []
    with laptop(1) as pool:
        timed_run(work("ridge", 16), pool.client)
        for seed in range(SEEDS):  # In turns, so that both see the same machine.
            numpy_times.append(timed(numpy_means, 8192, *sizes)[0] / 8192)
            for trials, results in runs.items():
                results.append(timed_run(work("ridge", trials, seed), pool.client))
            split = work("ridge", 16384, seed) | {"metrics": ["bias2", "variance"]}
            with_metrics.append(timed_run(split, pool.client)[0] / runs[16384][-1][0])
    report("with bias and variance, against without", f"{median(with_metrics):.1f}× the time")
    peers = {
        "batched NumPy": median(numpy_times),
        "Ridge.fit loop": timed(list, sklearn_loop(4))[0] / 4,
    }
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        peers["scikit-learn in one call"] = timed(list, sklearn_at_once(500))[0] / 500
    for name, seconds in peers.items():
        report(f"{name}: time a trial", f"{seconds * 1e6:,.0f} µs")

    plain_count = 32768
    mean, variance = numpy_spread(plain_count)
    for trials, results in runs.items():
        seconds = median(seconds for seconds, _ in results)
        eout = np.mean([ds.eout.values.reshape(mean.shape) for _, ds in results], axis=0)
        se2 = np.mean([ds.eout_se.values.reshape(mean.shape) ** 2 for _, ds in results], axis=0)
        best = eout.argmin(axis=1)
        optima = np.flatnonzero(best > 0), best[best > 0]
        needed = np.median(variance[optima] / se2[optima])
        gap = abs(eout - mean)[optima] / np.sqrt(variance[optima] / plain_count)
        report(f"sweep, {trials:,} trials: time", f"{seconds:.3f} s")
        report("  standard error at the optimum", f"{np.median(np.sqrt(se2[optima])):.1e}")
        report(
            "  largest gap to NumPy's mean there, in NumPy's standard errors", f"{gap.max():.1f}"
        )
        report("  variance against plain sampling", f"{needed / trials:,.0f}× less")
        report(
            "  trials a second against NumPy", f"{peers['batched NumPy'] * trials / seconds:.2f}×"
        )
        for name, each in peers.items():
            report(f"  sooner to that error than {name}", f"{needed * each / seconds:,.0f}×")
