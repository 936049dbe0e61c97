"""The polynomial problem's uses of randomness."""

from sweep import kernels
from sweep.arrays import Floats
from sweep.trials import Stream, Trials

INPUTS = Stream(0, sobol=range(64))
COEFFICIENTS = Stream(1, sobol=range(64, 96), is_target=True)
NOISE = Stream(2, sobol=range(96, 128))
SPARSITY = Stream(3, is_target=True)
FORCING = Stream(6, is_target=True)


def plain_inputs(trials: Trials, n: int) -> Floats:
    """`n` uniform points of [-1, 1] for each trial, spread evenly across a batch."""
    x = trials.uniforms(INPUTS, n)
    kernels.sampling.outside_in(x, len(INPUTS.sobol))
    return x
