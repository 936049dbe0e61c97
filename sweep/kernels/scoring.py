"""Scoring fits, and adding their scores up over trials."""

from sweep.arrays import Floats, Ints

from .jit import kernel
from .simd import WIDTH, broadcast, load, total


@kernel
def squared_distance(w: Floats, a: Floats, mean_square: Floats, rest: Floats, out: Floats) -> None:
    """Σ mean_square·(w − a)² + rest, for weights (trial, response, setting, order)."""
    p = len(mean_square)
    for t in range(len(w)):
        for s in range(w.shape[1]):
            for m in range(w.shape[2]):
                sums, tail = broadcast(0.0), rest[t, s]
                for q in range(0, p - WIDTH + 1, WIDTH):
                    error = load(w, t, s, m, q) - load(a, t, s, q)
                    sums += load(mean_square, q) * error * error
                for q in range(p - p % WIDTH, p):
                    tail += mean_square[q] * (w[t, s, m, q] - a[t, s, q]) ** 2
                out[t, s, m] = total(sums) + tail


@kernel
def add_losses(
    residuals: Floats, rows: Ints, factor: Floats, by_row: Floats, loss: Floats, scaled: Floats
) -> None:
    """Add the squares of `residuals` (row, setting) to three sums.

    `by_row` keeps the rows apart, `loss` does not, and `scaled` multiplies each by its `factor`.
    """
    for k in range(len(rows)):
        row, times = by_row[rows[k]], factor[rows[k]]
        for m in range(len(loss)):
            square = residuals[k, m] * residuals[k, m]
            row[m] += square
            loss[m] += square
            scaled[m] += times * square


@kernel
def tree_sum(values: Floats, weight: Floats, partial: Floats) -> None:
    """Sum weight·values over a power of two of trials, pair by pair, into `partial[0]`.

    `values` is (trial, response, setting) and `weight` is (trial, response). `partial` is a stack
    of (response, setting), which needs one level more than the tree is deep. Each product is
    stored before it is added, since fusing the two would round another way than a lone trial's.
    """
    flat, top = partial.reshape(len(partial), -1), 0
    for t in range(len(values)):
        for s in range(values.shape[1]):
            source, target, factor = values[t, s], partial[top, s], weight[t, s]
            for m in range(len(source)):
                target[m] = factor * source[m]
        finished = t
        while finished & 1:  # Each trailing 1 of the trial's number completes a pair.
            left, right = flat[top - 1], flat[top]
            for i in range(len(left)):
                left[i] += right[i]
            top, finished = top - 1, finished >> 1
        top += 1
