"""Requests to an S3 server. They outlast its faults, and their errors never show a key.

obstore finds the keys, reads and lists. It only signs the writes, because its own cannot be made
to expire.

A server's reply may quote the access key, and a signed address holds it. So no error of a library
is passed on: only its status and its code are.
"""

import math
import os
import random
import re
import ssl
import time
from collections.abc import Callable
from datetime import timedelta
from email.message import Message
from email.utils import parsedate_to_datetime
from functools import cached_property
from http.client import HTTPException
from itertools import count
from typing import Any, NamedTuple, TypeVar
from urllib.error import HTTPError
from urllib.request import HTTPSHandler, Request, build_opener

import obstore
from obstore import exceptions
from obstore.store import S3Store

from sweep.errors import InputError, RunError

from .storage import Listing

T = TypeVar("T")

Check = Callable[[], None] | None
"""What is called between signing and sending each try of a write."""

WRITE_SECONDS = 15.0
"""The server refuses a write that reaches it so long after it was signed."""

PATIENCE_SECONDS = 300.0
"""How long a request is tried again, once the server has answered any."""

FIRST_PATIENCE_SECONDS = 10.0
"""The same until then, since silence more likely means a wrong endpoint."""

_LONGEST_PAUSE_SECONDS = 4.0
_REPLY_SECONDS = 60.0

# With none of these, obstore would ask a cloud's metadata address, wherever this machine is.
_SOURCES_OF_KEYS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_METADATA_ENDPOINT",
)
_NOT_FOUND, _CONDITION_FAILED, _NOT_IMPLEMENTED = 404, 412, 501
_BUSY = 408, 409, 429  # beside the server's own faults, from 500 on
_PASSING_CODES = "RequestTimeout", "IncompleteBody", "RequestExpired"  # S3 gives these a 4xx.

NO_CONDITIONAL_PUTS = (
    "its server has no conditional puts (If-Match and If-None-Match), so two runs could spoil each "
    "other's work. Upgrade the server, or choose another"
)


class Version(NamedTuple):
    """What a key holds now."""

    tag: str | None  # its ETag
    written_at: float  # by the server's clock


_ABSENT = Version(None, 0.0)


class _Fault(NamedTuple):
    status: int  # 0 if there was no reply
    code: str

    @classmethod
    def of(cls, reply: str) -> "_Fault":
        status = re.search(r"status(?: code:)? (\d{3})", reply)
        code = re.search(r"<Code>(\w+)</Code>", reply)
        if "Request has expired" in reply:
            return cls(403, "RequestExpired")
        if "redirect without LOCATION" in reply:
            return cls(301, "PermanentRedirect")
        return cls(int(status[1]) if status else 0, code[1] if code else "")

    @property
    def may_pass(self) -> bool:
        is_busy = self.status >= 500 or self.status in _BUSY
        has_no_reply = self.status == 0 or self.code in _PASSING_CODES
        return has_no_reply or (is_busy and self.status != _NOT_IMPLEMENTED)

    def __str__(self) -> str:
        said = f"({self.status} {self.code})".replace(" )", ")")
        if self.status == 0:
            return "its server does not answer; check AWS_ENDPOINT_URL and the network"
        if self.code == "NoSuchBucket":
            return "there is no such bucket; create it, or check its name and AWS_ENDPOINT_URL"
        if self.code in ("PermanentRedirect", "AuthorizationHeaderMalformed"):
            return f"the bucket is in another region {said}; set AWS_REGION"
        if self.code == "RequestTimeTooSkewed":
            return f"this machine's clock is far from the server's {said}; set it"
        if self.status in (401, 403):
            return (
                f"its server refused the keys {said}; check AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY. A run must be allowed to list, get, put and delete"
            )
        if self.status == _NOT_IMPLEMENTED:
            return NO_CONDITIONAL_PUTS
        return f"its server answered {said}"


