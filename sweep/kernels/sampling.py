"""Random numbers that depend only on a key, a trial's index and a coordinate's place."""

from functools import cache
from importlib.resources import files

import numpy as np

from sweep.arrays import Floats, Ints

from .jit import helper, kernel

BITS = 30
"""A batch holds at most 2**BITS trials."""

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ONE = np.uint64(1)
_MOST_NEWTON_STEPS = 50  # a guard: five or six are usual
_LAST_NEWTON_STEP = 1e-7  # Convergence is quadratic, so the step after this one would be rounding.


@cache
def directions() -> Ints:
    """Direction numbers of the Sobol sequence, shaped (dimension, bit)."""
    table = [[1] * BITS]
    for line in files(__package__).joinpath("sobol.txt").read_text().splitlines()[2:]:
        polynomial, *m = map(int, line.split())
        order = len(m)
        while len(m) < BITS:
            following = m[-order]
            for back in range(1, order + 1):
                following ^= (polynomial >> (order - back) & 1) * (m[-back] << back)
            m.append(following)
        table.append(m)
    return np.array(table, np.uint64) << np.arange(BITS - 1, -1, -1, dtype=np.uint64)


@helper
def split_mix(key: np.uint64, counter: np.uint64) -> np.uint64:
    """Output number `counter` of the SplitMix64 generator that starts at `key`."""
    z = key + (counter + _ONE) * _GOLDEN
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@helper
def _scramble(point: np.uint64, key: np.uint64) -> np.uint64:
    """Owen's nested scramble of a BITS-bit fraction, filled up to 64 bits at random.

    Each bit is flipped by a coin that depends on the bits before it. One hash holds the 63 coins
    of six levels of that binary tree.
    """
    path = point | (_ONE << np.uint64(BITS))
    flips = np.uint64(0)
    for top in range(BITS, 0, -6):
        coins = split_mix(key, path >> np.uint64(top))
        subtree = (path >> np.uint64(top - 6)) & np.uint64(63) | np.uint64(64)
        for below in range(6, 0, -1):
            flips = (flips << _ONE) | ((coins >> (subtree >> np.uint64(below))) & _ONE)
    return ((point ^ flips) << np.uint64(64 - BITS)) | (split_mix(key, path) >> np.uint64(BITS))


def uniforms(keys: Ints, index: Ints, sobol: Ints, out: Floats) -> None:
    """Fill `out[t]` with independent uniform numbers in (0, 1), for trial `index[t]` of `keys[t]`.

    The first `len(sobol)` columns follow those Sobol dimensions, so that they are spread evenly
    over the trials that share a key. The rest are plain pseudo-random numbers.
    """
    _uniforms(keys, index, sobol, np.empty(out.shape[1], np.uint64), out)


@kernel
def _uniforms(keys: Ints, index: Ints, sobol: Ints, bits: Ints, out: Floats) -> None:
    spread = min(len(sobol), out.shape[1])
    for t in range(len(out)):
        for j in range(spread):
            bits[j] = 0
        for bit in range(BITS):
            if index[t] >> bit & 1:
                for j in range(spread):
                    bits[j] ^= sobol[j, bit]
        for j in range(spread):
            bits[j] = _scramble(bits[j], split_mix(keys[t], np.uint64(j)))
        for j in range(spread, len(bits)):
            bits[j] = split_mix(split_mix(keys[t], np.uint64(j)), np.uint64(index[t]))
        for j in range(len(bits)):
            out[t, j] = (np.int64(bits[j] >> np.uint64(12)) + 0.5) * 2.0**-52


@kernel
def outside_in(u: Floats, outer: int) -> None:
    """Turn each row of uniform numbers into a uniform sample of [-1, 1], in place.

    The first `outer` numbers place the extreme points, from each end in turn. The fit depends
    most on those gaps, so each gets a coordinate of its own.
    """
    n = u.shape[1]
    for t in range(len(u)):
        low, high = -1.0, 1.0
        for i in range(min(outer, n)):
            gap = (high - low) * (1.0 - np.exp(np.log(u[t, i]) / (n - i)))
            if i % 2 == 0:
                low += gap
                u[t, i] = low
            else:
                high -= gap
                u[t, i] = high
        for i in range(outer, n):
            u[t, i] = low + (high - low) * u[t, i]


@kernel
def toward_zero(u: Floats, chance: float, stretch: float, weight: Floats) -> None:
    """Move uniform numbers toward zero, in place, and multiply `weight` by the likelihood ratio.

    t = −log u is a unit exponential. It becomes a mixture: `stretch` times as long with probability
    `chance`, and as it was otherwise. The mixture's distribution function is inverted, with no coin
    tossed, so the map is smooth and evenly spread numbers stay so. The ratio is at most
    1/(1 − chance).
    """
    rate = 1.0 / stretch
    for i in range(len(u)):
        # Each part alone puts the root too low. The log of their sum is convex in t, so Newton's
        # method climbs from there without overshooting.
        goal = np.log(u[i])
        t = max(-goal, stretch * (np.log(chance) - goal))
        for _ in range(_MOST_NEWTON_STEPS):
            plain, stretched = (1.0 - chance) * np.exp(-t), chance * np.exp(-rate * t)
            survival, density = plain + stretched, plain + rate * stretched
            step = (np.log(survival) - goal) * survival / density
            t += step
            if step < _LAST_NEWTON_STEP:
                break
        u[i] = np.exp(-t)
        weight[i] *= u[i] / ((1.0 - chance) * u[i] + chance * rate * np.exp(-rate * t))
