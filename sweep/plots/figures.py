"""The figures of a cube, for Python and for the shell."""

from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from sweep.analysis.selection import select
from sweep.errors import InputError
from sweep.files import check_output, write_output

from .choices import one_of, varying
from .curves import curves
from .fits import fits
from .surface import surface

_OPTIONS = {
    "curves": {"variable", "x", "hue"},
    "surface": {"variable", "x", "y"},
    "fits": {"trial"},
}


class Plots:
    """`ds.sweep.plot`. Other keywords choose values, such as `sigma2=0.25` or `qf=[15, 30]`.

    Axes that are not drawn are held at one value, which the figure states.
    """

    def __init__(self, ds: xr.Dataset) -> None:
        self._ds = ds

    def curves(
        self,
        variable: str = "eout",
        *,
        x: str | None = None,
        hue: str | None = None,
        ax: Any = None,
        **choices: Any,
    ) -> Any:
        """Draw eout, ein, eaug, d_eff or omega against λ (or `x`), a line for each value of `hue`.

        Where σ² and Qf both vary, this is the lecture's two panels. Returns the Axes, or both.
        """
        return curves(self._ds, variable, x=x, hue=hue, ax=ax, **choices)

    def surface(
        self,
        variable: str | None = None,
        *,
        x: str | None = None,
        y: str | None = None,
        ax: Axes | None = None,
        **choices: Any,
    ) -> Axes:
        """Draw a heat map of eout, lam_opt, overfit or winner over the axes `x` and `y`.

        `overfit` sets the largest degree against the smallest, and `winner` the first two
        regularizers against each other. Returns the Axes.
        """
        return surface(self._ds, variable, x=x, y=y, ax=ax, **choices)

    def fits(self, lam: Any = None, *, trial: int = 0, ax: Any = None, **choices: Any) -> Any:
        """Draw one trial's data, target and fit at each λ, and its weights along the path.

        `lam` need not be on the grid. `ax` is an Axes for each λ, and optionally one more for
        the weights. Returns those.
        """
        return fits(self._ds, lam, trial=trial, ax=ax, **choices)


def save(
    ds: xr.Dataset, path: Path, kind: str | None, options: dict[str, Any], choices: dict[str, Any]
) -> None:
    """Draw a figure into a file, with no window."""
    check_output(path, ".png", ".svg", ".pdf")
    selected = select(
        ds, {axis: values for axis, values in choices.items() if (kind, axis) != ("fits", "lam")}
    )
    flat = selected.sizes["lam"] == 1 and len(varying(selected)) > 1 and "hue" not in options
    kind = one_of("kind", kind or ("surface" if flat else "curves"), _OPTIONS)
    if extra := options.keys() - _OPTIONS[kind]:
        raise InputError(f"--{extra.pop()} does not apply to --kind {kind}")
    plt.switch_backend("agg")
    figure = np.ravel(getattr(Plots(ds), kind)(**options, **choices))[0].figure
    figure.savefig(data := BytesIO(), format=path.suffix[1:].lower(), dpi=160)
    plt.close(figure)
    write_output(path, data.getvalue())
