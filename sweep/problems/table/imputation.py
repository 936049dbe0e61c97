"""The mean of the training rows takes the place of a missing value or an unseen level."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints
from sweep.tables import Table


@dataclass(frozen=True)
class Imputation:
    means: Floats  # of each encoded column

    unseen: tuple[tuple[slice, Ints], ...] = ()
    """The columns of a category, and those of its levels that no training row has."""

    @classmethod
    def learnt(cls, table: Table, rows: Ints) -> "Imputation | None":
        """From some rows of a table, or None if no row could need one."""
        schema = table.schema
        if not (schema.impute or schema.has_categories):
            return None
        if table.is_sparse:
            x, weight = table.x[rows], table.weights[rows]
            gaps = x.copy()
            gaps.data, x.data = np.isnan(x.data) * 1.0, np.nan_to_num(x.data)
            sums, known = weight @ x, weight.sum() - weight @ gaps
        else:
            sums, known = np.zeros((2, table.x.shape[1]))
            kernels.columns.known_sums(table.x, rows, table.weights, sums, known)
        means = sums / np.where(known > 0, known, 1)
        absent = ((at, at.start + np.flatnonzero(means[at] == 0)) for at in schema.category_places)
        return cls(means, tuple((category, levels) for category, levels in absent if len(levels)))

    def filled(self, x: Any) -> Any:
        """These rows without gaps. They may be changed in place."""
        if not isinstance(x, np.ndarray):
            return self._filled_sparse(x)
        for category, levels in self.unseen:
            x[(x[:, levels] == 1).any(axis=1), category] = np.nan
        np.copyto(x, self.means, where=np.isnan(x))
        return x

    def _filled_sparse(self, x: Any) -> Any:
        np.copyto(x.data, self.means[x.indices], where=np.isnan(x.data))
        for category, levels in self.unseen:
            if (is_unseen := np.isin(x.indices, levels)).any():
                ones, average = x.copy(), np.zeros((1, len(self.means)))
                ones.data, x.data = x.data * is_unseen, x.data * ~is_unseen
                average[0, category] = self.means[category]
                x = x + type(x)(ones.sum(axis=1)[:, None]) @ type(x)(average)
        return x
