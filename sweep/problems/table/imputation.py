"""The mean of the training rows takes the place of a missing value or an unseen level."""

from dataclasses import dataclass

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.tables import Table


@dataclass(frozen=True)
class Imputation:
    means: Floats  # of each encoded column

    unseen: tuple[tuple[int, slice], ...] = ()
    """The column of each level that no training row has, and the columns of its category."""

    @classmethod
    def learnt(cls, table: Table, rows: Ints) -> "Imputation | None":
        """From some rows of a table, or None if no row could need one."""
        schema = table.schema
        if not (schema.impute or schema.has_categories):
            return None
        x = table.x[rows]
        is_known = ~np.isnan(x)
        means = x.sum(axis=0, where=is_known) / np.maximum(is_known.sum(axis=0), 1)
        unseen = (
            (place.start + level, place)
            for place in schema.category_places
            for level in np.flatnonzero(means[place] == 0).tolist()
        )
        return cls(means, tuple(unseen))

    def filled(self, x: Floats) -> Floats:
        """Fill these rows, in place."""
        for column, category in self.unseen:
            x[x[:, column] == 1, category] = np.nan
        np.copyto(x, self.means, where=np.isnan(x))
        return x
