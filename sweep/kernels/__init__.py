"""Plain compiled loops over arrays.

Each module loads on first use, so that checking a spec never pays for importing Numba.
"""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return import_module(f"{__name__}.{name}")
