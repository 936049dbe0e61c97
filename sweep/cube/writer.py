"""The cube's only writer: it holds the lock, and creates, resumes, clears or grows the cube."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Self

from sweep import notes
from sweep.errors import DamagedCubeError, InputError, RunError, listing
from sweep.files import PathLike

from . import additions, growth
from .commits import CommitQueue, recover
from .group import describing_files
from .keys import FINISHED, GIVEN_UP, GROWING, MANIFEST
from .manifest import Manifest
from .manifest_copies import looks_like_cube, read_manifest, root_attributes
from .storage import Storage, writing
from .store import Store, Survey


class Writer(Store):
    """Creates or resumes a cube, and holds its lock while used as a context."""

    def __init__(
        self, place: PathLike | Storage, manifest: Manifest, overwrite: bool = False
    ) -> None:
        super().__init__(place, manifest)
        self.storage.check_writable()
        self._overwrite = overwrite
        self._queues: list[CommitQueue] = []
        self._is_locked = False

        self.tell: Callable[[str], None] = lambda message: None
        """What is told of a long wait for the lock."""

        self.resumed = self._cube_to_resume()
        """The cube that a run would go on with, as it stands before the lock is taken."""

        self.grows_into: Manifest | None = None
        """What was asked for, if it adds to the cube. `manifest` is then still the cube's own."""

        self.gave_up_growth = False
        """Whether the cube had been stopped while growing into something else."""

    def _cube_to_resume(self) -> Store | None:
        """Refuses what a run must not write to."""
        storage = self.storage
        if not storage.exists():
            return None
        if not looks_like_cube(storage):
            raise InputError(
                f"{storage} exists and is not a cube, so it is left alone; choose another path"
            )
        if self._overwrite:
            if foreign := additions.users_entries(storage):
                raise InputError(
                    f"{storage} holds files that are not the cube's: {listing(foreign, 5)}; "
                    "move or delete them first"
                )
            return None
        old = read_manifest(storage)
        if old.method_version != self.manifest.method_version:
            raise InputError(
                f"{storage} was filled by sampling method version {old.method_version}, and this "
                f"release has version {self.manifest.method_version}. It still opens, but cannot "
                "take more trials. Choose a new path, or pass `overwrite`"
            )
        if not old.is_extended_by(self.manifest):
            changes = "; ".join(old.differences(self.manifest).values())
            if "loss" in self.manifest.spec.keys() - old.spec.keys():  # A table may imply one.
                changes += '. To go on with its squared error, put loss = "squared" in the spec'
            raise InputError(
                f"{storage} holds a different sweep: {changes}. A cube can only be added to. "
                "Choose a new path, where `reuse` copies what still applies, or pass `overwrite`"
            )
        if old.differences(self.manifest):
            additions.check_growth(storage, old.layout, self.manifest.layout)
        return Store(storage, old)

    def check_room(self) -> None:
        """Refuse a cube that the disk cannot hold. One that grows needs room beside the old."""
        grows = self.resumed and self.resumed.manifest.differences(self.manifest)
        self.storage.check_writable(self.manifest.size, GROWING if grows else "")

    def __enter__(self) -> Self:
        self._cube_to_resume()  # Locking would make a cube of whatever has appeared meanwhile.
        try:
            is_new = self.storage.lock(self._description, self.tell)
            if not is_new:
                with writing(self.storage):
                    self._take_over()
            self._is_locked = True
        except BaseException:
            self.storage.unlock()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self._let_go()
        except KeyboardInterrupt:  # In a notebook, the lock would refuse every later run.
            self._let_go()
            raise

    def _let_go(self) -> None:
        """Release the lock, but only once no commit is being made."""
        for queue in self._queues:
            queue.close()
        if self._is_locked:
            with suppress(OSError, RunError):
                recover(self)
        self._is_locked = False
        self.storage.unlock()

    def _take_over(self) -> None:
        """Make the cube that is there ready for this run: resume it, or else clear it."""
        growth.finish(self.storage)
        if old := self._cube_to_resume():
            self.manifest = old.manifest.continued_by(self.manifest)
            if old.manifest.differences(self.manifest):
                self.grows_into, self.manifest = self.manifest, old.manifest
            self.gave_up_growth = growth.give_up_another(self.storage, self.grows_into)
            root_is_current = (
                self.manifest.attributes().items() <= root_attributes(self.storage).items()
            )
            if not root_is_current or old.unsound_description():
                self.storage.put(self._description())
            recover(self)
        else:
            with suppress(DamagedCubeError):
                self.manifest = self.manifest.in_place_of(read_manifest(self.storage))
            growth.clear(self.storage, self.manifest.layout)
            self.storage.put(self._description())

    def _description(self, *replaced: Storage) -> dict[str, bytes]:
        """The manifest, and then what Zarr needs to read the arrays.

        A grown cube also lists what a user has saved into the one that it replaces.
        """
        manifest = json.dumps(self.manifest.attributes(), indent=1).encode()
        return {MANIFEST: manifest} | describing_files(self.manifest, *replaced, self.storage)

    def keep_notes(self, lines: Iterable[str]) -> None:
        """Add to the notes among the cube's attributes."""
        kept = Counter(self.manifest.notes)
        notes.add(kept, Counter(lines))
        if len(kept) > len(self.manifest.notes):
            self.manifest = replace(self.manifest, notes=tuple(sorted(kept)))
            with writing(self.storage):
                self.storage.put(self._description())

    def mark_finished(self, is_finished: bool) -> None:
        """Tell readers whether every tile has all that the manifest asks for."""
        if is_finished != self.is_marked_finished():
            with writing(self.storage):
                self.storage.put({FINISHED: self._finished_mark if is_finished else b""})

    @contextmanager
    def grown_copy(self) -> Iterator["Writer"]:
        """The writer of the larger cube. If the block ends well, that takes this cube's place."""
        assert self.grows_into
        with Writer(self.storage.within(GROWING), self.grows_into) as grown:
            yield grown
        with writing(self.storage):
            old, new = self.manifest.layout, grown.manifest.layout
            additions.check_growth(self.storage, old, new)  # A user may have saved more meanwhile.
            additions.carry(self.storage, old, grown.storage, new)
            grown.storage.put(grown._description(self.storage))
            growth.commit(self.storage)
            self.manifest, self.grows_into = grown.manifest, None

    def given_up_growth(self) -> Store | None:
        """What another growth of this cube had done before it was given up, if that can be read."""
        manifest = growth.manifest_at(self.storage, GIVEN_UP)
        return Store(self.storage.within(GIVEN_UP), manifest) if manifest else None

    def commit_queue(self, survey: Survey) -> CommitQueue:
        """A queue for new commits. The lock is held until they have ended."""
        self._queues.append(queue := CommitQueue(self, survey.records))
        return queue
