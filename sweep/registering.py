"""Adding `ds.sweep` to xarray without importing xarray, which takes longer than many a command."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def register_accessor() -> None:
    """Register it now if xarray is loaded, and else as soon as it is."""
    if xarray := sys.modules.get("xarray"):
        _register(xarray)
    else:
        sys.meta_path.insert(0, _XarrayFinder())


def _register(xarray: ModuleType) -> None:
    def accessor(ds: Any) -> Any:
        return import_module("sweep.accessor").Accessor(ds)

    xarray.register_dataset_accessor("sweep")(accessor)


class _XarrayFinder:
    """Finds xarray as the other finders do, and has its loader register the accessor."""

    def find_spec(self, name: str, *where: Any) -> ModuleSpec | None:
        if name != "xarray":
            return None
        others = (each for each in sys.meta_path if not isinstance(each, _XarrayFinder))
        spec = next(filter(None, (finder.find_spec(name, *where) for finder in others)), None)
        if spec and spec.loader:
            execute: Callable[[ModuleType], None] = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                _register(module)

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec
