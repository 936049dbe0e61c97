"""From a spec to a finished cube: the plan, the driver and the clusters.

A *curve* is one place on the regularizer's and the problem's axes. A *tile* is the curves that are
stored together, and a *group* those of a tile that share their designs. A *job* is the trials that
some curves of a group are to gain. The `Backlog` cuts jobs into *subtasks*, and packs those into
*tasks*, which the driver sends to the workers. Sums come back, and the tiles commit their means.
"""

from .api import Runner, Workers
from .estimate import Estimate, estimate
from .memory import in_memory

__all__ = ["Estimate", "Runner", "Workers", "estimate", "in_memory"]
