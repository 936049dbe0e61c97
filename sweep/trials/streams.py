"""Random numbers that depend on the seed and the trial's number, never on the grid or worker."""

from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import shake_128
from typing import Any, NamedTuple

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from sweep import kernels
from sweep.arrays import Floats, Ints

BATCHES = 16
"""Trials are dealt in turn to this many independent batches, whose spread gives the errors."""

T_95 = 2.131449545559776
"""The 97.5% point of Student's t with the batches' 15 degrees of freedom."""

VALIDATION_SET = 2
"""The data set that validates. Later ones score. Nothing weights them, so they are drawn plain."""

NUMBERS_AT_ONCE = 2**19
"""Work on this many numbers stays in the processor's cache, and is enough to hide Python."""


class Stream(NamedTuple):
    """One use of randomness in a problem. Streams of different numbers are independent."""

    number: int

    sobol: range = range(0)
    """The Sobol dimensions that its first values follow. No two streams may share one."""

    is_target: bool = False
    """Whether it decides the target, and so is the same in every data set of a trial."""


_SEEDS = Stream(101)  # beyond the numbers of any problem's own streams
_MOST_SEEDS = 2**30  # Some libraries keep a seed in 31 bits, and add to it.


@dataclass(frozen=True)
class Trials:
    """Some consecutive trials of one seed."""

    seed: int
    numbers: range
    data_set: int = 0  # 0 is the one that is fitted; others are fresh data of the same target

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, part: slice) -> "Trials":
        return replace(self, numbers=self.numbers[part])

    def within_memory(self, numbers_each: int) -> "Trials":
        """The first few, as many as are quick to hold at once."""
        return self[: power_of_two(NUMBERS_AT_ONCE / numbers_each)]

    def uniforms(self, stream: Stream, count: int) -> Floats:
        """`count` numbers for each trial. Asking for more leaves the earlier ones as they are."""
        data_set = self._data_set_of(stream)
        # Two scrambles of one Sobol dimension are correlated, so each data set takes the next few.
        dimensions = stream.sobol[data_set * count : (data_set + 1) * count]
        sobol = kernels.sampling.directions()[dimensions.start : dimensions.stop]
        out = np.empty((len(self), count))
        kernels.sampling.uniforms(*self._keys_and_places(stream), sobol, out)
        return out

    def normals(self, stream: Stream, count: int) -> Floats:
        """`count` standard normal numbers for each trial."""
        from scipy.special import ndtri

        return ndtri(self.uniforms(stream, count))

    def normal_matrices(self, stream: Stream, rows: int, columns: int) -> Floats:
        """Plain normal numbers (trial, row, column). A larger matrix extends a smaller one."""
        out = np.empty((len(self), rows, columns))
        kernels.normals.fill(*self._keys_and_places(stream), out)
        return out

    def seeds(self) -> Ints:
        """A whole number for each trial, to seed a method's own random choices."""
        return (self.uniforms(_SEEDS, 1)[:, 0] * _MOST_SEEDS).astype(int)

    def _keys_and_places(self, stream: Stream) -> tuple[Ints, Ints]:
        """The key of each trial's batch, and the trial's place in that batch."""
        place, batch = np.divmod(np.arange(self.numbers.start, self.numbers.stop), BATCHES)
        return _keys(self.seed, stream.number, self._data_set_of(stream))[batch], place

    def _data_set_of(self, stream: Stream) -> int:
        return 0 if stream.is_target else self.data_set

    def generator(self, number: int) -> np.random.Generator:
        """A generator of one trial's own."""
        seed: Any = _TrialSeed(f"{self.seed},{self.data_set},{number}")
        return np.random.Generator(np.random.PCG64(seed))


class _TrialSeed(ISpawnableSeedSequence):
    """Seeds a generator from a hash. NumPy's own sequence takes longer than a small trial does."""

    def __init__(self, key: str) -> None:
        self._key, self._children = key, 0

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        enough = shake_128(self._key.encode()).digest(8 * n_words)  # A word has 4 or 8 bytes.
        return np.ndarray(n_words, dtype, enough)

    def spawn(self, n_children: int) -> list[Any]:
        first, self._children = self._children, self._children + n_children
        return [_TrialSeed(f"{self._key},{child}") for child in range(first, self._children)]


def power_of_two(at_most: float) -> int:
    """The largest power of two that is no larger, or else 1."""
    return 1 << (int(max(at_most, 1)).bit_length() - 1)


@lru_cache(maxsize=64)
def _keys(seed: int, stream: int, data_set: int) -> Ints:
    """The key of each batch."""
    spawn_key = [stream, data_set] if data_set else [stream]
    return np.random.SeedSequence(seed, spawn_key=spawn_key).generate_state(BATCHES, np.uint64)
