"""Single fits on the user's own Z and y."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sweep import losses, notes
from sweep.arrays import Floats
from sweep.discovery import look_up
from sweep.errors import FitFailed, InputError
from sweep.losses import MULTINOMIAL, Loss
from sweep.observations import Observations
from sweep.regularizers import (
    Columns,
    Regularizer,
    UserRegularizer,
    checked_parameters,
    linear,
    resolve,
)
from sweep.regularizers.group_lasso import GroupLasso

LARGEST = 1e100


def solve(
    Z: ArrayLike,
    y: ArrayLike,
    lam: ArrayLike | None = None,
    regularizer: str | UserRegularizer = "ridge",
    *,
    budget: ArrayLike | None = None,
    loss: str = "squared",
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    **parameters: float,
) -> Floats:
    """Minimize the summed loss + λΩ(w), or the summed loss subject to Ω(w) <= C.

    Parameters
    ----------
    Z : array or SciPy sparse matrix of shape (points, columns)
        Column q counts as order q. No intercept is added.
    y : array of shape (points,)
        The response: 0 or 1 for the logistic loss, and any labels for the multinomial.
    lam : float or list of float
        In any order. 0 means the limit from above.
    regularizer : str or object
        A built-in's name, or a regularizer of your own.
    budget : float or list of float
        Values of C, in place of `lam`.
    loss : str
        "squared", "logistic", "poisson" or "multinomial".
    sample_weight : array of shape (points,)
        How many times each point's loss counts.
    offset : array of shape (points,)
        Added to each zᵀw, such as the log of an exposure.
    groups : array of shape (columns,)
        For the group lasso, the label of each column's group.
    **parameters : float
        `l1_ratio` for the elastic net, `gamma` for the relaxed lasso, `concavity` for MCP and SCAD.

    Returns
    -------
    numpy.ndarray
        The weights, with a row for each λ or budget. For the multinomial loss they are shaped
        (λ, class, column), with the classes in sorted order.

    Raises
    ------
    FitFailed
        If there is no minimum, as at λ = 0 when the columns separate the classes.

    Examples
    --------
    >>> sweep.solve([[1, 0], [0, 1]], [3, 0.5], lam=[0, 2], regularizer="lasso").round(3)
    array([[3. , 0.5],
           [2. , 0. ]])
    >>> sweep.solve([[1], [1], [1]], [1, 1, 0], lam=0, loss="logistic").round(3)  # log 2
    array([[0.693]])
    """
    if (lam is None) == (budget is None):
        raise InputError("give exactly one of lam and budget")
    solver = _regularizer(regularizer, loss, groups, parameters)
    data = _observations(solver.loss, Z, y, sample_weight, offset)
    factors = solver.factors(Columns.by_order(data.columns))
    name, values = ("lam", lam) if budget is None else ("budget", budget)
    values = strengths(name, values)
    with notes.collected() as reasons:
        path = (solver.path if budget is None else solver.constrained)(data, values, factors)
    if (failed := values[np.isnan(path.loss)]).size:
        raise FitFailed(f"at {name}={failed.max():g}, {'; '.join(reasons)}")
    return path.weights.reshape(len(values), data.outputs, -1) if data.outputs > 1 else path.weights


def lam_for_budget(
    Z: ArrayLike,
    y: ArrayLike,
    budget: ArrayLike,
    regularizer: str = "ridge",
    *,
    loss: str = "squared",
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    **parameters: float,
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
    loss, sample_weight, offset, groups, **parameters
        As in `solve`.

    Returns
    -------
    numpy.ndarray
        A λ for each budget. It is 0 where the unpenalized fit meets the budget, and ∞ for C = 0
        under a quadratic penalty.

    Examples
    --------
    >>> sweep.lam_for_budget([[1, 0], [0, 1]], [3, 0.5], [2, 10], "lasso").round(3)
    array([2., 0.])
    """
    solver = _regularizer(regularizer, loss, groups, parameters)
    data = _observations(solver.loss, Z, y, sample_weight, offset)
    factors = solver.factors(Columns.by_order(data.columns))
    return solver.lam_for_budget(data, strengths("budget", budget), factors)


