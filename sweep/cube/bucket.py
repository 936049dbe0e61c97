"""The storage of a cube on S3. A step is one conditional put, and the lock is a `lease`.

`Storage` says what each method promises.
"""

import re
from collections.abc import Callable, Mapping
from copy import copy
from typing import Any

from sweep.errors import InputError, RunError

from .keys import LOCK, MANIFEST
from .lease import Lease
from .s3 import NO_CONDITIONAL_PUTS, Client
from .storage import Listing, StagedFile, each

_ADDRESS = re.compile(r"s3://(?P<bucket>[\w.-]+)(?P<root>(/[^/\x00-\x1f]+)*)/?", re.IGNORECASE)


class Bucket:
    local_path = None
    requests_at_once = 16
    secret_variables = (
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
        "AWS_TOKEN",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN",
    )

    def __init__(self, address: str) -> None:
        parts = _ADDRESS.fullmatch(address)
        if not parts or {".", ".."} & set(address.split("/")):
            # The address is not shown, since it may hold keys.
            raise InputError(
                "write a cube's address as s3://bucket/cube.zarr, with no empty or dotted part. "
                "Keys and the endpoint go in the AWS_ variables"
            )
        self._bucket, self._root = parts["bucket"], parts["root"].removeprefix("/")
        self._client = Client(self._bucket, self.address)
        self._lease: Lease | None = None
        self._has_own_lease = False

    def __str__(self) -> str:
        return self.address

    @property
    def address(self) -> str:
        return f"s3://{self._bucket}/{self._root}".removesuffix("/")

    def _at(self, key: str) -> str:
        return f"{self._root}/{key}".strip("/")

    def within(self, key: str) -> "Bucket":
        inner = copy(self)
        inner._root, inner._has_own_lease = self._at(key), False
        return inner

    def read(self, key: str) -> bytes:
        if not (found := self._client.get(self._at(key))):
            raise FileNotFoundError(str(self.within(key)))
        return found[0]

    def exists(self, key: str = "") -> bool:
        # Listing goes first, since only its refusals give their reason.
        return any(self.listing(key)) or bool(self._at(key) and self._client.head(self._at(key)))

    def listing(self, key: str = "") -> Listing:
        return self._client.listing(self._at(key))

    @property
    def _held(self) -> Lease:
        assert self._lease, "only the holder of the lock may write"
        return self._lease

    def _put_all(self, files: list[tuple[str, list[Any]]]) -> None:
        each(self, lambda file: self._held.put(self._at(file[0]), file[1]), files)

    def put(self, files: Mapping[str, bytes]) -> None:
        listed = [(key, [data]) for key, data in files.items()]
        for together in listed[:1], listed[1:-1], listed[1:][-1:]:
            self._put_all(together)

    def move(self, targets: Mapping[str, str]) -> None:
        each(self, lambda key: self._held.put(self._at(targets[key]), [self.read(key)]), targets)
        each(self, self._held.delete, map(self._at, targets))

    def delete(self, *keys: str) -> None:
        tops = [self._at(key) for key in keys]
        under = [key for found in each(self, self._client.tags_under, tops) for key in found]
        each(self, self._held.delete, [*under, *tops])

    def commit(self, parts: list[StagedFile], record: StagedFile) -> None:
        """A part is sent twice only if the last commit still needs what is at its home."""
        waiting = [part for part in parts if part.home_is_in_use]
        self._put_all([(p.staged if p.home_is_in_use else p.home, p.data) for p in parts])
        self._put_all([(record.home, record.data)])
        self._put_all([(part.home, part.data) for part in waiting])
        each(self, self._held.delete, [self._at(part.staged) for part in waiting])

    def lock(
        self, empty_cube: Callable[[], Mapping[str, bytes]], tell: Callable[[str], None]
    ) -> bool:
        """A cube within another is written under that one's lease."""
        files = {} if self.exists() else empty_cube()
        if not self._lease:
            try:
                self._take_lease(files.get(MANIFEST), tell)
            except RunError as error:  # No work has been done, so it is still a refusal.
                raise InputError(str(error)) from None
            # Another run may have made the cube meanwhile.
            if files and (self.listing().files or self.read(MANIFEST) != files[MANIFEST]):
                return False
        self.put(files)
        return bool(files)

    def _take_lease(self, new_manifest: bytes | None, tell: Callable[[str], None]) -> None:
        """The manifest goes first, since with it alone the next run can mend the rest."""
        if new_manifest:
            self._client.put(self._at(MANIFEST), [new_manifest], tag=None)
        lease = Lease(self._client, self._root, self._at(LOCK), self.address)
        if not lease.server_heeds_conditions():
            for key in (LOCK, MANIFEST) if new_manifest else ():
                self._client.delete(self._at(key))
            raise InputError(f"cannot use {self}: {NO_CONDITIONAL_PUTS}")
        self._lease, self._has_own_lease = lease, True
        lease.acquire(tell)

    def unlock(self) -> None:
        if self._lease and self._has_own_lease:
            self._lease.release()
            self._lease, self._has_own_lease = None, False

    def check_writable(self, size: int = 0, replaced: str = "") -> None:
        """A bucket has room for any cube, and `lock` finds out whether it may be written."""
        self._client.check_writable()
