"""A method with no weights and no λ: the mean y of the k nearest rows."""

from dataclasses import dataclass

from scipy.spatial.distance import cdist

from sweep import Axis
from sweep.regularizers import Learner


@dataclass(frozen=True)
class Neighbours(Learner):
    k: int = 5

    def train(self, z, y):
        return lambda new: y[cdist(new, z).argsort(axis=1)[:, : int(self.k)]].mean(axis=1)


REGULARIZER = Neighbours("knn", parameters=(Axis("k", "neighbours", "k", optional=True),))
