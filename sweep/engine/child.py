"""What a worker process on this machine runs. See `processes` for the other end of its pipes.

It reports no failure of a task. It just ends, and the driver's own thread then meets that failure.
"""

import os
import pickle
import sys
import threading
import warnings
from contextlib import redirect_stderr, redirect_stdout, suppress
from io import StringIO
from queue import SimpleQueue
from typing import IO, Any, NamedTuple

from sweep.errors import InputError
from sweep.spec import Spec
from sweep.version import build

from .vetting import Vetting


class Setup(NamedTuple):
    """The first message. A process answers with why it cannot work, or with "" if it can."""

    build: str
    running_modules: set[str]  # whose top-level code has started the run, and would do so again
    pickled: bytes  # the spec, and the driver's warning filters
    vetting: Vetting


def send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def serve() -> None:
    """Do tasks until the driver closes its pipe, or dies."""
    incoming, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What a compiled library prints must not get among the answers.
    messages: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, messages), daemon=True).start()
    with suppress(BaseException):
        try:
            spec = _checked_spec(messages.get())
        except Exception as error:
            send(answers, str(error) or repr(error))
            raise
        send(answers, "")
        while True:
            with redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()) as err:
                outcomes = messages.get().do(spec)
            send(answers, (outcomes, out.getvalue(), err.getvalue()))
    os._exit(1)


def _listen(incoming: IO[bytes], messages: SimpleQueue[Any]) -> None:
    """The pipe ends however the driver does, and the process then ends even amid a task."""
    try:
        while True:
            messages.put(pickle.load(incoming))
    finally:
        os._exit(0)


def _checked_spec(setup: Setup) -> Spec:
    """The spec, if its code behaves here as it does in the driver."""
    if setup.build != build():
        raise RuntimeError("lambda-sweep has been changed since it was imported")
    barred: dict[str, Any] = dict.fromkeys(setup.running_modules - sys.modules.keys())
    sys.modules.update(barred)  # Importing a module that is None there fails.
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        spec, filters = pickle.loads(setup.pickled)
        warnings.resetwarnings()
        warnings.filters.extend(filters)  # type: ignore[attr-defined]
        try:
            setup.vetting.do(spec)
        except InputError:
            raise RuntimeError("your code gives other results in a new process") from None
    return spec
