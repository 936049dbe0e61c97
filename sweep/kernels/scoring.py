"""How far fitted polynomials lie from their targets."""

from sweep.arrays import Floats

from .jit import kernel
from .lanes import WIDTH, load, splat, total


@kernel
def squared_distance(w: Floats, a: Floats, mean_square: Floats, out: Floats) -> None:
    """Σ mean_square·(w − a)² for weights (path, λ, order) and targets (path, order)."""
    p = len(mean_square)
    for path in range(len(w)):
        for m in range(w.shape[1]):
            lanes, tail = splat(0.0), 0.0
            for q in range(0, p - WIDTH + 1, WIDTH):
                error = load(w, path, m, q) - load(a, path, q)
                lanes += load(mean_square, q) * error * error
            for q in range(p - p % WIDTH, p):
                tail += mean_square[q] * (w[path, m, q] - a[path, q]) ** 2
            out[path, m] = total(lanes) + tail
