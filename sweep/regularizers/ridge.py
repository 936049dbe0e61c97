"""Weight decay."""

from .quadratic import Quadratic


class Ridge(Quadratic):
    """Ω(w) = Σ w²."""

    variant_options = ("weights",)


REGULARIZER = Ridge("ridge")
