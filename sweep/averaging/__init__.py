"""From trials to the cube's variables: what is summed, summing it, and finishing the means."""

from .means import check_room_for_losses, finish, sums_behind
from .realized import realized, realized_variables
from .summing import Summation
from .variables import coordinates, variables

__all__ = [
    "Summation",
    "check_room_for_losses",
    "coordinates",
    "finish",
    "realized",
    "realized_variables",
    "sums_behind",
    "variables",
]
