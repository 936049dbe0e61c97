"""A tall Z and y as a triangular factor, which has the same ‖Zw − y‖² for every w."""

from collections.abc import Callable, Iterator

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints

_LEAST_SPREAD = 1e-7  # A first factor may misjudge a spread that is under this share of the mean.
_NUMBERS_AT_ONCE = 2**16
_MANY_ROWS = 4096


def chunks(rows: Ints, width: int) -> Iterator[Ints]:
    """Cut `rows` into pieces that stay in the processor's cache."""
    size = max(_NUMBERS_AT_ONCE // width, 256)
    return (rows[start : start + size] for start in range(0, max(len(rows), 1), size))


def factor_of(
    z_and_y: Callable[[Ints], Floats], rows: Ints, width: int, mean_y: float, weight: Floats | None
) -> Floats:
    """The factor of some rows of Z beside y. Column 0 of Z is 1."""
    levels = np.zeros(width)  # They are taken from the columns, and put back into the factor.
    levels[-1] = mean_y

    def blocks(size: int) -> Iterator[Floats]:
        for part in chunks(rows, size):
            block = z_and_y(part)
            block -= levels
            yield block if weight is None else block * np.sqrt(weight[part, None])

    factor = None
    if len(rows) > max(_MANY_ROWS, 2 * width):
        factor = _cholesky(sum((block.T @ block for block in blocks(width)), np.zeros(())))
    if factor is None:
        factor = kernels.factoring.triangular(blocks(min(width, 16)))
        rough = factor[:-1, :-1]
        if kernels.factoring.maybe_singular(rough[None], np.diag(rough)[None], len(rows)):
            # A rare level is nearly constant, so its mean would swamp it unless it is taken out.
            levels[1:-1] = rough[0, 1:] / rough[0, 0]
            least_lengths = _LEAST_SPREAD * np.linalg.norm(rough, axis=0)
            rough[0, 1:] = 0.0
            lengths = np.maximum(np.linalg.norm(rough, axis=0), least_lengths)
            factor = kernels.factoring.refined(blocks(min(width, 16)), rough, lengths)
    factor[0] += levels * factor[0, 0]
    return factor


def _cholesky(gram: Floats) -> Floats | None:
    """The quick way to the factor, where squaring the condition number leaves eleven digits."""
    length = np.sqrt(np.diag(gram))
    if length.all() and np.linalg.eigvalsh(gram / np.outer(length, length))[0] > 1e-4:
        return np.linalg.cholesky(gram, upper=True)
    return None
