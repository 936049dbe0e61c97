"""The table problem: its part of the spec, reading its tables, and drawing splits."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Self, get_args

import numpy as np
from pydantic import StrictBool

from sweep import tables
from sweep.arrays import Floats, Ints
from sweep.errors import InputError
from sweep.files import local_path
from sweep.losses import SQUARED, Loss
from sweep.regularizers import Columns
from sweep.schema import Axis, Help, Numbers, Role, Section
from sweep.tables import Table
from sweep.tails import Tails, TailTraits
from sweep.trials import BATCHES, Cells, Draws, Trials

from ..base import Problem, Size, Validation
from ..polynomial.bases import DEGREE, Basis, check_degree
from .condensing import chunks
from .features import MOST_NUMBERS, checked_terms
from .sample_noise import effective_counts
from .splits import Splits, total_weight
from .splitting import FEWEST_RELIABLE_GROUPS, Splitting, periods, splitting_of
from .terms import Terms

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
    basis: Annotated[Basis, Help("legendre, orthonormal or monomial.")] = "legendre"
    penalize_intercept: Annotated[StrictBool, Help("Shrink the intercept too.")] = False


class Data(tables.Options):
    path: Path
    test: Path | None = None
    standardize: Annotated[
        StrictBool, Help("Scale each feature to mean 0 and variance 1 on the training rows.")
    ] = True
    penalize_intercept: StrictBool | None = None  # as in [model], under the name that `fit` takes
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
    tail_traits = TailTraits(
        why_undersampled=(
            f"its rows fall into under {FEWEST_RELIABLE_GROUPS} groups, or so few have most of "
            "the weight; it needs more groups"
        )
    )

    table: Table
    test: Table | None
    splitting: Splitting
    terms: dict[int, Terms] | None = None  # by degree, once the table has been read

    def __init__(self, tables: Mapping[str, Any], grid: Mapping[str, Any], folder: Path) -> None:
        super().__init__(tables, grid, folder)
        check_degree(self.settings.model.basis, self.grid["degree"][-1])
        files = {"path": self.settings.data.path, "test": self.settings.data.test}
        self._settle({key: (folder / local_path(f)).resolve() for key, f in files.items() if f})

    def under(self, loss: Loss | None) -> Self:
        """A cube's record, which has the hash, names its loss unless that is the squared one."""
        data, scored = self.settings.data, copy(self)
        if loss and data.loss not in (None, loss.name):
            raise InputError(f"`loss` is {loss.name!r}, and yet in [data] it is {data.loss!r}")
        scored.loss = loss or tables.stated_loss(data) or (SQUARED if data.sha256 else None)
        if scored.loss:
            data = Data.read(data.record() | {"loss": scored.loss.name})
            scored.settings = self.settings.model_copy(update={"data": data})
        return scored

    def record(self) -> dict[str, Any]:
        record = super().record()
        record["data"].pop("loss", None)  # The spec records it, wherever it was written.
        return record

    @property
    def has_free_intercept(self) -> bool:
        return not (self.settings.model.penalize_intercept or self.settings.data.penalize_intercept)

    def on_all_rows(self) -> Self:
        """The problem whose every trial fits the whole table, and is scored on it."""
        whole = copy(self)
        whole.test, whole.grid = self.table, self.grid | {"n": [len(self.table.y)]}
        return whole

    def at_degree(self, degree: int) -> Self:
        narrowed = copy(self)
        narrowed.grid = self.grid | {"degree": [degree]}
        return narrowed

    def _settle(self, found: dict[str, Any]) -> None:
        data = self.settings.data.model_copy(update=found)
        self.settings = self.settings.model_copy(update={"data": data})

    def prepared(self) -> Self:
        if self.terms is not None:
            return self
        data = self.settings.data
        lost = [file for file in (data.path, data.test) if file and not file.exists()]
        if data.sha256 and lost:
            raise InputError(
                f"cannot find the cube's table {lost[0].name} in {lost[0].parent}. Put it beside "
                "the cube or in the working folder, or point the spec at it and run again"
            )
        if data.sha256:  # The hash vouches for what looks odd, and the spec says if it imputed.
            settled = {"accept": list(get_args(tables.Doubt)), "impute": bool(data.impute)}
            data = data.model_copy(update=settled)
        table = tables.read(data.path, data)
        test = tables.read_test(data.test, table.schema) if data.test else None
        return self.with_tables(table, test)

    def prepared_like(self, other: Self) -> Self:
        return self if self.terms is not None else self.with_tables(other.table, other.test)

    def with_tables(self, table: Table, test: Table | None = None) -> Self:
        """The problem on tables that are read already."""
        recorded, ungrouped = self.settings.data.sha256, replace(table, groups=None)
        if recorded and table.groups is not None and recorded == _digest(ungrouped, test):
            table = ungrouped  # The hash also says how a cube's rows were split.
        if recorded not in (None, digest := _digest(table, test)):
            raise InputError(
                f"the data in {self.settings.data.path} have changed: their hash differs"
            )
        ready = copy(self)
        ready.table, ready.test, ready.splitting = table, test, splitting_of(table)
        ready.loss = table.schema.loss
        n, most = self.grid.get("n", [ready.splitting.usual_n]), ready.splitting.most_n
        if n[-1] > (most := len(table.y) if test else most):
            raise InputError(
                f"grid.n: {n[-1]} is too many; {len(table.y)} complete rows allow up to {most}"
            )
        ready.grid = self.grid | {"n": n}
        ready.terms = checked_terms(table, self.settings.model.basis, self.grid["degree"][-1])
        found = {"x": table.columns, "y": table.response, "impute": table.schema.impute or None}
        ready._settle(found | {"sha256": digest})
        return ready

    def beside_y(self) -> list[str]:
        if self.terms is None:
            return []
        return [name for name in ("weight", "offset") if getattr(self.table, name) is not None]

    def notes(self) -> list[str]:
        about_test = [f"test table: {note}" for note in self.test.row_notes()] if self.test else []
        return self.table.notes() + about_test

    def coordinates(self) -> dict[str, tuple[str, list[float], str]]:
        shares = [
            len(self.test.y) / n if self.test else len(self.table.y) / n - 1 for n in self.grid["n"]
        ]
        return {"holdout": ("n", shares, "test rows per training row")}

    def size(self, labels: Mapping[str, Any]) -> Size | None:
        if self.terms is None:
            return None
        n, columns = labels["n"], self.terms[labels["degree"]].as_columns(self.has_free_intercept)
        return Size(n, columns, self.splitting.spare_rows(n) + bool(self.test))

    def draw(self, cells: Cells, trials: Trials, plain: bool) -> Splits:
        size, trials = self.size(cells.labels), trials[:BATCHES]
        assert size and self.terms
        training, held_out = self.splitting.split(trials, size.points)
        inputs = Columns(self.table.x.shape[1], outputs=size.columns.outputs)
        return Splits(
            cells=cells,
            trials=trials,
            columns=inputs if cells.regularizer.takes_inputs else size.columns,
            points=size.points,
            weight=np.ones((len(trials), 1)),
            training=training,
            table=self.table,
            scored=self.test or self.table,
            held_out=np.ones((len(trials), len(self.test.y)), bool) if self.test else held_out,
            units=self._test_units() if self.test else self.splitting.units(size.points),
            optimism=0.0 if self.test else self.splitting.optimism(size.points),
            terms=self.terms[cells.labels["degree"]],
            standardize=self.settings.data.standardize,
        )

    @property
    def has_few_groups(self) -> bool:
        """Whether the error rests on too few groups or heavy rows for its interval to hold."""
        scored = self.test or self.table
        counts = [] if scored.groups is None else [scored.groups.max() + 1]
        if scored.weight is not None and len(scored.y) > 2 * FEWEST_RELIABLE_GROUPS:
            counts.append(effective_counts(scored.weight)[0])
        return any(count < FEWEST_RELIABLE_GROUPS for count in counts)

    def tails(self, cells: Cells, trials: int) -> Tails:
        return Tails(undersampled=np.array(self.has_few_groups))

    def _test_units(self) -> Ints | None:
        assert self.test
        if self.table.times:  # The rows of a later table are taken to be in order.
            return periods(np.arange(len(self.test.y)), len(self.test.y))
        return self.test.groups

    def training_data(self, draws: Draws, trial: int, response: int) -> tuple[Floats, Floats]:
        assert isinstance(draws, Splits)
        rows = np.flatnonzero(draws.training[trial])
        return draws.features[trial].scaled(self.table.x, rows), self.table.y[rows]

    def fold_order(self, draws: Draws, shuffled: Ints) -> Ints:
        """A fold is a run of groups, or a stretch of time, where the table has those."""
        assert isinstance(draws, Splits)
        each = zip(map(np.flatnonzero, draws.training), shuffled, strict=True)
        return np.array([points[self.splitting.fold_order(rows[points])] for rows, points in each])

    def held_out_loss(self, draws: Draws, rows: Ints) -> Floats:
        """A split within each split, which learns its own features, and divides no group."""
        assert isinstance(draws, Splits)
        fold = np.zeros(draws.training.shape, bool)
        for is_held_out, is_training, points in zip(fold, draws.training, rows, strict=True):
            is_held_out[np.flatnonzero(is_training)[points]] = True
        rest = draws.training & ~np.array([*map(self.splitting.inseparable_from, fold)])
        # A fold that leaves nothing to fit speaks for no λ. It is fitted to itself, and counts 0.
        has_rest = rest.any(axis=1)
        rest[~has_rest] = fold[~has_rest]
        inner = replace(
            draws.without_ein(), training=rest, held_out=fold, scored=self.table, is_fold=True
        )
        paths, counts = inner.fit(), total_weight(self.table, fold) / draws.mean_weight
        mean = np.where(paths.failed, np.nan, inner.eout(paths.predictors))
        return np.where(np.reshape(has_rest, (-1, 1, 1)), mean * counts[:, None, None], 0.0)

    def validation(self, draws: Draws) -> Validation:
        """The next n rows validate. Without a test table, the others are left to score."""
        assert isinstance(draws, Splits)
        validating, left = self.splitting.validating(draws.trials, draws.points)
        scorer = draws if self.test else draws.scored_on(self.table, left)
        return Validation(draws.scored_on(self.table, validating).eout, scorer)


def _digest(table: Table, test: Table | None) -> str:
    """A hash of the numbers in use, and of what decides how their rows are split."""
    digest = sha256()
    for part in filter(None, (table, test)):
        times = part.times and part.times.values
        others = part.y, part.groups, times, part.weight, part.offset
        for array in chain(_arrays(part.x), others):
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _arrays(x: Any) -> Iterator[Any]:
    """The numbers of x. They do not depend on how it is stored, if it could be stored densely."""
    if isinstance(x, np.ndarray):
        yield x
    elif x.shape[0] * x.shape[1] <= MOST_NUMBERS:
        yield from (x[rows].toarray() for rows in chunks(np.arange(x.shape[0]), x.shape[1]))
    else:
        yield from (x.data, x.indices.astype(np.int64), x.indptr.astype(np.int64))
