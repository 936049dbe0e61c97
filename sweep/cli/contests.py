"""The table of `best`: each contest's best setting, and the others that may be the best."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis import wording
from sweep.analysis.selection import show
from sweep.analysis.trials import spec_of
from sweep.arrays import Bools, Ints

from .output import Rows, aligned, varying_and_fixed

_CONTENDERS_SHOWN = 6


class ContestTable:
    """Lays out answers of `best` for one cube."""

    def __init__(self, ds: xr.Dataset) -> None:
        self._lam, self._idle = ds.lam.values, _idle_parameters(ds)

    @property
    def note(self) -> str:
        return f"{wording.optima_note(self._lam)} The contenders hold the best with 95% confidence."

    def whole(self, best: xr.Dataset, shown: Ints) -> str:
        """The table of some contests, with what is fixed above it and the note below."""
        varying, fixed = varying_and_fixed(best)
        table = aligned(self.rows(best, varying, shown))
        return "\n\n".join(filter(None, [fixed, table, self.note]))

    def rows(self, best: xr.Dataset, varying: list[str], shown: Ints | None = None) -> Rows:
        """The header, and a row for each contest."""
        kept = [str(axis) for axis in best.eout.dims]
        over = {str(a): best[a].values for a in best.contender.dims if a not in kept}
        contests = wording.optima_frame(best[[name for name in best if name != "contender"]])
        contenders = best.contender.transpose(*kept, *over).values
        contenders = contenders.reshape(len(contests), *contenders.shape[len(kept) :])
        if shown is not None:
            contests, contenders = contests.iloc[shown], contenders[shown]
        chosen = [str(name).removeprefix("best_") for name in best if str(name).startswith("best_")]
        headings = [*(f"best {axis}" for axis in chosen), *["optimal λ"] * (len(self._lam) > 1)]
        rows = [(*varying, *headings, "Eout", "verdict")]
        for row, contender in zip(contests.to_dict("records"), contenders, strict=True):
            eout, doubts = wording.describe_eout(row)
            cells, verdict = ["-"] * len(headings), ""
            if not math.isnan(row["eout"]):
                leader = self._labels(row, {axis: row[f"best_{axis}"] for axis in chosen})
                cells = [*(leader.get(axis, "-") for axis in chosen), f"{row['lam_opt']:.4g}"]
                verdict = self._verdict(row, contender, over)
            verdict = "; ".join(filter(None, [verdict, doubts]))
            labels = (show(row[axis]) for axis in varying)
            rows.append((*labels, *cells[: len(headings)], eout, verdict))
        return rows

    def _labels(self, row: Mapping[Any, Any], setting: dict[str, Any]) -> dict[str, str]:
        """A setting's labels, without those of parameters that its regularizer lacks."""
        idle = self._idle.get(setting.get("regularizer") or row["regularizer"], ())
        return {axis: show(label) for axis, label in setting.items() if axis not in idle}

    def _verdict(self, row: Mapping[Any, Any], contender: Bools, over: dict[str, Any]) -> str:
        settings = (
            {axis: over[axis][i] for axis, i in zip(over, place, strict=True)}
            for place in np.argwhere(contender)
        )
        names = list(dict.fromkeys("/".join(self._labels(row, s).values()) for s in settings))
        if len(names) < 2:
            return "decided" if row["reliable"] and not row["at_edge"] else "undecided"
        more = ", ..." * (len(names) > _CONTENDERS_SHOWN)
        return f"{len(names):,} contenders: {', '.join(names[:_CONTENDERS_SHOWN])}{more}"


def _idle_parameters(ds: xr.Dataset) -> dict[str, set[str]]:
    """For each regularizer, the axes that change nothing. With no spec, none is known."""
    if "spec" not in ds.attrs:
        return {}
    spec = spec_of(ds)
    parameters = spec.tuning.keys() - {"lam"}
    return {name: parameters - {*r.swept(spec.tuning)} for name, r in spec.regularizers.items()}
