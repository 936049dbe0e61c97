"""What a user has asked of a figure. Whatever is None gets a default that suits the cube."""

from typing import Any, NamedTuple, Self

import numpy as np

from sweep.errors import InputError

from .choices import one_of


class Options(NamedTuple):
    """Those of `Plots.curves` and `Plots.surface`, which describe them."""

    variable: Any = None
    x: str | None = None
    y: str | None = None
    hue: str | None = None
    col: str | None = None
    xscale: str | None = None
    yscale: str | None = None
    cscale: str | None = None
    vmin: float | None = None
    vmax: float | None = None
    ax: Any = None
    has_chosen_lam: bool = False

    @property
    def drawn(self) -> list[str]:
        """The axes that are named."""
        return [axis for axis in (self.x, self.y, self.hue, self.col) if axis]

    def checked(self, limited: str) -> Self:
        """`limited` names the scale that `vmin` and `vmax` are on."""
        for name in "xscale", "yscale", "cscale":
            if scale := getattr(self, name):
                one_of(name, scale, ["linear", "log"])
        limits = [limit for limit in (self.vmin, self.vmax) if limit is not None]
        if not np.isfinite(limits).all() or (np.diff(limits) <= 0).any():
            raise InputError("`vmin` must be below `vmax`, and both finite")
        if getattr(self, limited) == "log" and min(limits, default=1) <= 0:
            raise InputError(f"with a log `{limited}`, `vmin` and `vmax` must be above 0")
        return self

    def limits(self, low: float, high: float) -> tuple[float, float]:
        """These limits, but for those that the user gave."""
        bottom = low if self.vmin is None else self.vmin
        top = high if self.vmax is None else self.vmax
        if bottom >= top:
            raise InputError(f"the values run from {low:.3g} to {high:.3g}; give `vmin` and `vmax`")
        return bottom, top
