"""The cube's coordinates and variables, and how its cells are cut into tiles."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .sealing import seal

Tile = tuple[int, ...]
"""A tile's place along each dimension that is cut. It owns one chunk of every variable."""

_FILL = {"float64": np.float64("nan"), "int64": np.int64(0), "bool": np.False_}


class Coordinate(NamedTuple):
    dim: str
    labels: list[Any]
    attributes: dict[str, str]

    def values(self) -> Any:
        return np.array(self.labels, object if isinstance(self.labels[0], str) else None)


class Variable(NamedTuple):
    inner_dims: tuple[str, ...]  # those after the dimensions that are cut into tiles
    attributes: dict[str, str]
    dtype: str = "float64"
    is_state: bool = False  # kept in the ledger, since only a later run needs it

    @property
    def fill(self) -> Any:
        """What an unfinished cell holds."""
        return _FILL[self.dtype]


@dataclass(frozen=True)
class Layout:
    coordinates: dict[str, Coordinate]
    variables: dict[str, Variable]
    tile_shape: dict[str, int]  # along the leading dimensions, which every variable has

    def record(self) -> dict[str, Any]:
        """The layout as plain data."""
        return {
            "coordinates": {name: each._asdict() for name, each in self.coordinates.items()},
            "variables": {name: each._asdict() for name, each in self.variables.items()},
            "tile_shape": self.tile_shape,
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Layout":
        variables = {
            name: Variable(**each | {"inner_dims": tuple(each["inner_dims"])})
            for name, each in record["variables"].items()
        }
        coordinates = {name: Coordinate(**each) for name, each in record["coordinates"].items()}
        return cls(coordinates, variables, record["tile_shape"])

    @cached_property
    def sizes(self) -> dict[str, int]:
        return {each.dim: len(each.labels) for each in self.coordinates.values()}

    @property
    def visible(self) -> list[str]:
        """The variables that are arrays of the Zarr group."""
        return [name for name, variable in self.variables.items() if not variable.is_state]

    def dims(self, name: str) -> tuple[str, ...]:
        return *self.tile_shape, *self.variables[name].inner_dims

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self.sizes[dim] for dim in self.dims(name))

    def chunk_shape(self, name: str) -> tuple[int, ...]:
        return tuple(self.tile_shape.get(dim, self.sizes[dim]) for dim in self.dims(name))

    def empty_chunk(self, name: str) -> Any:
        return np.full(self.chunk_shape(name), self.variables[name].fill)

    @cached_property
    def empty_checksums(self) -> dict[str, int]:
        return {name: seal(self.empty_chunk(name).tobytes())[1] for name in self.variables}

    def tiles(self) -> Iterator[Tile]:
        return product(*map(range, self._tile_counts))

    @property
    def _tile_counts(self) -> list[int]:
        return [-(-self.sizes[dim] // step) for dim, step in self.tile_shape.items()]

    @property
    def tile_count(self) -> int:
        return math.prod(self._tile_counts)

    def region(self, tile: Tile) -> dict[str, slice]:
        """The places of a tile along each dimension that is cut."""
        return {
            dim: slice(i * step, min((i + 1) * step, self.sizes[dim]))
            for i, (dim, step) in zip(tile, self.tile_shape.items(), strict=True)
        }

    def curves(self, tile: Tile | None = None) -> int:
        """How many places a tile has on the dimensions that are cut, or the whole cube."""
        if tile is None:
            return math.prod(self.sizes[dim] for dim in self.tile_shape)
        return math.prod(part.stop - part.start for part in self.region(tile).values())

    def cells(self, tile: Tile | None = None) -> int:
        """How many cells a tile has, or the whole cube."""
        inner_dims = self.variables["eout"].inner_dims
        return self.curves(tile) * math.prod(self.sizes[dim] for dim in inner_dims)

    @cached_property
    def tile_bytes(self) -> int:
        return sum(
            math.prod(self.chunk_shape(name)) * variable.fill.itemsize
            for name, variable in self.variables.items()
        )
