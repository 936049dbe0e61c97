"""The few ways in which a cube uses the disk. Each change survives a kill and a power cut."""

import errno
import os
import sys
import time
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from sweep.errors import RunError

P = ParamSpec("P")
T = TypeVar("T")

_PATIENCE_SECONDS = 30


def retried_while_stale(read: Callable[P, T]) -> Callable[P, T]:
    """On NFS, reading a file fails if another host has just replaced it. It is opened again."""

    @wraps(read)
    def patient_read(*arguments: P.args, **keywords: P.kwargs) -> T:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return read(*arguments, **keywords)
            except OSError as error:
                if error.errno != errno.ESTALE:
                    raise
                if time.monotonic() > deadline:
                    raise RunError(
                        f"cannot read {arguments[0]}: {error.strerror}; check its mount"
                    ) from error
                time.sleep(0.02)

    return patient_read


@retried_while_stale
def read(path: Path) -> bytes:
    return path.read_bytes()


def write(path: Path, *parts: bytes) -> None:
    with path.open("wb") as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file.fileno())


def move(source: Path, target: Path) -> None:
    """On Windows this fails while a reader, or a virus scanner, has either open. So it waits."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            source.replace(target)
        except PermissionError:
            if sys.platform != "win32" or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
        else:
            return


def sync_files(folder: Path) -> None:
    """Make durable what another library has written into a folder."""
    for entry in folder, *folder.rglob("*"):
        if entry.is_dir():
            sync_folder(entry)
        else:
            with entry.open("rb+") as file:
                os.fsync(file.fileno())


def sync_folder(path: Path) -> None:
    """Make the names in a folder durable, on a file system that has a way to."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):
                raise
        finally:
            os.close(descriptor)
