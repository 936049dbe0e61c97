"""Running an object that a user wrote, so that any failure names it."""

import os
import pickle
import site
import sys
import sysconfig
import traceback
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, Self

import cloudpickle
import numpy as np

from sweep.arrays import Floats
from sweep.errors import FitFailed, InputError, MissingCodeError, UserCodeError
from sweep.notes import note_failure


@dataclass(frozen=True)
class UserCode:
    """A user's problem, regularizer, metric or rule. A cube stores none of its code."""

    kind: str
    name: str
    version: str
    instance: Any = None  # None if it was read back from a cube

    @classmethod
    def wrap(cls, kind: str, given: Any, *needs: str) -> Self:
        """Check that an object has a name, a version and the attributes in `needs`."""
        if isinstance(given, Mapping) and {"name", "version"} <= given.keys():
            return cls(kind, str(given["name"]), str(given["version"]))
        if isinstance(given, type):
            raise InputError(f"give an instance of {given.__name__}, not the class itself")
        wanted = "name", "version", *needs
        if missing := [attribute for attribute in wanted if not hasattr(given, attribute)]:
            raise InputError(
                f"a {kind} is a name, or an object with {', '.join(wanted)}; "
                f"{given!r:.80} has no {', '.join(missing)}"
            )
        if not isinstance(given.name, str) or not given.name:
            raise InputError(f"a {kind}'s name must be text, not {given.name!r}")
        return cls(kind, given.name, str(given.version), given)

    def __str__(self) -> str:
        return f"{self.kind} {self.name!r}"

    @property
    def identity(self) -> str:
        """Objects that share this must behave alike."""
        return f"{self}, version {self.version}"

    def record(self) -> dict[str, str]:
        """What a cube keeps of it, which `wrap` takes back."""
        return {"name": self.name, "version": self.version}

    def require(self) -> None:
        """Refuse to go on without the object itself."""
        if self.instance is None:
            raise MissingCodeError(
                f"a cube stores no code: pass your {self.name!r} object as {self.kind}="
            )

    def restored(self, given: Any) -> Self:
        """This record of an object, with the object that the user has given again."""
        found = self.wrap(self.kind, given)
        if found.name != self.name:
            raise InputError(f"the cube used the {self}, not {found.name!r}")
        if found.version != self.version:
            raise InputError(
                f"the cube used version {self.version} of {self.name!r}, not {found.version}"
            )
        return found

    def private_copy(self) -> Self:
        """A copy for one task, so that threads never share the state of a user's object."""
        try:
            return replace(self, instance=_Copier().copy(self.instance))
        except Exception as error:
            raise InputError(f"{self} cannot be sent to workers: {error}") from error

    def check_portable(self) -> None:
        """Refuse an object that a worker on another machine could not be given."""
        copy = self.private_copy()
        try:
            cloudpickle.dumps(copy)
        except Exception as error:
            raise InputError(f"{self} cannot be sent to workers: {error}") from error

    def call(self, method: str, /, *arguments: Any, **keywords: Any) -> Any:
        """Call a method of the object. `FitFailed` is noted, and is left for the caller."""
        try:
            return getattr(self.instance, method)(*arguments, **keywords)
        except FitFailed as failure:
            note_failure(self, failure)
            raise
        except (Exception, SystemExit) as error:
            raise self.fault(method, describe_exception(error)) from error

    def for_each_lam(
        self, method: str, result: Any, lam: Floats, *columns: int, allowed: tuple[float, ...] = ()
    ) -> Floats:
        """Check that the result of a method has a row for each λ, and is finite or `allowed`."""
        try:
            values = np.array(result, float)
        except (TypeError, ValueError):
            raise self.fault(method, f"gave {result!r:.80}, which is not an array") from None
        if values.shape != (len(lam), *columns):
            raise self.fault(method, f"gave shape {values.shape}, not {(len(lam), *columns)}")
        is_allowed = np.isfinite(values)
        for special in allowed:
            is_allowed |= np.isnan(values) if np.isnan(special) else values == special
        if not is_allowed.all():
            place = tuple(np.argwhere(~is_allowed)[0])
            value = "NaN" if np.isnan(values[place]) else "an infinite value"
            raise self.fault(method, f"returned {value} at lam={lam[place[0]]:g}")
        return values

    def fault(self, method: str, what: str, trial: int | None = None) -> UserCodeError:
        """The error for a method that did `what`."""
        error = UserCodeError(f"{self}: {method}() {what}")
        error.trial = trial
        return error


class _Copier(cloudpickle.Pickler):
    """Copies by pickling, which reaches what closures hold too, but shares classes and other code.

    Unpickling a class of a script or a notebook would overwrite its methods, with ones that know
    no file and never see a global change. Looking one up waits for any import of its module.
    """

    def __init__(self) -> None:
        self._pickled = BytesIO()
        self._code: list[Any] = []
        super().__init__(self._pickled)

    def persistent_id(self, part: Any) -> int | None:
        if isinstance(part, FunctionType):  # Only one that a module defines by name is shared.
            if part.__module__ == "__main__" or "<" in part.__qualname__:
                return None
        elif not isinstance(part, type | CodeType | ModuleType):
            return None
        self._code.append(part)
        return len(self._code) - 1

    def copy(self, value: Any) -> Any:
        class Reader(pickle.Unpickler):
            persistent_load = self._code.__getitem__

        self.dump(value)
        self._pickled.seek(0)
        return Reader(self._pickled).load()


def pickled_as_it_is(value: object) -> bytes:
    """With the code and the globals of the user's own modules, as they are in this process.

    Importing those again would lose whatever has been set in them, and pick up later edits.
    """
    with ExitStack() as undo:
        already, libraries = cloudpickle.list_registry_pickle_by_value(), _libraries()
        for name, module in list(sys.modules.items()):
            attributes = getattr(module, "__dict__", {})
            file, is_alias = str(attributes.get("__file__")), attributes.get("__name__") != name
            is_users = file.endswith(".py") and not file.startswith(libraries)
            if is_users and not is_alias and name not in already:
                cloudpickle.register_pickle_by_value(module)
                undo.callback(cloudpickle.unregister_pickle_by_value, module)
        return cloudpickle.dumps(value)


def _libraries() -> tuple[str, ...]:
    """How the paths of files start that the user did not write."""
    installed = *site.getsitepackages(), site.getusersitepackages()
    folders = sysconfig.get_path("stdlib"), *installed, Path(__file__).parent
    return tuple(f"{folder}{os.sep}" for folder in folders)


def describe_exception(error: BaseException) -> str:
    """What a user's code raised and where, for the function that called it."""
    return f"raised {type(error).__name__}: {error}{_where(error)}"


def _where(error: BaseException) -> str:
    """The last line of the user's own on the way to an exception, which a library may raise."""
    frames = traceback.extract_tb(error.__traceback__)[1:]  # The first is our own call.
    if not frames:  # The arguments did not fit the method, so none of it ran.
        return ""

    def is_users(file: str) -> bool:
        # The method itself may be installed. Compiled libraries name sources that are not here.
        is_library = file.startswith(_libraries()) or file.endswith(".pyx")
        return file == frames[0].filename or not is_library

    last = [frame for frame in frames if is_users(frame.filename)][-1]
    return f" ({last.filename}, line {last.lineno}, in {last.name})"
