"""Cross-validation: sweep λ over splits of a table, and choose."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from sweep import analysis, engine, tables
from sweep.analysis.estimates import estimates, standard_error
from sweep.averaging.variables import FAILED, SCORING_NOISE
from sweep.losses import SQUARED
from sweep.problems.table import TableProblem
from sweep.spec import Spec
from sweep.tails.error_bars import FEWEST_TRIALS, Spread, reliable
from sweep.trials import BATCHES, power_of_two

if TYPE_CHECKING:
    from distributed import Client

_SEARCH_OPERATIONS = 4e9  # a second or two, which a cluster would take to start
_LONG_SEARCH = 8 * _SEARCH_OPERATIONS
_PLENTY_OF_ROWS = 64_000  # over all splits. A long search with these may have under 64 splits.
_OVERHEAD = 3e5  # the operations that Python's part of a fit is worth, however small it is
_USUAL_SPLITS = 256
MOST_SPLITS = 2048  # for when the usual ones leave the least error unsettled
_SMALL_SHARE = 0.25  # of the table's own error. A smaller Monte Carlo error adds under 3% to it.


class Search(NamedTuple):
    """The sweep behind a choice. It holds the table's rows, so it is never saved or copied."""

    spec: Spec
    cube: xr.Dataset
    is_fixed: bool = False  # whether λ or a budget was given
    one_se: bool = False

    @property
    def problem(self) -> TableProblem:
        return table_problem(self.spec)


def table_problem(spec: Spec) -> TableProblem:
    assert isinstance(spec.problem, TableProblem)
    return spec.problem


class Score(NamedTuple):
    """A cross-validated error."""

    error: float
    se: float
    is_settled: bool  # whether there were splits enough


class Choice(NamedTuple):
    labels: dict[str, Any]  # on each axis but λ
    lam: float
    score: Score
    least_error: float
    unregularized_error: float | None  # if λ = 0 has a fit on every split
    rivals: xr.Dataset  # the cells that it was chosen from
    slack: float  # how far above the least error a larger λ was preferred


def search(
    spec: Spec,
    table: tables.Table,
    lam: list[float],
    client: "Client | None",
    progress: bool,
    most_splits: int = _USUAL_SPLITS,
    earlier: Search | None = None,
) -> Search:
    """Sweep over `lam`. An `earlier` search stands, unless this one can afford more splits."""
    problem = table_problem(spec).with_tables(table)
    in_python = len(spec.regularizers) * len(problem.grid["degree"]) * _OVERHEAD
    a_split = len(spec.regularizers) * _operations(problem, len(lam)) + in_python
    has_user_code = any(spec.user_code())
    # A user's code may be slow, and a count that followed the clock would vary.
    most = FEWEST_TRIALS if has_user_code else most_splits
    splits = _affordable_splits(a_split, len(table.y), most)
    if earlier and splits <= earlier.spec.trials:
        return earlier
    spec = replace(spec, problem=problem, tuning=spec.tuning | {"lam": lam}, trials=splits)
    spec = replace(spec, batches_with_d_eff=0)  # Only the chosen model's is told.
    if client is None and splits * a_split <= _SEARCH_OPERATIONS:
        # Threads take turns in Python, so no more than these can be kept at work.
        threads = 1 if has_user_code else int(a_split / in_python)
        return Search(spec, _without_failures(engine.in_memory(spec, threads)))
    with (
        TemporaryDirectory(prefix="sweep-") as folder,
        engine.Runner(Path(folder, "cube.zarr"), engine.Workers(client), progress) as runner,
    ):
        return Search(spec, _without_failures(runner.run(spec).load()))


def _affordable_splits(a_split: float, rows: int, most: int) -> int:
    """As many splits as take a second or two, if one takes that many operations.

    An error bar needs `FEWEST_TRIALS`. Fewer will do only if those would make a long search, and
    the splits still hold plenty of rows between them.
    """
    needed = max(_LONG_SEARCH / a_split, _PLENTY_OF_ROWS / rows)
    fewest = np.clip(power_of_two(needed), BATCHES, FEWEST_TRIALS)
    return int(np.clip(power_of_two(_SEARCH_OPERATIONS / a_split), fewest, most))


