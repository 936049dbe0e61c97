"""Matrices of normal numbers, each of which depends only on its key, trial, row and column.

They come from Marsaglia and Tsang's ziggurat: the density is covered by 256 layers of equal area,
and all but about one draw in a hundred lies in the part of its layer wholly under the curve.
"""

from functools import cache

import numpy as np

from sweep.arrays import Floats, Ints

from .jit import helper, kernel
from .sampling import split_mix

_LAYERS = 256
_TAIL = 3.6541528853610088  # where the lowest layer's rectangle ends
_AREA = 0.004928673233974655  # of each layer, under exp(−x²/2)


def fill(keys: Ints, index: Ints, out: Floats) -> None:
    """Fill `out[t]` for trial `index[t]` of `keys[t]`. A larger matrix extends a smaller one."""
    _fill(keys, index, _widths(), out)


@cache
def _widths() -> Floats:
    """The half-width of each layer, from the lowest up. That of the lowest includes its tail."""
    widths = [_AREA / np.exp(-(_TAIL**2) / 2), _TAIL]
    while len(widths) < _LAYERS:
        top = np.exp(-(widths[-1] ** 2) / 2) + _AREA / widths[-1]
        widths.append(np.sqrt(-2 * np.log(top)))
    return np.array([*widths, 0.0])


@kernel
def _fill(keys: Ints, index: Ints, widths: Floats, out: Floats) -> None:
    for t in range(len(out)):
        trial_key = split_mix(keys[t], np.uint64(index[t]))
        for row in range(out.shape[1]):
            key, values = split_mix(trial_key, np.uint64(row)), out[t, row]
            for j in range(len(values)):
                bits = split_mix(key, np.uint64(j))
                layer = np.int64(bits & np.uint64(_LAYERS - 1))
                values[j] = _signed_fraction(bits) * widths[layer]
                if abs(values[j]) >= widths[layer + 1]:
                    values[j] = _beyond_the_core(bits, widths)


@helper
def _signed_fraction(bits: np.uint64) -> float:
    """A uniform number in (-1, 1), from the bits that do not choose the layer."""
    return ((np.int64(bits) >> 11) + 0.5) * 2.0**-52


@helper
def _beyond_the_core(bits: np.uint64, widths: Floats) -> float:
    """Settle a draw that may lie above the curve, or in the tail, with further bits of its own."""
    key, used = bits, np.uint64(0)
    while True:
        layer = np.int64(bits & np.uint64(_LAYERS - 1))
        x = _signed_fraction(bits) * widths[layer]
        if abs(x) < widths[layer + 1]:
            return x
        while True:
            first = abs(_signed_fraction(split_mix(key, used)))
            second = abs(_signed_fraction(split_mix(key, used + np.uint64(1))))
            used += np.uint64(2)
            if layer:
                break
            excess = -np.log(first) / _TAIL
            if -2 * np.log(second) > excess * excess:
                return np.copysign(_TAIL + excess, x)
        low, high = np.exp(-(widths[layer] ** 2) / 2), np.exp(-(widths[layer + 1] ** 2) / 2)
        if low + first * (high - low) < np.exp(-x * x / 2):
            return x
        bits = split_mix(key, used)
        used += np.uint64(1)
