"""Cutting a sweep into tiles, which are stored together, and groups, which are computed together.

Both follow from the spec alone. How trials are shared out among tasks follows from the clock, and
changes no bit of the result.
"""

import math
from dataclasses import replace
from itertools import product
from pathlib import Path

from sweep import averaging
from sweep.arrays import even_cut
from sweep.cube import Layout, Manifest, Tile
from sweep.errors import InputError
from sweep.regularizers import Method
from sweep.spec import Region, Spec, locations

TILE_BYTES = 5_400_000  # 32,768 cells of the usual variables
MOST_TILES = 200_000

MOST_RESPONSES = 256
"""This many make the cost of a design small beside that of its fits."""

MOST_NUMBERS = 2**22
"""The most that the responses and the weights of one trial of a group may take."""


def manifest_for(spec: Spec, path: Path | None = None) -> Manifest:
    """Describe the cube that a spec fills, at `path` if it is stored."""
    one_curve = dict.fromkeys(["regularizer", *spec.problem.grid], 1)
    layout = Layout(averaging.coordinates(spec), averaging.variables(spec), one_curve)
    sizes = {axis: layout.sizes[axis] for axis in spec.problem.grid}
    tile_shape = one_curve | even_cut(sizes, TILE_BYTES // layout.tile_bytes)
    layout = replace(layout, tile_shape=tile_shape)
    if layout.tile_count > MOST_TILES:
        raise InputError(
            f"the cube would have {layout.tile_count:,} tiles, and the limit is {MOST_TILES:,}; "
            "use a smaller grid or fewer metrics"
        )
    file_keys = list(spec.problem.file_keys)
    return Manifest(locations.as_stored(spec.record(), file_keys, path), layout, file_keys)


def groups(spec: Spec, layout: Layout, tile: Tile) -> list[Region]:
    """The regions of a tile whose curves share their designs, each small enough to hold."""
    region = layout.region(tile)
    sizes = {axis: region[axis].stop - region[axis].start for axis in spec.shared_axes}
    shape = even_cut(sizes, _group_size(spec, tile))

    def spans(axis: str) -> list[range]:
        whole, step = region[axis], shape.get(axis, 1)
        return [range(i, min(i + step, whole.stop)) for i in range(whole.start, whole.stop, step)]

    return [dict(zip(region, each, strict=True)) for each in product(*map(spans, region))]


def _group_size(spec: Spec, tile: Tile) -> float:
    regularizer = list(spec.regularizers.values())[tile[0]]
    if spec.problem.has_shortcut(regularizer) and not spec.needs_fits:
        return math.inf
    if regularizer.code:  # Its fits may take any time, and a crash should lose just one.
        return 1
    return most_responses(spec, regularizer)


def most_responses(spec: Spec, regularizer: Method | None = None) -> int:
    """How many responses to draw and fit together, by a regularizer or with dense weights."""
    length = spec.path_length
    paths = math.prod(map(len, spec.tuning.values())) // length

    def numbers(points: int, columns: int) -> int:
        if regularizer is None:
            return points + length * paths * columns
        return points + columns + length * regularizer.numbers_held(points, columns, paths)

    sizes = spec.problem.extreme_sizes()
    most = max((numbers(size.points, size.columns.size) for size in sizes), default=1)
    return min(MOST_NUMBERS // most, MOST_RESPONSES)
