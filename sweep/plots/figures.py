"""The figures of a cube, for Python and for the shell."""

import inspect
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from sweep.analysis.selection import select
from sweep.errors import InputError
from sweep.files import check_output, local_path, write_output

from .choices import one_of, prepared
from .curves import curves
from .defaults import usual_figure, usual_kind
from .fits import fits, path
from .options import Options
from .surface import surface

_KINDS = "curves", "surface", "fits", "path"


class Plots:
    """`ds.sweep.plot`. Other keywords choose values, such as `sigma2=0.25` or `qf=[15, 30]`.

    Axes that are not drawn are held at one value, which the figure states.
    """

    def __init__(self, ds: xr.Dataset) -> None:
        self._ds = ds

    def __call__(self, **choices: Any) -> Any:
        """Draw the figure that answers the cube's question, as ``sweep plot`` does.

        Parameters
        ----------
        **choices
            Labels to keep on some axes.

        Returns
        -------
        matplotlib.axes.Axes
            Or an array of them, for several panels.
        """
        return usual_figure(prepared(self._ds, choices), Options(has_chosen_lam="lam" in choices))

    def curves(
        self,
        variable: str | Sequence[str] = "eout",
        *,
        x: str | None = None,
        hue: str | None = None,
        col: str | None = None,
        xscale: str | None = None,
        yscale: str | None = None,
        vmin: float | None = None,
        vmax: float | None = None,
        ax: Any = None,
        **choices: Any,
    ) -> Any:
        """Draw a variable along an axis. Unless λ is drawn or selected, it is the optimal one.

        Parameters
        ----------
        variable : str or list of str
            Such as "eout", a metric, "lam_opt" or "regret". Errors share a panel.
        x, hue, col : str, optional
            The horizontal axis, and the axes that have a line and a panel for each label. By
            default each method is drawn along λ, or else along its own last tuning axis. With
            none, a problem's own figure is drawn, such as the lecture's two panels.
        xscale, yscale : str, optional
            "linear" or "log".
        vmin, vmax : float, optional
            The vertical range.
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
        options = Options(variable, x, None, hue, col, xscale, yscale, None, vmin, vmax, ax)
        options = options._replace(has_chosen_lam="lam" in choices).checked("yscale")
        return curves(prepared(self._ds, choices), options)

    def surface(
        self,
        variable: str | None = None,
        *,
        x: str | None = None,
        y: str | None = None,
        col: str | None = None,
        xscale: str | None = None,
        yscale: str | None = None,
        cscale: str | None = None,
        vmin: float | None = None,
        vmax: float | None = None,
        ax: Any = None,
        **choices: Any,
    ) -> Any:
        """Draw a heat map over two axes.

        Parameters
        ----------
        variable : str, optional
            Any that `curves` takes, or "winner", the best of all the regularizers. With a rule
            selected or drawn, that is the best as the rule tunes them.
        x, y, col : str, optional
            The two axes, by default the longest, and the axis that has a panel for each label.
        xscale, yscale, cscale : str, optional
            "linear" or "log", for the two axes and for the colours.
        vmin, vmax : float, optional
            Where the colours end.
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
        >>> ds.sweep.plot.surface("lam_opt", x="qf", y="sigma2").get_xlabel()
        'Target order $Q_f$'
        """
        options = Options(variable, x, y, None, col, xscale, yscale, cscale, vmin, vmax, ax)
        return surface(prepared(self._ds, choices), options.checked("cscale"))

    def path(self, *, trial: int = 0, ax: Axes | None = None, **choices: Any) -> Any:
        """Draw one trial's weights against λ, with a table's inputs by name.

        Parameters
        ----------
        trial : int
            Which trial to show.
        ax : matplotlib.axes.Axes, optional
            Where to draw.
        **choices
            As for `fits`.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> ds.sweep.plot.path(regularizer="lasso").get_ylabel()
        'Weight'
        """
        return path(self._ds, trial, ax, choices)

    def fits(self, lam: Any = None, *, trial: int = 0, ax: Any = None, **choices: Any) -> Any:
        """Draw one trial's data, target and fit at each λ, and its weights along the path.

        Parameters
        ----------
        lam : float or list of float, optional
            It need not be on the grid. By default, from no penalty to too much. A method that has
            no λ is shown at up to four labels of its last tuning axis, without weights.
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
        return fits(self._ds, lam, trial, ax, choices)


def save(
    ds: xr.Dataset, file: Path, kind: str | None, options: dict[str, Any], choices: dict[str, Any]
) -> None:
    """Draw a figure into a file, with no window."""
    file = local_path(file)
    check_output(file, ".png", ".svg", ".pdf")
    plt.switch_backend("agg")
    figure = np.ravel(drawn(ds, kind, options, choices))[0].figure
    figure.savefig(data := BytesIO(), format=file.suffix[1:].lower(), dpi=160)
    plt.close(figure)
    write_output(file, data.getvalue())


def drawn(
    ds: xr.Dataset, kind: str | None, options: dict[str, Any], choices: dict[str, Any]
) -> Any:
    """The figure for a command line's options, of the kind that they suit if none is named."""
    # Only λ goes on as a keyword, since an axis may share its name with an option.
    ds = select(ds, {axis: labels for axis, labels in choices.items() if axis != "lam"})
    choices = {axis: labels for axis, labels in choices.items() if axis == "lam"}
    if not (kind or options):
        return Plots(ds)(**choices)
    variables = options.get("variable", [])
    if kind is None:
        if "trial" in options:
            kind = "fits"
        elif options.keys() & {"y", "cscale"} or "winner" in variables:
            kind = "surface"
        elif options.keys() & {"x", "hue"} or len(variables) > 1:
            kind = "curves"
        else:
            kind = usual_kind(prepared(ds, choices))
    draw = getattr(Plots(ds), one_of("kind", kind, _KINDS))
    if extra := options.keys() - inspect.signature(draw).parameters.keys():
        raise InputError(f"`{min(extra)}` does not apply to `kind` {kind}")
    if kind == "surface" and variables:
        if len(variables) > 1:
            raise InputError("a surface shows one `variable`")
        options = options | {"variable": variables[0]}
    return draw(**options, **choices)
