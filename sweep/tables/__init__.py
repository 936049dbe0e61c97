"""Users' tables, as they really save them: from cells, through a schema, to numbers."""

from .dependence import copies, follow_each_other, is_sorted
from .frames import is_frame
from .later import NewRows, read_new, read_test
from .options import Dialect, Doubt, Options
from .reading import read
from .schema import Field, Kind, Schema, Use
from .sources import Source
from .table import Table, Times, counted

__all__ = [
    "Dialect",
    "Doubt",
    "Field",
    "Kind",
    "NewRows",
    "Options",
    "Schema",
    "Source",
    "Table",
    "Times",
    "Use",
    "copies",
    "counted",
    "follow_each_other",
    "is_frame",
    "is_sorted",
    "read",
    "read_new",
    "read_test",
]
