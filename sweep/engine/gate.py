"""What a worker runs first. It is sent as text, and must work on any Python with any packages.

Bytecode would crash a worker of another Python version, and an import would fail on a worker, or a
scheduler, that lacks this package.
"""

import socket
import sys


def admit(python: str, build: str, *work: object) -> object:
    """Do a task if this worker matches the driver, or else say why not."""
    worker, found = f"the worker at {socket.gethostname()}", "{}.{}".format(*sys.version_info)
    if found != python:
        return f"{worker} has Python {found}, but this is {python}; use the same one everywhere"
    try:
        from sweep.version import build as installed
    except ImportError:
        return f"lambda-sweep is not installed on {worker}"
    if installed() != build:
        return (
            f"{worker} has lambda-sweep {installed()}, but this is {build}; "
            "install the same version everywhere"
        )
    from sweep.engine.worker import receive

    return receive(*work)  # type: ignore[arg-type]
