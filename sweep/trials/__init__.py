"""Trials in bulk: their random numbers, the cells that share them, their data, fits and sums."""

from .cells import Cells
from .draws import COMPONENTS, DesignDraws, Draws, KnownTargetDraws, SampleNoise, TargetDraws, View
from .fits import Fits, PathIndex
from .streams import BATCHES, NUMBERS_AT_ONCE, T_95, Stream, Trials, power_of_two
from .sums import Sums, SumTree, aligned_blocks
from .trial import Trial

__all__ = [
    "BATCHES",
    "COMPONENTS",
    "NUMBERS_AT_ONCE",
    "T_95",
    "Cells",
    "DesignDraws",
    "Draws",
    "Fits",
    "KnownTargetDraws",
    "PathIndex",
    "SampleNoise",
    "Stream",
    "SumTree",
    "Sums",
    "TargetDraws",
    "Trial",
    "Trials",
    "View",
    "aligned_blocks",
    "power_of_two",
]
