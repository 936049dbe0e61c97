"""Random numbers that depend on the seed and the trial's place, never on the grid or the worker."""

from enum import Enum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.spec import BATCHES


class Stream(Enum):
    """A use of randomness: its number, and the Sobol dimensions that its first values follow."""

    INPUTS = (0, 0, 64)
    TARGET = (1, 64, 96)
    NOISE = (2, 96, 128)
    SPARSITY = (3, 0, 0)
    SPLIT = (4, 0, 0)
    BOOTSTRAP = (5, 0, 0)


class Trials(NamedTuple):
    """Some trials of one seed."""

    seed: int
    batch: Ints
    place: Ints

    @classmethod
    def rectangle(cls, seed: int, batches: range, indices: range) -> "Trials":
        batch, place = np.meshgrid(batches, indices, indexing="ij")
        return cls(seed, batch.ravel(), place.ravel())

    @classmethod
    def dealt(cls, seed: int, numbers: range) -> "Trials":
        """Trials counted across the batches, so that any first few are the cube's first few."""
        place, batch = np.divmod(numbers, BATCHES)
        return cls(seed, batch, place)

    def uniforms(self, stream: Stream, count: int) -> Floats:
        """`count` numbers for each trial. Asking for more leaves the earlier ones as they are."""
        number, first, last = stream.value
        out, sobol = np.empty((len(self.place), count)), kernels.sampling.directions()[first:last]
        kernels.sampling.uniforms(_keys(self.seed, number)[self.batch], self.place, sobol, out)
        return out

    def normals(self, stream: Stream, count: int) -> Floats:
        from scipy.special import ndtri

        return ndtri(self.uniforms(stream, count))

    def inputs(self, n: int) -> Floats:
        """`n` uniform points of [-1, 1] for each trial, spread evenly across a batch."""
        x = self.uniforms(Stream.INPUTS, n)
        kernels.sampling.outside_in(x, Stream.INPUTS.value[2])
        return x


@lru_cache(maxsize=64)
def _keys(seed: int, stream: int) -> Ints:
    return np.random.SeedSequence(seed, spawn_key=[stream]).generate_state(BATCHES, np.uint64)
