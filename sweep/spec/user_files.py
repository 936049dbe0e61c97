"""A user's objects that a spec names in text, as "study.py:Outliers".

Only a spec that a user hands in comes this way. The record in a cube never does.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from sweep.errors import InputError, unknown
from sweep.files import check_file, local_path
from sweep.schema import listed
from sweep.schema.section import within
from sweep.user_code import describe_exception


def with_objects(tables: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A spec with an object in place of each such name. Each file is run once."""
    run_once = cache(_run)

    def resolved(key: str, choice: Any) -> Any:
        if not isinstance(choice, str):
            return choice
        file, _, name = choice.rpartition(":")
        if file.endswith(".py"):
            with within(f"{key}: {choice!r}"):
                return _object(run_once((folder / local_path(file)).resolve()), name)
        if choice.endswith(".py"):
            raise InputError(f'{key}: say which object is meant, as in "{choice}:Name"')
        return choice

    def each_resolved(table: Any, key: str) -> Any:
        if not isinstance(table, dict) or table.get(key) is None:
            return table
        return table | {key: [resolved(key, choice) for choice in listed(table[key])]}

    tables = each_resolved(each_resolved(tables, "metrics"), "rules")
    if "grid" in tables:
        tables = tables | {"grid": each_resolved(tables["grid"], "regularizer")}
    return tables | {"problem": resolved("problem", tables.get("problem"))}


def _object(module: ModuleType, name: str) -> Any:
    """What a module has under a name, or an instance of it if that is a class."""
    if not hasattr(module, name):
        usable = [key for key, value in vars(module).items() if hasattr(value, "version")]
        raise InputError(unknown("name", name, usable))
    found = getattr(module, name)
    try:
        return found() if isinstance(found, type) else found
    except (Exception, SystemExit) as error:
        raise InputError(
            f"{name}() {describe_exception(error)}. If it needs arguments, name an instance of it"
        ) from error


def _run(file: Path) -> ModuleType:
    """Run a file as it is now. It is not `__main__`, and it may import the files beside it."""
    check_file(file, most_bytes=10**8)
    module = ModuleType(f"<{file.name}>")
    module.__file__ = str(file)
    with _importable(module, file.parent):
        try:
            exec(compile(file.read_bytes(), file, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            raise InputError(f"running the file {describe_exception(error)}") from error
    return module


@contextmanager
def _importable(module: ModuleType, folder: Path) -> Iterator[None]:
    """Afterwards Python forgets the module, and those that it imported from its folder.

    Their code is then pickled whole, so workers need no file. Nor can another study's file of the
    same name be taken for one of them.
    """
    known = set(sys.modules)
    sys.modules[module.__name__] = module  # A dataclass looks its module up.
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        del sys.modules[module.__name__]
        new = sys.modules.keys() - known
        beside = {name for name in new if _is_in(folder, name)}
        for name in new:
            if name.partition(".")[0] in beside:
                del sys.modules[name]


def _is_in(folder: Path, name: str) -> bool:
    """Whether a module that has been imported is a file or a package of this folder."""
    module = sys.modules[name]
    is_package = str(folder / name) in getattr(module, "__path__", ())
    return is_package or getattr(module, "__file__", None) == str(folder / f"{name}.py")