def strengths(name: str, values: ArrayLike | None) -> Floats:
    """Check values of λ or C."""
    array = np.atleast_1d(_numbers(name, values))
    if array.ndim != 1 or not array.size:
        raise InputError(f"{name} must be a number or a flat list of at least one")
    if (bad := array[~(array >= 0)]).size:
        raise InputError(f"{name} must not be negative or NaN, but holds {bad[0]:g}")
    return array


def _regularizer(
    choice: object, loss: str, groups: Any, parameters: dict[str, float]
) -> Regularizer:
    regularizer = replace(linear(resolve(choice)), loss=look_up("loss", loss, losses.built_in()))
    if groups is not None:
        if not isinstance(regularizer, GroupLasso) or np.ndim(groups) != 1 or not len(groups):
            raise InputError("`groups` is for group_lasso only, and has a label for each column")
        regularizer = replace(regularizer, groups=tuple(np.asarray(groups).tolist()))
    regularizer, *others = regularizer.at_each(checked_parameters(parameters, [regularizer]))
    if others:
        raise InputError(f"give one value of {' and '.join(parameters)}")
    return regularizer


def _observations(
    loss: Loss, Z: Any, y: Any, weight: ArrayLike | None, offset: ArrayLike | None
) -> Observations:
    z = _matrix(Z)
    if loss == MULTINOMIAL:
        if offset is not None:
            raise InputError(
                "the multinomial loss takes no offset: it would move all classes alike"
            )
        y = _class_numbers(y)

    def for_each_point(name: str, values: Any) -> Any:
        array = None if values is None else _numbers(name, values)
        if array is not None and array.shape != z.shape[:1]:
            rows = z.shape[0]
            raise InputError(
                f"Z has {rows} rows, so {name} must have shape ({rows},), not {array.shape}"
            )
        return None if array is None else _bounded(name, array)

    y, weights = (
        for_each_point("y", [] if y is None else y),
        for_each_point("sample_weight", weight),
    )
    if fault := loss.fault(y):
        raise InputError(fault)
    if weights is not None and (weights.min() < 0 or not weights.any()):
        raise InputError("sample_weight must not be negative, nor all 0")
    data = Observations.of(z, y, weights, for_each_point("offset", offset), loss.outputs(y))
    return data.without_d_eff()


def _matrix(Z: Any) -> Any:
    """Z as a dense or a sparse matrix of sound numbers."""
    from scipy.sparse import coo_array, issparse

    z = coo_array(Z) if issparse(Z) else _numbers("Z", Z)
    if z.ndim != 2 or 0 in z.shape:
        raise InputError(f"Z must be a matrix with a row for each point, not of shape {z.shape}")
    if not issparse(z):
        return _bounded("Z", z)
    _bounded("the stored part of Z", _numbers("Z", z.data))
    return z


def _class_numbers(labels: ArrayLike) -> Any:
    import pandas as pd

    if np.ndim(labels) != 1:
        raise InputError(f"y must have one label for each point, not shape {np.shape(labels)}")
    numbers, _ = pd.factorize(np.asarray(labels), sort=True)
    if numbers.min(initial=0) < 0:
        raise InputError(f"y has no label at {[int(numbers.argmin())]}")
    return numbers


def _bounded(name: str, array: Floats) -> Floats:
    if not -LARGEST <= array.min(initial=0) <= array.max(initial=0) <= LARGEST:
        first = np.argwhere(~(abs(array) <= LARGEST))[0].tolist()
        raise InputError(f"{name} holds NaN or a value past ±{LARGEST:g} at {first}")
    return array


def _numbers(name: str, values: ArrayLike | None) -> Floats:
    try:
        if not np.iscomplexobj(np.asarray(values)):
            return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from None
    raise InputError(f"{name} must hold real numbers")
