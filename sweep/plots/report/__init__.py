"""The λ explorer: one HTML file that works offline and makes no request."""

import os
from importlib.resources import files

import jinja2
import vl_convert
import xarray as xr

from sweep.analysis.records import spec_of
from sweep.files import check_output, local_path, write_output
from sweep.spec import Spec

from .charts import specs
from .content import gather
from .pictures import AtBudget
from .scenes import Chosen, Facts

__all__ = ["AtBudget", "Chosen", "Facts", "write"]


def write(
    ds: xr.Dataset,
    path: str | os.PathLike[str],
    spec: Spec | None = None,
    chosen: Chosen | None = None,
) -> None:
    """Write the page of a cube. That of a table's search opens at the `chosen` model."""
    path = local_path(path)
    check_output(path, ".html", ".htm")
    content = gather(ds, spec or spec_of(ds).prepared(), chosen)
    assets = {
        name: (files(__package__) / f"page.{name}").read_text("utf-8")
        for name in ("html", "css", "js")
    }
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = environment.from_string(assets.pop("html")).render(
        **content._asdict(),
        **assets,
        charts=specs(content),
        vega=vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;"),
    )
    write_output(path, page.encode())
