"""The spec that a cube records among its attributes, which a selection may have dropped."""

import json
from functools import lru_cache
from pathlib import Path

import xarray as xr

from sweep.errors import InputError
from sweep.spec import Spec, from_record, locations


def spec_of(ds: xr.Dataset) -> Spec:
    """The spec that a cube records. It has read no file, and holds none of a user's objects."""
    if "spec" not in ds.attrs:
        raise InputError("this needs the cube's attributes, which the selection has dropped")
    record, file_keys = json.loads(ds.attrs["spec"]), json.loads(ds.attrs.get("file_keys", "[]"))
    cube = Path(ds.encoding["source"]) if "source" in ds.encoding else None
    return from_record(locations.as_found(record, file_keys, cube))


def declared(ds: xr.Dataset) -> Spec | None:
    """The same, or None, for what it declares. It is read once, and does not seek its files."""
    return _read(ds.attrs["spec"]) if "spec" in ds.attrs else None


@lru_cache(maxsize=16)
def _read(record: str) -> Spec:
    return from_record(json.loads(record))
