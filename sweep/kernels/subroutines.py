"""Ways to compile the steps of a large kernel that keep its first run short.

Numba optimizes a function's code again in each of its callers, and in each of theirs.
"""

from functools import partial
from typing import Any, cast

import numba

from .jit import F

_njit: Any = partial(
    numba.njit,
    error_model="numpy",
    fastmath={"contract"},
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    _nrt=False,
)


def subroutine(function: F) -> F:
    """As `jit.helper`, but not forced inline, so that its code is not copied to every call."""
    return cast(F, _njit()(function))


def merged(function: F) -> F:
    """Compile a function only as a part of its one caller."""
    return cast(F, _njit(inline="always")(function))
