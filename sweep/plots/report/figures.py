"""The page's figures of the whole cube. They are those of `sweep plot`, a panel to an image."""

import base64
import re
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from sweep.analysis.paths import having_lam, path_axes, tuning_axes
from sweep.analysis.tuning import without_rules

from ..choices import metrics, spread, varying
from ..curves import curves
from ..defaults import usual_figure, usual_options
from ..options import Options
from ..panels import APART
from ..surface import surface

_MOST_PANELS = 6  # of one figure


class Image(NamedTuple):
    address: str  # which holds its data
    description: str


def answering(ds: xr.Dataset) -> list[Image]:
    """The cube's usual figure, and who wins where."""
    if not varying(ds) and "rule" not in ds.dims:
        return []
    images = _images(usual_figure(ds, Options(ax=APART)))
    if ds.sizes["regularizer"] > 1 and len(_settings(ds)) > 1:
        images += _images(surface(ds, Options("winner", ax=APART)))
    return images


def further(ds: xr.Dataset) -> list[Image]:
    """The oracle's optimal λ, and the metrics along each method's path."""
    shows_metrics = usual_options(ds).get("variable", "regret") != "regret"
    ds, images = without_rules(ds), []
    if "lam" in path_axes(ds) and _settings(ds):
        images += _images(_optimal_lam(having_lam(ds, "the map")))
    if varying(ds) and not shows_metrics:
        for metric in metrics(ds)[:_MOST_PANELS]:
            images += _images(curves(ds, Options(metric, ax=APART)))
    return images


def _settings(ds: xr.Dataset) -> list[str]:
    return varying(ds, but=["regularizer", *tuning_axes(ds)])


def _optimal_lam(ds: xr.Dataset) -> Any:
    if len(_settings(ds)) == 1:
        return curves(ds, Options("lam_opt", x=_settings(ds)[0], ax=APART))
    some = ds.isel(regularizer=spread(ds.sizes["regularizer"], _MOST_PANELS))
    return surface(some, Options("lam_opt", col="regularizer", ax=APART))


def _images(panels: Any) -> list[Image]:
    return [_image(ax) for ax in np.ravel(panels)]


def _image(ax: Axes) -> Image:
    ax.figure.savefig(png := BytesIO(), format="png", dpi=150)  # type: ignore[union-attr]
    named = [text.get_text() for text in legend.texts] if (legend := ax.get_legend()) else []
    parts = [
        ax.get_title("left"),
        f"{ax.get_ylabel()} against {ax.get_xlabel()}",
        ", ".join(named),
    ]
    without_mathematics = re.sub(r"\\mathrm|[\\${}]|_(?=\\)", "", ". ".join(filter(None, parts)))
    encoded = base64.b64encode(png.getvalue()).decode()
    return Image(f"data:image/png;base64,{encoded}", without_mathematics)
