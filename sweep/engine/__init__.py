"""From a problem to a finished cube: the plan, the driver and the clusters."""

from .api import Estimate, estimate, run

__all__ = ["Estimate", "estimate", "run"]
