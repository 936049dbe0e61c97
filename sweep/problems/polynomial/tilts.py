"""Importance sampling: draw the rare trials that dominate a mean on purpose, and weight them.

A trial's weight is how likely plain sampling is to draw it, over how likely the tilt is. So for
any measure h, Σ weight·h / Σ weight estimates the mean of h over plain trials.
"""

import math

import numpy as np

from sweep import kernels
from sweep.arrays import Floats
from sweep.tails.tilts import Stretch, input_tilt
from sweep.trials import Trials

from . import streams

_CLOSEST = 1e-14
"""Inputs that are closer than this differ in little but rounding."""


def tilted_inputs(trials: Trials, n: int, degree: int) -> tuple[Floats, Floats]:
    """`n` inputs for each trial (trial, point), and each trial's weight.

    Wide gaps at the ends of [-1, 1], and inputs that nearly meet, come far more often than in
    plain sampling. The same uniform numbers place them, from the outside in: a number near 0 makes
    its gap wide, and one near 1 makes it narrow.
    """
    tilt = input_tilt(n, degree)
    x, weight = trials.uniforms(streams.INPUTS, n), np.ones(len(trials))
    outer_gaps = tilt.end_gap, tilt.end_gap, tilt.next_gap, tilt.next_gap
    for gap, stretch in enumerate(outer_gaps[:n]):
        x[:, gap] = _toward_zero(x[:, gap], stretch, weight)

    if tilt.meeting.chance:
        # The last input leaves a gap on both sides, so widening its own narrows the other.
        x[:, -1] = _toward_zero(x[:, -1], tilt.meeting, weight)
        for gap in range(2, n):
            x[:, gap] = 1 - _toward_zero(1 - x[:, gap], tilt.meeting, weight)
        kernels.sampling.outside_in(x, n)
        weight[np.diff(np.sort(x)).min(axis=1) < _CLOSEST] = 0.0
    else:
        kernels.sampling.outside_in(x, len(streams.INPUTS.sobol))

    # A dropped trial counts for nothing, but is still fitted, so it gets harmless Chebyshev points.
    dropped = weight < tilt.least_weight
    x[dropped], weight[dropped] = -np.cos(np.pi * (np.arange(n) + 0.5) / n), 0.0
    return x, weight


def _toward_zero(u: Floats, stretch: Stretch, weight: Floats) -> Floats:
    """Uniform numbers with −log u stretched. `weight` takes the likelihood ratio, in place."""
    if not stretch.chance:
        return u
    moved = u.copy()
    kernels.sampling.toward_zero(moved, stretch.chance, stretch.factor, weight)
    return moved


def tilted_coefficients(trials: Trials, energy: Floats, density: float) -> tuple[Floats, Floats]:
    """The coefficients of a sparse target (trial, order), and each trial's weight.

    A plain coefficient is zero, or with probability `density` a normal of variance 1/density. At a
    tiny density, plain sampling therefore draws only zero targets. Here half of the trials are
    drawn in proportion to their target's energy, by forcing one coefficient on.

    `energy` is the expected energy of each order up to Qf, on any scale.
    """
    share = energy / energy.sum()
    normal = trials.normals(streams.COEFFICIENTS, len(share))
    on = trials.uniforms(streams.SPARSITY, len(share)) < density

    coin, choice, boost = trials.uniforms(streams.FORCING, 3).T
    forced, bounds = np.flatnonzero(coin < 0.5), np.cumsum(share)
    chosen = forced, np.searchsorted(bounds, choice[forced] * bounds[-1])
    on[chosen] = True
    # A normal that is drawn in proportion to its square has two more degrees of freedom.
    square = normal[chosen] ** 2 - 2 * np.log(boost[forced])
    normal[chosen] = np.copysign(np.sqrt(square), normal[chosen])

    # Forcing makes a target drawn_energy/density times as likely as plain sampling does.
    drawn_energy = (on * normal**2 * share).sum(axis=1)
    return on * normal / math.sqrt(density), 2 * density / (density + drawn_energy)
