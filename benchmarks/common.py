"""The work W, and ways to time it."""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

N, P = 30, 16
SIGMA2, QF = np.array([0, 0.25, 0.5]), np.array([15, 30, 100])
LAM = np.geomspace(0.01, 10, 100)
MEAN_SQUARE = 1 / (2 * np.arange(QF[-1] + 1) + 1.0)
CUT = (np.arange(QF[-1] + 1) <= QF[:, None]) / np.sqrt(np.cumsum(MEAN_SQUARE)[QF, None])

TEXTBOOK = {
    "regularizer": "ridge",
    "degree": [2, 10],
    "n": {"start": 20, "stop": 120, "step": 5},
    "qf": {"start": 1, "stop": 100, "step": 1},
    "sigma2": {"start": 0, "stop": 2, "step": 0.05},
    "lam": {"start": 0.001, "stop": 100, "num": 50, "log": True},
}

# The options of a LocalCluster on loopback, behind TLS, whose workers never pause for memory.
PRIVATE_CLUSTER = {
    "host": "127.0.0.1",
    "protocol": "tls://",
    "security": True,
    "memory_limit": 0,
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
}


def work(regularizer, trials, seed=0, **changes):
    grid = {"n": N, "degree": P - 1, "sigma2": SIGMA2, "qf": QF, "lam": LAM}
    return {"trials": trials, "seed": seed, "grid": grid | {"regularizer": regularizer} | changes}


def legendre_values(x):
    """L_q on each sample (trial, point), as (trial, point, order), with no temporaries."""
    values, spare = np.empty((QF[-1] + 1, *x.shape)), np.empty(x.shape)
    values[0], values[1] = 1.0, x
    for q in range(1, QF[-1]):
        np.multiply(x, values[q], spare)
        np.subtract(spare, values[q - 1], values[q + 1])
        values[q + 1] *= q / (q + 1)
        values[q + 1] += spare
    return values.transpose(1, 2, 0)


def plain_trials(rng, count):
    """Z (trial, point, order), y (trial, curve, point), and each curve's target and Eout floor."""
    phi = legendre_values(rng.uniform(-1, 1, (count, N)))
    a = rng.standard_normal((count, 1, QF[-1] + 1)) * CUT
    noise = np.sqrt(SIGMA2)[:, None] * rng.standard_normal((count, 1, 1, N))
    y = ((a @ phi.swapaxes(1, 2))[:, :, None] + noise).reshape(count, -1, N)
    floor = ((a[..., P:] ** 2 @ MEAN_SQUARE[P:])[..., None] + SIGMA2).reshape(count, -1)
    return np.ascontiguousarray(phi[..., :P]), y, np.repeat(a[..., :P], len(SIGMA2), axis=1), floor


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def typical(function, repeats=5):
    """The median time of a call, after one to warm up."""
    function()
    return median(timed(function)[0] for _ in range(repeats))


def timed_run(spec, client):
    """The time of `sweep.run` into a new cube, and that cube."""
    import sweep

    with TemporaryDirectory() as folder:
        seconds, ds = timed(lambda: sweep.run(spec, Path(folder, "cube"), client, progress=False))
        return seconds, ds.load()


def summation(written):
    """What sums the trials of a spec's first design, with no Dask and no cube."""
    from sweep import spec
    from sweep.averaging import Summation

    loaded = spec.load(written).prepared()
    first = {axis: loaded.grid[axis][0] for axis in ("regularizer", *loaded.unshared_axes)}
    return Summation(loaded, loaded.cells(first))


def laptop(threads):
    """The product's own local cluster, as a context."""
    from sweep.engine.pools import Laptop

    return Laptop(threads, wait=60)


def report(label, figure):
    print(f"{label:<66} {figure}", flush=True)
