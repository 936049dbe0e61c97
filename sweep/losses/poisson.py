"""Half the Poisson deviance: e^η − yη + y·log y − y, for counts y."""

import numpy as np

from sweep.arrays import Floats

from .base import Likelihood, first_wrong


class Poisson(Likelihood):
    family = 2

    def value(self, y: Floats, prediction: Floats) -> Floats:
        # As a function of η − log y, it keeps its digits where counts are huge.
        count = np.where(y > 0, y, 1.0)
        gap = prediction - np.log(count)
        return np.where(y > 0, count * (np.expm1(gap) - gap), np.exp(gap))

    def slope(self, y: Floats, prediction: Floats) -> Floats:
        return np.exp(prediction) - y

    def mean(self, prediction: Floats) -> Floats:
        return np.exp(prediction)

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def fault(self, y: Floats) -> str | None:
        return first_wrong(y, y >= 0, "the poisson loss needs a y of 0 or more")


LOSS = Poisson("poisson")
