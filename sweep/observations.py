"""What a method is fitted to."""

from typing import Any, NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats, Ints
from sweep.errors import InputError

MOST_DENSE_NUMBERS = 10**8
"""A sparse design is made dense, for a method that needs that, up to this size (800 MB)."""


class Observations(NamedTuple):
    """The training sets of many trials.

    A *design* is the transpose of a trial's Z. Sparse designs are a list of SciPy's `csr_array`.
    """

    design: Any  # (trial, column, point)
    y: Floats  # (trial, response, point); classes count from 0
    weight: Floats | None = None  # (trial, point): how many times each point's loss counts
    offset: Floats | None = None  # (trial, point): a known part of each prediction
    outputs: int = 1  # numbers in one prediction, which has one for each of several classes
    wants_d_eff: Bools | None = None  # (trial): where it is worth a cost of its own; by default all
    seed: Ints | None = None  # (trial): for a method that makes random choices
    wants_loss: bool = True  # whether the fits' loss on these points is worth a cost of its own
    inputs: tuple[int, ...] = ()  # (column): which of a table's inputs each was made from
    condensed_from: Floats | None = None  # (trial): N, if these points stand for other ones

    @classmethod
    def of(
        cls,
        z: Any,
        y: Floats,
        weight: Floats | None = None,
        offset: Floats | None = None,
        outputs: int = 1,
    ) -> "Observations":
        """One training set, with Z as (point, column), dense or sparse."""
        if isinstance(z, np.ndarray):
            design: Any = np.ascontiguousarray(z.T)[None]
        else:
            from scipy.sparse import csr_array

            design = [csr_array(z.T, dtype=float)]
        weight, offset = (None if each is None else each[None] for each in (weight, offset))
        return cls(design, np.array([[y]], float), weight, offset, outputs)

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.design, list)

    @property
    def columns(self) -> int:
        return int(self.design[0].shape[0])

    @property
    def points(self) -> int:
        return self.y.shape[2]

    @property
    def weights(self) -> Floats:
        """`weight`, or else ones."""
        return np.ones((len(self.y), self.points)) if self.weight is None else self.weight

    @property
    def total_weight(self) -> Floats:
        """N of each trial, where a point counts as often as its weight says."""
        return self.weights.sum(axis=1) if self.condensed_from is None else self.condensed_from

    def one(self, trial: int, response: int) -> "Observations":
        """One of the training sets."""

        def of_trial(values: Any) -> Any:
            return None if values is None else values[trial : trial + 1]

        y = of_trial(self.y)[:, response : response + 1]
        by_trial = "design", "weight", "offset", "wants_d_eff", "seed", "condensed_from"
        return self._replace(y=y, **{name: of_trial(getattr(self, name)) for name in by_trial})

    def without_d_eff(self) -> "Observations":
        """The same, for fits whose d_eff nobody will read."""
        return self._replace(wants_d_eff=np.zeros(len(self.y), bool))

    def on_columns(self, chosen: Bools | Ints) -> "Observations":
        """The same points, with only some columns."""
        places = np.arange(self.columns)[chosen]
        design = (
            [each[places] for each in self.design] if self.is_sparse else self.design[:, places]
        )
        return self._replace(design=design, inputs=())

    def scaled(self, scale: Any) -> "Observations":
        """The same points, with each column multiplied by a number (trial, column) or (column)."""
        scale = np.broadcast_to(scale, (len(self.y), self.columns))[..., None]
        if not self.is_sparse:
            return self._replace(design=self.design * scale)
        pairs = zip(self.design, scale, strict=True)
        return self._replace(design=[each.multiply(by).tocsr() for each, by in pairs])

    def with_offset(self, trial: int, prediction: Floats) -> Floats:
        """Predictions (fit, point) of a trial, with their known part. Several outputs have none."""
        return prediction if self.offset is None else prediction + self.offset[trial]

    def dense(self) -> Floats:
        """The designs as one array."""
        if not self.is_sparse:
            return self.design
        if self.columns * self.points > MOST_DENSE_NUMBERS:
            raise InputError(
                f"this needs the sparse {self.points:,} × {self.columns:,} matrix as a dense one, "
                f"and the limit is {MOST_DENSE_NUMBERS:,} numbers; ridge, the lasso and the "
                "elastic net keep it sparse at any λ above 0"
            )
        return np.array([each.toarray() for each in self.design])

    def least_squares(self) -> tuple[Floats, Floats]:
        """Dense designs and y whose plain squared error is that with the weights and offsets."""
        design, y = self.dense(), self.y
        if self.offset is not None:
            y = y - self.offset[:, None]
        if self.weight is None:
            return design, y
        root = np.sqrt(self.weight)[:, None]
        return design * root, y * root
