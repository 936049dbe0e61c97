"""Choosing λ for a user's table, and the model that results."""

from .model import Model
from .search import fit

__all__ = ["Model", "fit"]
