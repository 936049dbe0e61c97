"""A penalty that prefers low orders."""

from sweep.arrays import Floats, Ints
from sweep.errors import InputError
from sweep.penalties import L2

from .method import Columns
from .penalized import Penalized

MOST_ORDER = 200


class LowOrder(Penalized):
    """Ω(w) = Σ 2^q w_q²."""

    needs_orders = True
    takes_weights = False

    def term_weights(self, orders: Ints) -> Floats:
        return 2.0**orders

    def check(self, columns: Columns) -> None:
        super().check(columns)
        if columns.orders is not None and (top := columns.orders.max()) > MOST_ORDER:
            raise InputError(f"low_order takes orders up to {MOST_ORDER}, not {top}")


REGULARIZER = LowOrder("low_order", penalty=L2)
