"""A penalty that prefers even functions."""

from sweep.arrays import Floats, Ints

from .quadratic import Quadratic


class Symmetry(Quadratic):
    """Ω(w) = Σ w² over the odd orders."""

    def order_weights(self, orders: Ints) -> Floats:
        return (orders % 2).astype(float)


REGULARIZER = Symmetry("symmetry")
