"""`sweep.fit`: pick a λ range, sweep it over random splits, and refit the best on all rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from sweep import analysis, engine, tables
from sweep import spec as specs
from sweep.analysis.estimates import estimates, standard_error
from sweep.errors import InputError
from sweep.problems import Cells, TableSplits
from sweep.regularizers import UserRegularizer
from sweep.solving import strengths
from sweep.spec import BATCHES, Spec

from .model import Model, Search
from .whole import WholeTable

if TYPE_CHECKING:
    from distributed import Client

_SEARCH_SECONDS = 4.0
_MOST_SPLITS = 512


def fit(
    table: tables.Source,
    y: str,
    x: str | Sequence[str] | None = None,
    *,
    degree: int | Sequence[int] = 1,
    regularizer: str | UserRegularizer | Sequence[str | UserRegularizer] | None = None,
    lam: float | None = None,
    budget: float | None = None,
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
    table
        A CSV, xlsx or Parquet file, or a DataFrame.
    y, x
        Column names. By default x is every other numeric column but row counters.
    degree, regularizer
        One or several to choose among. By default, ridge and lasso.
    lam, budget
        Fix λ or C for one regularizer, in place of searching for it.
    test
        Another table to score the model on. It never influences the choice.
    cross_validate
        Cross-validate even if there is nothing to choose.
    """
    origin = "DataFrame" if isinstance(table, pd.DataFrame) else table
    choices = ["ridge", "lasso"] if regularizer is None else regularizer
    spec = specs.load(
        {
            "seed": seed,
            "grid": {"regularizer": choices, "degree": degree, "lam": 0},
            "model": {"basis": basis},
            "data": {"path": origin, "y": str(y), "x": x, "standardize": standardize},
        }
    )
    assert spec.data
    lam, budget = _fixed_strength(spec, lam, budget)
    rows = tables.read(table, spec.data.y, spec.data.x)
    held_out = None if test is None else tables.read(test, rows.response, rows.columns)
    if len(rows.y) < 2:
        raise InputError("too few rows: only 1 is complete, and a fit needs 2")
    whole = WholeTable(spec, rows)
    name, chosen_degree = next(iter(whole.regularizers)), spec.grid.degree[0]

    model = None if budget is None else whole.model(name, chosen_degree, budget=budget)
    if cross_validate or len(spec.grid.degree) > 1 or (lam is None and budget is None):
        lam = model.lam if model else lam
        problem = _splits(spec, rows, sorted({*whole.lam_range(), lam or 0.0} - {np.inf}))
        with TemporaryDirectory(prefix="sweep-") as folder:
            cube = engine.run(problem, Path(folder, "cube.zarr"), client, progress=progress).load()
        name, chosen_degree, best, search = _choose(problem, cube, lam)
        if model and lam is None:  # The search over λ says nothing of an l0 budget's own error.
            search = replace(search, error=np.nan, error_se=np.nan)
        model = replace(model or whole.model(name, chosen_degree, lam=best), search=search)
    model = model or whole.model(name, chosen_degree, lam=lam)
    if held_out is None:
        return model
    return replace(model, test_error=float(np.mean((model.predict(held_out.x) - held_out.y) ** 2)))


def _fixed_strength(spec: Spec, lam: Any, budget: Any) -> tuple[float | None, float | None]:
    if lam is not None and budget is not None:
        raise InputError("give at most one of --lam and --budget")
    if lam is None and budget is None:
        return None, None
    name = "budget" if lam is None else "lam"
    values = strengths(name, budget if lam is None else lam)
    if len(values) > 1:
        raise InputError(f"--{name} takes one value")
    if len(spec.penalties()) != 1:
        raise InputError(
            f"--{name} needs exactly one --regularizer, since its units differ between them"
        )
    if lam is None and len(spec.grid.degree) > 1:
        raise InputError("--budget needs exactly one --degree, since the search runs over λ")
    return (None, float(values[0])) if lam is None else (float(values[0]), None)


def _splits(spec: Spec, table: tables.Table, lam: list[float]) -> TableSplits:
    """The sweep over `lam`, with as many splits as a few seconds buy."""
    spec = spec.model_copy(update={"grid": spec.grid.model_copy(update={"lam": lam})})
    problem = TableSplits(spec, table)
    models = product(spec.penalties().values(), spec.grid.degree, problem.spec.grid.n)
    seconds = sum(problem.seconds(Cells(*model, {}, np.array(lam))) for model in models)
    rounds = np.clip(_SEARCH_SECONDS / seconds, BATCHES, _MOST_SPLITS) // BATCHES
    problem.spec = problem.spec.model_copy(update={"trials": int(rounds) * BATCHES})
    return problem


def _choose(
    problem: TableSplits, cube: xr.Dataset, lam: float | None
) -> tuple[str, int, float, Search]:
    """The regularizer, degree and λ of least cross-validated error. A given λ stands."""
    curves, dims = cube.isel(n=0), ["regularizer", "degree"]
    if lam is None:
        best = analysis.optimal_lambda(curves)
        lams, errors, spreads = best.lam_opt.values, best.eout.values, best.eout_se.values
    else:
        errors, deviations, _ = estimates(curves.sel(lam=min(lam, float(cube.lam[-1]))), dims)
        lams, spreads = np.full(errors.shape, lam), standard_error(deviations)
    place = np.unravel_index(errors.argmin(), errors.shape)
    chosen = curves.isel(dict(zip(dims, place, strict=True)))
    search = Search(
        problem, cube, float(errors[place]), float(spreads[place]), float(chosen.eout[0])
    )
    return chosen.regularizer.item(), chosen.degree.item(), float(lams[place]), search
