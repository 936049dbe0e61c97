"""A tall Z and y as a small factor, which has the same ‖Zw − y‖² for every w."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints

_LEAST_SPREAD = 1e-7  # A first factor may misjudge a spread that is under this share of the mean.
_NUMBERS_AT_ONCE = 2**16
_MANY_ROWS = 4096
_LEAST_EIGENVALUE = 1e-4  # of columns of length 1. Above it, their Gram matrix keeps eleven digits.
_NO_LENGTH = 1e-12  # A combination of such columns that is shorter is 0 but for rounding.
_STEPS_A_SPARSE_ROW = 5e4  # A sparse path costs this much a row, where a factor costs columns³.


def chunks(rows: Ints, width: int) -> Iterator[Ints]:
    """Cut `rows` into pieces that stay in the processor's cache."""
    size = max(_NUMBERS_AT_ONCE // width, 256)
    return (rows[start : start + size] for start in range(0, max(len(rows), 1), size))


def factor_of(
    z_and_y: Callable[[Ints], Floats], rows: Ints, width: int, mean_y: float, weight: Floats | None
) -> Floats:
    """The triangular factor of some rows of Z beside y. Column 0 of Z is 1."""
    means = np.zeros(width)  # They are taken from the columns, and put back into the factor.
    means[-1] = mean_y

    def blocks(size: int, centred: int | slice = -1) -> Iterator[Floats]:
        for part in chunks(rows, size):
            block = z_and_y(part)
            block[:, centred] -= means[centred]
            yield block if weight is None else block * np.sqrt(weight[part, None])

    factor = None
    if len(rows) > max(_MANY_ROWS, 2 * width):
        factor = _cholesky(sum((block.T @ block for block in blocks(width)), np.zeros(())))
    if factor is None:
        factor = kernels.factoring.triangular(blocks(min(width, 16)))
        rough = factor[:-1, :-1]
        if _maybe_singular(rough, len(rows)):
            # A rare level is nearly constant, so its mean would swamp it unless it is taken out.
            means[1:-1] = rough[0, 1:] / rough[0, 0]
            least_lengths = _LEAST_SPREAD * np.linalg.norm(rough, axis=0)
            rough[0, 1:] = 0.0
            lengths = np.maximum(np.linalg.norm(rough, axis=0), least_lengths)
            all_centred = blocks(min(width, 16), centred=slice(None))
            factor = kernels.factoring.refined(all_centred, rough, lengths)
    factor[0] += means * factor[0, 0]
    return factor


def _maybe_singular(factor: Floats, rows: int) -> bool:
    """No column is longer than the whole factor, so most factors are cleared at a glance."""
    pivots = factor.diagonal()
    if abs(pivots).min() >= kernels.factoring.CLEAR * np.linalg.norm(factor):
        return False
    return bool(kernels.factoring.maybe_singular(factor[None], pivots[None], rows))


def sparse_factor_of(z: Any, y: Floats, weight: Floats) -> Floats | None:
    """A factor of a sparse Z beside y, or None if that would not save time or would lose digits.

    The levels of a category add up to the intercept, so the Gram matrix is singular. Its weak
    directions are dropped, if Z itself shows that they have no length.
    """
    (rows, p), root, mean_y = z.shape, np.sqrt(weight), np.average(y, weights=weight)
    if p**3 > _STEPS_A_SPARSE_ROW * min(rows, 100_000):
        return None
    z, y = z.multiply(root[:, None]).tocsr(), (y - mean_y) * root
    gram = (z.T @ z).toarray()
    length = np.sqrt(np.diag(gram))
    used = length > 0
    values, vectors = np.linalg.eigh((gram[used][:, used] / length[used]) / length[used, None])
    is_strong, directions = values > _LEAST_EIGENVALUE, np.zeros((len(values), p))
    directions[:, used] = vectors.T / length[used]
    if any(np.linalg.norm(z @ weak) > _NO_LENGTH for weak in directions[~is_strong]):
        return None
    strength, directions = np.sqrt(values[is_strong]), directions[is_strong]
    along = directions @ (y @ z) / strength
    factor = np.zeros((p + 1, p + 1))
    factor[: len(along), :p] = strength[:, None] * directions * length**2
    factor[: len(along), p] = along + mean_y * factor[: len(along), 0]
    factor[p, p] = np.linalg.norm(y - z @ (along / strength @ directions))
    return factor


def _cholesky(gram: Floats) -> Floats | None:
    """The quick way to the factor, where squaring the condition number leaves eleven digits."""
    length = np.sqrt(np.diag(gram))
    if length.all() and np.linalg.eigvalsh(gram / np.outer(length, length))[0] > _LEAST_EIGENVALUE:
        return np.linalg.cholesky(gram, upper=True)
    return None
