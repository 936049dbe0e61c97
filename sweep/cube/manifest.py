"""What a cube says of itself: the sweep that it holds, and its layout."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from hashlib import sha256
from importlib.metadata import version
from typing import Any

from sweep.errors import listing
from sweep.version import FORMAT_VERSION, METHOD_VERSION, __version__

from .layout import Layout


@cache
def _versions() -> dict[str, str]:
    packages = "numpy", "scipy", "numba", "dask", "distributed", "xarray", "zarr"
    return {"lambda-sweep": __version__} | {name: version(name) for name in packages}


@dataclass(frozen=True)
class Manifest:
    spec: dict[str, Any]  # as `Spec.record` gives it
    layout: Layout
    file_keys: list[str]  # the spec's dotted keys that say where a file is, and so may change
    method_version: int = METHOD_VERSION
    versions: dict[str, str] = field(default_factory=_versions)

    format_version = FORMAT_VERSION

    @property
    def trials(self) -> int:
        """The largest count that the cube has been asked for."""
        return self.spec["trials"]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Everything that a cell's value depends on, but for the trial count, by dotted key."""
        flat = dict(_flatten(self.spec)) | {"sampling method version": self.method_version}
        return {key: value for key, value in flat.items() if key not in ("trials", *self.file_keys)}

    @cached_property
    def identity(self) -> str:
        """Marks each commit as belonging to this sweep."""
        return digest([self.settings, self.layout.tile_shape])

    def differences(self, new: "Manifest") -> dict[str, str]:
        """The settings that `new` changes, each with a description of the change."""
        keys = self.settings | new.settings
        pairs = {key: (self.settings.get(key), new.settings.get(key)) for key in keys}
        return {key: _describe(key, *pair) for key, pair in pairs.items() if pair[0] != pair[1]}

    def resumed(self, new: "Manifest") -> "Manifest":
        """This cube's manifest once `new`, which differs in no setting, has been asked for."""
        return replace(self, spec=new.spec | {"trials": max(self.trials, new.trials)})

    def attributes(self) -> dict[str, Any]:
        """The manifest, with a digest. Nested values are JSON text, which netCDF can hold."""
        nested = {
            "spec": self.spec,
            "versions": self.versions,
            "layout": self.layout.record(),
            "file_keys": self.file_keys,
        }
        stated: dict[str, Any] = {
            "format_version": self.format_version,
            "method_version": self.method_version,
        }
        stated |= {key: json.dumps(value) for key, value in nested.items()}
        return stated | {"digest": digest(stated)}

    @classmethod
    def from_attributes(cls, stated: Mapping[str, Any]) -> "Manifest":
        """The inverse of `attributes`. Raises `ValueError` if they do not match their digest."""
        manifest = cls(
            spec=json.loads(stated["spec"]),
            layout=Layout.from_record(json.loads(stated["layout"])),
            file_keys=json.loads(stated["file_keys"]),
            method_version=stated["method_version"],
            versions=json.loads(stated["versions"]),
        )
        if manifest.attributes()["digest"] != stated["digest"]:
            raise ValueError("the digest differs")
        return manifest


def digest(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _describe(key: str, old: Any, new: Any) -> str:
    if key.endswith(".sha256"):
        return "the data have changed (their hash differs)"
    if key.startswith("grid.") and old and new and set(old) != set(new):
        changes = {"adds": sorted({*new} - {*old}), "drops": sorted({*old} - {*new})}
        words = (
            f"{verb} {listing([str(v) for v in values], 6)}"
            for verb, values in changes.items()
            if values
        )
        return f"{key} {' and '.join(words)}"
    was, now = ("not set" if value is None else json.dumps(value)[:200] for value in (old, new))
    return f"{key} was {was}, and is now {now}"
