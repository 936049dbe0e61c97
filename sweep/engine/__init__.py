"""From a spec to a finished cube: the plan, the driver and the clusters."""

from .api import run
from .estimate import Estimate, estimate

__all__ = ["Estimate", "estimate", "run"]
