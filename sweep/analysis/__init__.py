"""Questions to ask of a cube: xarray in, xarray out."""

from .contenders import best
from .contrasts import compare, overfit_measure, regret
from .optimum import optimal_lambda
from .reasons import why_unreliable
from .trials import deterministic_noise, replay, sample

__all__ = [
    "best",
    "compare",
    "deterministic_noise",
    "optimal_lambda",
    "overfit_measure",
    "regret",
    "replay",
    "sample",
    "why_unreliable",
]
