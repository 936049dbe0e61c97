"""The mean of the training rows takes the place of a missing value or an unseen level."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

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
        x, weight = table.x[rows], table.weights[rows]
        if table.is_sparse:
            gaps = x.copy()
            gaps.data, x.data = np.isnan(x.data) * 1.0, np.nan_to_num(x.data)
            sums, known = weight @ x, weight.sum() - weight @ gaps
        else:
            is_known = ~np.isnan(x)
            if table.weight is not None:
                x *= weight[:, None]
            sums, known = x.sum(axis=0, where=is_known), np.einsum("i,ij->j", weight, is_known)
        means = sums / np.where(known > 0, known, 1)
        unseen = (
            (place.start + level, place)
            for place in schema.category_places
            for level in np.flatnonzero(means[place] == 0).tolist()
        )
        return cls(means, tuple(unseen))

    def filled(self, x: Any) -> Any:
        """These rows without gaps. They may be changed in place."""
        if not isinstance(x, np.ndarray):
            return self._filled_sparse(x)
        for column, category in self.unseen:
            x[x[:, column] == 1, category] = np.nan
        np.copyto(x, self.means, where=np.isnan(x))
        return x

    def _filled_sparse(self, x: Any) -> Any:
        np.copyto(x.data, self.means[x.indices], where=np.isnan(x.data))
        for columns, means in self._unseen_by_category:
            is_unseen = np.isin(x.indices, columns)
            if is_unseen.any():
                ones = x.copy()
                ones.data, x.data = x.data * is_unseen, x.data * ~is_unseen
                x = x + type(x)(ones.sum(axis=1)[:, None]) @ type(x)(means[None])
        return x

    @cached_property
    def _unseen_by_category(self) -> list[tuple[list[int], Floats]]:
        """The columns of a category's unseen levels, and the means with 0 outside the category."""
        found: dict[int, tuple[list[int], Floats]] = {}
        for column, category in self.unseen:
            if category.start not in found:
                found[category.start] = [], np.zeros(len(self.means))
                found[category.start][1][category] = self.means[category]
            found[category.start][0].append(column)
        return list(found.values())
