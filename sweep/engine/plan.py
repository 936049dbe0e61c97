"""Cutting a sweep into tiles of cells and blocks of trials.

The cuts follow from the spec alone, never from a clock or the workers, and blocks are merged in
order. That is what keeps the bits the same on any cluster and across any interruption.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from sweep.cube import Manifest, Tile
from sweep.cube.layout import LONG_NAMES, VARIABLES
from sweep.errors import InputError
from sweep.problems import Cells, Problem
from sweep.spec import BATCHES

TILE_CELLS = 2**15
MOST_TILES = 200_000
SHORTEST_SECONDS = 0.1  # long enough to hide the scheduler
LONGEST_SECONDS = 3.0  # short enough to lose little in a crash


class Block(NamedTuple):
    """A task: trials `start:stop` of each batch, in one tile."""

    tile: Tile
    cells: Cells
    start: int
    stop: int
    seconds: float  # estimated


def manifest_for(problem: Problem) -> Manifest:
    """Describe the cube that a problem fills."""
    tiling = {
        "tile_shape": [1, 1, 1, *_own_tile_shape(problem)],
        "variables": VARIABLES | problem.extra_variables,
        "long_names": LONG_NAMES | problem.own_axes,
        "holdout": problem.holdout(),
    }
    manifest = Manifest(problem.spec.record(), tiling)
    if (tiles := manifest.layout.tile_total) > MOST_TILES:
        raise InputError(
            f"trials this slow would cut the grid into {tiles:,} tiles, and the limit is "
            f"{MOST_TILES:,}; give the slowest regularizer a smaller sweep of its own"
        )
    return manifest


def _own_tile_shape(problem: Problem) -> list[int]:
    """Split the problem's axes, first to last, until a tile is small and its least block quick."""
    axes, regularizers = problem.spec.axes(), problem.spec.penalties().values()
    sizes = {axis: len(axes[axis]) for axis in problem.own_axes}
    shape, lam = dict(sizes), np.array(axes["lam"])

    def excess() -> float:
        own = {axis: np.array(axes[axis][-size:]) for axis, size in shape.items()}
        models = product(regularizers, axes["degree"][-1:], {axes["n"][0], axes["n"][-1]})
        dearest = (Cells(r, degree, n, own, lam) for r, degree, n in models)
        seconds = BATCHES * max(map(problem.seconds, dearest))
        return max(math.prod(shape.values()) * len(lam) / TILE_CELLS, seconds / LONGEST_SECONDS)

    for axis, size in sizes.items():
        while shape[axis] > 1 and excess() > 1:
            pieces = math.ceil(size / max(int(shape[axis] / excess()), 1))
            shape[axis] = math.ceil(size / pieces)
    return list(shape.values())


class Plan:
    """The blocks that take each tile from the trials that it holds to the cube's target."""

    def __init__(self, problem: Problem, manifest: Manifest, held: dict[Tile, int]) -> None:
        self.problem, self.layout, self.held = problem, manifest.layout, held
        self.depth = manifest.trials // BATCHES
        self._regularizers = problem.spec.penalties()

    def cells(self, tile: Tile) -> Cells:
        coordinates = self.layout.coordinates
        labels = {dim: coordinates[dim][1][part] for dim, part in self.layout.region(tile).items()}
        name, degree, n = (labels.pop(dim)[0] for dim in ("regularizer", "degree", "n"))
        return Cells(self._regularizers[name], int(degree), int(n), labels, coordinates["lam"][1])

    def blocks(self) -> Iterator[Block]:
        """In the order of merging."""
        for tile, cells, each in self._unfinished():
            for starts in self._runs(tile, each):
                for start in starts:
                    stop = min(start + starts.step, starts.stop)
                    yield Block(tile, cells, start, stop, each * (stop - start))

    def tasks(self) -> int:
        return sum(
            len(run) for tile, _, each in self._unfinished() for run in self._runs(tile, each)
        )

    def seconds(self) -> float:
        """The estimated work that is left."""
        return sum(each * (self.depth - self._start(tile)) for tile, _, each in self._unfinished())

    def _start(self, tile: Tile) -> int:
        return self.held.get(tile, 0) // BATCHES

    def _unfinished(self) -> Iterator[tuple[Tile, Cells, float]]:
        """Each tile with work left, and the estimated cost of one more trial in every batch."""
        for tile in self.layout.tiles():
            if self._start(tile) < self.depth:
                cells = self.cells(tile)
                yield tile, cells, BATCHES * self.problem.seconds(cells)

    def _runs(self, tile: Tile, each: float) -> Iterator[range]:
        """Runs of equal blocks. They start short, to fill the workers of a small sweep."""
        shortest = min(SHORTEST_SECONDS * math.sqrt(self.layout.tile_total), LONGEST_SECONDS)
        least, most = (_power_of_two(seconds / each) for seconds in (shortest, LONGEST_SECONDS))
        start = self._start(tile)
        while start < self.depth:
            size = min(max(_power_of_two(start / 4), least), most)
            steady = size == most and start % size == 0
            stop = self.depth if steady else min((start // size + 1) * size, self.depth)
            yield range(start, stop, size)
            start = stop


def _power_of_two(at_most: float) -> int:
    return 2 ** int(math.log2(max(at_most, 1)))
