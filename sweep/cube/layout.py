"""The cube's variables, and how its cells are cut into tiles."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from sweep.arrays import Floats
from sweep.spec import BATCHES

Tile = tuple[int, ...]
"""A tile's place along each dimension but `lam`. It owns one chunk of every variable."""

LONG_NAMES = {
    "regularizer": "regularizer",
    "degree": "order of the model, Q",
    "n": "training points, N",
    "lam": "regularization parameter, λ",
    "batch": "independent batch of trials",
    "holdout": "test rows per training row",
}
VARIABLES = {
    "eout": "expected Eout",
    "eout_se": "standard error of the expected Eout",
    "eout_batch": "expected Eout, from one batch",
    "reliable": "Eout is finite and known within 5%",
    "ein": "expected Ein",
    "omega": "expected penalty Ω(w), the budget C",
    "d_eff": "expected effective dimension",
    "trials": "trials so far",
}
_DERIVED = ("eout", "eout_se", "reliable", "trials")


def summarize(batches: Floats) -> dict[str, Any]:
    """`eout`, `eout_se` and `reliable`, from estimates whose last axis is the batch."""
    count = batches.shape[-1]
    with np.errstate(invalid="ignore", over="ignore"):
        eout = np.einsum("...b->...", batches) / count
        deviations = batches - eout[..., None]
        se = np.sqrt(np.einsum("...b,...b->...", deviations, deviations) / (count * (count - 1)))
    return {"eout": eout, "eout_se": se, "reliable": se <= np.maximum(0.05 * eout, 1e-12)}


@dataclass(frozen=True)
class Layout:
    axes: dict[str, list[Any]]  # the labels along each dimension; the last is lam
    tile_shape: list[int]  # along each dimension but lam
    variables: dict[str, str]  # with their long names
    long_names: dict[str, str]  # of the coordinates
    holdout: list[float] | None  # along n

    @property
    def means(self) -> list[str]:
        """The variables that trials are averaged into. A commit derives the others from them."""
        return [name for name in self.variables if name not in _DERIVED]

    def dims(self, name: str) -> tuple[str, ...]:
        dims = tuple(self.axes)
        return (
            dims[:-1] if name == "trials" else (*dims, "batch") if name.endswith("_batch") else dims
        )

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(len(self.coordinates[dim][1]) for dim in self.dims(name))

    def chunks(self, name: str) -> tuple[int, ...]:
        return (*self.tile_shape, *self.shape(name)[len(self.tile_shape) :])

    @staticmethod
    def fill(name: str) -> Any:
        """What an unfinished cell holds. Its type is the variable's."""
        return {"trials": np.int64(0), "reliable": np.False_}.get(name, np.float64("nan"))

    @cached_property
    def coordinates(self) -> dict[str, tuple[str, Any, dict[str, str]]]:
        """Each coordinate as its dimension, values and attributes."""
        found = {name: (name, labels) for name, labels in self.axes.items()}
        found["batch"] = "batch", list(range(BATCHES))
        if self.holdout:
            found["holdout"] = "n", self.holdout
        return {
            name: (
                dim,
                np.array(labels, object if isinstance(labels[0], str) else None),
                {"long_name": self.long_names[name]},
            )
            for name, (dim, labels) in found.items()
        }

    @cached_property
    def tile_counts(self) -> list[int]:
        return [
            -(-size // step)
            for size, step in zip(self.shape("trials"), self.tile_shape, strict=True)
        ]

    @property
    def tile_total(self) -> int:
        return math.prod(self.tile_counts)

    def tiles(self) -> Iterator[Tile]:
        return product(*map(range, self.tile_counts))

    def region(self, tile: Tile) -> dict[str, slice]:
        """The cells of a tile, by dimension."""
        return {
            dim: slice(i * step, min((i + 1) * step, len(self.axes[dim])))
            for dim, i, step in zip(self.axes, tile, self.tile_shape, strict=False)
        }

    def cells(self, tile: Tile | None = None) -> int:
        """How many cells a tile has, or the whole cube."""
        if tile is None:
            return math.prod(self.shape("eout"))
        return math.prod(s.stop - s.start for s in self.region(tile).values()) * len(
            self.axes["lam"]
        )

    def chunk_key(self, name: str, tile: Tile) -> str:
        place = (*tile, *[0] * (len(self.dims(name)) - len(tile)))
        return f"{name}/c.{'.'.join(map(str, place))}"

    @cached_property
    def tile_bytes(self) -> int:
        return sum(
            math.prod(self.chunks(name)) * self.fill(name).itemsize for name in self.variables
        )
