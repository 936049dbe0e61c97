"""Fan and Li's smoothly clipped absolute deviation: the lasso up to |w| = t, and level from a·t."""

from .concave import CONCAVITY, Concave


class SmoothlyClipped(Concave):
    straight_until = 1.0


REGULARIZER = SmoothlyClipped("scad", concavity=3.7, parameters=(CONCAVITY,))
