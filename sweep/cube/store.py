"""Reading tiles. Nothing is believed unless it matches the tile's record in the ledger."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import google_crc32c
import numpy as np

from sweep.errors import DamagedCubeError

from .layout import Tile
from .manifest import LEDGER, ROOT, Manifest

_CRC_BYTES = 4


class Record(NamedTuple):
    """A tile's last commit."""

    identity: str
    trials: int
    checksums: dict[str, int]


@dataclass(frozen=True)
class Survey:
    """The state of a cube, with every checksum verified."""

    trials: dict[Tile, int]  # what each tile soundly holds
    target: int
    progress: float  # from 0 to 1
    damage: list[str]
    in_flight: bool  # a commit's files are not all in place yet

    @property
    def whole(self) -> bool:
        return min(self.trials.values()) >= self.target and not self.damage and not self.in_flight


def seal(data: bytes) -> tuple[list[bytes], int]:
    """The parts of a file in the form of Zarr's crc32c codec, and its checksum."""
    checksum = google_crc32c.value(data)
    return [data, checksum.to_bytes(_CRC_BYTES, "little")], checksum


def unseal(path: Path, checksum: int | None = None) -> bytes | None:
    """A sealed file's data, or None if they are corrupt or do not have the given checksum."""
    with path.open("rb") as file:
        size = max(file.seek(0, 2) - _CRC_BYTES, 0)
        file.seek(0)
        data, trailer = file.read(size), file.read()
    parts, found = seal(data)
    return data if trailer == parts[1] and checksum in (None, found) else None


@dataclass
class Store:
    path: Path
    manifest: Manifest

    @classmethod
    def at(cls, path: Any) -> "Store":
        path = Path(path).expanduser()
        return cls(path.absolute(), Manifest.read(path))

    @property
    def staging(self) -> Path:
        """Where a commit's chunks wait until its record is written."""
        return self.path / LEDGER / "staged"

    def staged(self, name: str, tile: Tile) -> Path:
        return self.staging / f"{name}@{'.'.join(map(str, tile))}"

    def record_path(self, tile: Tile) -> Path:
        return self.path / LEDGER / ".".join(map(str, tile))

    def chunk_path(self, name: str, tile: Tile) -> Path:
        return self.path / self.manifest.layout.chunk_key(name, tile)

    def record(self, tile: Tile) -> Record | None:
        """The tile's last commit, if it has had one."""
        try:
            data = unseal(self.record_path(tile))
        except FileNotFoundError:
            return None
        if not data:
            raise self._damaged(self.record_path(tile), "corrupt")
        record = Record(**json.loads(data))
        if record.identity != self.manifest.identity:
            raise self._damaged(self.record_path(tile), "from another sweep")
        return record

    def read(self, tile: Tile, record: Record, names: list[str]) -> tuple[Record, dict[str, Any]]:
        """Chunks as of `record`, or as of the latest commit if a writer has replaced them."""
        while True:
            try:
                return record, {name: self._chunk(name, tile, record) for name in names}
            except DamagedCubeError:
                latest = self.record(tile)
                if latest in (None, record):
                    raise
                assert latest
                record = latest

    def _chunk(self, name: str, tile: Tile, record: Record) -> Any:
        layout, home = self.manifest.layout, self.chunk_path(name, tile)
        for path in self.staged(name, tile), home:  # in the order that a chunk moves
            with suppress(FileNotFoundError):
                if data := unseal(path, record.checksums[name]):
                    dtype = layout.fill(name).dtype.newbyteorder("<")
                    return np.frombuffer(data, dtype).reshape(layout.chunks(name))
        raise self._damaged(home, "corrupt" if home.exists() else "missing")

    def _damaged(self, file: Path, how: str) -> DamagedCubeError:
        return DamagedCubeError(f"{file} is {how}", "`sweep run` on this cube will recompute it")

    def unsound_metadata(self) -> list[str]:
        """The metadata and coordinate files that are not as they were written."""

        def sound(key: str, checksum: int) -> bool:
            if key == ROOT:
                return self.manifest.root_is_sound(self.path)
            file = self.path / key
            return file.is_file() and google_crc32c.value(file.read_bytes()) == checksum

        return [key for key, crc in self.manifest.checksums.items() if not sound(key, crc)]

    def survey(self) -> Survey:
        """Read the whole cube, and find what is done and what is damaged."""
        layout, trials = self.manifest.layout, {}
        damage = [f"{self.path / key} is corrupt or missing" for key in self.unsound_metadata()]
        for tile in layout.tiles():
            trials[tile] = 0
            try:
                if record := self.record(tile):
                    trials[tile] = self.read(tile, record, list(layout.variables))[0].trials
            except DamagedCubeError as error:
                damage.append(error.damage)
        target = self.manifest.trials
        done = sum(min(count, target) * layout.cells(tile) for tile, count in trials.items())
        in_flight = any(self.staging.glob("*@*"))
        return Survey(trials, target, done / (target * layout.cells()), damage, in_flight)
