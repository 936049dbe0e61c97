"""An old cube's cells, as a new or a grown cube takes them over."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from sweep import cube
from sweep.arrays import Bools, Ints
from sweep.averaging.variables import FAILED, LOST, RULE
from sweep.cube import Manifest, Store, Tile
from sweep.cube.manifest import DEFINED_AXES
from sweep.errors import DamagedCubeError
from sweep.spec import Spec

_ABSENT = -1
"""The place in the old cube of a label that it lacks."""


def obstacles(old: Manifest, new: Manifest) -> list[str]:
    """The changes that leave no cell of the old cube as it was."""

    def leaves_cells_alone(key: str) -> bool:
        is_in_both = key in old.settings and key in new.settings
        is_listed = key in ("metrics", "rules") or key.partition(".")[0] in DEFINED_AXES
        return is_listed or (key.startswith("grid.") and is_in_both)

    return [change for key, change in old.differences(new).items() if not leaves_cells_alone(key)]


class ReusedCube:
    """An old cube, which is only ever read."""

    def __init__(self, old: Store, spec: Spec, new: Manifest) -> None:
        self.spec, self.new, self.old = spec, new, old.manifest
        self.data = cube.open_with_state(old)
        for prefix in "", RULE:  # No trial has failed in a cube that keeps no record of that.
            eout = self.data.get(f"{prefix}eout")
            if eout is not None and prefix + FAILED not in self.data:
                self.data[prefix + FAILED] = eout.dims, np.broadcast_to(0.0, eout.shape)

        self.obstacles = obstacles(self.old, new)
        self.places: dict[str, Ints] = {}
        """Along each dimension, where the old cube has each new label, or `_ABSENT`."""
        for dim in new.layout.sizes:
            theirs = self.old.layout.coordinates.get(dim)
            known = {label: i for i, label in enumerate(theirs.labels)} if theirs else {}
            labels = new.layout.coordinates[dim].labels
            self.places[dim] = np.array([known.get(label, _ABSENT) for label in labels])
        self._forget_what_changed()

    def _forget_what_changed(self) -> None:
        """A name may now stand for something else, and a rule chooses among all the settings."""
        old, new = self.old.spec, self.new.spec
        if self.obstacles:
            self.places["regularizer"][:] = _ABSENT
        for axis, redefined in self.old.redefined(self.new).items():
            for i, label in enumerate(self.spec.grid.get(axis, ())):
                if label in redefined:
                    self.places[axis][i] = _ABSENT
        for i, rule in enumerate(new["rules"]):
            if rule not in old.get("rules", []):
                self.places["rule"][i] = _ABSENT
        self.changed_metrics = {
            name
            for name, entry in zip(self.spec.metrics, new["metrics"], strict=True)
            if entry not in old.get("metrics", [])
        }

    def has(self, name: str) -> bool:
        """Whether a variable of the new cube means the same in the old one."""
        # A metric's variables have its name, between these beginnings and endings.
        stem = name.removeprefix(LOST).removeprefix(RULE).removeprefix("measure_")
        metrics = {stem, stem.removesuffix("_se"), stem.removesuffix("_batch")}
        return name in self.data and not metrics & self.changed_metrics


class ReusedTile:
    """What an old cube has of one tile of a new one.

    It has some of the tile's curves, each with its own count of trials. All those curves lack the
    same things: perhaps nothing, or some settings, or a rule, or a metric.
    """

    def __init__(self, source: ReusedCube, tile: Tile) -> None:
        layout, spec = source.new.layout, source.spec
        regularizer = list(spec.regularizers.values())[tile[0]]
        swept = regularizer.swept(spec.tuning)
        self._source, self._places = source, _old_places(source, swept)

        needed = (name for name in layout.variables if not name.startswith(LOST))
        lacks_a_variable = not all(map(source.has, needed))
        lacks_a_rule = bool(spec.rules) and _ABSENT in self._places["rule"]
        grown_axes = [axis for axis in swept if _ABSENT in self._places[axis]]

        self.is_whole = not (lacks_a_variable or lacks_a_rule or grown_axes)
        """Whether a curve that it has needs nothing more."""

        self.only_missing: tuple[str, list[int]] | None = None
        """A tuning axis and its new places, if a curve needs fits at those alone."""
        # A new variable must be measured in every fit, and a rule must see them all to choose.
        if len(grown_axes) == 1 and not (lacks_a_variable or spec.rules):
            (axis,) = grown_axes
            self.only_missing = axis, np.flatnonzero(self._places[axis] == _ABSENT).tolist()

        shares = [np.mean(self._places[axis] != _ABSENT) for axis in swept]
        self.share_of_settings = float(np.prod(shares))
        """How much of a curve the old cube has, from 0 to 1."""

        self.trials: Ints = np.zeros(np.prod(list(layout.tile_shape.values())), int)
        """For each place in the tile, the trials that can be taken over."""

        self._values: dict[str, Any] = {}
        if self.share_of_settings:
            with suppress(DamagedCubeError):  # What is damaged is computed again.
                self._load(tile)

    def _load(self, tile: Tile) -> None:
        """Read the curves that the old cube has, each as a row, and count their usable trials."""
        source, layout = self._source, self._source.new.layout
        in_old, in_tile = {}, []
        for dim, part in layout.region(tile).items():
            places = self._places[dim][part]
            in_old[dim] = places[places != _ABSENT]
            in_tile.append(np.flatnonzero(places != _ABSENT))
        rows = np.ravel_multi_index(np.ix_(*in_tile), list(layout.tile_shape.values())).ravel()
        if not len(rows):
            return

        def read(name: str) -> Any:
            values = source.data[name].isel(in_old).values
            return values.reshape(len(rows), *values.shape[len(in_old) :])

        def read_counts() -> Ints:
            return read("trials").reshape(len(rows), -1)[:, 0]

        # A run on the old cube may move a curve on while it is being read. Its count then changes.
        counts = read_counts()
        self._values = {name: read(name) for name in layout.variables if source.has(name)}
        is_steady = read_counts() == counts

        is_filled = ~np.isnan(self._values["ein"]) | (self._values[FAILED] == 1)
        has_every_cell = is_filled.reshape(len(rows), -1).all(axis=1)
        is_usable = is_steady & has_every_cell & (counts <= source.new.trials)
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
                is_known = is_known[..., None] & (places != _ABSENT)
            chunks[name][rows] = np.where(is_known, values, chunks[name][rows])


def _old_places(source: ReusedCube, swept: Collection[str]) -> dict[str, Ints]:
    """Where the old cube has each label, for a regularizer that is swept along these axes."""
    spec, places = source.spec, dict(source.places)
    for axis in spec.tuning.keys() - swept:  # The cells are the same all along it.
        places[axis] = np.zeros(len(spec.tuning[axis]), int)
    old_grid = source.old.spec.get("grid", {})
    has_new_settings = any(old_grid.get(axis) != spec.grid[axis] for axis in swept)
    if spec.rules and has_new_settings:  # A rule may now choose one of those.
        places["rule"] = np.full(len(spec.rules), _ABSENT)
    return places
