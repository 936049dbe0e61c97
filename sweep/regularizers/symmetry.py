"""A penalty that prefers even functions."""

from sweep.arrays import Floats, Ints
from sweep.penalties import L2

from .penalized import Penalized


class Symmetry(Penalized):
    """Ω(w) = Σ w² over the odd orders."""

    needs_orders = True
    takes_weights = False

    def term_weights(self, orders: Ints) -> Floats:
        return (orders % 2).astype(float)


REGULARIZER = Symmetry("symmetry", penalty=L2)
