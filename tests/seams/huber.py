"""A loss: squared up to a residual of 1, and linear beyond."""

import numpy as np

from sweep.losses import Loss


class Huber(Loss):
    def value(self, y, prediction):
        size = abs(prediction - y)
        return np.where(size < 1, size**2, 2 * size - 1)

    def slope(self, y, prediction):
        return 2 * np.clip(prediction - y, -1, 1)


LOSS = Huber("huber")
