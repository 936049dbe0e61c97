"""Choosing λ for a user's table, and the model that results."""

from .api import fit
from .model import Model, load, predictions, probabilities

__all__ = ["Model", "fit", "load", "predictions", "probabilities"]
