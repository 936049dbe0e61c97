"""The table problem: its part of the spec, reading its tables, and drawing splits."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, StrictBool

from sweep import tables
from sweep.arrays import Bools, Floats, Ints
from sweep.errors import InputError
from sweep.schema import Axis, Listed, Numbers, Role, Section
from sweep.tables import Table
from sweep.trials import BATCHES, Cells, Draws, Stream, Trials

from ..base import Problem, Size, Validation
from ..polynomial.bases import DEGREE, Basis, check_degree
from .features import Terms, checked_terms
from .splits import Splits

FEWEST_ROWS = 5
TRAINING_SHARE = 0.8
SPLIT = Stream(4)

POINTS = Axis(
    "n",
    "training points",
    "N",
    "N",
    role=Role.POINTS,
    expand=Numbers(1, 10_000_000, whole=True),
    optional=True,
)


class Model(Section):
    basis: Basis = "legendre"
    penalize_intercept: StrictBool = False


class Data(Section):
    path: Path
    y: str
    x: Annotated[list[str], Listed, Field(min_length=1)] | None = None
    test: Path | None = None
    standardize: StrictBool = True
    sha256: str | None = None  # of the numbers in use; a run fills it in


class Settings(Section):
    model: Model = Model()
    data: Data


class TableProblem(Problem):
    """Splits are independent and plain, since their spread also measures the table's own error."""

    name = "table"
    axes = (replace(DEGREE, default=1), POINTS)
    Settings = Settings
    selected_by = "data"
    file_keys = ("data.path", "data.test")
    may_know_target = False
    has_finite_sample = True

    table: Table
    test: Table | None
    terms: dict[int, Terms] | None = None  # by degree, once the table has been read

    def __init__(self, tables: Mapping[str, Any], grid: Mapping[str, Any], folder: Path) -> None:
        super().__init__(tables, grid, folder)
        check_degree(self.settings.model.basis, self.grid["degree"][-1])
        files = {"path": self.settings.data.path, "test": self.settings.data.test}
        self._settle({key: (folder / f.expanduser()).resolve() for key, f in files.items() if f})

    def _settle(self, found: dict[str, Any]) -> None:
        data = self.settings.data.model_copy(update=found)
        self.settings = self.settings.model_copy(update={"data": data})

    def prepared(self) -> Self:
        if self.terms is not None:
            return self
        data = self.settings.data
        table = tables.read(data.path, data.y, data.x)
        test = tables.read(data.test, table.response, table.columns) if data.test else None
        return self.with_tables(table, test)

    def with_tables(self, table: Table, test: Table | None = None) -> Self:
        """The problem on tables that are read already."""
        rows = len(table.y)
        if rows < FEWEST_ROWS:
            raise InputError(
                f"too few rows: {rows} are complete, and splitting needs {FEWEST_ROWS}"
            )
        n, most = self.grid.get("n", [round(TRAINING_SHARE * rows)]), rows if test else rows - 1
        if n[-1] > most:
            raise InputError(
                f"grid.n: {n[-1]} is too many; {rows} complete rows allow up to {most}"
            )
        digest = sha256()
        for part in filter(None, (table, test)):
            digest.update(part.x.data)
            digest.update(part.y.data)
        if self.settings.data.sha256 not in (None, digest.hexdigest()):
            raise InputError(
                f"the data in {self.settings.data.path} have changed: their hash differs"
            )
        ready = copy(self)
        ready.table, ready.test, ready.grid = table, test, self.grid | {"n": n}
        ready.terms = checked_terms(table, self.settings.model.basis, self.grid["degree"][-1])
        ready._settle({"x": table.columns, "y": table.response, "sha256": digest.hexdigest()})
        return ready

    def notes(self) -> list[str]:
        about_test = [f"test table: {self.test.notes()[0]}"] if self.test else []
        return self.table.notes() + about_test

    def coordinates(self) -> dict[str, tuple[str, list[float], str]]:
        shares = [
            len(self.test.y) / n if self.test else len(self.table.y) / n - 1 for n in self.grid["n"]
        ]
        return {"holdout": ("n", shares, "test rows per training row")}

    def size(self, labels: Mapping[str, Any]) -> Size | None:
        if self.terms is None:
            return None
        free_intercept = not self.settings.model.penalize_intercept
        columns = self.terms[labels["degree"]].as_columns(free_intercept)
        return Size(labels["n"], columns, len(self.table.y) - labels["n"] - (not self.test))

    def draw(self, cells: Cells, trials: Trials, plain: bool) -> Splits:
        size, trials = self.size(cells.labels), trials[:BATCHES]
        assert size and self.terms
        training = self._first_rows(trials, size.points)
        return Splits(
            cells=cells,
            trials=trials,
            columns=size.columns,
            points=size.points,
            weight=np.ones((len(trials), 1)),
            training=training,
            table=self.table,
            scored=self.test or self.table,
            held_out=np.ones((len(trials), len(self.test.y)), bool) if self.test else ~training,
            terms=self.terms[cells.labels["degree"]],
            standardize=self.settings.data.standardize,
        )

    def _first_rows(self, trials: Trials, count: int) -> Bools:
        """The rows of least uniform number in each trial, so that a larger count adds rows."""
        chosen = np.zeros((len(trials), len(self.table.y)), bool)
        for i, is_chosen in enumerate(chosen):
            (u,) = trials[i : i + 1].uniforms(SPLIT, len(is_chosen))
            is_chosen[np.argpartition(u, count - 1)[:count]] = True
        return chosen

    def training_data(self, draws: Draws, trial: int, response: int) -> tuple[Floats, Floats]:
        assert isinstance(draws, Splits)
        rows = np.flatnonzero(draws.training[trial])
        return draws.features[trial].scaled(self.table.x, rows), self.table.y[rows]

    def held_out_loss(self, draws: Draws, rows: Ints) -> Floats:
        """A split within each split, which learns its own features."""
        assert isinstance(draws, Splits)
        fold = np.zeros(draws.training.shape, bool)
        for is_held_out, is_training, points in zip(fold, draws.training, rows, strict=True):
            is_held_out[np.flatnonzero(is_training)[points]] = True
        inner = replace(draws, training=draws.training & ~fold, held_out=fold, scored=self.table)
        return inner.eout(inner.fit().weights) * rows.shape[1]

    def validation(self, draws: Draws) -> Validation:
        """The next n rows validate. Without a test table, the others are left to score."""
        assert isinstance(draws, Splits)
        taken = self._first_rows(draws.trials, 2 * draws.points)
        validating = draws.scored_on(self.table, taken & ~draws.training)
        return Validation(
            validating.eout, draws if self.test else draws.scored_on(self.table, ~taken)
        )
