"""How a task gets to a Dask worker, and finds its spec there."""

import pickle
import sys
import threading
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from sweep.errors import InputError, SweepError
from sweep.spec import Spec
from sweep.version import build

if TYPE_CHECKING:
    from .processes import Processes

SPECS: WeakValueDictionary[str, Spec] = WeakValueDictionary()
"""The specs in this process, by run. A laptop's workers share the driver's own copy."""

PROCESSES: "WeakValueDictionary[str, Processes]" = WeakValueDictionary()
"""Those to which a laptop's threads hand their tasks, by run."""

_latest: list[Spec] = []  # keeps a remote worker's copy alive between tasks
_lock = threading.Lock()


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


def _is_cancelled() -> bool:
    """Whether the driver has let go of the task that this thread runs. Dask would not stop it."""
    from distributed import get_worker

    worker = get_worker()
    state = worker.state.tasks.get(worker.get_current_task())
    return state is None or state.state == "cancelled" or worker.status.name.startswith("clos")
