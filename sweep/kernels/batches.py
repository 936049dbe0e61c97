"""From the sums of independent batches to a mean and its error, each in one pass over memory."""

import numpy as np

from sweep.arrays import Bools, Floats

from .jit import helper, kernel

_ROUNDING = 1e-14  # of a weighted sum of equal values, as a share of it
_TINY = 1e-300  # Dividing by less could overflow.


@kernel
def centred_values(total: Floats, weight: Floats, work: Floats, out: Floats) -> None:
    """Fill `out` (response, setting, batch) with c + (r − c)·W/mean(W).

    r is `total` (batch, response, setting) over W, which is `weight` (batch, response), and c is
    the lower median of r. `work` is (batch + 2, setting). `averaging.means` gives the reason.
    """
    batches = len(total)
    ratios, centre, rank = work[:batches], work[batches], work[batches + 1]
    for response in range(len(out)):
        mean_weight = 0.0
        for b in range(batches):
            mean_weight += weight[b, response] / batches
            sums, divisor = total[b, response], weight[b, response]
            for m in range(len(sums)):
                ratios[b, m] = sums[m] / (divisor if divisor > 0.0 else 1.0)
        _lower_median(ratios, rank, centre)
        for b in range(batches):
            share = weight[b, response] / mean_weight
            for m in range(len(centre)):
                out[response, m, b] = (ratios[b, m] - centre[m]) * share + centre[m]


@helper
def _lower_median(values: Floats, rank: Floats, out: Floats) -> None:
    """Of each column: the least value that at least half of them do not exceed."""
    for m in range(len(out)):
        out[m] = np.inf
    for b in range(len(values)):
        for m in range(len(out)):
            rank[m] = 0.0
        for other in range(len(values)):
            for m in range(len(out)):
                rank[m] += values[other, m] <= values[b, m]
        for m in range(len(out)):
            if 2 * rank[m] >= len(values):
                out[m] = min(out[m], values[b, m])


@kernel
def spread(batches: Floats, mean: Floats, error: Floats, skewness: Floats, has_ties: Bools) -> None:
    """Fill in what `tails.error_bars.Spread` holds, for each row of independent batches."""
    count = batches.shape[1]
    for row in range(len(batches)):
        total, squares, cubes, least_step = 0.0, 0.0, 0.0, np.inf
        for b in range(count):
            total += batches[row, b]
        mean[row] = total / count
        for b in range(count):
            deviation = batches[row, b] - mean[row]
            squares += deviation * deviation
            least_step = min(least_step, abs(batches[row, b] - batches[row, b - 1]))
        per_deviation = np.sqrt(count / squares) if squares > _TINY else 0.0
        for b in range(count):
            cubes += ((batches[row, b] - mean[row]) * per_deviation) ** 3
        error[row] = np.sqrt(squares / (count * (count - 1)))
        skewness[row] = cubes / count
        has_ties[row] = least_step <= _ROUNDING * abs(mean[row])
