"""What fitting gives: predictors of y, many at once. Linear ones also have weights."""

from .base import Functions, Predictor, Predictors
from .paths import Path, Paths
from .weights import Blends, Weights, as_weights, linear_predictions

__all__ = [
    "Blends",
    "Functions",
    "Path",
    "Paths",
    "Predictor",
    "Predictors",
    "Weights",
    "as_weights",
    "linear_predictions",
]
