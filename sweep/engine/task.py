"""What runs on a worker."""

import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from threadpoolctl import ThreadpoolController

from sweep import notes
from sweep.averaging import Summation
from sweep.errors import InputError, SweepError
from sweep.spec import Region, Spec
from sweep.trials import BATCHES, Sums, SumTree, aligned_blocks, power_of_two
from sweep.user_code import UserCode
from sweep.version import build

from .reproducing import reproducible_errors

if TYPE_CHECKING:
    from .processes import Processes

STEP_SECONDS = 0.25
"""A task looks at the clock, and at whether it is still wanted, about this often."""

SPECS: WeakValueDictionary[str, Spec] = WeakValueDictionary()
"""The specs in this process, by run. A laptop's workers share the driver's own copy."""

PROCESSES: "WeakValueDictionary[str, Processes]" = WeakValueDictionary()
"""Those to which a laptop's threads hand their tasks, by run."""

_latest: list[Spec] = []  # keeps a remote worker's copy alive between tasks
_lock = threading.Lock()


class Subtask(NamedTuple):
    """Some trials of one group."""

    region: Region
    trials: range
    seconds_a_trial: float | None  # a guess


class Task(NamedTuple):
    """Subtasks to do in order. What is not done soon after `seconds` goes back to the driver."""

    subtasks: list[Subtask]
    seconds: float

    def do(self, spec: Spec, is_cancelled: Callable[[], bool] = lambda: False) -> "list[Outcome]":
        """Sum the subtasks, until they are done or the time is up. At least one step is done."""
        spec, deadline = (
            spec.with_code(UserCode.private_copy),
            time.monotonic() + 1.25 * self.seconds,
        )

        def must_stop() -> bool:
            return time.monotonic() > deadline or is_cancelled()

        outcomes: list[Outcome] = []
        with numerical_work():
            for subtask in self.subtasks:
                is_late = bool(outcomes) and must_stop()
                with notes.collected() as noted:
                    outcome = Outcome({}, 0.0) if is_late else _sum(spec, subtask, must_stop)
                outcomes.append(replace(outcome, notes=noted))
        return outcomes


@dataclass(frozen=True)
class Outcome:
    """The first trials of a subtask, which may be all or none of them."""

    blocks: dict[range, Sums]
    seconds_a_trial: float  # in the last step, by when everything had been compiled
    notes: Mapping[str, int] = field(default_factory=dict)  # and how often each was made


def through_the_gate(*work: Any) -> tuple[Any, ...]:
    """The function and the arguments of a task, none of which is bytecode. See `gate`."""
    python = "{}.{}".format(*sys.version_info)
    names = {"gate": _gate(), "arguments": [python, build(), *work]}
    return eval, "exec(gate, globals()) or admit(*arguments)", names


@cache
def _gate() -> str:
    return files(__package__).joinpath("gate.py").read_text("utf-8")


def receive(run: str, pickled_spec: bytes | None, pickled_task: bytes) -> object:
    """Do a task that has come through Dask. Gives its result, a refusal, or a failure as text."""
    try:
        with _lock:
            if (spec := SPECS.get(run)) is None:
                spec = SPECS[run] = pickle.loads(pickled_spec or b"")
                _latest[:] = [spec]
    except (ImportError, AttributeError) as error:
        return f"a worker cannot load your problem, regularizer or metric: {error}"
    try:
        work = pickle.loads(pickled_task)
        if not (processes := PROCESSES.get(run)):
            return work.do(spec, _is_cancelled)
        if (outcomes := processes.do(work)) is not None:
            return outcomes
        return work.do(spec, lambda: processes.is_waiting() or _is_cancelled())
    except InputError as refusal:
        return refusal
    except SweepError as error:
        return str(error)


def _sum(spec: Spec, subtask: Subtask, must_stop: Callable[[], bool]) -> Outcome:
    summation, tree, trials = (
        Summation(spec, spec.cells_in(subtask.region)),
        SumTree(),
        subtask.trials,
    )
    # The guess may come from a far quicker group, so the first step stays short.
    step = min(STEP_SECONDS / subtask.seconds_a_trial, BATCHES) if subtask.seconds_a_trial else 1
    while True:
        block = next(aligned_blocks(trials, max(power_of_two(step), summation.shortest_block)))
        started = time.perf_counter()
        with reproducible_errors(spec, summation.cells, block):
            tree.add(block, summation.sum(block))
        seconds_a_trial = max(time.perf_counter() - started, 1e-6) / len(block)
        trials, step = trials[len(block) :], STEP_SECONDS / seconds_a_trial
        if not trials or must_stop():
            return Outcome(tree.blocks, seconds_a_trial)


def _is_cancelled() -> bool:
    """Whether the driver has let go of the task that this thread runs. Dask would not stop it."""
    from distributed import get_worker

    worker = get_worker()
    state = worker.state.tasks.get(worker.get_current_task())
    return state is None or state.state == "cancelled" or worker.status.name.startswith("clos")


_at_work: list[None] = []  # an entry for each `numerical_work` that is under way
_limits: dict[ThreadpoolController, Any] = {}  # what undoes those for the whole process


@contextmanager
def numerical_work() -> Iterator[None]:
    """Keep BLAS, OpenMP and joblib to one thread, since every core has a task of its own.

    Some libraries, such as MKL, have a limit for each thread, so each thread sets its own. Others
    have one for the process, which the first to enter sets and the last to leave undoes.
    """
    with _lock:
        if (controller := _controller()) not in _limits:
            _limits[controller] = _in_a_spare_thread(controller.limit, limits=1)
        _at_work.append(None)
    try:
        with controller.limit(limits=1), _one_job(), np.errstate(over="ignore", under="ignore"):
            yield
    finally:
        with _lock:
            _at_work.pop()
            while _limits and not _at_work:
                _, latest = _limits.popitem()
                _in_a_spare_thread(latest.restore_original_limits)


def _one_job() -> AbstractContextManager[Any]:
    """Whatever `n_jobs` says, joblib then works in the thread that calls it."""
    joblib = sys.modules.get("joblib")
    return joblib.parallel_backend("sequential") if joblib else nullcontext()


def _in_a_spare_thread(function: Callable[..., Any], **keywords: Any) -> Any:
    """A limit that is set or undone from here leaves every lasting thread's own limit alone."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, **keywords).result()


def _controller() -> ThreadpoolController:
    """The libraries that are loaded. Finding them is slow, and only an import brings new ones."""
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own, which must be loaded to be found.

    return _controller_after(imports=len(sys.modules))


@lru_cache(maxsize=1)
def _controller_after(imports: int) -> ThreadpoolController:
    return ThreadpoolController()
