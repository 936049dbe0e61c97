"""Files that carry their own checksum, in the form of Zarr's crc32c codec."""

from pathlib import Path

import google_crc32c

_CRC_BYTES = 4


def seal(data: bytes) -> tuple[list[bytes], int]:
    """The parts of a sealed file, and its checksum."""
    checksum = google_crc32c.value(data)
    return [data, checksum.to_bytes(_CRC_BYTES, "little")], checksum


def unseal(path: Path, checksum: int | None = None) -> bytes | None:
    """A sealed file's data, or None if they are corrupt or do not have the given checksum."""
    with path.open("rb") as file:
        size = max(file.seek(0, 2) - _CRC_BYTES, 0)
        file.seek(0)
        data, trailer = file.read(size), file.read()
    parts, found = seal(data)
    return data if trailer == parts[1] and checksum in (None, found) else None
