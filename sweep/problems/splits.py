"""A user's table: each trial fits some random rows, and scores the rest or a test table."""

from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import xarray as xr

from sweep import tables
from sweep.arrays import Floats, Ints
from sweep.errors import InputError
from sweep.regularizers import Custom, Paths
from sweep.spec import BATCHES, Spec
from sweep.tables import Table

from .base import Cells, Picture, Problem, check_replay_size
from .features import Features, Terms, chunks, learn
from .streams import Stream, Trials

FEWEST_ROWS = 5
MOST_FEATURES = 2_000
MOST_NUMBERS = 10**8
_MOST_DRAWN = 1_000


class _Trial(NamedTuple):
    train: Ints
    test: Ints  # rows of the table that scores
    features: Features
    paths: Paths  # shaped (λ, ...)


def checked_terms(table: Table, spec: Spec) -> dict[int, Terms]:
    """The features at each degree up to the largest, unless they are past a limit."""
    degrees, basis = spec.grid.degree, spec.model.basis
    distinct = np.array([_distinct(column, degrees[-1] + 1) for column in table.x.T])
    terms = {degree: Terms.of(basis, degree, distinct) for degree in range(degrees[-1] + 1)}
    orders = terms[degrees[-1]].orders
    if len(orders) - 1 > MOST_FEATURES or len(table.y) * (len(orders) - 1) > MOST_NUMBERS:
        raise InputError(
            f"degree {degrees[-1]} makes {len(orders) - 1:,} features on {len(table.y):,} rows; "
            f"the limits are {MOST_FEATURES:,} features and {MOST_NUMBERS:,} rows × features"
        )
    largest = np.log10(max(table.x.max(), -table.x.min(), 1.0))
    if basis == "monomial" and largest * orders[-1] > 60:
        raise InputError("the raw powers of x pass 1e60; lower the degree or use another basis")
    for regularizer in spec.penalties().values():
        regularizer.check(orders)
    return terms


def _distinct(column: Floats, enough: int) -> int:
    return enough if len(np.unique(column[:1000])) >= enough else len(np.unique(column))


