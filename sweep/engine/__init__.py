"""From a spec to a finished cube: the plan, the driver and the clusters."""

from .api import Runner, Workers
from .estimate import Estimate, estimate
from .memory import in_memory

__all__ = ["Estimate", "Runner", "Workers", "estimate", "in_memory"]
