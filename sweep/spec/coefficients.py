"""The length of the dimension `coefficient`, along which a metric has a number for each weight."""

import math
from contextlib import suppress
from itertools import product
from typing import TYPE_CHECKING

from sweep.errors import FitFailed, InputError
from sweep.regularizers import Columns, Need
from sweep.trials import Cells, Trials

if TYPE_CHECKING:
    from .spec import Spec

MOST_NUMBERS = 1_000_000
"""Of such a metric on one curve. Each is kept for every batch, so these take 128 MB."""

_TRIES = 64


def most_coefficients(spec: "Spec") -> int:
    """The most weights that a fit has anywhere on the grid."""
    method = next(n for n, each in spec.regularizers.items() if Need.WEIGHTS in each.offers())
    most = 1
    for labels in product(*(spec.grid[axis] for axis in spec.unshared_axes)):
        design = dict(zip(spec.unshared_axes, labels, strict=True))
        size = spec.problem.size(design)
        columns = (
            size.columns if size else _drawn(spec, spec.cells(design | {"regularizer": method}))
        )
        most = max(most, columns.size * columns.outputs)
    if most * math.prod(map(len, spec.tuning.values())) > MOST_NUMBERS:
        raise InputError(
            f"a metric of each coefficient has at most {MOST_NUMBERS:,} numbers on a curve; "
            f"with {most:,} coefficients, use fewer values of {' or '.join(spec.tuning)}"
        )
    return most


def _drawn(spec: "Spec", cells: Cells) -> Columns:
    """A user's problem shows its columns only as it draws."""
    for number in range(_TRIES):
        with cells.named_in_errors(), suppress(FitFailed):
            trial = Trials(spec.seed, range(number, number + 1))
            return spec.problem.draw(cells, trial, plain=True).columns
    return Columns(0)
