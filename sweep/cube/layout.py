"""The cube's coordinates and variables, and how its cells are cut into tiles."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .checksums import CRC_BYTES, with_checksum

Tile = tuple[int, ...]
"""A tile's place along each dimension that is cut. It owns one chunk of every variable."""

_FILL = {"float64": np.float64("nan"), "int64": np.int64(0), "bool": np.False_}

_MOST_FORMER_SIZES = 100  # Each may add a checksum to every chunk, so very old ones are forgotten.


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

    former_sizes: dict[str, list[int]] = field(default_factory=dict)
    """By array, the bytes of a chunk's file in each cube that this one has replaced."""

    def record(self) -> dict[str, Any]:
        """The layout as plain data."""
        record: dict[str, Any] = {
            "coordinates": {name: each._asdict() for name, each in self.coordinates.items()},
            "variables": {name: each._asdict() for name, each in self.variables.items()},
            "tile_shape": self.tile_shape,
        }
        return record | {"former_sizes": self.former_sizes} if self.former_sizes else record

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Layout":
        variables = {
            name: Variable(**each | {"inner_dims": tuple(each["inner_dims"])})
            for name, each in record["variables"].items()
        }
        coordinates = {name: Coordinate(**each) for name, each in record["coordinates"].items()}
        return cls(coordinates, variables, record["tile_shape"], record.get("former_sizes", {}))

    def in_place_of(self, old: "Layout") -> "Layout":
        """This layout for a cube that replaces another, with chunks that it could not decode."""
        former = dict(old.former_sizes)
        for name, size in old._chunk_bytes.items():
            sizes = [*former.get(name, []), size + CRC_BYTES * old.checksum_count(name)]
            former[name] = sizes[-_MOST_FORMER_SIZES:]
        return replace(self, former_sizes=former)

    def checksum_count(self, name: str) -> int:
        """How many checksums end a chunk: the fewest that give its file a size that is new."""
        if name not in self._chunk_bytes:
            return 1
        count = 1
        while self._chunk_bytes[name] + CRC_BYTES * count in self.former_sizes.get(name, []):
            count += 1
        return count

    @cached_property
    def _chunk_bytes(self) -> dict[str, int]:
        """For each array that xarray reads lazily, which is all but the dimensions' labels."""
        auxiliary = {name: each for name, each in self.coordinates.items() if name != each.dim}
        return {name: each.values().nbytes for name, each in auxiliary.items()} | {
            name: math.prod(self.chunk_shape(name)) * self.variables[name].fill.itemsize
            for name in self.visible
        }

    @cached_property
    def sizes(self) -> dict[str, int]:
        return {each.dim: len(each.labels) for each in self.coordinates.values()}

    @property
    def visible(self) -> list[str]:
        """The variables that are arrays of the Zarr group."""
        return [name for name, variable in self.variables.items() if not variable.is_state]

    @property
    def arrays(self) -> list[str]:
        """The cube's own arrays in the Zarr group."""
        return [*self.coordinates, *self.visible]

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
        return {name: with_checksum(self.empty_chunk(name).tobytes())[1] for name in self.variables}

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
