"""Workers from a batch queue, through dask-jobqueue. Jobs that end are replaced."""

import os
import shlex
import shutil
import time
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask
from distributed import Client, Security

from sweep import signals
from sweep.cube import Storage
from sweep.errors import InputError, RunError, unknown
from sweep.files import local_path

from . import slurm
from .pools import NO_ROUTES, Pool, quiet, quiet_client

KINDS = ("slurm", "pbs", "lsf", "sge", "oar", "moab", "htcondor")
_TRIES = 3  # rounds of jobs that may end without ever bringing a worker
_REJOIN_SECONDS = 20  # A nanny restarts its worker well within this.
_POLL_SECONDS = 10  # Queue managers are shared, so they are asked sparingly.
_FIRST_JOB_SECONDS = 10  # for how long a queue may refuse the first job
_LONGEST_PAUSE_SECONDS = 60  # between tries to submit a job


@dataclass
class _Job:
    handle: Any
    started_at: float | None = None
    seen_at: float | None = None


class BatchQueue(Pool):
    def __init__(self, kind: str, jobs: int | None, cube: Storage, wait: float) -> None:
        super().__init__(wait)
        self._kind, self._size, self._cube = kind.lower(), jobs or 1, cube
        self._cluster_class = _cluster_class(self._kind)
        for key in "cores", "memory":
            if self._setting(key) is None:
                raise InputError(
                    f"set jobqueue.{self._kind}.{key} in Dask's configuration, "
                    "such as ~/.config/dask/jobqueue.yaml"
                )
        if not shutil.which(submit := self._cluster_class.job_cls.submit_command):
            raise InputError(f"a {self._kind} cluster needs {submit}, which is not on the PATH")
        self._jobs: dict[str, _Job] = {}
        self._numbers, self._failures = count(), 0
        self._polled_at = self._submit_at = self._refused_at = time.monotonic()
        self._has_had_jobs, self._refusal = False, ""
        self._pause = 0.0  # seconds before the next try, if the last job was refused

    def _setting(self, key: str) -> Any:
        return dask.config.get(f"jobqueue.{self._kind}.{key}", None)

    def _start(self) -> Client:
        self.enter_context(signals.interrupting())
        self.enter_context(quiet())
        self.enter_context(dask.config.set(NO_ROUTES))
        closed = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        try:
            self._folder = self._private_folder()
            self._cluster = self._cluster_class(
                security=_new_keys(self._folder),
                scheduler_options=(self._setting("scheduler-options") or {}) | closed,
                worker_extra_args=[
                    *(self._setting("worker-extra-args") or []),
                    *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
                ],
            )
        except (OSError, ValueError, RuntimeError) as error:
            raise RunError(f"cannot start the {self._kind} cluster: {error}") from error
        self.enter_context(self._cluster)
        self.callback(self._cancel_all)
        return self.enter_context(quiet_client(self._cluster))

    def _private_folder(self) -> Path:
        """A folder for the keys. This run holds the cube's lock, so older ones are a dead run's."""
        shared = self._setting("shared-temp-directory")
        beside = (self._cube.local_path or Path()).parent
        parent = local_path(os.path.expandvars(shared)) if shared else beside
        if shlex.quote(str(parent.absolute())) != str(parent.absolute()):
            raise ValueError(
                f"dask-jobqueue does not quote paths, so keys cannot be kept in {parent}; "
                f"set jobqueue.{self._kind}.shared-temp-directory"
            )
        prefix = f".sweep-keys-{sha256(os.fsencode(self._cube.address)).hexdigest()[:12]}-"
        for stale in parent.glob(f"{prefix}*"):
            shutil.rmtree(stale, ignore_errors=True)
        folder = TemporaryDirectory(
            prefix=prefix, dir=parent.absolute(), ignore_cleanup_errors=True
        )
        return Path(self.enter_context(folder))

    def _check_workers(self, workers: list[str]) -> None:
        now = time.monotonic()
        unlisted = self._unlisted(now)
        for name, job in list(self._jobs.items()):
            if any(worker.startswith(name) for worker in workers):
                job.seen_at, self._failures = now, 0
            elif job.handle.job_id in unlisted or self._ended(name, job, now):
                self._failures += job.seen_at is None
                self._cancel(name)
        if self._failures >= _TRIES * self._size:
            raise RunError(
                f"{self._failures} {self._kind} jobs ended without a worker reaching the scheduler "
                f"at {self._cluster.scheduler_address}; their logs say why"
            )
        if now >= self._submit_at:
            self._fill()
        waiting = sum(job.seen_at is None for job in self._jobs.values())
        if waiting:
            self.note = f"{waiting} of {self._size} jobs waiting in the {self._kind} queue"
        else:
            self.note = "" if self._jobs else f"{self._refusal}; trying again"

    def _fill(self) -> None:
        """Submit the missing jobs."""
        while len(self._jobs) < self._size:
            name = f"sweep-{next(self._numbers)}-job"
            try:
                self._submit(name)
            except (RuntimeError, ValueError, OSError) as error:
                self._jobs.pop(name, None)
                self._back_off(error)
                return
            self._pause, self._has_had_jobs = 0.0, True

    def _back_off(self, error: Exception) -> None:
        """A busy controller refuses a job now and then, so try again after ever longer pauses.

        A queue that takes only some jobs, at a user's limit, will do. One that has never taken any
        is more likely set up wrongly, and gets less patience.
        """
        now, cause = time.monotonic(), str(error).rpartition("stderr:")[2].strip()
        self._refusal = f"the {self._kind} queue refused a job: {cause}"
        if self._jobs or not self._pause:
            self._refused_at = now
        patience = self.wait if self._has_had_jobs else min(self.wait, _FIRST_JOB_SECONDS)
        if now - self._refused_at > patience:
            raise RunError(self._refusal) from error
        self._pause = min(2 * self._pause or 1.0, _LONGEST_PAUSE_SECONDS)
        self._submit_at = now + self._pause

    def _ended(self, name: str, job: _Job, now: float) -> bool:
        """Whether a job with no worker has been silent for too long since it left the queue."""
        if job.seen_at is not None:
            return now - job.seen_at > _REJOIN_SECONDS
        if job.started_at is None and (self._folder / name).exists():
            job.started_at = now
        return job.started_at is not None and now - job.started_at > self.wait

    def _unlisted(self, now: float) -> set[str]:
        """The jobs that Slurm no longer has, which includes any cancelled before they started."""
        if self._kind != "slurm" or now - self._polled_at < _POLL_SECONDS:
            return set()
        self._polled_at = now
        listed = slurm.listed_jobs(self._setting("job-extra-directives") or [])
        ours = {job.handle.job_id for job in self._jobs.values()}
        return set() if listed is None else ours - listed

    def _submit(self, name: str) -> None:
        prologue = [
            f"touch {self._folder / name}",
            *(self._setting("job-script-prologue") or []),
            "export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES=[]",
        ]
        scheduler = self._cluster.scheduler
        options = self._cluster.new_spec["options"] | {"job_script_prologue": prologue}
        job = self._cluster.job_cls(scheduler.contact_address or scheduler.address, name, **options)
        if secret := self._cube.secret_variables:  # A queue hands its jobs this environment.
            job.submit_command = f"env -u {' -u '.join(secret)} {job.submit_command}"
        if self._kind == "slurm":
            job.cancel_command = slurm.cancel_command(self._setting("job-extra-directives") or [])
        elif self._kind == "lsf" and job.use_stdin:
            job._submit_job = partial(_submit_through_stdin, job)
        self._jobs[name] = _Job(job)
        self._cluster.sync(job.start)

    def _cancel_all(self) -> None:
        for name in list(self._jobs):
            self._cancel(name)

    def _cancel(self, name: str) -> None:
        self._cluster.sync(self._jobs.pop(name).handle.close)


async def _submit_through_stdin(job: Any, script: str) -> Any:
    """As dask-jobqueue does for LSF, which also throws away the reason for a refusal."""
    return await job._call([f"{job.submit_command} < {shlex.quote(script)}"], shell=True)


def _new_keys(folder: Path) -> Security:
    """One certificate for this run, which every party must present."""
    fresh = Security.temporary()
    paths: dict[str, str] = {}
    for part in "cert", "key":
        (file := folder / f"{part}.pem").touch(mode=0o600)
        file.write_text(getattr(fresh, f"tls_worker_{part}"))
        paths |= {f"tls_{role}_{part}": str(file) for role in ("client", "scheduler", "worker")}
    return Security(require_encryption=True, tls_ca_file=paths["tls_worker_cert"], **paths)


def _cluster_class(kind: str) -> Any:
    if kind not in KINDS:
        raise InputError(unknown("cluster kind", kind, KINDS))
    try:
        import dask_jobqueue
    except ImportError:
        raise InputError("`cluster` needs dask-jobqueue: install the [jobqueue] extra") from None
    return getattr(dask_jobqueue, f"{'HTCondor' if kind == 'htcondor' else kind.upper()}Cluster")
