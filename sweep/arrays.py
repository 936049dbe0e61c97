"""Names for the array types in annotations, and cutting arrays into pieces."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

Key = TypeVar("Key")


def even_cut(sizes: dict[Key, int], most: float) -> dict[Key, int]:
    """The shape of even pieces of at most `most` places, with the last axes kept whole first."""
    shape = {}
    for axis, size in reversed(sizes.items()):
        pieces = math.ceil(size / max(int(min(most, size)), 1))
        shape[axis] = math.ceil(size / pieces)
        most /= shape[axis]
    return {axis: shape[axis] for axis in sizes}


def blocks(shape: tuple[int, ...], most: float) -> Iterator[tuple[slice, ...]]:
    """The slices of each such piece of an array."""
    steps = even_cut(dict(enumerate(shape)), most).values()
    along_each_axis = (
        [slice(start, start + step) for start in range(0, size, step)]
        for size, step in zip(shape, steps, strict=True)
    )
    return product(*along_each_axis)


def fair_sample(count: int, most: int) -> Ints:
    """At most `most` places, in order and always the same. Even steps could follow a period."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))
