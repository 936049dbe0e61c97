"""The chance that a selection loses a weight of a fixed target that it nearly always keeps.

Random targets have weights of every size, so some are lost in any run. A fixed target with little
noise is fitted almost exactly, except where the inputs crowd so that a column looks needless.
"""

import numpy as np

from sweep.arrays import Floats
from sweep.regularizers import Shrinkage

from .bases import change_of_basis, mean_squares


def cost_and_chance_of_a_loss(
    penalty: Shrinkage, lam: Floats, n: int, series: Floats, basis: str
) -> tuple[Floats, Floats]:
    """For each λ: what losing the weakest weight that is usually kept costs, and its chance."""
    columns = len(penalty.square)
    _, from_legendre = change_of_basis(basis, columns - 1)
    weights = np.pad(series, (0, columns))[:columns] @ from_legendre
    # The mean square of the part of each column that the others cannot stand in for.
    own_part = 1 / (from_legendre**2 / mean_squares(columns)[:, None]).sum(axis=0)
    cost = weights**2 * own_part
    with np.errstate(all="ignore"):
        lost_from = n * cost
        if penalty.absolute.any():
            lost_from = 2 * n * abs(weights) * own_part / penalty.absolute
        share = lam[:, None] / lost_from
        share[~(share < 1)] = 0.0  # Those are zero, or usually lost.
        weakest, share = share.argmax(axis=1), share.max(axis=1)
        # Crowding shortens a column's own part to this share about as a χ² of N/Q degrees would.
        chance = np.exp(n / max(columns - 1, 1) / 2 * (1 - share + np.log(share)))
    return cost[weakest], chance if penalty.selects else np.zeros(len(lam))
