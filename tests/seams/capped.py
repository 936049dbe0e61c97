"""A penalty that is not convex: Ω(w) = Σ min(|w|, cap)."""

from dataclasses import dataclass

import numpy as np

from sweep import Axis
from sweep.penalties import Penalty
from sweep.regularizers import Penalized


@dataclass(frozen=True)
class CappedL1(Penalty):
    cap: float

    def omega(self, w, factors):
        return np.minimum(abs(w), self.cap) @ factors

    def proximal(self, w, factors):
        shrunk = np.clip(abs(w) - factors, 0, self.cap)
        cost = (abs(w) - shrunk) ** 2 / 2 + factors * shrunk
        return np.where(cost <= factors * self.cap, np.sign(w) * shrunk, w)


CAP = Axis("cap", "size beyond which a weight costs no more", optional=True)

REGULARIZER = Penalized("capped", penalty=CappedL1(0.5), parameters=(CAP,))
