"""The disk cache of compiled kernels. No state of it can stop a run or load the wrong code.

Numba's own numbers its files through an index that it does not lock, so two processors that share
a folder can load each other's code. It also trusts a file that a power cut has left empty.
"""

import pickle
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_CHECKSUM_BYTES = sha256().digest_size


class CheckedCache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Files(Path(self.cache_path), self._impl.filename_base)

    def has(self, sig: Any, codegen: Any) -> bool:
        return self._cache_file.path(self._index_key(sig, codegen)).exists()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba's own first imports all that it takes to compile, which loading does not need."""
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # On a full quota, the next run compiles again.
            super().save_overload(sig, data)


class _Files:
    """One file for each signature, processor and version of Numba, named by their hash."""

    def __init__(self, folder: Path, kernel_name: str) -> None:
        self._folder, self._kernel_name = folder, kernel_name

    def path(self, key: Any) -> Path:
        digest = sha256(f"{numba.__version__} {key}".encode()).hexdigest()[:16]
        return self._folder / f"{self._kernel_name}.{digest}.nbc"

    def load(self, key: Any) -> Any:
        try:
            stored = self.path(key).read_bytes()
        except OSError:
            return None
        checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return pickle.loads(code) if checksum == sha256(code).digest() else None

    def save(self, key: Any, data: Any) -> None:
        code, draft = dumps(data), self._folder / f"{uuid4().hex}.partial"
        try:
            draft.write_bytes(sha256(code).digest() + code)
            draft.replace(self.path(key))
        finally:
            draft.unlink(missing_ok=True)
