"""Sums over trials whose bits do not depend on how the trials were shared out.

Floating-point addition is not associative, so sums always follow one binary tree over the trials'
numbers. A *block* is a node of that tree: a power of two of trials, which starts at a multiple of
its length. Blocks may be computed anywhere and arrive in any order.
"""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats

from .streams import BATCHES, power_of_two


class Sums(NamedTuple):
    """Sums over some consecutive trials, by name. One that is left out is 0."""

    by_batch: dict[str, Floats]  # with a first axis over the batches that the trials belong to
    pooled: dict[str, Floats]  # over all batches together
    largest: dict[str, Floats]  # the largest value, in place of a sum

    @classmethod
    def empty(cls) -> "Sums":
        return cls({}, {}, {})

    def plus(self, later: "Sums", in_one_round: bool = False) -> "Sums":
        """Add the trials that come next. Those of one round all belong to different batches."""
        join = (lambda a, b: np.concatenate([a, b])) if in_one_round else np.add
        return Sums(
            {name: join(*pair) for name, pair in _pairs(self.by_batch, later.by_batch)},
            {name: np.add(*pair) for name, pair in _pairs(self.pooled, later.pooled)},
            {
                name: np.fmax(self.largest.get(name, np.nan), later.largest.get(name, np.nan))
                for name in self.largest | later.largest
            },
        )

    def beside(self, other: "Sums") -> "Sums":
        """Both sets of sums over the same trials."""
        return Sums(*(ours | theirs for ours, theirs in zip(self, other, strict=True)))


def _pairs(
    first: dict[str, Floats], second: dict[str, Floats]
) -> Iterator[tuple[str, list[Floats]]]:
    for name, sums in (first | second).items():
        pair = [each[name] if name in each else np.zeros_like(sums) for each in (first, second)]
        yield name, pair


def aligned_blocks(trials: range, longest: int = 2**62) -> Iterator[range]:
    """Cut trials into as few blocks as possible, none longer than a power of two."""
    start = trials.start
    while start < trials.stop:
        alignment = start & -start or longest
        length = min(alignment, longest, power_of_two(trials.stop - start))
        yield range(start, start + length)
        start += length


class SumTree:
    """The blocks that are done. Two that are halves of a larger one are merged at once."""

    def __init__(self) -> None:
        self.blocks: dict[range, Sums] = {}

    def add(self, block: range, sums: Sums) -> None:
        while True:
            length = len(block)
            start = block.start ^ length
            other_half = self.blocks.pop(range(start, start + length), None)
            if other_half is None:
                self.blocks[block] = sums
                return
            first, second = (sums, other_half) if block.start < start else (other_half, sums)
            sums = first.plus(second, in_one_round=length < BATCHES)
            start = min(start, block.start)
            block = range(start, start + 2 * length)

    def in_order(self) -> list[range]:
        return sorted(self.blocks, key=lambda block: block.start)

    def gaps(self, trials: range) -> Iterator[range]:
        """The parts of `trials` that are not done."""
        start = trials.start
        for block in [*self.in_order(), range(trials.stop, trials.stop)]:
            if start < min(block.start, trials.stop):
                yield range(start, min(block.start, trials.stop))
            start = max(start, block.stop)

    def unbroken(self, start: int) -> list[range]:
        """The blocks of whole rounds that follow each other without a gap from `start` on."""
        found = []
        for block in self.in_order():
            if block.start != start or len(block) < BATCHES:
                break
            found.append(block)
            start = block.stop
        return found

    def total(self, blocks: list[range]) -> Sums:
        """The sum of some blocks of whole rounds."""
        return reduce(Sums.plus, (self.blocks[block] for block in blocks))
