"""Files that end in their own checksum, in the form of Zarr's crc32c codec."""

from typing import Any

import google_crc32c
import numpy as np

CRC_BYTES = 4


def with_checksum(data: Any, count: int = 1) -> tuple[list[Any], int]:
    """A file as its data and their trailer, and the data's checksum.

    The trailer has `count` checksums, each of which covers all that comes before it.
    """
    checksum = so_far = google_crc32c.value(data)
    trailer = b""
    for _ in range(count):
        trailer += so_far.to_bytes(CRC_BYTES, "little")
        so_far = google_crc32c.extend(so_far, trailer[-CRC_BYTES:])
    return [data, trailer], checksum


def verified(file: bytes, checksum: int | None = None, count: int = 1) -> memoryview | None:
    """A file's data, or None if they are corrupt or do not have the given checksum."""
    size = max(len(file) - count * CRC_BYTES, 0)
    data = np.frombuffer(file, np.uint8, size)  # A chunk is large, so it is not copied.
    (_, trailer), found = with_checksum(data, count)
    return data.data if file[size:] == trailer and checksum in (None, found) else None
