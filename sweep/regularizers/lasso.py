"""The lasso: Ω(w) = Σ |w|."""

from sweep.penalties import L1

from .penalized import Penalized

REGULARIZER = Penalized("lasso", penalty=L1)
