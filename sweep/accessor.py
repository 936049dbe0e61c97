"""`ds.sweep`: the queries and pictures, as methods of any selection of a cube."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import xarray as xr

from sweep import analysis
from sweep.analysis.objective import Objective, judged_by
from sweep.analysis.tabulating import tabulate
from sweep.analysis.typesetting import Table
from sweep.cube import in_current_shape
from sweep.metrics import UserMetric

if TYPE_CHECKING:
    from sweep.plots import Plots

MetricChoice = str | UserMetric | None


class Accessor:
    def __init__(self, ds: xr.Dataset) -> None:
        self._ds = in_current_shape(ds)

    def optimal_lambda(self, *, metric: MetricChoice = None) -> xr.Dataset:
        """The λ of least expected Eout on each curve, with a 95% interval, and the Eout there.

        Parameters
        ----------
        metric : str, optional
            Seek the best value of this metric of the cube, which is the greatest if more is
            better. The answer then has `NAME` and `NAME_se` in place of `eout` and `eout_se`.

        Returns
        -------
        xarray.Dataset
            Over every dimension but `lam`: `lam_opt`, refined between grid points; its 95%
            interval, `lam_low` to `lam_high`; `eout` there; `eout_se`, one standard error, which
            covers what the grid can hide; `at_edge`, true where the optimum may lie beyond the
            grid; and `reliable`. A cube of one λ has no optimum, so the three λ are NaN, and
            `eout` is that of the cell. So it is for a method that has no λ.

        Raises
        ------
        InputError
            If no method of the selection has a λ. `best` chooses along any other axis.

        Examples
        --------
        >>> found = ds.sel(regularizer="ridge", qf=15, sigma2=0.25).sweep.optimal_lambda()
        >>> round(found.lam_opt.item(), 2), round(found.eout.item(), 2)
        (0.59, 0.44)
        """
        return self._by(metric, analysis.optimal_lambda)

    def compare(
        self,
        a: str,
        b: str,
        *,
        rule: str | Sequence[str] | None = None,
        metric: MetricChoice = None,
    ) -> xr.Dataset:
        """Eout of regularizer `a` minus that of `b`, and the winner.

        Each is at its own optimal λ, unless a rule is chosen. At one λ, the two cells are compared
        as they stand.

        Parameters
        ----------
        a, b : str
            Two of the cube's regularizers.
        rule : str or list of str, optional
            Compare them as this rule tunes them, as for `best`.
        metric : str, optional
            Judge by this metric of the cube in place of Eout, as for `optimal_lambda`.

        Returns
        -------
        xarray.Dataset
            Over every dimension but `regularizer` and `lam`: `difference`, `difference_se`,
            `winner`, `reliable` and `at_edge`. `winner` is "undecided" where the 95% interval
            holds zero, or either optimum is unreliable or at the grid's edge. The attribute
            `tuning` names the rule, or the oracle.

        Examples
        --------
        >>> ds.sel(qf=15, sigma2=0.25).sweep.compare("ridge", "lasso").winner.item()
        'ridge'
        """
        return self._by(metric, lambda ds: analysis.compare(ds, a, b, rule))

    def best(
        self, *dims: str, rule: str | Sequence[str] | None = None, metric: MetricChoice = None
    ) -> xr.Dataset:
        """The best setting over these dimensions and λ together, and those that may be the best.

        Parameters
        ----------
        *dims : str
            The dimensions to choose along. A setting is one label on each, at its own optimal λ.
            At one λ, the cells are compared as they stand. With "rule", each rule's tuning is a
            setting.
        rule : str or list of str, optional
            Judge each setting as this rule tunes it, and not at the oracle's optimal λ. Selecting
            some of the cube's rules does the same. A rule chooses the regularizers' parameters
            along with λ, so the answer has no such dimensions, and `lam_opt` is NaN.
        metric : str, optional
            Judge by this metric of the cube in place of Eout, as for `optimal_lambda`.

        Returns
        -------
        xarray.Dataset
            Over the other dimensions: `best_DIM` for each dimension named, and that setting's
            `lam_opt`, `eout`, `eout_se`, `reliable` and `at_edge`. `contender` keeps the named
            dimensions, and is true for each setting that may be the best, at 95% for all
            together. `decided` is true where only one is, and it is reliable and not at an edge.
            A regularizer that lacks a parameter is one setting along it, and has no best value of
            it, as one that lacks λ has no `lam_opt`. The attribute `tuning` names the rule, or the
            oracle.

        Examples
        --------
        >>> found = ds.sel(qf=15, sigma2=0.25).sweep.best("regularizer", "degree")
        >>> found.best_regularizer.item(), round(found.lam_opt.item(), 2), found.decided.item()
        ('ridge', 0.59, True)
        >>> int(found.contender.sum())
        1
        """
        return self._by(metric, lambda ds: analysis.best(ds, *dims, rule=rule))

    def _by(self, metric: MetricChoice, query: Callable[[xr.Dataset], xr.Dataset]) -> xr.Dataset:
        ds = judged_by(self._ds, metric)
        return Objective.of(ds).restored(query(ds))

    def table(
        self,
        rows: str,
        columns: str,
        *,
        metric: MetricChoice = None,
        stat: str = "mean",
        rule: str | None = None,
        trials: int | None = None,
        **objects: object,
    ) -> Table:
        """The table that a paper would print, with the contenders of each column in bold.

        Parameters
        ----------
        rows, columns : str
            Two dimensions, of which one may be "rule". Select one label on each of the others,
            but for λ and the methods' parameters, which are tuned.
        metric : str, optional
            Give this metric in place of Eout, and let the oracle tune for it.
        stat : {"mean", "median"}
            What to take over the trials. A median draws them again, as `sample` does.
        rule : str, optional
            Give each method as this rule tunes it, as for `best`.
        trials : int, optional
            How many trials a median takes. By default it is the cube's count, up to 16,384.
        **objects
            What is your own, if a median needs it, as for `sample`.

        Returns
        -------
        Table
            It shows itself in Markdown. `text(format)` gives "markdown", "latex" or "csv", and
            `entries` is a Dataset of `value`, `se`, `contender`, `reliable` and `at_edge`.

        Examples
        --------
        >>> table = ds.sel(sigma2=0.25).sweep.table("regularizer", "qf")
        >>> table.entries.contender.sel(qf=15).values.tolist()
        [True, False]
        """
        return tabulate(self._ds, rows, columns, metric, stat, rule, trials, **objects)

    def regret(self) -> xr.Dataset:
        """What each of the cube's rules loses against the best fixed setting.

        Returns
        -------
        xarray.Dataset
            With `rule` in place of λ and the regularizers' parameters: the rule's `eout` and
            `eout_se`; its `regret`, which can be negative, and `regret_se`; `reliable`; and
            `at_edge`, true where that setting's λ may lie beyond the grid.

        Examples
        --------
        >>> tuned = sweep.run("rules", "rules.zarr", trials=256, progress=False)
        >>> regret = tuned.sel(sigma2=0.25).sweep.regret().regret.squeeze()
        >>> regret.idxmin().item(), regret.idxmax().item()
        ('validation', 'cv10_1se')
        """
        return analysis.regret(self._ds)

    def why_unreliable(self) -> xr.Dataset:
        """Why each mean is unreliable, and what would mend it.

        Returns
        -------
        xarray.Dataset
            `why`, with the dimensions of `eout`, and `rule_why` if the cube has rules. Each is a
            sentence, or "" where the mean is reliable.

        Examples
        --------
        >>> cell = ds.sel(regularizer="ridge", qf=15, sigma2=0.25, lam=0)
        >>> cell.sweep.why_unreliable().why.item()[:20]
        'its mean is infinite'
        """
        return analysis.why_unreliable(self._ds)

    def overfit_measure(self, high: int = 10, low: int = 2) -> xr.Dataset:
        """Eout of a large model minus that of a small one, at each λ.

        Parameters
        ----------
        high, low : int
            Two labels on the axis for the size of the model, such as two degrees.

        Returns
        -------
        xarray.Dataset
            `difference`, which is positive where `high` overfits; `difference_se`; `reliable`.

        Examples
        --------
        >>> grid = dict(regularizer="ridge", degree=[2, 10], n=80, qf=2, sigma2=1, lam=0)
        >>> two = sweep.run({"grid": grid}, "two-degrees.zarr", progress=False)
        >>> two.sweep.overfit_measure(10, 2).difference.item() > 0
        True
        """
        return analysis.overfit_measure(self._ds, high, low)

    def deterministic_noise(self) -> xr.DataArray:
        """The expected energy of the part of the target that the model cannot fit.

        Returns
        -------
        xarray.DataArray
            Over the axes that it depends on.

        Examples
        --------
        >>> ds.sweep.deterministic_noise().squeeze().values.round(2)
        array([0.  , 0.12, 0.28])
        """
        return analysis.deterministic_noise(self._ds)

    def sample(self, trials: int = 1000, **choices: object) -> xr.Dataset:
        """The errors and metrics of single trials, in each cell and as each rule tunes them.

        Cells share their draws, so a median, a quantile or the chance that one model does worse
        than another is one line of xarray. That also works where the mean is infinite.

        Parameters
        ----------
        trials : int
            How many trials. They need not be among the cube's own.
        **choices
            Labels to keep on some axes. Give what is your own as the object, under `problem`,
            `regularizer`, `rule` or `metric`. A rule or metric that is not given is left out,
            and so is a metric of each coefficient that `metric` does not name.

        Returns
        -------
        xarray.Dataset
            Lazy Dask arrays, with a last dimension `trial`: `eout`, `ein` and each metric of a
            single fit. With rules, it has `rule_eout`, `rule_NAME` for each metric, and the choice
            itself, such as `rule_lam`. A rule chooses from the whole grid, whatever is selected.

        Examples
        --------
        >>> cell = ds.sel(regularizer="ridge", qf=15, sigma2=0.25, lam=[0, 1])
        >>> eout = cell.sweep.sample(200).eout.squeeze()
        >>> float((eout.sel(lam=0) > eout.sel(lam=1)).mean()) > 0.9
        True
        """
        return analysis.sample(self._ds, trials, **choices)

    def replay(self, trials: int = 1000, **cell: object) -> xr.Dataset:
        """Recompute plain single trials of one cell, with their data and weights.

        Parameters
        ----------
        trials : int
            How many trials.
        **cell
            A label for each axis that has several. `lam` may be any value or list, and defaults to
            the cube's own. Give a problem or regularizer of your own as the object, under
            `problem` or `regularizer`.

        Returns
        -------
        xarray.Dataset
            Each trial's data and `weights`, and its realized `ein`, `eout`, `omega` and `d_eff`.

        Examples
        --------
        >>> trials = ds.sweep.replay(5, regularizer="lasso", qf=15, sigma2=0.25, lam=1)
        >>> dict(trials.weights.sizes)
        {'trial': 5, 'order': 16}
        """
        return analysis.replay(self._ds, trials, **cell)

    @property
    def plot(self) -> "Plots":
        """Figures: `curves()`, `surface()`, `fits()` and `path()`. Called, it picks one."""
        from sweep.plots import Plots

        return Plots(self._ds)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the λ explorer, as one HTML file that works offline.

        Parameters
        ----------
        path : str or path
            The file to write.

        Examples
        --------
        >>> ds.sel(regularizer="ridge", qf=15).sweep.report("page.html")
        """
        from sweep.plots import report

        report.write(self._ds, path)
