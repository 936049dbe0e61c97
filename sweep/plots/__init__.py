"""Pictures of a cube: figures with matplotlib, and the λ explorer as one HTML page."""

from .figures import Plots, save

__all__ = ["Plots", "save"]
