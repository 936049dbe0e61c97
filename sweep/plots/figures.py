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
        """Draw a variable against λ or another axis, with the optimum marked.

        Parameters
        ----------
        variable : str
            "eout", "ein", "eaug", "d_eff", "omega", or one of the cube's metrics.
        x, hue : str, optional
            The horizontal axis, by default λ, and the axis that has a line for each label. With
            neither, a problem's own figure is drawn, such as the lecture's two panels.
        ax : matplotlib.axes.Axes, optional
            Where to draw.
        **choices
            Labels to keep on some axes.

        Returns
        -------
        matplotlib.axes.Axes
            Or an array of them, for several panels.

        Examples
        --------
        >>> ax = ds.sweep.plot.curves("d_eff", hue="regularizer", qf=15, sigma2=0.25)
        >>> ax.get_xscale()
        'log'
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
        """Draw a heat map over two axes.

        Parameters
        ----------
        variable : str, optional
            "eout", "lam_opt", one of the cube's metrics, "overfit" (the largest model against the
            smallest) or "winner" (the first two regularizers against each other).
        x, y : str, optional
            The two axes. By default, the longest.
        ax : matplotlib.axes.Axes, optional
            Where to draw.
        **choices
            Labels to keep on some axes.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> ds.sweep.plot.surface("lam_opt", x="qf", y="sigma2").get_xlabel()
        'Target order $Q_f$'
        """
        return surface(self._ds, variable, x=x, y=y, ax=ax, **choices)

    def fits(self, lam: Any = None, *, trial: int = 0, ax: Any = None, **choices: Any) -> Any:
        """Draw one trial's data, target and fit at each λ, and its weights along the path.

        Parameters
        ----------
        lam : float or list of float, optional
            It need not be on the grid. By default, from no penalty to too much.
        trial : int
            Which trial to show.
        ax : array of matplotlib.axes.Axes, optional
            One for each λ, and optionally one more for the weights.
        **choices
            Labels to keep on some axes. Give a problem or regularizer of your own as the object,
            under `problem` or `regularizer`.

        Returns
        -------
        array of matplotlib.axes.Axes

        Examples
        --------
        >>> len(ds.sweep.plot.fits([0.01, 1], regularizer="lasso"))
        3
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
        raise InputError(f"`{extra.pop()}` does not apply to `kind` {kind}")
    plt.switch_backend("agg")
    figure = np.ravel(getattr(Plots(ds), kind)(**options, **choices))[0].figure
    figure.savefig(data := BytesIO(), format=path.suffix[1:].lower(), dpi=160)
    plt.close(figure)
    write_output(path, data.getvalue())
