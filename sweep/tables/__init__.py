"""Users' tables, as they really save them: from cells, through a schema, to numbers."""

from .dependence import copies, follow_each_other, is_sorted
from .frames import is_frame
from .later import NewRows, read_new, read_test
from .options import Dialect, Doubt, Options
from .reading import copied, of_arrays, read
from .response import stated_loss
from .schema import Field, Kind, Label, Schema, Use
from .sources import Source
from .table import Table, Times, counted, dense

__all__ = [
    "Dialect",
    "Doubt",
    "Field",
    "Kind",
    "Label",
    "NewRows",
    "Options",
    "Schema",
    "Source",
    "Table",
    "Times",
    "Use",
    "copied",
    "copies",
    "counted",
    "dense",
    "follow_each_other",
    "is_frame",
    "is_sorted",
    "of_arrays",
    "read",
    "read_new",
    "read_test",
    "stated_loss",
]
