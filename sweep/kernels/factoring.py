"""Triangular factors of tall matrices, in which columns that depend on each other still do.

A sum of n equal terms rounds the same way each time, so on 0/1 columns a QR factorization errs by
up to n·ε. An exact dependence then comes out as a small remainder, which would count in the rank.
The first factor does show which combinations of the columns nearly vanish. Each row of such a
combination is a short sum, so factoring the combinations instead leaves an error of only ε.
"""

from collections.abc import Iterable

import numpy as np
import scipy.linalg

from sweep.arrays import Floats

SHORT_SUM = 128
"""A sum of no more terms than this errs by too little to change a rank."""

CLEAR = 1e-6
"""No sum is long enough to leave a dependent column this share of its length."""

_ROWS = 4096  # at once. More would not stay in the cache.


def triangular(blocks: Iterable[Floats]) -> Floats:
    """R of the matrix (row, column) whose rows come in these blocks."""
    above: list[Floats] = []
    for block in blocks:
        above = [np.asarray(np.linalg.qr(np.vstack([*above, block]), mode="r"))]
    return above[0]


def maybe_singular(factors: Floats, pivots: Floats, rows: int) -> list[int]:
    """Which factors have a singular value that sums over this many rows could owe to rounding.

    `factors` is (trial, row, column), and `pivots` is (trial, column). Zero columns do not count.
    """
    lengths = np.sqrt(np.einsum("trc,trc->tc", factors, factors))
    has_small_pivot = (abs(pivots) < CLEAR * lengths).any(axis=1)

    def weakest(trial: int) -> float:
        used = lengths[trial] > 0
        return np.linalg.svdvals(factors[trial][:, used] / lengths[trial, used])[-1]

    rounding = rows * np.finfo(float).eps
    return [t for t in np.flatnonzero(has_small_pivot).tolist() if weakest(t) < rounding]


def refined(blocks: Iterable[Floats], rough: Floats, lengths: Floats) -> Floats:
    """R of a matrix, given a `rough` factor of its leading columns and their `lengths`.

    The other columns are responses, and are not combined. The blocks are overwritten.
    """
    used = slice(len(lengths)) if lengths.all() else np.flatnonzero(lengths)  # A slice is quicker.
    # Pivoting puts the combinations that nearly vanish last. So would an SVD, but LAPACK's now and
    # then fails to converge on dozens of singular values that are all rounding error.
    rotation = scipy.linalg.qr((rough[:, used] / lengths[used]).T, pivoting=True)[0].T

    def combined(block: Floats) -> Floats:
        block[:, used] = (block[:, used] / lengths[used]) @ rotation.T
        return block

    pieces = (each[top : top + _ROWS] for each in blocks for top in range(0, len(each), _ROWS))
    factor = triangular(map(combined, pieces))
    factor[:, used] = (factor[:, used] @ rotation) * lengths[used]
    return triangular([factor])
