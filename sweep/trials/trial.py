"""One trial, as users write and read it."""

from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Trial:
    """One training set, and the means to score a fit to it.

    Give either `truth` and `sigma2`, or `Z_test` and `y_test`. With a truth, Eout is exactly
    (w − truth)ᵀ·covariance·(w − truth) + sigma2. Otherwise it is the mean squared test error.

    Parameters
    ----------
    Z : array of shape (points, columns)
        The design. No intercept is added.
    y : array of shape (points,)
        The response.
    truth : array of shape (columns,), optional
        The true weights.
    sigma2 : float, optional
        The error that even the true weights have on new points.
    covariance : array of shape (columns, columns) or (columns,), optional
        E[zzᵀ] of a new row z, or its diagonal. The default is the identity. A matrix must be
        symmetric and positive semidefinite.
    Z_test, y_test : array, optional
        Rows to score the fit on.
    target_test : array, optional
        `y_test` without its noise, which `bias2` and `variance` need. For those two, the target
        must be the same function in every trial.

    Examples
    --------
    >>> trial = sweep.Trial([[1.0], [2.0]], [1.1, 1.9], truth=[1.0], sigma2=0.01)
    >>> trial.sigma2
    0.01
    """

    Z: Any
    y: Any
    _: KW_ONLY
    truth: Any = None
    sigma2: Any = None
    covariance: Any = None
    Z_test: Any = None
    y_test: Any = None
    target_test: Any = None
