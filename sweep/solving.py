"""Single fits on the user's own Z and y."""

import numpy as np
from numpy.typing import ArrayLike

from sweep.arrays import Floats
from sweep.errors import InputError, unknown
from sweep.observations import Observations
from sweep.regularizers import (
    Columns,
    Regularizer,
    UserRegularizer,
    checked_parameters,
    linear,
    parameter_axes,
    resolve,
)

LARGEST = 1e100


def solve(
    Z: ArrayLike,
    y: ArrayLike,
    lam: ArrayLike | None = None,
    regularizer: str | UserRegularizer = "ridge",
    *,
    budget: ArrayLike | None = None,
    **parameters: float,
) -> Floats:
    """Minimize ‖Zw − y‖² + λΩ(w), or ‖Zw − y‖² subject to Ω(w) <= C.

    Parameters
    ----------
    Z : array of shape (points, columns)
        Column q counts as order q. No intercept is added.
    y : array of shape (points,)
        The response.
    lam : float or list of float
        In any order. 0 means the limit from above.
    regularizer : str or object
        A built-in's name, or a regularizer of your own.
    budget : float or list of float
        Values of C, in place of `lam`.
    **parameters : float
        Such as `l1_ratio` for the elastic net, or `gamma` for the relaxed lasso.

    Returns
    -------
    numpy.ndarray
        The weights, with a row for each λ or budget.

    Examples
    --------
    >>> sweep.solve([[1, 0], [0, 1]], [3, 0.5], lam=[0, 2], regularizer="lasso").round(3)
    array([[3. , 0.5],
           [2. , 0. ]])
    """
    if (lam is None) == (budget is None):
        raise InputError("give exactly one of lam and budget")
    solver, data, factors = _problem(Z, y, regularizer, parameters)
    if budget is not None:
        return solver.constrained(data, strengths("budget", budget), factors).weights
    return solver.path(data, strengths("lam", lam), factors).weights


def lam_for_budget(
    Z: ArrayLike, y: ArrayLike, budget: ArrayLike, regularizer: str = "ridge", **parameters: float
) -> Floats:
    """The least λ that gives the same solution as each budget C, for a convex penalty.

    Parameters
    ----------
    Z, y : array
        As in `solve`.
    budget : float or list of float
        Values of C.
    regularizer : str
        A built-in's name.
    **parameters : float
        As in `solve`.

    Returns
    -------
    numpy.ndarray
        A λ for each budget. It is 0 where least squares meets the budget, and ∞ for C = 0 under
        a quadratic penalty.

    Examples
    --------
    >>> sweep.lam_for_budget([[1, 0], [0, 1]], [3, 0.5], [2, 10], "lasso").round(3)
    array([2., 0.])
    """
    solver, data, factors = _problem(Z, y, regularizer, parameters)
    return solver.lam_for_budget(data, strengths("budget", budget), factors)


def strengths(name: str, values: ArrayLike | None) -> Floats:
    """Check values of λ or C."""
    array = np.atleast_1d(_numbers(name, values))
    if array.ndim != 1 or not array.size:
        raise InputError(f"{name} must be a number or a flat list of at least one")
    if (bad := array[~(array >= 0)]).size:
        raise InputError(f"{name} must not be negative or NaN, but holds {bad[0]:g}")
    return array


def _problem(
    Z: ArrayLike, y: ArrayLike, choice: object, parameters: dict[str, float]
) -> tuple[Regularizer, Observations, Floats]:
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
    regularizer = linear(resolve(choice))
    if strangers := parameters.keys() - parameter_axes().keys():
        raise InputError(unknown("parameter", min(strangers), parameter_axes()))
    regularizer, *others = regularizer.at_each(checked_parameters(parameters, [regularizer]))
    if others:
        raise InputError(f"give one value of {' and '.join(parameters)}")
    factors = regularizer.factors(Columns.by_order(z.shape[1]))
    return regularizer, Observations.of(z, response), factors


def _numbers(name: str, values: ArrayLike | None) -> Floats:
    try:
        if not np.iscomplexobj(np.asarray(values)):
            return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from None
    raise InputError(f"{name} must hold real numbers")
