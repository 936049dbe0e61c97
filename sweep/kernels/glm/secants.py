"""What the last few steps have shown of the true Hessian, as the method L-BFGS keeps it.

A *secant* is a step, and the change in the gradient that it made.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints

from ..jit import helper
from ..products import add_row, copy_unpadded, dot_row, set_scaled
from ..simd import padded, zeros
from .active import GRADIENT, Active
from .hessian import Hessian, solve

_KEPT = 16


class Secants(NamedTuple):
    made: Ints  # (1,): how many. The last few lie in a ring.
    steps: Floats  # (secant, entry)
    changes: Floats
    inverse_curvatures: Floats  # one over step·change
    shares: Floats
    rest: Floats  # (entry)

    @classmethod
    def empty(cls, entries: int) -> "Secants":
        width = padded(entries + 1)
        (steps, changes), (inverse_curvatures, shares) = zeros(2, _KEPT, width), zeros(2, _KEPT)
        return cls(np.zeros(1, np.int64), steps, changes, inverse_curvatures, shares, zeros(width))


@helper
def remember(secants: Secants, step: Floats, change: Floats, curvature: float) -> None:
    """Keep a secant with this step·change, unless rounding has hidden the curvature."""
    if curvature > 0:
        slot = secants.made[0] % _KEPT
        copy_unpadded(step, secants.steps[slot])
        copy_unpadded(change, secants.changes[slot])
        secants.inverse_curvatures[slot] = 1 / curvature
        secants.made[0] += 1


@helper
def newton_step(secants: Secants, hessian: Hessian, active: Active, out: Floats) -> None:
    """Set `out` to the inverse Hessian times the gradient, which is minus Newton's step."""
    width, last, rest = len(out), secants.made[0], secants.rest[: len(out)]
    first = max(last - _KEPT, 0)
    copy_unpadded(active.table[GRADIENT][:width], rest)
    for number in range(last - 1, first - 1, -1):
        slot = number % _KEPT
        share = secants.inverse_curvatures[slot] * dot_row(secants.steps, slot, rest, width)
        secants.shares[slot] = share
        add_row(-share, secants.changes, slot, width, rest)
    solve(hessian, active, rest, out)
    if last and not hessian.is_full[0]:  # A diagonal is only right up to a factor.
        slot = (last - 1) % _KEPT
        solve(hessian, active, secants.changes[slot], rest)
        expected = dot_row(secants.changes, slot, rest, width)
        set_scaled(1 / (secants.inverse_curvatures[slot] * expected), out, out)
    for number in range(first, last):
        slot = number % _KEPT
        share = secants.inverse_curvatures[slot] * dot_row(secants.changes, slot, out, width)
        add_row(secants.shares[slot] - share, secants.steps, slot, width, out)
