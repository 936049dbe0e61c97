"""Plain compiled loops over arrays.

Each module loads on first use, so that checking a spec never pays for importing Numba.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import (
        active_set,
        columns,
        homotopy,
        jit,
        legendre,
        qr,
        sampling,
        scoring,
        spectral,
        subsets,
    )

__all__ = [
    "active_set",
    "columns",
    "homotopy",
    "jit",
    "legendre",
    "qr",
    "sampling",
    "scoring",
    "spectral",
    "subsets",
]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(name)
    return import_module(f"{__name__}.{name}")
