"""Starting a new cube from the curves of an old one."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sweep import cube
from sweep.cube import Manifest, Store, Survey, Writer
from sweep.errors import DamagedCubeError
from sweep.spec import Region, Spec

from .tiles import OpenTile


class ReusedCube:
    """An old cube, which is only ever read."""

    def __init__(self, old: Store, new: Manifest) -> None:
        self._old, self._new, self._data = old.manifest, new, cube.open_with_state(old)
        self._places = {
            axis: {label: i for i, label in enumerate(coordinate.labels)}
            for axis, coordinate in old.manifest.layout.coordinates.items()
        }
        self.obstacles = [
            change
            for key, change in old.manifest.differences(new).items()
            if not self._leaves_cells_alone(key)
        ]

    def _leaves_cells_alone(self, key: str) -> bool:
        is_tuning = key.removeprefix("grid.") not in self._new.layout.tile_shape
        if self._new.spec["rules"] and key.startswith("grid.") and is_tuning:
            return False  # A rule chooses among all of those values.
        is_in_both = key in self._old.settings and key in self._new.settings
        return key.startswith("regularizers.") or (key.startswith("grid.") and is_in_both)

    def values(self, region: Region) -> tuple[int, dict[str, Any]] | None:
        """A region's trial count and variables, if the old cube soundly has all of its cells."""
        grid = self._new.spec["grid"]
        labels = {axis: values[region.get(axis, slice(None))] for axis, values in grid.items()}
        (name,) = labels["regularizer"]
        was, now = (each.spec["regularizers"].get(name) for each in (self._old, self._new))
        with suppress(KeyError, DamagedCubeError):
            places = {axis: [self._places[axis][x] for x in each] for axis, each in labels.items()}
            part = self._data.isel(places)
            counts = part.trials.values
            if was == now and counts.min() == counts.max() <= self._new.trials:
                values = {name: part[name].values for name in self._new.layout.variables}
                # A run on the old cube may have moved a tile on while it was being read.
                if (self._data.trials.isel(places, missing_dims="ignore") == counts).all():
                    return int(counts.max()), values
        return None

    def fill(self, spec: Spec, store: Store, survey: Survey) -> Iterator[tuple[OpenTile, int]]:
        """Each unfinished tile that gains from the old cube, and how many of its cells do."""
        for place in () if self.obstacles else survey.unfinished:
            tile, curves = OpenTile(spec, store, place, survey.records.get(place)), 0
            for group in tile.groups:
                found = self.values(group.region)
                if found and found[0] > group.done:
                    tile.replace(group, *found)
                    curves += group.cells.responses
            if curves:
                yield tile, curves * store.manifest.layout.cells() // store.manifest.layout.curves()

    def copy_into(self, spec: Spec, writer: Writer, survey: Survey) -> str:
        """Commit all that the new cube gains, and say how much that was."""
        cells = 0
        for tile, gained in self.fill(spec, writer, survey):
            tile.commit(writer)
            cells += gained
        why = (
            "; ".join(self.obstacles) or "it has no curve that is missing here, within these trials"
        )
        copied = f"reused {cells:,} of {writer.manifest.layout.cells():,} cells"
        return copied if cells else f"{copied}: {why}"
