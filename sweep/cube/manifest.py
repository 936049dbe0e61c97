"""What a cube says of itself, in the attributes of its root group."""

import json
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import google_crc32c

from sweep.errors import DamagedCubeError, InputError, listing
from sweep.version import FORMAT_VERSION, METHOD_VERSION, __version__

from .layout import Layout

ROOT = "zarr.json"
LEDGER = "ledger"
LOCK = "writer.lock"


def looks_like_cube(path: Path) -> bool:
    """Whether sweep made this folder, however damaged it is now."""
    if (path / LEDGER / LOCK).is_file():
        return True
    try:
        return "tiling" in _root(path)["attributes"] and (path / LEDGER).is_dir()
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _root(path: Path) -> Any:
    return json.loads((path / ROOT).read_bytes())


@cache
def _versions() -> dict[str, str]:
    packages = "numpy", "scipy", "numba", "dask", "distributed", "xarray", "zarr"
    return {"lambda-sweep": __version__} | {name: version(name) for name in packages}


@dataclass(frozen=True)
class Manifest:
    spec: dict[str, Any]  # as `Spec.record` gives it
    tiling: dict[str, Any]  # the fields of the layout, but for its axes
    method_version: int = METHOD_VERSION
    versions: dict[str, str] = field(default_factory=_versions)
    checksums: dict[str, int] = field(default_factory=dict)  # of the Zarr metadata and coordinates

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.spec["grid"], **self.tiling)

    @property
    def trials(self) -> int:
        """The largest count that the cube has been asked for."""
        return self.spec["trials"]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Everything that a cell's value depends on, but for the trial count, by dotted key."""
        flat = dict(_flatten(self.spec)) | {"sampling method version": self.method_version}
        return {k: v for k, v in flat.items() if k not in ("trials", "data.path", "data.test")}

    @cached_property
    def identity(self) -> str:
        """Marks each commit as belonging to this sweep."""
        return _digest([self.settings, self.tiling])

    def differences(self, new: "Manifest") -> dict[str, str]:
        """The settings that `new` changes, each with a description of the change."""
        keys = self.settings | new.settings
        pairs = {key: (self.settings.get(key), new.settings.get(key)) for key in keys}
        return {key: _describe(key, *pair) for key, pair in pairs.items() if pair[0] != pair[1]}

    def resumed(self, new: "Manifest") -> "Manifest":
        """This cube's manifest once `new`, which differs in no setting, has been asked for."""
        return replace(self, spec=new.spec | {"trials": max(self.trials, new.trials)})

    def attributes(self) -> dict[str, Any]:
        """Nested values are JSON text, so that the cube also saves as netCDF."""
        nested = {key: getattr(self, key) for key in ("spec", "versions", "tiling", "checksums")}
        stated = {"format_version": FORMAT_VERSION, "method_version": self.method_version}
        stated |= {key: json.dumps(value) for key, value in nested.items()}  # type: ignore[misc]
        return stated | {"digest": _digest(stated)}

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        if not looks_like_cube(path):
            raise InputError(f"{path} is not a cube" if path.exists() else f"{path} does not exist")
        try:
            stated = _root(path)["attributes"]
            if stated["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {stated['format_version']}, but this release "
                    f"reads up to {FORMAT_VERSION}; upgrade lambda-sweep"
                )
            nested = {k: json.loads(stated[k]) for k in ("spec", "versions", "tiling", "checksums")}
            manifest = cls(method_version=stated["method_version"], **nested)
            if manifest.attributes()["digest"] == stated["digest"]:
                return manifest
        except InputError:
            raise
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            pass
        raise DamagedCubeError(
            f"{path / ROOT}, which holds the spec, is damaged", "run again with --overwrite"
        )

    def root_is_sound(self, path: Path) -> bool:
        """Whether the copy of the arrays' metadata that xarray reads is as it was written."""
        return _consolidated_checksum(_root(path)) == self.checksums[ROOT]

    def files(self) -> tuple["Manifest", dict[str, bytes]]:
        """Every file that describes the cube, root last, and the manifest that vouches for them."""
        files = _zarr_files(self.layout)
        root = json.loads(files.pop(ROOT))
        checksums = {key: google_crc32c.value(data) for key, data in files.items()}
        sealed = replace(self, checksums=checksums | {ROOT: _consolidated_checksum(root)})
        root["attributes"] = sealed.attributes()
        return sealed, files | {ROOT: json.dumps(root, indent=1).encode()}


def _zarr_files(layout: Layout) -> dict[str, bytes]:
    """Have Zarr describe the empty cube. Chunks are raw little-endian values and a CRC-32C."""
    import zarr
    from zarr.codecs import Crc32cCodec

    stored: dict[str, Any] = {}
    group = zarr.create_group(zarr.storage.MemoryStore(stored), zarr_format=3)
    group.create_group(LEDGER)
    common: dict[str, Any] = {
        "compressors": Crc32cCodec(),
        "chunk_key_encoding": {"name": "default", "separator": "."},
        "config": {"write_empty_chunks": True},
    }
    for name, (dim, values, attributes) in layout.coordinates.items():
        dtype = str if values.dtype == object else values.dtype
        sizes: dict[str, Any] = {"shape": values.shape, "chunks": values.shape, "dtype": dtype}
        array = group.create_array(
            name, dimension_names=[dim], attributes={**attributes}, **sizes, **common
        )
        array[:] = values
    for name, long_name in layout.variables.items():
        group.create_array(
            name,
            shape=layout.shape(name),
            chunks=layout.chunks(name),
            dtype=layout.fill(name).dtype,
            fill_value=layout.fill(name),
            dimension_names=layout.dims(name),
            attributes={"long_name": long_name}
            | ({"coordinates": "holdout"} if layout.holdout else {}),
            **common,
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        zarr.consolidate_metadata(group.store)
    return {key: buffer.to_bytes() for key, buffer in stored.items()}


def _consolidated_checksum(root: dict[str, Any]) -> int:
    return google_crc32c.value(
        json.dumps(root.get("consolidated_metadata"), sort_keys=True).encode()
    )


def _digest(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _describe(key: str, old: Any, new: Any) -> str:
    if key == "data.sha256":
        return "the table's data have changed (their hash differs)"
    if key.startswith("grid.") and old and new and set(old) != set(new):
        changes = {"adds": sorted({*new} - {*old}), "drops": sorted({*old} - {*new})}
        words = (
            f"{verb} {listing([str(v) for v in values], 6)}"
            for verb, values in changes.items()
            if values
        )
        return f"{key} {' and '.join(words)}"
    was, now = ("not set" if value is None else json.dumps(value)[:80] for value in (old, new))
    return f"{key} was {was}, and is now {now}"
