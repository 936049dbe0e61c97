"""Reading tiles. Nothing is believed unless it matches the tile's record in the ledger."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sweep.errors import DamagedCubeError, InputError
from sweep.files import PathLike, local_path

from . import growth
from .additions import misfits
from .archive import Archive
from .checksums import verified
from .folder import Folder
from .group import unsound_arrays
from .keys import FINISHED, GROWING, GROWN, LEDGER, MANIFEST, STAGED, TILES
from .layout import Tile
from .manifest import Manifest
from .manifest_copies import has_sound_manifest, looks_like_cube, read_manifest
from .packing import unpack
from .storage import Storage, each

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


def storage_at(place: PathLike | Storage) -> Storage:
    """The storage that a user's address names. Only this chooses among the kinds of storage."""
    if isinstance(place, Storage):
        return place
    scheme, is_url, _ = str(place).partition("://")
    if is_url and scheme.lower() == "s3":
        if not find_spec("obstore"):
            raise InputError("a cube on S3 needs the extra `s3`: pip install obstore")
        from .bucket import Bucket

        return Bucket(str(place))
    if is_url:
        raise InputError(f"a cube is a folder or an s3:// address, not a URL such as {scheme}://")
    path = local_path(place)
    return Archive(path) if path.suffix.lower() == ".zip" and not path.is_dir() else Folder(path)


def latest_manifest(place: PathLike | Storage) -> Manifest | None:
    """The manifest of a cube, or of what it is growing into, if there is a cube."""
    storage = storage_at(place)
    if not looks_like_cube(storage):
        return None
    return growth.manifest_at(storage, GROWING) or read_manifest(storage)


