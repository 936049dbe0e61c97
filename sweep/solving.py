"""Single fits on the user's own Z and y."""

import numpy as np
from numpy.typing import ArrayLike

from sweep.arrays import Floats, Ints
from sweep.errors import InputError
from sweep.regularizers import Regularizer, UserRegularizer, resolve

LARGEST = 1e100


def solve(
    Z: ArrayLike,
    y: ArrayLike,
    lam: ArrayLike | None = None,
    regularizer: str | UserRegularizer = "ridge",
    *,
    budget: ArrayLike | None = None,
) -> Floats:
    """Minimize ‖Zw − y‖² + λΩ(w), or ‖Zw − y‖² subject to Ω(w) <= C.

    Parameters
    ----------
    Z : (points, columns)
        Column q counts as order q. No intercept is added.
    y : (points,)
    lam : number or list
        In any order. 0 means the limit from above.
    regularizer : name or object
    budget : number or list
        Values of C, in place of `lam`.

    Returns
    -------
    (len(lam) or len(budget), columns)
    """
    if (lam is None) == (budget is None):
        raise InputError("give exactly one of lam and budget")
    penalty, z, response, orders = _problem(Z, y, regularizer)
    if budget is not None:
        return penalty.constrained(z, response, strengths("budget", budget), orders).weights
    return penalty.path(z, response, strengths("lam", lam), orders).weights


def lam_for_budget(
    Z: ArrayLike, y: ArrayLike, budget: ArrayLike, regularizer: str = "ridge"
) -> Floats:
    """The least λ that gives the same solution as each budget C, for a convex penalty.

    It is 0 where least squares meets the budget, and ∞ for C = 0 under a quadratic penalty.
    """
    penalty, z, response, orders = _problem(Z, y, regularizer)
    return penalty.lam_for_budget(z, response, strengths("budget", budget), orders)


def strengths(name: str, values: ArrayLike | None) -> Floats:
    """Check values of λ or C."""
    array = np.atleast_1d(_numbers(name, values))
    if array.ndim != 1 or not array.size:
        raise InputError(f"{name} must be a number or a flat list of at least one")
    if (bad := array[~(array >= 0)]).size:
        raise InputError(f"{name} must not be negative or NaN, but holds {bad[0]:g}")
    return array


def _problem(
    Z: ArrayLike, y: ArrayLike, choice: object
) -> tuple[Regularizer, Floats, Floats, Ints]:
    z, response = _numbers("Z", Z), _numbers("y", y)
    if z.ndim != 2 or not z.size:
        raise InputError(f"Z must be a matrix with a row for each point, not of shape {z.shape}")
    if response.shape != z.shape[:1]:
        raise InputError(
            f"Z has {len(z)} rows, so y must have shape ({len(z)},), not {response.shape}"
        )
    for name, array in ("Z", z), ("y", response):
        if (bad := np.argwhere(~(abs(array) <= LARGEST))).size:
            raise InputError(f"{name} holds NaN or a value past ±{LARGEST:g} at {bad[0].tolist()}")
    regularizer, orders = resolve(choice), np.arange(z.shape[1])
    regularizer.check(orders)
    return regularizer, z, response, orders


def _numbers(name: str, values: ArrayLike | None) -> Floats:
    try:
        if not np.iscomplexobj(np.asarray(values)):
            return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from None
    raise InputError(f"{name} must hold real numbers")
