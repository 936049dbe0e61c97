"""The right to write a cube on S3, which has no locks: an object that its holder keeps rewriting.

Another run watches that object. If it changes, the holder lives. If it stays the same for long
enough, the watcher takes it, by a put on the condition that it is still the same. So no two clocks
are compared.

A holder may only have stalled, and may have writes on their way. None of them can undo the work of
the next holder. Each is signed to expire before the lease can. A put may have begun in time and end
late, so it also names the tag that its key had while the lease was held.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any
from uuid import uuid4

from sweep.errors import InputError, RunError

from .s3 import Client

RENEWAL_SECONDS = 2.0
TRUSTED_SECONDS = 10.0  # after a renewal. Later than that, a write must renew the lease first.
EXPIRY_SECONDS = 30.0  # longer than that and the life of a write together

_FREE = b""  # as the lock file of a cube that was copied from a folder is
_MOST_CLOCK_ERROR = 900  # S3 refuses every request of a machine whose clock is further off.


class Lease:
    """Writes the objects under `root`, for as long as it holds the one at `key`."""

    def __init__(self, client: Client, root: str, key: str, address: str) -> None:
        self._client, self._root, self._key, self._address = client, root, key, address
        self._name, self._renewals = uuid4().hex.encode(), count()
        self._tag: str | None = None  # of the lease, while it is held
        self._tags: dict[str, str] = {}  # of the cube's objects
        self._renewed_at = 0.0, 0.0  # by the steady clock, and by the wall clock
        self._renewing, self._is_released = threading.Lock(), threading.Event()

    def server_heeds_conditions(self) -> bool:
        """Try two puts that must fail. They would change nothing."""
        self._client.put(self._key, [_FREE], tag=None)
        content, _ = self._client.get(self._key) or (_FREE, None)
        return not any(self._client.put(self._key, [content], tag) for tag in (None, '"0"'))

    def acquire(self, tell: Callable[[str], None]) -> None:
        """Take the lease, once a dead run's has run out. A live run's is refused."""
        content, tag = self._client.get(self._key) or (_FREE, None)
        if content != _FREE:
            self._wait_out(tell)
        self._tag = tag
        if not self._try_to_renew():
            raise InputError(f"another run is writing {self._address}")
        threading.Thread(target=self._keep_renewing, name="sweep-lease", daemon=True).start()
        self._tags = self._client.tags_under(self._root)
        self._renew()  # So those tags are none of a later holder's.

    def _wait_out(self, tell: Callable[[str], None]) -> None:
        """Return once the lease has changed, or has stayed the same for too long."""
        first, began, has_told = self._client.head(self._key), time.monotonic(), False
        if not first or time.time() - first.written_at > _MOST_CLOCK_ERROR + EXPIRY_SECONDS:
            return
        while (waited := time.monotonic() - began) < EXPIRY_SECONDS:
            time.sleep(RENEWAL_SECONDS / 4)
            if self._client.head(self._key) != first:
                return
            if waited > 2 * RENEWAL_SECONDS and not has_told:
                tell(f"waiting {EXPIRY_SECONDS - waited:.0f} s for the lease of a run that stopped")
                has_told = True

    def _replace(self, content: bytes) -> bool:
        """Rewrite the lease, unless another run has taken it."""
        while self._tag:
            if tag := self._client.put(self._key, [content], self._tag):
                self._tag = tag
                return True
            found, tag = self._client.get(self._key) or (_FREE, None)
            self._tag = tag if found.startswith(self._name) else None  # A reply may have been lost.
        return False

    def _try_to_renew(self) -> bool:
        sent_at = time.monotonic(), time.time()
        if is_held := self._replace(b"%s %d" % (self._name, next(self._renewals))):
            self._renewed_at = sent_at
        return is_held

    def _renew(self) -> None:
        with self._renewing:
            if not self._try_to_renew():
                raise RunError(
                    f"another run took over {self._address} while this one stalled. This one has "
                    "stopped, and what either has committed is safe"
                )

    def _keep_renewing(self) -> None:
        while self._tag and not self._is_released.wait(RENEWAL_SECONDS):
            with suppress(RunError):  # The next write meets the same fault, and reports it.
                self._renew()

    def _confirm(self) -> None:
        """Raise unless the lease is surely held. Only the wall clock counts a machine's sleep."""
        steady, wall = self._renewed_at
        if not self._tag or max(time.monotonic() - steady, time.time() - wall) > TRUSTED_SECONDS:
            self._renew()

    def put(self, key: str, data: list[Any]) -> None:
        tag = self._tags.get(key)
        while not (new_tag := self._client.put(key, data, tag, self._confirm)):
            # It was written by a try whose reply was lost, by a user, or late by an earlier holder.
            found = self._client.head(key)
            self._renew()  # So it was not by a later holder.
            tag = found.tag if found else None
        self._tags[key] = new_tag

    def delete(self, key: str) -> None:
        self._client.delete(key, self._confirm)
        self._tags.pop(key, None)

    def release(self) -> None:
        self._is_released.set()
        with self._renewing, suppress(RunError):  # It then runs out by itself.
            self._replace(_FREE)
            self._tag = None
