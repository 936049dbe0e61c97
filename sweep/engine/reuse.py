"""Starting a new cube from the slices of an old one."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sweep import cube
from sweep.cube import Manifest, Store, Tile
from sweep.errors import DamagedCubeError

_SLICE_AXES = ("regularizer", "degree", "n")


class Donor:
    """An old cube, which is only ever read."""

    def __init__(self, old: Store, new: Manifest) -> None:
        self._old, self._new, self._data = old, new, cube.open(old.path)
        changes = old.manifest.differences(new)
        self.obstacles = [
            change
            for key, change in changes.items()
            if key.removeprefix("grid.") not in _SLICE_AXES and not key.startswith("regularizers.")
        ]

    def tiles(self, held: dict[Tile, int]) -> Iterator[tuple[Tile, int, dict[str, Any]]]:
        """Each new tile that the old cube soundly has more trials of, with those trials' means."""
        layout, old = self._new.layout, self._old.manifest
        for tile in () if self.obstacles else layout.tiles():
            region = layout.region(tile)
            labels = {axis: layout.axes[axis][region.pop(axis).start] for axis in _SLICE_AXES}
            was, now = (m.spec["regularizers"].get(labels["regularizer"]) for m in (old, self._new))
            if was != now or any(labels[axis] not in old.layout.axes[axis] for axis in labels):
                continue
            with suppress(DamagedCubeError):
                part = self._data.sel(labels).isel(region)
                counts = part.trials.values
                trials = int(counts.max())
                if counts.min() == trials and held.get(tile, 0) < trials <= self._new.trials:
                    means = {name: part[name].values for name in layout.means}
                    # A run on the old cube may have moved the tile on while it was being read.
                    if (self._data.sel(labels).isel(region).trials == trials).all():
                        yield tile, trials, means
