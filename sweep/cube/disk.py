"""The few ways in which a writer changes the disk. Each survives a kill and a power cut."""

import os
from pathlib import Path


def write(path: Path, *parts: bytes) -> None:
    with path.open("wb") as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file.fileno())


def move(source: Path, target: Path) -> None:
    source.replace(target)


def sync_folder(path: Path) -> None:
    """Make the names in a folder durable."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
