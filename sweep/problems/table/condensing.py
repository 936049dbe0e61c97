"""A tall Z and y as a small factor, which has the same ‖Zw − y‖² for every w."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints

_LEAST_SPREAD = 1e-7  # A first factor may misjudge a spread that is under this share of the mean.
_NUMBERS_AT_ONCE = 2**16
_MANY_ROWS = 4096
_MANY_STEPS = 2_048_000  # rows × width², from which a checked Gram matrix beats orthogonal steps
_ROWS_OF_A_ROUGH_MEAN = 256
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
    """A factor of some rows of Z beside y. Column 0 of Z is 1, so row 0 holds the means."""
    if has_many_rows(len(rows), width):
        rough_means = z_and_y(rows[:: len(rows) // _ROWS_OF_A_ROUGH_MEAN]).mean(axis=0)
        centred = Rows(z_and_y, np.r_[0.0, rough_means[1:-1], mean_y], weight)
        if (factor := centred.quick_factor(rows, centred.gram(rows), width - 1)) is not None:
            return factor
    centred = Rows(z_and_y, np.r_[np.zeros(width - 1), mean_y], weight)
    factor = kernels.factoring.triangular(centred.blocks(rows, min(width, 16)))
    rough = factor[:-1, :-1]
    if _maybe_singular(rough, len(rows)):
        # A rare level is nearly constant, so its mean would swamp it unless it is taken out.
        centred.means[1:-1] = rough[0, 1:] / rough[0, 0]
        least_lengths = _LEAST_SPREAD * np.linalg.norm(rough, axis=0)
        rough[0, 1:] = 0.0
        lengths = np.maximum(np.linalg.norm(rough, axis=0), least_lengths)
        factor = kernels.factoring.refined(centred.blocks(rows, min(width, 16)), rough, lengths)
    return centred.with_means(factor)


def has_many_rows(rows: int, width: int) -> bool:
    """Whether a Gram matrix saves time."""
    is_long = rows > _MANY_ROWS or rows * width**2 > _MANY_STEPS
    return is_long and rows > max(2 * width, _ROWS_OF_A_ROUGH_MEAN)


class Rows(NamedTuple):
    """Rows of Z beside y, less some means, and times the roots of their weights."""

    z_and_y: Callable[[Ints], Floats]
    means: Floats
    weight: Floats | None

    def blocks(self, rows: Ints, width: int = 0) -> Iterator[Floats]:
        """In pieces that would fit the cache if they had this width, or else their own."""
        for part in chunks(rows, width or len(self.means)):
            block = self.z_and_y(part)
            block -= self.means
            yield block if self.weight is None else block * np.sqrt(self.weight[part, None])

    def gram(self, rows: Ints) -> Floats:
        return sum((block.T @ block for block in self.blocks(rows)), np.zeros(()))

    def with_means(self, factor: Floats) -> Floats:
        factor[0] += self.means * factor[0, 0]
        return factor

    def quick_factor(self, rows: Ints, gram: Floats, most_rank: int) -> Floats | None:
        """The factor from the rows' Gram matrix, unless that or a close fit would lose digits."""

        def lengths(combinations: Floats) -> Floats:
            squares = [((block @ combinations) ** 2).sum(axis=0) for block in self.blocks(rows)]
            return np.sqrt(np.sum(squares, axis=0))

        factor = _cholesky(gram, lengths, most_rank)
        if factor is None or not factor[-1, -1] ** 2 > _LEAST_EIGENVALUE * gram[-1, -1]:
            return None
        return self.with_means(factor)


def _maybe_singular(factor: Floats, rows: int) -> bool:
    """No column is longer than the whole factor, so most factors are cleared at a glance."""
    pivots = factor.diagonal()
    if abs(pivots).min() >= kernels.factoring.CLEAR * np.linalg.norm(factor):
        return False
    return bool(kernels.factoring.maybe_singular(factor[None], pivots[None], rows))


def sparse_factor_of(z: Any, y: Floats, weight: Floats) -> Floats | None:
    """A factor of a sparse Z beside y, or None if that would not save time or would lose digits."""
    (rows, p), root, mean_y = z.shape, np.sqrt(weight), np.average(y, weights=weight)
    if p**3 > _STEPS_A_SPARSE_ROW * min(rows, 100_000):
        return None
    z, y = z.multiply(root[:, None]).tocsr(), (y - mean_y) * root

    def lengths(combinations: Floats) -> Floats:
        return np.array([np.linalg.norm(z @ c[:-1] + y * c[-1]) for c in combinations.T])

    cross = (y @ z)[:, None]
    factor = _cholesky(np.block([[(z.T @ z).toarray(), cross], [cross.T, y @ y]]), lengths, p)
    if factor is not None:
        factor[0, p] += mean_y * factor[0, 0]
    return factor


def _cholesky(gram: Floats, lengths: Callable[[Floats], Floats], most_rank: int) -> Floats | None:
    """The factor of Z beside y, where squaring the condition number leaves eleven digits.

    The levels of a category add up to the intercept, so the Gram matrix may be singular. The
    columns that pivoting leaves to the last count as dependent, if `most_rank` or the rows show
    that they are. For that, `lengths` measures combinations (column, combination) of Z and y.
    """
    from scipy.linalg import lapack, solve_triangular

    if not np.isfinite(gram).all():
        return None
    p, length = len(gram) - 1, np.sqrt(gram.diagonal()[:-1])
    length[length == 0] = 1.0
    cosines = gram[:p, :p] / np.outer(length, length)
    np.fill_diagonal(cosines, cosines.diagonal().round())  # The first pivot is then the intercept.
    r, order, rank, _ = lapack.dpstrf(cosines, tol=_LEAST_EIGENVALUE)
    r, order = np.triu(r[:rank]), order - 1
    triangle, kept = r[:, :rank], order[:rank]
    if not _is_well_conditioned(cosines[kept][:, kept]):
        return None
    if rank < most_rank:
        vanishing = np.zeros((p + 1, p - rank))
        vanishing[order] = np.r_[solve_triangular(triangle, r[:, rank:]), -np.eye(p - rank)]
        vanishing[:p] /= np.outer(length, np.linalg.norm(vanishing, axis=0))
        if lengths(vanishing).max() > _NO_LENGTH:
            return None
    factor = np.zeros(gram.shape)
    factor[:rank, order] = r * length[order]
    factor[:rank, p] = along = solve_triangular(triangle, gram[kept, p] / length[kept], trans="T")
    left = gram[p, p] - along @ along
    if left < _LEAST_EIGENVALUE * gram[p, p]:  # That difference has too few digits.
        residual = np.r_[np.zeros(p), -1.0]
        residual[kept] = solve_triangular(triangle, along) / length[kept]
        left = lengths(residual[:, None]).item() ** 2
    factor[p, p] = np.sqrt(left)
    return factor


def _is_well_conditioned(gram: Floats) -> bool:
    """Whether every eigenvalue is above the least, which a factorization tells sooner than they."""
    from scipy.linalg import lapack

    _, failed_at = lapack.dpotrf(gram - _LEAST_EIGENVALUE * np.eye(len(gram)))
    return bool(failed_at == 0)
