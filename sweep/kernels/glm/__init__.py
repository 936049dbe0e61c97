"""Paths of generalized linear models, on dense or sparse designs.

An *entry* is one weight: that of a column, for one output. `path` goes from λ to λ, and `descent`
minimizes at each, over the entries of an `active` set that `admission` lets grow. Its steps are
Newton's, with a `hessian` that is some steps old, and that `secants` bring up to date. Only
`families` knows the losses, and only `design` knows how the columns are stored.
"""

from .dimension import effective_dimension
from .path import follow
from .penalty import Penalty, Taper

__all__ = ["Penalty", "Taper", "effective_dimension", "follow"]
