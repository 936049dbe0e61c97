"""Cubes of format version 1, presented in the current shape. They are read, and never written.

Their chunks and records are as they are now. What differs is the manifest, which was only in the
root's attributes; the coordinates, which had only long names; and a table's own error.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from sweep import problems
from sweep.errors import InputError
from sweep.schema import LAM, REGULARIZER
from sweep.trials import BATCHES

from .checksums import verified
from .keys import LEDGER, NODE
from .layout import Coordinate, Layout, Variable
from .manifest import Manifest, digest
from .storage import Storage
from .zarr_access import open_array

_FILE_KEYS = ["data.path", "data.test"]
_DTYPES = {"reliable": "bool", "trials": "int64"}


@dataclass(frozen=True)
class Manifest1(Manifest):
    stated: dict[str, Any] | None = None  # the root's attributes
    recorded_identity: str = ""

    format_version = 1

    @cached_property
    def identity(self) -> str:
        if not self.stated:
            return self.recorded_identity
        return digest([self.settings, json.loads(self.stated["tiling"])])

    def attributes(self) -> dict[str, Any]:
        return self.stated or {"format_version": 1, "method_version": self.method_version}

    @classmethod
    def from_attributes(cls, stated: Mapping[str, Any]) -> "Manifest1":
        keys = "format_version", "method_version", "spec", "versions", "tiling", "checksums"
        if digest({key: stated[key] for key in keys}) != stated["digest"]:
            raise ValueError("the digest differs")
        spec, tiling = json.loads(stated["spec"]), json.loads(stated["tiling"])
        labels = spec["grid"] | {"batch": list(range(BATCHES)), "holdout": tiling["holdout"]}
        layout = _layout(list(spec["grid"]), labels, tiling)
        versions = json.loads(stated["versions"])
        return cls(
            spec, layout, _FILE_KEYS, stated["method_version"], versions, stated=dict(stated)
        )

    @classmethod
    def recovered(cls, storage: Storage) -> "Manifest1":
        """What the arrays and records say, once xarray has replaced the only copy of the spec."""
        root = json.loads(storage.read(NODE))
        places = [name for name in storage.listing(LEDGER).files if name[0].isdigit()]
        files = [verified(storage.read(f"{LEDGER}/{place}")) for place in places]
        records = [json.loads(bytes(file or b"")) for file in files]
        (identity,) = {record["identity"] for record in records}
        if "digest" in root["attributes"]:
            raise ValueError("the spec is there, but damaged")
        arrays = root["consolidated_metadata"]["metadata"]
        dims, names = arrays["eout"]["dimension_names"], records[0]["checksums"]
        coordinates = [name for name in (*dims, "batch", "holdout") if name in arrays]
        labels = {name: open_array(storage, name)[:].tolist() for name in coordinates}
        long_names = {
            name: arrays[name]["attributes"].get("long_name", name)
            for name in (*coordinates, *names)
        }
        tiling = {
            "tile_shape": arrays["trials"]["chunk_grid"]["configuration"]["chunk_shape"],
            "variables": {name: long_names[name] for name in names},
            "long_names": long_names,
        }
        spec = {"trials": max(record["trials"] for record in records)}
        return cls(
            spec, _layout(dims, labels, tiling), _FILE_KEYS, 1, {}, recorded_identity=identity
        )


def _layout(dims: list[str], labels: dict[str, Any], tiling: dict[str, Any]) -> Layout:
    dim_of = {"holdout": dims[2]}  # It is along the number of training points.
    coordinates = {
        name: Coordinate(dim_of.get(name, name), values, {"long_name": tiling["long_names"][name]})
        for name, values in labels.items()
        if values
    }

    def variable(name: str, long_name: str) -> Variable:
        inner = () if name == "trials" else ("lam", "batch") if "_batch" in name else ("lam",)
        return Variable(inner, {"long_name": long_name}, _DTYPES.get(name, "float64"))

    variables = {name: variable(name, title) for name, title in tiling["variables"].items()}
    return Layout(coordinates, variables, dict(zip(dims, tiling["tile_shape"], strict=False)))


def in_current_shape(ds: xr.Dataset) -> xr.Dataset:
    """A selection of a cube of any format, with the declarations that queries work from."""
    if ds.attrs.get("format_version") != 1 or "eout_batch" not in ds:
        return ds
    if "ancillary_variables" in ds.eout_batch.attrs:
        return ds
    ds = ds.copy()
    for axis in REGULARIZER, LAM, *problems.built_in()["polynomial"].axes:
        if axis.name in ds.coords:
            ds[axis.name].attrs = axis.attributes() | ds[axis.name].attrs
    is_table = "holdout" in ds.coords or "data" in json.loads(ds.attrs.get("spec", "{}"))
    if not is_table:
        ds["eout_batch"].attrs["ancillary_variables"] = "reliable ein omega"
        return ds
    ds["eout_batch"].attrs["ancillary_variables"] = "reliable ein omega eout_scoring_noise"
    return ds.assign(eout_scoring_noise=_table_noise(ds))


def _table_noise(ds: xr.Dataset) -> xr.DataArray:
    """The table's own error as components, by the corrected resampled variance.

    That is too wide where most rows are held out, but it is all that these cubes can tell.
    """
    needs = ["holdout", "trials"]
    if json.loads(ds.attrs.get("spec", "{}")).get("data", {}).get("test"):
        needs.append("eout_bootstrap_batch")
    if missing := [name for name in needs if name not in ds.variables]:
        raise InputError(f"this selection has dropped {missing[0]}; open the cube with sweep.open")
    batches = ds.eout_batch
    noise = (batches - batches.mean("batch", skipna=False)) * np.sqrt(ds.trials * ds.holdout)
    if "eout_bootstrap_batch" in ds:
        noise = noise + np.sqrt(BATCHES) * (ds.eout_bootstrap_batch - batches)
    noise = noise.drop_vars("batch").rename(batch="component") / np.sqrt(BATCHES * (BATCHES - 1))
    return noise.drop_attrs(deep=False).assign_attrs(
        long_name="components of the table's own error"
    )
