"""Reading `grid.scenario`: a list of tables, each with a name and what it sets."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, get_args

from sweep.errors import InputError
from sweep.problems import Problem, Scenarios
from sweep.schema import SCENARIO, Axis, Section, listed
from sweep.schema.section import check_keys, within
from sweep.schema.values import LONGEST_AXIS

Tables = dict[str, Any]

_SETTABLE_TABLES = "target", "design", "model"  # All scenarios share the files of `[data]`.


class Kind(NamedTuple):
    """A built-in problem or a user's, before it is given its part of a spec."""

    name: str
    settings: type[Section]
    axes: tuple[Axis, ...]
    build: Callable[[Tables, Tables], Problem]  # from its tables and the grid


def read(kind: Kind, tables: Tables, grid: Tables) -> Scenarios:
    """One problem of this kind for each entry."""
    entries, axis_names = _entries(grid[SCENARIO.name]), [axis.name for axis in kind.axes]
    table_of, problems = _settable_keys(kind.settings), {}
    for name, entry in entries.items():
        own_tables, own_grid = dict(tables), dict(grid)
        with within(f"scenario {name!r}"):
            check_keys(entry, dict.fromkeys([*axis_names, *table_of]))
            for key, value in entry.items():
                if key in axis_names and grid.get(key) is not None:
                    raise InputError(f"give {key} in [grid] or in the scenarios, not in both")
                if key in axis_names:
                    own_grid[key] = value
                else:
                    common = own_tables.get(table_of[key], {})
                    own_tables[table_of[key]] = _with_key(common, key, value)
            problems[name] = problem = kind.build(own_tables, own_grid)
            if several := [key for key in entry if len(problem.grid.get(key, ())) > 1]:
                raise InputError(f"{several[0]} must be one value; list another scenario for more")
    common = kind.settings.read(tables).record()
    return Scenarios(
        problems,
        set_by_any={key for entry in entries.values() for key in entry},
        tables={table: common.get(table) for table in table_of.values()},
    )


def _with_key(table: Any, key: str, value: Any) -> Any:
    """What is no table is left for the problem to refuse."""
    return table | {key: value} if isinstance(table, dict) else table


def _entries(written: Any) -> dict[str, Tables]:
    """What each scenario sets, by its name."""
    entries: dict[str, Tables] = {}
    for entry in listed(written):
        name = entry.get("name") if isinstance(entry, Mapping) else None
        if not isinstance(name, str) or not name.strip():
            raise InputError(
                "grid.scenario: each entry is a table whose name is text, "
                f'such as {{ name = "small", n = 20 }}, not {entry!r:.80}'
            )
        if name in entries:
            raise InputError(f"grid.scenario: two entries are named {name!r}")
        entries[name] = {k: v for k, v in entry.items() if k != "name" and v is not None}
    if not 0 < len(entries) <= LONGEST_AXIS:
        raise InputError(f"grid.scenario takes 1 to {LONGEST_AXIS:,} entries, not {len(entries):,}")
    return entries


def _settable_keys(settings: type[Section]) -> dict[str, str]:
    """The table of each key that a scenario may set."""
    found: dict[str, str] = {}
    for table, field in settings.model_fields.items():
        if table in _SETTABLE_TABLES:
            section: Any = (*get_args(field.annotation), field.annotation)[0]  # It may be optional.
            found |= dict.fromkeys(section.model_fields, table)
    return found


def as_written(record: Tables) -> Tables:
    """A spec's record, with each scenario's definition back in the grid."""
    if "scenarios" not in record:
        return record
    written, defined = dict(record), record["scenarios"]
    del written["scenarios"]
    entries = [{"name": name} | defined[name] for name in record["grid"][SCENARIO.name]]
    return written | {"grid": record["grid"] | {SCENARIO.name: entries}}
