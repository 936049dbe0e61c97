"""The excess error as a share of that of predicting zero."""

from collections.abc import Mapping

from sweep.arrays import Floats
from sweep.regularizers import Need

from .base import NOISE, SIGNAL, Metric


def _finish(means: Mapping[str, Floats]) -> Floats:
    return (means["eout"] - means[NOISE.name]) / means[SIGNAL.name]


METRIC = Metric(
    "relative_risk",
    "relative risk",
    (NOISE, SIGNAL),
    _finish,
    needs_target=True,
    needs=(Need.SQUARED_LOSS,),
)
