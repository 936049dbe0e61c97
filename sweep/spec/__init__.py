"""The description of a sweep: read from a preset, a TOML file or a mapping, and checked."""

from .reading import from_record, load
from .sources import Source, preset, presets
from .spec import LAM_PER_DECADE, Region, Spec, lam_between

__all__ = [
    "LAM_PER_DECADE",
    "Region",
    "Source",
    "Spec",
    "from_record",
    "lam_between",
    "load",
    "preset",
    "presets",
]
