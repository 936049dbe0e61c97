"""Weight decay: Ω(w) = Σ w²."""

from sweep.penalties import L2

from .penalized import Penalized

REGULARIZER = Penalized("ridge", penalty=L2)
