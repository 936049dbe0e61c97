"""From trials to the cube's variables: what is summed, summing it, and finishing the means."""

from .means import finish, sums_behind
from .summing import Summation
from .variables import coordinates, variables

__all__ = ["Summation", "coordinates", "finish", "sums_behind", "variables"]