def _without_failures(cube: xr.Dataset) -> xr.Dataset:
    """A cell in which any split has no fit gets an infinite error, so that it is never chosen."""
    if FAILED not in cube:
        return cube
    is_whole = ~(cube[FAILED] > 0)
    return cube.assign(
        {name: cube[name].where(is_whole, np.inf) for name in ("eout", "eout_batch")}
    )


def _operations(problem: TableProblem, lams: int) -> float:
    """About how much compiled work one regularizer does on one split, over all of the degrees.

    The divisors allow for each step's speed. They only set how many splits a search can afford.
    """
    assert problem.terms
    table, rows = problem.table, len(problem.table.y)
    features = np.array([len(problem.terms[degree].orders) for degree in problem.grid["degree"]])
    rank, outputs = np.minimum(features, rows), table.schema.outputs
    entries = rows * features * (table.x.nnz / np.prod(table.x.shape) if table.is_sparse else 1)
    building = 2 * entries  # the matrix of features
    if table.schema.loss == SQUARED and not table.is_sparse:
        factoring = entries * rank / 30  # it, by QR
        solving = factoring + features * rank**2 / 8  # along the path of λ
    else:  # Each λ takes a few steps, with a pass over the rows and one over the Hessian.
        solving = lams * outputs * (entries + 50 * rows + outputs * rank**2)
    scoring = entries * lams * outputs / 100
    return float((building + solving + scoring).sum())


def choose(cube: xr.Dataset, lam: float | None, one_se: bool) -> Choice | None:
    """The labels and the λ of least cross-validated error, if any has one. A given λ stands."""
    curves = _with_plain_errors(cube.isel(n=0))
    dims = [str(dim) for dim in curves.eout.dims if dim != "lam"]
    judged = curves if lam is None else curves.sel(lam=[min(lam, float(cube.lam[-1]))])
    if not np.isfinite(judged.eout).any():
        return None
    best = analysis.best(judged, *dims)
    # A parameter that the best regularizer does not have has no best label, and any will do.
    found = {dim: best[f"best_{dim}"].item() for dim in dims}
    curve = curves.sel(
        {dim: curves[dim].values[0] if pd.isna(v) else v for dim, v in found.items()}
    )
    labels = {dim: curve[dim].item() for dim in dims}
    chosen_lam = best.lam_opt.item() if lam is None else lam
    score = least = Score(best.eout.item(), best.eout_se.item(), bool(best.reliable))
    if best.at_edge:  # What a λ off the grid might gain is no error of the one that is chosen.
        nearest = curve.sel(lam=min(chosen_lam, float(cube.lam[-1])), method="nearest")
        score = least = least._replace(se=score_of(nearest).se)
    if one_se:
        is_within = (curve.eout <= least.error + least.se) & (curve.lam > chosen_lam)
        if is_within.any():
            chosen_lam = float(curve.lam[is_within][-1])
            score = score_of(curve.sel(lam=chosen_lam))
    slack = least.se if one_se else 0.0
    has_zero = curve.lam[0] == 0 and np.isfinite(curve.eout[0])
    unregularized = float(curve.eout[0]) if has_zero else None
    return Choice(labels, chosen_lam, score, least.error, unregularized, judged, slack)


def _with_plain_errors(cube: xr.Dataset) -> xr.Dataset:
    """The cube without its margins for rare splits, which the table's own error dwarfs."""
    eout = cube.eout
    with np.errstate(invalid="ignore"):
        plain = Spread.of(cube.eout_batch.transpose(*eout.dims, "batch").values).plain_error
    is_settled = reliable(eout.values, plain, int(cube.trials.min()))
    of_the_table = np.linalg.norm(cube[SCORING_NOISE].transpose(*eout.dims, ...).values, axis=-1)
    is_settled |= plain < _SMALL_SHARE * of_the_table
    return cube.assign(eout_se=eout.copy(data=plain), reliable=eout.copy(data=is_settled))


def score_of(cell: xr.Dataset) -> Score:
    found = estimates(cell.squeeze(), [])
    return Score(float(found.eout), float(standard_error(found.deviations)), bool(found.reliable))
