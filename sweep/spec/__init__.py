"""The description of a sweep: read from a preset, a TOML file or a mapping, and checked."""

import os
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sweep.errors import InputError, unknown
from sweep.files import read_text

from .schema import BATCHES, Spec

__all__ = ["BATCHES", "Source", "Spec", "load", "preset", "presets"]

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


def load(source: Source, trials: int | None = None) -> Spec:
    """Read and check a spec. `trials` takes the place of its own count."""
    written, folder = _read(source)
    if trials is not None:
        written["trials"] = trials
    try:
        spec = Spec.model_validate(written)
    except ValidationError as error:
        raise InputError(_explain(error)) from None
    if not spec.data:
        return spec
    tables = {"path": spec.data.path, "test": spec.data.test}
    found = {key: (folder / path.expanduser()).resolve() for key, path in tables.items() if path}
    return spec.model_copy(update={"data": spec.data.model_copy(update=found)})


def _read(source: Source) -> tuple[dict[str, Any], Path]:
    """What the user wrote, and the folder that its paths start from."""
    if isinstance(source, Mapping):
        return _plain(source), Path()
    path = Path(source).expanduser()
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


def _plain(table: Mapping[str, Any]) -> dict[str, Any]:
    return {k: _plain(value) if isinstance(value, Mapping) else value for k, value in table.items()}


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    where = ".".join(part for part in first["loc"] if isinstance(part, str))
    if first["type"] == "missing":
        return f"{where} is missing"
    if first["type"] == "value_error":
        cause = str(first["ctx"]["error"])
    elif first["type"] in ("model_type", "dict_type"):
        cause = f"should be a table, not {first['input']!r:.80}"
    else:
        cause = f"{first['msg'].removeprefix('Input ')}, not {first['input']!r:.80}"
    return f"{where}: {cause}" if where else cause
