"""The elastic net: Ω(w) = ρ Σ |w| + (1 − ρ) Σ w², with ρ = `l1_ratio`."""

from sweep.penalties import ElasticNet
from sweep.schema import Axis, Numbers

from .penalized import Penalized

L1_RATIO = Axis("l1_ratio", "share of the L1 penalty", expand=Numbers(0, 1), optional=True)

REGULARIZER = Penalized("elastic_net", penalty=ElasticNet(0.5), parameters=(L1_RATIO,))
