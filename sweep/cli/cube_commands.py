"""The commands that read a cube. Each parses its options, calls the library and prints."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from sweep import cube, spec
from sweep.analysis.objective import judged_by
from sweep.analysis.tabulating import tabulate
from sweep.analysis.typesetting import FORMATS
from sweep.discovery import look_up
from sweep.engine.progress import say
from sweep.errors import InputError, MissingCodeError

from . import output, selections
from .best import print_answer

Cube = Annotated[str, Argument(metavar="CUBE", help="A cube that `sweep run` wrote.")]
Selection = Annotated[
    list[str] | None,
    Option("--sel", metavar="AXIS=VALUE", help="Keep this value. Repeat for more values or axes."),
]


Metric = Annotated[
    str | None, Option("--metric", metavar="NAME", help="Judge by this metric, in place of Eout.")
]
Scale = Annotated[str | None, Option(help="linear or log.")]


def status(path: Cube) -> None:
    store = cube.Store.at(path)
    survey = store.survey()
    print(output.status(path, store.manifest, survey))
    raise typer.Exit(0 if survey.whole else 1)


def best(
    path: Cube,
    sel: Selection = None,
    over: Annotated[
        list[str] | None,
        Option(
            metavar="AXIS", help="Choose the best value of this axis, or rule. Repeat for more."
        ),
    ] = None,
    rules: Annotated[
        bool, Option("--rules", help="Give only the rules, ranked by regret.")
    ] = False,
    metric: Metric = None,
    format: Annotated[Literal["table", "csv", "json"], Option(case_sensitive=False)] = "table",
) -> None:
    """A curve runs along λ, or along the last tuning axis of a method that has no λ.
    The answer is the oracle's, unless --sel rule=NAME or --over rule is given.
    """
    ds = judged_by(selections.opened(path, sel), metric)
    if rules and over:
        raise InputError("give at most one of --rules and --over")
    print_answer(ds, [selections.axis_named(ds, name) for name in over or []], rules, format)


def table(
    path: Cube,
    rows: Annotated[str, Option(metavar="DIM", help="An axis, or rule. Its labels compete.")],
    columns: Annotated[str, Option(metavar="DIM", help="Another axis, or rule.")],
    sel: Selection = None,
    metric: Metric = None,
    stat: Annotated[str, Option(help="mean or median, over the trials.")] = "mean",
    trials: Annotated[int | None, Option(help="For a median, in place of the cube's.")] = None,
    source: Annotated[
        str | None, Option("--spec", metavar="SPEC", help="For a median: names your own objects.")
    ] = None,
    format: Annotated[str, Option(help="markdown, latex or csv.")] = "markdown",
) -> None:
    """Each entry is at its optimal λ, unless --sel rule=NAME is given or rule is a dimension."""
    typeset = look_up("format", format, FORMATS)
    objects: dict[str, Any] = {"spec": spec.load(source)} if source else {}
    try:
        found = tabulate(
            selections.opened(path, sel), rows, columns, metric, stat, trials=trials, **objects
        )
    except MissingCodeError:
        raise InputError(
            "a median draws the trials again, and a cube stores no code: "
            "give --spec the file that names your own objects"
        ) from None
    print(typeset(found))
    if typeset is FORMATS["csv"]:
        say(found.subject)


def plot(
    path: Cube,
    figure: Annotated[Path, Option("-o", "--output", help="A .png, .svg or .pdf file.")],
    kind: Annotated[str | None, Option(help="curves, surface, fits or path.")] = None,
    sel: Selection = None,
    variable: Annotated[
        list[str] | None,
        Option(help="Such as eout, a metric, lam_opt, regret, overfit or winner. Repeat for more."),
    ] = None,
    x: Annotated[str | None, Option(metavar="AXIS", help="The horizontal axis.")] = None,
    y: Annotated[str | None, Option(metavar="AXIS", help="surface: the vertical axis.")] = None,
    hue: Annotated[str | None, Option(metavar="AXIS", help="curves: one line a value.")] = None,
    col: Annotated[str | None, Option(metavar="AXIS", help="One panel a value.")] = None,
    xscale: Scale = None,
    yscale: Scale = None,
    cscale: Annotated[str | None, Option(help="surface: linear or log colours.")] = None,
    vmin: Annotated[float | None, Option(help="The lowest height or colour.")] = None,
    vmax: Annotated[float | None, Option(help="The highest height or colour.")] = None,
    trial: Annotated[int | None, Option(help="fits and path: which trial to show.")] = None,
) -> None:
    from sweep import plots

    options: dict[str, Any] = {"variable": variable or None, "x": x, "y": y, "hue": hue, "col": col}
    options |= {"xscale": xscale, "yscale": yscale, "cscale": cscale, "vmin": vmin, "vmax": vmax}
    options["trial"] = trial
    given = {name: value for name, value in options.items() if value is not None}
    ds = cube.open(path)
    plots.save(ds, figure, kind, given, selections.choices_in(ds, sel))
    say(f"wrote {figure}")


def report(
    path: Cube,
    page: Annotated[Path, Option("-o", "--output", help="The HTML file to write.")],
    sel: Selection = None,
) -> None:
    from sweep.plots import report

    report.write(selections.opened(path, sel), page)
    say(f"wrote {page}")