class Client:
    """One bucket. `address` is that of the cube, for messages."""

    def __init__(self, bucket: str, address: str) -> None:
        self._bucket, self._address = bucket, address
        self._has_keys = any(map(os.environ.get, _SOURCES_OF_KEYS))
        if not self._has_keys and os.environ.get("AWS_SKIP_SIGNATURE", "").lower() != "true":
            raise InputError(
                f"{address} needs keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
                "AWS_SKIP_SIGNATURE=true to read a public bucket"
            )
        try:
            self._store = S3Store(
                bucket,
                client_options={
                    "allow_http": True,
                    "read_timeout": timedelta(seconds=_REPLY_SECONDS),
                    "timeout": timedelta(hours=1),  # A slow link is no fault while bytes come.
                },
                retry_config={"max_retries": 0},  # `_persist` does it, for writes too.
            )
        except (exceptions.BaseError, ValueError):
            raise InputError(f"the AWS_ variables for {address} are incomplete or wrong") from None
        self._server_is_ahead_by = 0.0  # seconds, as of the last write
        self._has_answered, self._patience = False, FIRST_PATIENCE_SECONDS

    @cached_property
    def _http(self) -> Any:
        return build_opener(HTTPSHandler(context=ssl.create_default_context()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Client, (self._bucket, self._address)  # A copy finds keys of its own.

    def check_writable(self) -> None:
        """A write is always signed. It cannot ask for encryption, which must not be dropped."""
        if not self._has_keys:
            raise InputError(
                f"writing {self._address} needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        if os.environ.get("AWS_SERVER_SIDE_ENCRYPTION"):
            raise InputError(
                f"{self._address} is written with its bucket's default encryption; set that, and "
                "unset AWS_SERVER_SIDE_ENCRYPTION"
            )

    def get(self, key: str) -> tuple[bytes, str] | None:
        """A whole object, and its tag."""

        def request() -> tuple[bytes, str]:
            reply = self._store.get(key)
            tag = str(reply.meta["e_tag"])
            return reply.bytes().to_bytes(), tag

        return self._persist(request)

    def head(self, key: str) -> Version | None:
        found = self._persist(lambda: self._store.head(key))
        return found and Version(str(found["e_tag"]), found["last_modified"].timestamp())

    def listing(self, key: str) -> Listing:
        found: Any = self._persist(lambda: self._store.list_with_delimiter(key))
        # Some tools mark a folder by an empty object, which is listed as the folder itself.
        files = [each["path"] for each in found["objects"] if each["path"] != key]
        paths = files, found["common_prefixes"]
        return Listing(*(sorted(path.rpartition("/")[2] for path in each) for each in paths))

    def tags_under(self, key: str) -> dict[str, str]:
        """Those of all objects at any depth."""
        found: Any = self._persist(lambda: self._store.list(key).collect())
        return {each["path"]: each["e_tag"] for each in found}

    def put(self, key: str, data: list[Any], tag: str | None, check: Check = None) -> str | None:
        """Write some buffers as an object, if it has this tag or, for None, does not exist.

        Returns its new tag. None means that the condition failed, perhaps because of a try whose
        reply was lost.
        """
        headers = {"If-Match": tag} if tag else {"If-None-Match": "*"}
        headers["Content-Length"] = str(sum(map(len, data)))
        headers["Content-Type"] = "application/octet-stream"
        tries = count()

        def request() -> str | None:
            # A server may hang up on a put whose condition fails, and its reply is then lost too.
            if next(tries) and (self.head(key) or _ABSENT).tag != tag:
                return None
            reply = self._write("PUT", key, check, data=map(memoryview, data), headers=headers)
            return reply["ETag"]

        return self._persist(request)

    def delete(self, key: str, check: Check = None) -> None:
        self._persist(lambda: self._write("DELETE", key, check))

    def _write(self, method: Any, key: str, check: Check, **contents: Any) -> Message:
        """Send a request that expires, and return the headers of its reply."""
        seconds = max(math.floor(WRITE_SECONDS + self._server_is_ahead_by), 1)
        signed = obstore.sign(self._store, method, key, timedelta(seconds=seconds))
        if check:
            check()
        try:
            reply = self._http.open(
                Request(signed, method=method, **contents), None, _REPLY_SECONDS
            )
        except HTTPError as refusal:
            reply = refusal
        with reply:
            if date := reply.headers["Date"]:
                self._server_is_ahead_by = parsedate_to_datetime(date).timestamp() - time.time()
            if reply.status >= 300:
                raise ConnectionError(f"status {reply.status} {reply.read()!r}")
        return reply.headers

    def _persist(self, request: Callable[[], T]) -> T | None:
        """The answer to a request, or None if there is no such object or its condition failed."""
        deadline, pause = time.monotonic() + self._patience, 0.05
        while True:
            answer, fault = _try(request)
            if fault is None:
                self._has_answered, self._patience = True, PATIENCE_SECONDS
                return answer
            if not fault.may_pass or time.monotonic() > deadline:
                self._patience = 0.0  # The run is ending, and its last requests need not wait too.
                kind = RunError if self._has_answered else InputError
                raise kind(f"cannot use {self._address}: {fault}")
            time.sleep(random.uniform(0.5, 1) * pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def _try(request: Callable[[], T]) -> tuple[T | None, _Fault | None]:
    try:
        return request(), None
    except (exceptions.BaseError, HTTPException, OSError) as error:
        fault = _Fault.of(str(error))
        is_absent = isinstance(error, FileNotFoundError) or fault.status == _NOT_FOUND
        if fault.status == _CONDITION_FAILED or (is_absent and fault.code != "NoSuchBucket"):
            return None, None
        return None, fault
