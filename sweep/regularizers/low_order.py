"""A penalty that prefers low orders."""

from sweep.arrays import Floats, Ints
from sweep.errors import InputError

from .quadratic import Quadratic

MOST_ORDER = 200


class LowOrder(Quadratic):
    """Ω(w) = Σ 2^q w_q²."""

    def order_weights(self, orders: Ints) -> Floats:
        return 2.0**orders

    def check(self, orders: Ints) -> None:
        if orders.max() > MOST_ORDER:
            raise InputError(f"low_order takes orders up to {MOST_ORDER}, not {orders.max()}")


REGULARIZER = LowOrder("low_order")
