"""How far fitted polynomials lie from their targets, summed over trials."""

from sweep.arrays import Floats

from .jit import kernel
from .lanes import WIDTH, load, splat, total


@kernel
def squared_distance(w: Floats, a: Floats, mean_square: Floats, out: Floats) -> None:
    """Σ mean_square·(w − a)² for weights (trial, response, λ, order) and their targets."""
    p = len(mean_square)
    for t in range(len(w)):
        for s in range(w.shape[1]):
            for m in range(w.shape[2]):
                lanes, tail = splat(0.0), 0.0
                for q in range(0, p - WIDTH + 1, WIDTH):
                    error = load(w, t, s, m, q) - load(a, t, s, q)
                    lanes += load(mean_square, q) * error * error
                for q in range(p - p % WIDTH, p):
                    tail += mean_square[q] * (w[t, s, m, q] - a[t, s, q]) ** 2
                out[t, s, m] = total(lanes) + tail


@kernel
def accumulate(measures: tuple[Floats, ...], sums: Floats, batch: int) -> None:
    """Add measures (trial, response, λ) to `sums` (measure, batch, response, λ)."""
    for k in range(len(measures)):
        values, into = measures[k].reshape(len(measures[k]), -1), sums[k, batch].reshape(-1)
        for t in range(len(values)):
            for i in range(len(into)):
                into[i] += values[t, i]
