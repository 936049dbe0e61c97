"""Where a spec is written: in a preset, a TOML file or a mapping."""

import os
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from sweep.errors import InputError, unknown
from sweep.files import local_path, read_text

Source = str | os.PathLike[str] | Mapping[str, Any]


def presets() -> list[str]:
    """The names of the specs that ship with the package."""
    folder = files(__package__) / "presets"
    return sorted(entry.name.removesuffix(".toml") for entry in folder.iterdir())


def preset(name: str) -> str:
    """The commented text of a preset."""
    if name not in presets():
        raise InputError(unknown("preset", name, presets()))
    return (files(__package__) / "presets" / f"{name}.toml").read_text("utf-8")


def read(source: Source) -> tuple[dict[str, Any], Path]:
    """What the user wrote, and the folder that its paths start from."""
    if isinstance(source, Mapping):
        return _as_dicts(source), Path()
    path = local_path(source)
    if source in presets() and not path.is_file():
        return tomllib.loads(preset(str(source))), Path()
    if not path.exists():
        raise InputError(
            f"there is no file {source}, and {unknown('preset', str(source), presets())}"
        )
    try:
        return tomllib.loads(read_text(path, most_bytes=10**7)), path.parent
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{source} is not valid TOML: {error}") from None


def _as_dicts(table: Mapping[str, Any]) -> dict[str, Any]:
    return {k: _as_dicts(v) if isinstance(v, Mapping) else v for k, v in table.items()}
