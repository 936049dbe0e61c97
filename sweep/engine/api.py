"""Filling a cube: taking over what is there, and then computing the rest."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import xarray as xr

from sweep import cube, notes
from sweep.cube import Manifest, Storage, Store, Writer
from sweep.errors import InputError
from sweep.files import PathLike
from sweep.spec import Spec

from . import probes
from .backlog import Backlog
from .compiling import compiling_ahead
from .progress import Progress, say
from .reuse import ReusedCube
from .start import Start
from .vetting import Vetting

if TYPE_CHECKING:
    from distributed import Client

    from .pools import Pool

WAIT_SECONDS = 120.0
MOST_WORKERS = 10_000


class Workers(NamedTuple):
    """Where the trials run. The fields are the options of `sweep.run`."""

    client: "Client | None" = None
    workers: int | None = None
    scheduler: str | None = None
    cluster: str | None = None
    wait: float = WAIT_SECONDS

    def pool(self, storage: Storage) -> "Pool":
        """The pool that these options choose. A batch queue keeps its keys beside the cube."""
        from . import jobqueue, pools

        client, workers, scheduler, cluster, wait = self
        if sum(choice is not None for choice in (client, scheduler, cluster)) > 1:
            raise InputError("choose at most one of `client`, `scheduler` and `cluster`")
        if workers is not None and (client or scheduler):
            raise InputError("`workers` cannot resize a cluster that is already running")
        if workers is not None and workers not in range(1, MOST_WORKERS + 1):
            raise InputError(f"`workers` must be from 1 to {MOST_WORKERS:,}, not {workers}")
        if not wait > 0:
            raise InputError(f"`wait` must be a positive number of seconds, not {wait}")
        if client is not None:
            return pools.Borrowed(client, wait)
        if scheduler is not None:
            return pools.Remote(scheduler, wait)
        if cluster is not None:
            return jobqueue.BatchQueue(cluster, workers, storage, wait)
        return pools.Laptop(workers, wait)


class Runner(ExitStack):
    """Runs one or more specs into one cube, on workers that stay up until the context ends."""

    def __init__(self, path: PathLike, workers: Workers, progress: bool) -> None:
        super().__init__()
        self._path, self._workers, self._is_visible = path, workers, progress

        self.notes = Counter[str]()
        """What the trials of all its runs have had to say, and how often."""

    @cached_property
    def _pool(self) -> "Pool":
        return self.enter_context(self._workers.pool(cube.storage_at(self._path)))

    def tell(self, message: str) -> None:
        if self._is_visible:
            say(message)

    def check(self, spec: Spec, reuse: PathLike | None, overwrite: bool) -> Start:
        """Refuse all that can be refused before anything is written, as `run` does first."""
        start = Start.of(spec, self._path, reuse, overwrite)
        start.writer.check_room()
        self._pool  # noqa: B018  It refuses bad options.
        if any(spec.user_code()):
            found = self._vet(spec, start.vetting())
            start.writer.manifest = replace(start.writer.manifest, probes=found)
        return start

    def run(self, spec: Spec, reuse: PathLike | None = None, overwrite: bool = False) -> xr.Dataset:
        """Create, resume, top up or grow the cube, and open the result."""
        start = self.check(spec, reuse, overwrite)
        start.writer.tell = self.tell
        with start.writer as writer:
            if writer.gave_up_growth:
                self.tell("giving up a growth that was stopped, since this spec is another")
            if writer.grows_into:
                self._grow(spec, writer, writer.grows_into, start.reused)
            else:
                self._fill(spec, writer, start.reused)
            writer.mark_finished(True)
        return cube.open(self._path)

    def _grow(self, spec: Spec, writer: Writer, larger: Manifest, old: Store | None) -> None:
        """The larger cube is finished before it takes over, so that it can always be given up."""
        self.tell(f"growing: {'; '.join(writer.manifest.differences(larger).values())}")
        with writer.grown_copy() as grown:
            # A user's objects were not checked against the growth that was given up.
            if (given_up := writer.given_up_growth()) and not any(spec.user_code()):
                self._copy_from(spec, grown, given_up)
            self._copy_from(spec, grown, Store(writer.storage, writer.manifest))
            self._fill(spec, grown, old)

    def _fill(self, spec: Spec, writer: Writer, old: Store | None) -> None:
        """Copy what a reused cube has, and compute the rest."""
        if old:
            self.tell(self._copy_from(spec, writer, old))
        survey = writer.survey(with_description=False)
        if survey.unfinished:
            writer.mark_finished(False)
        if survey.damage:
            self.tell(f"recomputing {len(survey.damage)} damaged tiles")
        if survey.progress and survey.unfinished and not writer.manifest.precision:
            percent = int(100 * survey.progress)
            self.tell(f"resuming: {percent}% of {survey.target:,} trials a cell are done")
        self._work_off(spec, writer, Backlog(spec, writer, survey))

    def _vet(self, spec: Spec, vetting: Vetting) -> dict[str, Any]:
        """Refuse a user's objects that have changed or do not repeat, and give their probes."""
        from .driver import vet_here, vet_on_a_worker

        if self._workers.cluster:  # Its jobs may wait for hours, and start only under the lock.
            return vet_here(spec, vetting)
        with Progress(self._is_visible) as shown:
            return vet_on_a_worker(spec, vetting, self._pool, shown)

    def _copy_from(self, spec: Spec, writer: Writer, old: Store) -> str:
        """Bring the curves that an old cube has up to its trials, and say how much was copied."""
        source, layout = ReusedCube(old, spec, writer.manifest), writer.manifest.layout
        backlog = Backlog(spec, writer, writer.survey(with_description=False), source)
        self._work_off(spec, writer, backlog)
        copied = f"reused {backlog.copied_cells:,} of {layout.cells():,} cells"
        if backlog.copied_cells:
            writer.keep_notes(old.manifest.notes)
            return copied
        why = "; ".join(source.obstacles) or "it has none that is missing here, within these trials"
        return f"{copied}: {why}"

    def _work_off(self, spec: Spec, writer: Writer, backlog: Backlog) -> None:
        from .driver import drive  # Bad input is refused before Dask is imported.

        if backlog.has_work():
            vetting = Vetting({"the cube": probes.from_record(writer.manifest.probes)}, trials=0)
            cores, tiles = self._pool.cores_here, backlog.tiles_left()
            with (
                compiling_ahead(spec, writer.manifest.layout, tiles, cores),
                Progress(self._is_visible) as shown,
            ):
                noted = drive(spec, backlog, self._pool, shown, vetting)
            notes.add(self.notes, noted)
            writer.keep_notes(noted)
        backlog.commits.wait()
