"""`sweep.fit`: pick a λ range, sweep it over random splits, and refit the best on all rows."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from sweep import analysis, tables
from sweep import spec as specs
from sweep.analysis.estimates import estimates, standard_error
from sweep.engine import Runner, Workers
from sweep.errors import InputError
from sweep.problems.table import TableProblem
from sweep.regularizers import UserRegularizer, checked_parameters
from sweep.solving import strengths
from sweep.spec import Spec
from sweep.trials import BATCHES

from .model import Model, Search
from .whole import WholeTable

if TYPE_CHECKING:
    from distributed import Client

_SEARCH_OPERATIONS = 4e9  # a few seconds
_MOST_SPLITS = 512
_MOST_SPLITS_OF_USER_CODE = 64  # It may be slow, and a count that followed the clock would vary.


def fit(
    table: tables.Source,
    y: str,
    x: str | Sequence[str] | None = None,
    *,
    degree: int | Sequence[int] = 1,
    regularizer: str | UserRegularizer | Sequence[str | UserRegularizer] | None = None,
    lam: float | None = None,
    budget: float | None = None,
    l1_ratio: float | Sequence[float] | None = None,
    gamma: float | Sequence[float] | None = None,
    basis: str = "legendre",
    standardize: bool = True,
    test: tables.Source | None = None,
    cross_validate: bool = False,
    seed: int = 0,
    client: "Client | None" = None,
    progress: bool = False,
) -> Model:
    """Choose a regularizer, degree and λ by cross-validation, and refit on all rows.

    Parameters
    ----------
    table : str, path or DataFrame
        A CSV, xlsx or Parquet file, or a table in memory.
    y : str
        The column to predict.
    x : str or list of str, optional
        The inputs. By default, every other numeric column but row counters.
    degree : int or list of int
        One, or several to choose among.
    regularizer : str, object or list of them, optional
        One, or several to choose among. By default, ridge and lasso.
    lam, budget : float, optional
        Fix λ or C for one regularizer, in place of searching for it.
    l1_ratio, gamma : float or list of float, optional
        The parameter of the elastic net or of the relaxed lasso: one, or several to choose among.
    basis : str
        "legendre", "orthonormal" or "monomial".
    standardize : bool
        Scale each feature to mean 0 and variance 1 on the training rows.
    test : str, path or DataFrame, optional
        Another table to score the model on. It never influences the choice.
    cross_validate : bool
        Cross-validate even if there is nothing to choose.
    seed : int
        Decides the splits.
    client : distributed.Client, optional
        A running cluster to search on.
    progress : bool
        Report on standard error.

    Returns
    -------
    Model
        The choice, refitted on all rows.

    Examples
    --------
    >>> model = sweep.fit(table, y="y", degree=[1, 2])
    >>> model.cv_error < table.y.var() / 100
    np.True_
    """
    origin = "DataFrame" if isinstance(table, pd.DataFrame) else table
    choices = ["ridge", "lasso"] if regularizer is None else regularizer
    parameters = {"l1_ratio": l1_ratio, "gamma": gamma}
    spec = specs.load(
        {
            "seed": seed,
            "grid": {"regularizer": choices, "degree": degree, "lam": 0} | parameters,
            "model": {"basis": basis},
            "data": {"path": origin, "y": str(y), "x": x, "standardize": standardize},
        }
    )
    checked_parameters(parameters, spec.regularizers.values())
    data = spec.problem.settings.data
    lam, budget = _fixed_strength(spec, lam, budget)
    rows = tables.read(table, data.y, data.x)
    held_out = None if test is None else tables.read(test, rows.response, rows.columns)
    if len(rows.y) < 2:
        raise InputError("too few rows: only 1 is complete, and a fit needs 2")
    whole = WholeTable(spec, rows)
    choice = {axis: labels[0] for axis, labels in spec.grid.items()}

    model = None if budget is None else whole.model(choice, budget=budget)
    if cross_validate or _open_choices(spec) or (lam is None and budget is None):
        lam = model.lam if model else lam
        splits = _splits(spec, rows, sorted({*whole.lam_range(), lam or 0.0} - {np.inf}))
        with (
            TemporaryDirectory(prefix="sweep-") as folder,
            Runner(Path(folder, "cube.zarr"), Workers(client), progress) as runner,
        ):
            cube = runner.run(splits).load()
        choice, best, search = _choose(splits, cube, lam)
        if model and lam is None:  # The search over λ says nothing of such a budget's own error.
            search = replace(search, error=np.nan, error_se=np.nan)
        model = replace(model or whole.model(choice, lam=best), search=search)
    model = model or whole.model(choice, lam=lam)
    if held_out is None:
        return model
    return replace(model, test_error=float(np.mean((model.predict(held_out.x) - held_out.y) ** 2)))


def _open_choices(spec: Spec) -> list[str]:
    """The axes that have several labels to choose among."""
    return [axis for axis, labels in spec.grid.items() if len(labels) > 1]


def _fixed_strength(spec: Spec, lam: Any, budget: Any) -> tuple[float | None, float | None]:
    if lam is not None and budget is not None:
        raise InputError("give at most one of `lam` and `budget`")
    if lam is None and budget is None:
        return None, None
    name = "budget" if lam is None else "lam"
    values = strengths(name, budget if lam is None else lam)
    if len(values) > 1:
        raise InputError(f"`{name}` takes one value")
    if len(spec.regularizers) != 1:
        raise InputError(
            f"`{name}` needs exactly one `regularizer`, since its units differ between them"
        )
    if lam is None and (several := _open_choices(spec)):
        raise InputError(f"`budget` needs exactly one `{several[0]}`, since the search runs over λ")
    return (None, float(values[0])) if lam is None else (float(values[0]), None)


def _splits(spec: Spec, table: tables.Table, lam: list[float]) -> Spec:
    """The sweep over `lam`, with fewer splits the larger the table is."""
    assert isinstance(spec.problem, TableProblem)
    problem, rows = spec.problem.with_tables(table), len(table.y)
    assert problem.terms
    widths = np.array([len(problem.terms[degree].orders) for degree in spec.grid["degree"]])
    reducing_and_scoring = rows * widths * (2 + widths / 30 + len(lam) / 100)
    solving = widths**2 * np.minimum(widths, rows)
    operations = len(spec.regularizers) * (reducing_and_scoring + solving + 3e5).sum()
    most = _MOST_SPLITS_OF_USER_CODE if any(spec.user_code()) else _MOST_SPLITS
    rounds = int(np.clip(_SEARCH_OPERATIONS / operations, BATCHES, most) // BATCHES)
    return replace(
        spec, problem=problem, tuning=spec.tuning | {"lam": lam}, trials=rounds * BATCHES
    )


def _choose(
    splits: Spec, cube: xr.Dataset, lam: float | None
) -> tuple[dict[str, Any], float, Search]:
    """The labels and the λ of least cross-validated error. A given λ stands."""
    curves = cube.isel(n=0)
    dims = [str(dim) for dim in curves.eout.dims if dim != "lam"]
    if lam is None:
        best = analysis.optimal_lambda(curves)
        lams, errors, spreads = best.lam_opt.values, best.eout.values, best.eout_se.values
    else:
        errors, deviations, _ = estimates(curves.sel(lam=min(lam, float(cube.lam[-1]))), dims)
        lams, spreads = np.full(errors.shape, lam), standard_error(deviations)
    place = np.unravel_index(errors.argmin(), errors.shape)
    chosen = curves.isel(dict(zip(dims, place, strict=True)))
    search = Search(
        splits, cube, float(errors[place]), float(spreads[place]), float(chosen.eout[0])
    )
    return {dim: chosen[dim].item() for dim in dims}, float(lams[place]), search