class Store:
    """A cube's tiles, as its manifest lays them out in its storage."""

    def __init__(self, place: PathLike | Storage, manifest: Manifest) -> None:
        self.storage, self.manifest = storage_at(place), manifest

    @classmethod
    def at(cls, place: PathLike | Storage) -> "Store":
        storage = storage_at(place)
        return cls(storage, read_manifest(storage))

    @property
    def _records_folder(self) -> str:
        return LEDGER if self.manifest.format_version == 1 else TILES

    def staged(self, part: str, tile: Tile) -> str:
        return f"{STAGED}/{part}@{_dotted(tile)}"

    def record_key(self, tile: Tile) -> str:
        return f"{self._records_folder}/{_dotted(tile)}"

    def home(self, part: str, tile: Tile) -> str:
        """Where a part of a commit ends up: a chunk of a Zarr array, or a file in the ledger."""
        variable = self.manifest.layout.variables.get(part)
        if variable is None or variable.is_state:
            return f"{self._records_folder}/{part}@{_dotted(tile)}"
        return f"{part}/c.{_dotted((*tile, *[0] * len(variable.inner_dims)))}"

    def record(self, tile: Tile) -> Record | None:
        """The tile's last commit, if it has had one."""
        home, fault = self.record_key(tile), ""
        for key in growth.places_of(self.storage, home):
            with suppress(FileNotFoundError):
                data = verified(self.storage.read(key))
                record = Record(**json.loads(bytes(data))) if data else None
                if record and record.identity == self.manifest.identity:
                    return record
                fault = "from another sweep" if record else "corrupt"
        # In format 2 a growth took over unfinished, so an old record may await its removal.
        if fault == "corrupt" or (fault and not self.storage.exists(f"{GROWN}/{TILES}")):
            raise self._damaged(home, fault)
        return None

    def begun_tiles(self) -> list[Tile]:
        """Those that may have a record. One listing spares a search for each of the others."""
        tiles = self.manifest.layout.tiles()
        if growth.is_moving(self.storage):
            return list(tiles)
        names = set(self.storage.listing(self._records_folder).files)
        return [tile for tile in tiles if _dotted(tile) in names]

    def finished_record(self, tile: Tile) -> Record | None:
        """That of a tile of a cube that was finished, and may since have been replaced."""
        if record := self.record(tile):
            return record
        is_same_cube = read_manifest(self.storage).identity == self.manifest.identity
        if not (is_same_cube and self.is_marked_finished()):
            raise self._damaged(self.record_key(tile), "gone")
        return None

    @property
    def _finished_mark(self) -> bytes:
        return f"{self.manifest.identity}: {self.manifest.goal}".encode()

    def is_marked_finished(self) -> bool:
        with suppress(FileNotFoundError):
            return self.storage.read(FINISHED) == self._finished_mark
        return False

    def is_finished(self, record: Record) -> bool:
        """Whether a tile has all that was asked for, and no job is left in its checkpoint."""
        has_enough = record.trials >= self.manifest.trials or record.goal == self.manifest.goal
        return has_enough and CHECKPOINT not in record.checksums

    def chunks(self, tile: Tile, record: Record, names: list[str]) -> dict[str, Any]:
        """Chunks as of `record`, or all as of the latest commit if a writer has replaced them."""

        def read(latest: Record) -> list[Any]:
            return each(self.storage, lambda name: self.chunk(name, tile, latest), names)

        return dict(zip(names, self.following(tile, record, read), strict=True))

    def contents(self, tile: Tile, record: Record) -> tuple[dict[str, Any], dict[str, Any]]:
        """All that a run goes on from: the chunks, and the arrays of the checkpoint."""
        chunks = self.chunks(tile, record, list(self.manifest.layout.variables))
        if CHECKPOINT not in record.checksums:
            return chunks, {}
        return chunks, unpack(bytes(self._part(CHECKPOINT, tile, record)))

    def following(self, tile: Tile, record: Record, read: Callable[[Record], T]) -> T:
        """Read as of `record`, and again as of each later commit that gets in the way."""
        while True:
            try:
                return read(record)
            except DamagedCubeError:
                latest = self.record(tile)
                if latest is None or latest == record:
                    raise
                record = latest

    def chunk(self, name: str, tile: Tile, record: Record) -> Any:
        """A chunk as of exactly this record."""
        layout = self.manifest.layout
        dtype = np.dtype(layout.variables[name].dtype).newbyteorder("<")
        return np.frombuffer(self._part(name, tile, record), dtype).reshape(
            layout.chunk_shape(name)
        )

    def _part(self, part: str, tile: Tile, record: Record) -> bytes | memoryview:
        home, layout = self.home(part, tile), self.manifest.layout
        if not self.needs_file(part, record):
            return layout.empty_chunk(part).tobytes()
        for key in growth.places_of(self.storage, home, self.staged(part, tile)):
            if data := self._part_at(key, part, record):
                return data
        if self.storage.exists(home):
            raise self._damaged(home, "corrupt")
        if not self._is_fill(part, record):  # Zarr itself deletes a chunk of nothing but the fill.
            raise self._damaged(home, "missing")
        return layout.empty_chunk(part).tobytes()

    def _is_fill(self, part: str, record: Record) -> bool:
        return self.manifest.layout.empty_checksums.get(part) == record.checksums[part]

    def needs_file(self, part: str, record: Record) -> bool:
        """Not while a tile shows no trial. Its files are then an earlier cube's, if it has any."""
        if part not in record.checksums:
            return False
        return not (self._is_fill(part, record) and self._is_fill("trials", record))

    def _part_at(self, key: str, part: str, record: Record) -> memoryview | None:
        with suppress(FileNotFoundError):
            count = self.manifest.layout.checksum_count(part)
            return verified(self.storage.read(key), record.checksums[part], count)
        return None

    def staged_files(self) -> dict[str, str | None]:
        """Each staged file, with its home if its commit stands and it has yet to get there."""

        def home_of(name: str) -> str | None:
            part, _, place = name.partition("@")
            with suppress(DamagedCubeError, ValueError, KeyError):
                tile = tuple(map(int, place.split(".")))
                record, home = self.record(tile), self.home(part, tile)
                if record and self._part_at(f"{STAGED}/{name}", part, record):
                    return None if self._part_at(home, part, record) else home
            return None

        names = self.storage.listing(STAGED).files
        homes = each(self.storage, home_of, names)
        return {f"{STAGED}/{name}": home for name, home in zip(names, homes, strict=True)}

    def unsound_description(self) -> list[str]:
        """The keys of the metadata, coordinates and manifest that are damaged or out of date."""
        unsound = unsound_arrays(self.storage, self.manifest.layout)
        if self.manifest.format_version > 1 and not has_sound_manifest(self.storage):
            unsound.append(MANIFEST)
        return unsound

    def survey(self, with_description: bool = True) -> Survey:
        """Read the whole cube, and find what is done and what is damaged."""
        is_moving = growth.is_moving(self.storage)
        layout, target, records = self.manifest.layout, self.manifest.trials, {}
        unsound = self.unsound_description() if with_description and not is_moving else []
        damage = [f"{self.storage.within(key)} is corrupt or missing" for key in unsound]
        if with_description:
            damage += misfits(self.storage, layout).values()
        tiles = self.begun_tiles()
        for tile, found in zip(tiles, each(self.storage, self._inspected, tiles), strict=True):
            if isinstance(found, DamagedCubeError):
                damage.append(found.damage)
            elif found:
                records[tile] = found
        finished = {tile for tile, record in records.items() if self.is_finished(record)}
        done = sum(
            (target if tile in finished else r.done) * layout.curves(tile)
            for tile, r in records.items()
        )
        is_staged = any(self.staged_files().values())
        return Survey(
            records,
            unfinished=[tile for tile in layout.tiles() if tile not in finished],
            target=target,
            progress=done / (target * layout.curves()),
            damage=damage,
            mid_commit=is_staged or self.storage.exists(GROWING) or self.storage.exists(GROWN),
        )

    def _inspected(self, tile: Tile) -> Record | DamagedCubeError | None:
        try:
            record = self.record(tile)
            return record and self.following(tile, record, partial(self._verified, tile))
        except DamagedCubeError as error:
            return error

    def _verified(self, tile: Tile, record: Record) -> Record:
        for part in record.checksums:
            self._part(part, tile, record)
        if self.manifest.format_version == 2 and self._lacks_cells(tile, record):
            raise self._damaged(self.home("ein", tile), "incomplete")
        return record

    def _lacks_cells(self, tile: Tile, record: Record) -> bool:
        """Whether a curve has trials but an empty cell, as an interrupted growth could leave it."""
        trials, ein, eout = (self.chunk(name, tile, record) for name in ("trials", "ein", "eout"))
        is_empty = np.isnan(ein) & np.isnan(eout)
        if "failed" in self.manifest.layout.variables:  # A cell has no mean if all trials failed.
            is_empty &= np.isnan(self.chunk("failed", tile, record))
        return bool(is_empty[trials > 0].any())

    def _damaged(self, key: str, how: str) -> DamagedCubeError:
        file = self.storage.within(key)
        return DamagedCubeError(f"{file} is {how}", "running the sweep again will recompute it")


def _dotted(places: tuple[int, ...]) -> str:
    return ".".join(map(str, places))
