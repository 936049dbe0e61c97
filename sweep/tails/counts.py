"""The tails of a Poisson fit in the Gaussian problem.

A fit at a distance d from the truth has an Eout of about e^(d²/2), so one wild fit in a billion can
make the mean. Data that favour a wrong fit by r in summed loss have the rarity r. They pay for a
distance d only if the penalty and the loss's own curvature, together, cost under r there. Eout
then has a variance if, at each rarity, d² stays under r.
"""

import math

import numpy as np
import scipy

from sweep.arrays import Bools, Floats
from sweep.regularizers import Columns, Shrinkage
from sweep.trials import Cells

from .record import Tails

_RARITY = 20.0
"""Draws are allowed for down to e^−20, or two in a billion. Far beyond any run's sight, counts so
large may occur that the mean under an L1 penalty alone has no bound."""


def least_scale(points: int) -> float:
    """The least standard deviation that so many standard normals have, down to that rarity."""
    return math.sqrt(2 * scipy.special.gammaincinv((points - 1) / 2, math.exp(-_RARITY)) / points)


def poisson_tails(
    cells: Cells, columns: Columns, informative: Floats, true_weights: int, scale: float
) -> Tails:
    """`informative` is how many rows of each response are expected to have a count above 0.

    Standardizing multiplies a weight by its column's scale before the penalty sees it, and `scale`
    is the least that this may be.
    """
    factors = cells.linear.factors(columns)

    def curvature(weights: int) -> Floats:
        """The least that those rows give so many weights, by Davidson and Szarek's bound."""
        shortest = np.sqrt(informative) - math.sqrt(weights) - math.sqrt(2 * _RARITY)
        return np.maximum(shortest, 0.0)[:, None] ** 2

    def is_tame(shrinkage: Shrinkage) -> Bools:
        square, absolute = shrinkage.square * scale**2, shrinkage.absolute * scale
        price = square + absolute / math.sqrt(_RARITY)  # of d², at d² = r
        penalty = cells.lam * min(price[price > 0], default=0.0)
        unshrunk = np.count_nonzero(price[columns.is_input] == 0) + shrinkage.selects * true_weights
        by_the_penalty = (penalty >= 1) & ((curvature(int(unshrunk)) >= 2) | (unshrunk == 0))
        return by_the_penalty | (curvature(columns.size) >= 2)

    choices = cells.linear.at_each(cells.tuning)
    return Tails(undersampled=~np.hstack([is_tame(each.shrinkage(factors)) for each in choices]))
