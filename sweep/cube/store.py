"""Reading tiles. Nothing is believed unless it matches the tile's record in the ledger."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sweep.errors import DamagedCubeError
from sweep.files import local_path

from .additions import misfits
from .folder import GROWING, GROWN, LEDGER, MANIFEST, TILES, has_sound_manifest, read_manifest
from .group import unsound_arrays
from .layout import Tile
from .manifest import Manifest
from .packing import unpack
from .sealing import unseal

T = TypeVar("T")

CHECKPOINT = "_checkpoint"
"""A part of a commit beside the variables: the exact sums of the curves that are under way."""


class Record(NamedTuple):
    """A tile's last commit."""

    identity: str
    trials: int  # the fewest that any of its curves shows
    checksums: dict[str, int]  # of each part
    progress: float = 0.0  # the mean trials of a curve, with those that are in the checkpoint
    goal: str = ""  # the cube's goal, once every curve has met it

    @property
    def done(self) -> float:
        return max(self.trials, self.progress)


@dataclass(frozen=True)
class Survey:
    """The state of a cube, with every checksum verified."""

    records: dict[Tile, Record]  # of the tiles that are sound
    unfinished: list[Tile]
    target: int
    progress: float  # from 0 to 1
    damage: list[str]
    mid_commit: bool  # a commit's files are not all in place yet, or the cube is growing

    @property
    def whole(self) -> bool:
        return not (self.unfinished or self.damage or self.mid_commit)


