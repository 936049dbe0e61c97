"""The length of the dimension `coefficient`, along which a metric has a number for each weight."""

import math
from itertools import product
from typing import TYPE_CHECKING, Any

from sweep.errors import InputError
from sweep.regularizers import Columns, Need

if TYPE_CHECKING:
    from .spec import Spec

MOST_NUMBERS = 1_000_000
"""Of such a metric on one curve. Each is kept for every batch, so these take 128 MB."""


def most_coefficients(spec: "Spec") -> int:
    """The most weights that a fit has anywhere on the grid."""
    most = 1
    for labels in product(*(spec.grid[axis] for axis in spec.unshared_axes)):
        columns = _columns(spec, dict(zip(spec.unshared_axes, labels, strict=True)))
        most = max(most, columns.size * columns.outputs)
    if most * math.prod(map(len, spec.tuning.values())) > MOST_NUMBERS:
        raise InputError(
            f"a metric of each coefficient has at most {MOST_NUMBERS:,} numbers on a curve; "
            f"with {most:,} coefficients, use fewer values of {' or '.join(spec.tuning)}"
        )
    return most


def _columns(spec: "Spec", labels: dict[str, Any]) -> Columns:
    """A user's problem shows its columns only as it draws."""
    if size := spec.problem.size(labels):
        return size.columns
    method = next(n for n, each in spec.regularizers.items() if Need.WEIGHTS in each.offers())
    cells = spec.cells(labels | {"regularizer": method})
    with cells.named_in_errors():
        draws = spec.problem.first_trial(cells, spec.seed)
    return draws.columns if draws else Columns(0)