class TableSplits(Problem):
    """Splits are independent and plain, since their spread also measures the table's own error."""

    def __init__(self, spec: Spec, table: Table, test: Table | None = None) -> None:
        assert spec.data
        rows = len(table.y)
        if rows < FEWEST_ROWS:
            raise InputError(
                f"too few rows: {rows} are complete, and splitting needs {FEWEST_ROWS}"
            )
        n, most = spec.grid.n or [round(0.8 * rows)], rows if test else rows - 1
        if n[-1] > most:
            raise InputError(
                f"grid.n: {n[-1]} is too many; {rows} complete rows allow up to {most}"
            )
        digest = sha256()
        for part in filter(None, (table, test)):
            digest.update(part.x.data)
            digest.update(part.y.data)
        if spec.data.sha256 not in (None, digest.hexdigest()):
            raise InputError(f"the data in {spec.data.path} have changed: their hash differs")
        found = {"x": table.columns, "y": table.response, "sha256": digest.hexdigest()}
        data, grid = spec.data.model_copy(update=found), spec.grid.model_copy(update={"n": n})
        super().__init__(spec.model_copy(update={"data": data, "grid": grid}))
        self.table, self.test, self.standardize = table, test, data.standardize
        self.terms = checked_terms(table, spec)
        self.own_axes = {}
        self.extra_variables = (
            {"eout_bootstrap_batch": "expected Eout on a resample of the test rows"} if test else {}
        )

    @classmethod
    def read(cls, spec: Spec) -> "TableSplits":
        assert spec.data
        table = tables.read(spec.data.path, spec.data.y, spec.data.x)
        test = (
            tables.read(spec.data.test, table.response, table.columns) if spec.data.test else None
        )
        return cls(spec, table, test)

    def notes(self) -> list[str]:
        return self.table.notes() + [
            f"test table: {n}" for n in (self.test.notes()[:1] if self.test else [])
        ]

    def holdout(self) -> list[float]:
        return [self._test_rows(n) / n for n in self.spec.grid.n]

    def trials_at_once(self, cells: Cells) -> int:
        return max(2**18 // len(self.table.y), 1)

    def seconds(self, cells: Cells) -> float:
        p, lams = len(self.terms[cells.degree].orders), len(cells.lam)
        rows = cells.n * p * (2 + p / 24) + self._test_rows(cells.n) * (p + 16) * (1 + lams / 24)
        return 3e-4 + 1e-9 * rows + cells.regularizer.seconds(cells.n, p, cells.lam)

    def sums(self, cells: Cells, batches: range, indices: range) -> dict[str, Floats]:
        trials = Trials.rectangle(self.spec.seed, batches, indices)
        names = ["eout_batch", "ein", "omega", "d_eff", *self.extra_variables]
        sums = np.zeros((len(names), len(batches), len(cells.lam)))
        for batch, u in zip(
            trials.batch, trials.uniforms(Stream.SPLIT, len(self.table.y)), strict=True
        ):
            trial = self._fit(cells, u)
            eout, *resampled = self._score(trial, batch)
            _, rss, omega, d_eff = trial.paths
            sums[:, batch - batches.start] += [eout, rss / cells.n, omega, d_eff, *resampled]
        return dict(zip(names, sums, strict=True))

    def _test_rows(self, n: int) -> int:
        return len(self.test.y) if self.test else len(self.table.y) - n

    def _fit(self, cells: Cells, u: Floats) -> _Trial:
        """Train on the rows with the n least `u`, so that a larger n only adds rows."""
        training = np.zeros(len(u), bool)
        training[np.argpartition(u, cells.n - 1)[: cells.n]] = True
        train, terms = np.flatnonzero(training), self.terms[cells.degree]
        test = np.arange(len(self.test.y)) if self.test else np.flatnonzero(~training)
        condense = not isinstance(cells.regularizer, Custom)  # A user's may look at single rows.
        features, z, y = learn(self.table, train, terms, self.standardize, condense)
        paths = cells.solve(np.ascontiguousarray(z.T)[None], np.array([[y]]), terms.orders)
        return _Trial(train, test, features, Paths(*(part[0, 0] for part in paths)))

    def _score(self, trial: _Trial, batch: int) -> Floats:
        """The mean squared test error at each λ; with a test table, also on a resample of it."""
        table, w = self.test or self.table, trial.features.unscale(trial.paths.weights)
        w = np.column_stack([w, np.full(len(w), -1.0)])
        errors = np.zeros((1 + len(self.extra_variables), len(w)))
        for rows in chunks(trial.test, max(w.shape)):
            residual = w @ trial.features.unscaled(table.x, rows, table.y).T
            errors[0] += np.vecdot(residual, residual)
            if self.test:
                errors[1] += residual**2 @ self._resamples[batch, rows]
        return errors / len(trial.test)

    @cached_property
    def _resamples(self) -> Ints:
        """How often each batch's bootstrap resample holds each row of the test table."""
        rows = self._test_rows(0)
        u = Trials.dealt(self.spec.seed, range(BATCHES)).uniforms(Stream.BOOTSTRAP, rows)
        return np.array(
            [np.bincount((row * rows).astype(int), minlength=rows) for row in u], np.int8
        )

    def _single(self, cells: Cells, number: int) -> _Trial:
        trials = Trials.dealt(self.spec.seed, range(number, number + 1))
        return self._fit(cells, trials.uniforms(Stream.SPLIT, len(self.table.y))[0])

    def replay(self, cells: Cells, trials: range) -> xr.Dataset:
        names = self.terms[cells.degree].names(self.table.columns)
        check_replay_size(len(trials) * (len(self.table.y) + len(names) * len(cells.lam)))
        fitted = (self._single(cells, number) for number in trials)
        results = [(trial.train, self._score(trial, 0)[0], *trial.paths) for trial in fitted]
        train, eout, weights, rss, omega, d_eff = map(np.array, zip(*results, strict=True))
        along = ("trial", "lam")
        return xr.Dataset(
            {
                "x": (("row", "column"), self.table.x),
                "y": ("row", self.table.y),
                "train": (("trial", "point"), train),
                "weights": ((*along, "feature"), weights),
                "ein": (along, rss / cells.n),
                "eout": (along, eout),
                "omega": (along, omega),
                "d_eff": (along, d_eff),
            },
            {"trial": trials, "lam": cells.lam, "feature": names, "column": self.table.columns},
        )

    def picture(self, cells: Cells, trial: int) -> Picture:
        train, test, features, paths = self._single(cells, trial)
        table, scored = self.table, self.test or self.table
        train, test = (rows[:: -(-len(rows) // _MOST_DRAWN)] for rows in (train, test))
        is_curve = len(table.columns) == 1
        if is_curve:
            labels = table.columns[0], table.response
            points = np.array([table.x[train, 0], table.y[train]])
            held_out = np.array([scored.x[test, 0], scored.y[test]])
            along = np.linspace(table.x.min(), table.x.max(), 200)
            fits = features.predict(along[:, None], paths.weights)
        else:
            labels = table.response, f"predicted {table.response}"
            points = held_out = np.empty((2, 0))
            test = test[:: -(-len(test) // 300)]
            along, fits = scored.y[test], features.predict(scored.x[test], paths.weights)
        return Picture(
            labels=labels,
            points=points,
            held_out=held_out,
            along=along,
            target=np.empty((2, 0)) if is_curve else np.tile([along.min(), along.max()], (2, 1)),
            fits=fits,
            is_curve=is_curve,
            features=features.terms.names(table.columns),
            weights=paths.weights,
            ein=paths.rss / cells.n,
            omega=paths.omega,
        )
