"""Weight decay."""

from .quadratic import Quadratic


class Ridge(Quadratic):
    """Ω(w) = Σ w²."""

    takes_weights = True


REGULARIZER = Ridge("ridge")
