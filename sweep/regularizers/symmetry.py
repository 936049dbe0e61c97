"""A penalty that prefers even functions."""

from sweep.arrays import Floats, Ints

from .quadratic import Quadratic


class Symmetry(Quadratic):
    """Ω(w) = Σ w² over the odd orders."""

    needs_orders = True

    def term_weights(self, orders: Ints) -> Floats:
        return (orders % 2).astype(float)


REGULARIZER = Symmetry("symmetry")
