"""The description of a sweep: read from a preset, a TOML file or a mapping, and checked."""

from .reading import from_record, load
from .sources import Source, preset, presets
from .spec import Region, Spec

__all__ = ["Region", "Source", "Spec", "from_record", "load", "preset", "presets"]
