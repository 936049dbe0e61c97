"""An old cube's cells, as a new or a grown cube takes them over."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from sweep import cube
from sweep.arrays import Bools, Ints
from sweep.averaging.variables import RULE
from sweep.cube import Manifest, Store, Tile
from sweep.errors import DamagedCubeError
from sweep.spec import Spec


class ReusedCube:
    """An old cube, which is only ever read."""

    def __init__(self, old: Store, spec: Spec, new: Manifest) -> None:
        self.spec, self.new, self.old = spec, new, old.manifest
        self.data = cube.open_with_state(old)

        self.obstacles = [
            change
            for key, change in old.manifest.differences(new).items()
            if not self._leaves_cells_alone(key)
        ]
        """The changes that leave no cell as it was."""

        self.places: dict[str, Ints] = {}
        """Along each dimension, where the old cube has each new label, or -1."""
        for dim in new.layout.sizes:
            theirs = self.old.layout.coordinates.get(dim)
            known = {label: i for i, label in enumerate(theirs.labels)} if theirs else {}
            labels = new.layout.coordinates[dim].labels
            self.places[dim] = np.array([known.get(label, -1) for label in labels])
        self._forget_what_changed()

    def _leaves_cells_alone(self, key: str) -> bool:
        is_in_both = key in self.old.settings and key in self.new.settings
        is_listed = key in ("metrics", "rules") or key.startswith("regularizers.")
        return is_listed or (key.startswith("grid.") and is_in_both)

    def _forget_what_changed(self) -> None:
        """A name may now stand for something else, and a rule chooses among all the settings."""
        old, new = self.old.spec, self.new.spec
        for i, name in enumerate(self.spec.regularizers):
            if self.obstacles or old["regularizers"].get(name) != new["regularizers"].get(name):
                self.places["regularizer"][i] = -1
        for i, rule in enumerate(new["rules"]):
            if rule not in old.get("rules", []):
                self.places["rule"][i] = -1
        self.changed_metrics = {
            name
            for name, entry in zip(self.spec.metrics, new["metrics"], strict=True)
            if entry not in old.get("metrics", [])
        }

    def has(self, name: str) -> bool:
        """Whether a variable of the new cube means the same in the old one."""
        stem = name.removeprefix(RULE).removeprefix("measure_")
        stems = {stem, stem.removesuffix("_se"), stem.removesuffix("_batch")}
        return name in self.data and not stems & self.changed_metrics

    def in_tile(self, tile: Tile) -> "ReusedTile":
        return ReusedTile(self, tile)


class ReusedTile:
    """What an old cube has of one tile of a new one."""

    def __init__(self, source: ReusedCube, tile: Tile) -> None:
        layout, spec = source.new.layout, source.spec
        self._source, self._region = source, layout.region(tile)
        self._places = dict(source.places)
        swept = list(spec.regularizers.values())[tile[0]].swept(spec.tuning)
        for axis in spec.tuning.keys() - swept:  # The cells are the same all along it.
            self._places[axis] = np.zeros(layout.sizes[axis], int)
        old_grid = source.old.spec.get("grid", {})
        if spec.rules and any(old_grid.get(axis) != spec.grid[axis] for axis in swept):
            self._places["rule"] = np.full(len(spec.rules), -1)

        lacking = [
            dim for dim in (*swept, "rule") if (self._places.get(dim, np.zeros(1)) < 0).any()
        ]
        has_every_variable = all(map(source.has, layout.variables))
        self.is_whole = has_every_variable and not lacking
        """Whether a curve that it has needs nothing more."""

        self.only_missing = None
        """The places on one tuning axis, if those are all that such a curve lacks."""
        if has_every_variable and len(lacking) == 1 and not spec.rules:
            self.only_missing = lacking[0], np.flatnonzero(self._places[lacking[0]] < 0).tolist()

        self.share_of_settings = float(
            np.prod([(self._places[axis] >= 0).mean() for axis in swept])
        )
        self.trials: Ints = np.zeros(np.prod(list(layout.tile_shape.values())), int)
        """For each place in the tile, the trials that can be taken over."""
        self._values: dict[str, Any] = {}
        if self.share_of_settings:
            with suppress(DamagedCubeError):
                self._load()

    def _load(self) -> None:
        source, layout = self._source, self._source.new.layout
        places = {dim: self._places[dim][part] for dim, part in self._region.items()}
        if any((each < 0).all() for each in places.values()):
            return
        part = source.data.isel({dim: each[each >= 0] for dim, each in places.items()})
        within = np.ix_(*(np.flatnonzero(each >= 0) for each in places.values()))
        rows = np.ravel_multi_index(within, list(layout.tile_shape.values())).ravel()
        trials = part.trials.copy().values
        for name in filter(source.has, layout.variables):
            values = part[name].values
            self._values[name] = values.reshape(len(rows), *values.shape[len(places) :])
        # A run on the old cube may have moved a tile on while it was being read.
        is_steady = self._values["trials"].reshape(len(rows), -1) == trials.reshape(len(rows), -1)
        counts = trials.reshape(len(rows), -1)[:, 0]
        has_every_cell = ~np.isnan(self._values["ein"]).reshape(len(rows), -1).any(axis=1)
        is_usable = is_steady[:, 0] & has_every_cell & (counts <= source.new.trials)
        self.trials[rows] = np.where(is_usable, counts, 0)
        self._rows = rows

    def copy(self, rows: Ints, chunks: Mapping[str, Any]) -> None:
        """Write the old cube's cells of some curves into chunks shaped (curve, ...)."""
        for name, values in self._values.items():
            values = values[np.searchsorted(self._rows, rows)]
            is_known: Bools = np.ones((), bool)
            for axis, dim in enumerate(self._source.new.layout.variables[name].inner_dims, 1):
                places = self._places[dim]
                values = values.take(np.maximum(places, 0), axis)
                is_known = is_known[..., None] & (places >= 0)
            chunks[name][rows] = np.where(is_known, values, chunks[name][rows])
