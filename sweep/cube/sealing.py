"""Files that carry their own checksum, in the form of Zarr's crc32c codec."""

from pathlib import Path

import google_crc32c

from . import disk

CRC_BYTES = 4


def seal(data: bytes, times: int = 1) -> tuple[list[bytes], int]:
    """The parts of a sealed file, and its checksum. Each further seal covers those before it."""
    checksum = so_far = google_crc32c.value(data)
    trailer = b""
    for _ in range(times):
        trailer += so_far.to_bytes(CRC_BYTES, "little")
        so_far = google_crc32c.extend(so_far, trailer[-CRC_BYTES:])
    return [data, trailer], checksum


@disk.retried_while_stale
def unseal(path: Path, checksum: int | None = None, times: int = 1) -> bytes | None:
    """A sealed file's data, or None if they are corrupt or do not have the given checksum."""
    with path.open("rb") as file:
        size = max(file.seek(0, 2) - times * CRC_BYTES, 0)
        file.seek(0)
        data, trailer = file.read(size), file.read()
    parts, found = seal(data, times)
    return data if trailer == parts[1] and checksum in (None, found) else None