@dataclass
class Store:
    path: Path
    manifest: Manifest

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> "Store":
        folder = local_path(path)
        return cls(folder.absolute(), read_manifest(folder))

    @property
    def staging(self) -> Path:
        """Where a commit's parts wait until its record is written."""
        return self.path / LEDGER / "staged"

    @property
    def records_folder(self) -> Path:
        return self.path / (LEDGER if self.manifest.format_version == 1 else TILES)

    def staged(self, part: str, tile: Tile) -> Path:
        return self.staging / f"{part}@{_dotted(tile)}"

    def record_path(self, tile: Tile) -> Path:
        return self.records_folder / _dotted(tile)

    def home(self, part: str, tile: Tile) -> Path:
        """Where a part of a commit ends up: a chunk of a Zarr array, or a file in the ledger."""
        variable = self.manifest.layout.variables.get(part)
        if variable is None or variable.is_state:
            return self.records_folder / f"{part}@{_dotted(tile)}"
        return self.path / part / f"c.{_dotted((*tile, *[0] * len(variable.inner_dims)))}"

    def _when_grown(self, file: Path) -> Path:
        """Where a file is if the cube has grown, and its folder has not moved up yet."""
        return self.path / GROWN / file.relative_to(self.path)

    def record(self, tile: Tile) -> Record | None:
        """The tile's last commit, if it has had one."""
        home, strays = self.record_path(tile), 0
        is_moving = self._when_grown(self.records_folder).exists()
        for path in [self._when_grown(home), home] if is_moving else [home]:
            with suppress(FileNotFoundError):
                if not (data := unseal(path)):
                    raise _damaged(home, "corrupt")
                record = Record(**json.loads(data))
                if record.identity == self.manifest.identity:
                    return record
                strays += 1
        if strays and not is_moving:
            raise _damaged(home, "from another sweep")
        return None

    def is_finished(self, record: Record) -> bool:
        """Whether a tile has all that was asked for, and no job is left in its checkpoint."""
        has_enough = record.trials >= self.manifest.trials or record.goal == self.manifest.goal
        return has_enough and CHECKPOINT not in record.checksums

    def chunks(self, tile: Tile, record: Record, names: list[str]) -> dict[str, Any]:
        """Chunks as of `record`, or all as of the latest commit if a writer has replaced them."""
        return self._latest(tile, record, lambda r: {n: self._chunk(n, tile, r) for n in names})

    def checkpoint(self, tile: Tile, record: Record) -> dict[str, Any]:
        """The arrays that were committed with the tile's unfinished curves."""
        if CHECKPOINT not in record.checksums:
            return {}
        return unpack(self._part(CHECKPOINT, tile, record))

    def _latest(self, tile: Tile, record: Record, read: Callable[[Record], T]) -> T:
        while True:
            try:
                return read(record)
            except DamagedCubeError:
                latest = self.record(tile)
                if latest is None or latest == record:
                    raise
                record = latest

    def _chunk(self, name: str, tile: Tile, record: Record) -> Any:
        layout = self.manifest.layout
        dtype = np.dtype(layout.variables[name].dtype).newbyteorder("<")
        return np.frombuffer(self._part(name, tile, record), dtype).reshape(
            layout.chunk_shape(name)
        )

    def _part(self, part: str, tile: Tile, record: Record) -> bytes:
        home, layout = self.home(part, tile), self.manifest.layout
        for path in (
            self.staged(part, tile),
            self._when_grown(home),
            home,
        ):  # in the order that a part moves
            with suppress(FileNotFoundError):
                if data := unseal(path, record.checksums[part], layout.seals(part)):
                    return data
        is_stale = (self.path / GROWN).exists()  # Then a file at home may be the old cube's.
        if home.exists() and not is_stale:
            raise _damaged(home, "corrupt")
        # A chunk of nothing but the fill need not be on disk, and Zarr itself deletes such chunks.
        if layout.empty_checksums.get(part) != record.checksums[part]:
            raise _damaged(home, "missing")
        return layout.empty_chunk(part).tobytes()

    def unsound_description(self) -> list[Path]:
        """The metadata, coordinates and manifest that no longer say what they should."""
        unsound = unsound_arrays(self.path, self.manifest.layout)
        if self.manifest.format_version > 1 and not has_sound_manifest(self.path):
            unsound.append(MANIFEST)
        return [self.path / name for name in unsound]

    def survey(self, with_description: bool = True) -> Survey:
        """Read the whole cube, and find what is done and what is damaged."""
        is_moving = (self.path / GROWN).exists()
        layout, target, records = self.manifest.layout, self.manifest.trials, {}
        unsound = self.unsound_description() if with_description and not is_moving else []
        damage = [f"{path} is corrupt or missing" for path in unsound]
        if with_description:
            damage += misfits(self.path, layout).values()
        for tile in layout.tiles():
            try:
                if record := self.record(tile):
                    records[tile] = self._latest(tile, record, partial(self._verified, tile))
            except DamagedCubeError as error:
                damage.append(error.damage)
        finished = {tile for tile, record in records.items() if self.is_finished(record)}
        done = sum(
            (target if tile in finished else r.done) * layout.curves(tile)
            for tile, r in records.items()
        )
        return Survey(
            records,
            unfinished=[tile for tile in layout.tiles() if tile not in finished],
            target=target,
            progress=done / (target * layout.curves()),
            damage=damage,
            mid_commit=any(self.staging.glob("*@*")) or is_moving or (self.path / GROWING).exists(),
        )

    def _verified(self, tile: Tile, record: Record) -> Record:
        for part in record.checksums:
            self._part(part, tile, record)
        if self.manifest.format_version == 2 and self._lacks_cells(tile, record):
            raise _damaged(self.home("ein", tile), "incomplete")
        return record

    def _lacks_cells(self, tile: Tile, record: Record) -> bool:
        """Whether a curve has trials but an empty cell, as an interrupted growth could leave it."""
        trials, ein, eout = (self._chunk(name, tile, record) for name in ("trials", "ein", "eout"))
        is_empty = np.isnan(ein) & np.isnan(eout)
        return bool(is_empty[trials > 0].any())


def _dotted(places: tuple[int, ...]) -> str:
    return ".".join(map(str, places))


def _damaged(file: Path, how: str) -> DamagedCubeError:
    return DamagedCubeError(f"{file} is {how}", "running the sweep again will recompute it")
