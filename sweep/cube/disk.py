"""The few ways in which `Folder` uses the disk. Each change survives a kill and a power cut."""

import errno
import os
import sys
import time
from pathlib import Path

from sweep.errors import RunError

_PATIENCE_SECONDS = 30


def read(path: Path) -> bytes:
    """On NFS, reading a file fails if another host has just replaced it. It is opened again."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return path.read_bytes()
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
            if time.monotonic() > deadline:
                raise RunError(f"cannot read {path}: {error.strerror}; check its mount") from error
            time.sleep(0.02)


def write(path: Path, *parts: bytes) -> None:
    with path.open("wb") as file:
        file.writelines(parts)
        file.flush()
        if file.tell():  # An empty file has nothing to lose.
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
