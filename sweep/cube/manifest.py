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

_BYTES_AN_ARRAY = 1700  # of Zarr's metadata, in its own file and in the root's

DEFINED_AXES = {"regularizers": "regularizer", "scenarios": "scenario"}
"""The tables of a spec's record that say what the labels of an axis stand for."""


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
    fixed_trials: int = 0  # the most that a run with no precision has asked for before
    probes: dict[str, Any] = field(default_factory=dict)  # of a user's objects
    notes: tuple[str, ...] = ()  # what its trials have had to say, such as why a fit failed

    @property
    def format_version(self) -> int:
        """Format 3 differs from 2 only in a cube that has replaced another."""
        return FORMAT_VERSION if self.layout.former_sizes else 2

    @property
    def trials(self) -> int:
        """The largest count that the cube has been asked for."""
        return self.spec["trials"]

    @property
    def precision(self) -> float | None:
        """The tightest that the cube has been asked for."""
        return self.spec.get("precision")

    @property
    def least_trials(self) -> int:
        """What every curve must have, however precise it is."""
        return self.fixed_trials if self.precision else self.trials

    @property
    def goal(self) -> str:
        """Marks a tile that needs no more trials, until more are asked for."""
        return f"{self.least_trials} to {self.trials} trials, precision {self.precision}"

    @property
    def size(self) -> int:
        """About how many bytes the finished cube takes."""
        arrays = len(self.layout.coordinates) + len(self.layout.visible)
        described = 2 * len(json.dumps(self.attributes())) + _BYTES_AN_ARRAY * arrays
        return described + self.layout.tile_bytes * self.layout.tile_count

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Everything that a cell's value depends on, but for its trials, by dotted key."""
        flat = dict(_flatten(self.spec)) | {"sampling method version": self.method_version}
        return {
            key: value
            for key, value in flat.items()
            if key not in ("trials", "precision", *self.file_keys)
        }

    @cached_property
    def identity(self) -> str:
        """Marks each commit as belonging to this sweep."""
        return digest([self.settings, self.layout.tile_shape])

    def differences(self, new: "Manifest") -> dict[str, str]:
        """The settings that `new` changes, each with a description of the change."""
        keys = self.settings | new.settings
        pairs = {key: (self.settings.get(key), new.settings.get(key)) for key in keys}
        return {key: _describe(key, *pair) for key, pair in pairs.items() if pair[0] != pair[1]}

    def redefined(self, new: "Manifest") -> dict[str, set[str]]:
        """On each axis whose labels a spec defines, those that `new` does not define alike."""
        found = {}
        for table, axis in DEFINED_AXES.items():
            was, now = self.spec.get(table, {}), new.spec.get(table, {})
            found[axis] = {label for label in was | now if was.get(label) != now.get(label)}
        return found

    def is_extended_by(self, new: "Manifest") -> bool:
        """Whether `new` only adds labels, metrics or rules, and the definitions of new labels."""

        def only_adds(key: str) -> bool:
            old_value, new_value = self.settings.get(key), new.settings.get(key)
            if axis := DEFINED_AXES.get(key.partition(".")[0]):
                return not self.redefined(new)[axis] & {*self.spec["grid"].get(axis, ())}
            is_list = key.startswith("grid.") or key in ("metrics", "rules")
            if not is_list or old_value is None or new_value is None:
                return False
            return {*map(json.dumps, old_value)} < {*map(json.dumps, new_value)}

        return all(map(only_adds, self.differences(new)))

    def continued_by(self, new: "Manifest") -> "Manifest":
        """The cube's manifest once it is resumed with `new`, or has grown into it.

        It asks also for all the trials and the precision that the cube was asked for before.
        """
        spec = new.spec | {"trials": max(self.trials, new.trials)}
        if precisions := [each.precision for each in (self, new) if each.precision]:
            spec["precision"] = min(precisions)
        fixed_trials = max(self.least_trials, new.least_trials) if precisions else 0
        new = replace(new, spec=spec, fixed_trials=fixed_trials, notes=self.notes)
        if self.differences(new):
            return new.in_place_of(self)
        probes = new.probes or self.probes
        return replace(new, layout=self.layout, versions=self.versions, probes=probes)

    def in_place_of(self, old: "Manifest") -> "Manifest":
        return replace(self, layout=self.layout.in_place_of(old.layout))

    def attributes(self) -> dict[str, Any]:
        """The manifest, with a digest. Nested values are JSON text, which netCDF can hold."""
        nested = {
            "spec": self.spec,
            "versions": self.versions,
            "layout": self.layout.record(),
            "file_keys": self.file_keys,
            "fixed_trials": self.fixed_trials,
        }
        stated: dict[str, Any] = {
            "format_version": self.format_version,
            "method_version": self.method_version,
        }
        stated |= {key: json.dumps(value) for key, value in nested.items()}
        stated["digest"] = digest(stated)
        if self.probes:  # With a digest apart, since a cube of this format need not have them.
            stated |= {"probes": json.dumps(self.probes), "probes_digest": digest(self.probes)}
        if self.notes:
            stated["notes"] = json.dumps(self.notes)
        return stated

    @classmethod
    def from_attributes(cls, stated: Mapping[str, Any]) -> "Manifest":
        """The inverse of `attributes`. Raises `ValueError` if they do not match their digest."""
        manifest = cls(
            spec=json.loads(stated["spec"]),
            layout=Layout.from_record(json.loads(stated["layout"])),
            file_keys=json.loads(stated["file_keys"]),
            fixed_trials=json.loads(stated["fixed_trials"]),
            method_version=stated["method_version"],
            versions=json.loads(stated["versions"]),
            probes=json.loads(stated.get("probes", "{}")),
            notes=tuple(json.loads(stated.get("notes", "[]"))),
        )
        expected = manifest.attributes()
        if any(expected.get(key) != stated.get(key) for key in ("digest", "probes_digest")):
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
    is_longer = key in ("metrics", "rules") and old is not None and len(old) < len(new or ())
    if is_longer and all(each in new for each in old):
        added = [each if isinstance(each, str) else each["name"] for each in new if each not in old]
        return f"{key} adds {listing(added, 6)}"
    was, now = ("not set" if value is None else json.dumps(value)[:200] for value in (old, new))
    return f"{key} was {was}, and is now {now}"
