"""The commands that make a cube: `init` and `run`."""

from typing import Annotated

import typer
from typer import Argument, Option

from sweep import cube, engine, running, spec
from sweep.engine.api import WAIT_SECONDS
from sweep.engine.progress import say

from . import output
from .summary import summary


def init(preset: Annotated[str, Argument(help=f"One of {', '.join(spec.presets())}.")]) -> None:
    print(spec.preset(preset), end="")


def run(
    source: Annotated[str, Argument(metavar="SPEC", help="A TOML file or a preset's name.")],
    path: Annotated[str, Option("-o", "--output", metavar="CUBE", help="The cube to write.")],
    trials: Annotated[int | None, Option(help="Trials a cell, in place of the spec's.")] = None,
    precision: Annotated[
        float | None, Option(help="Stop a curve once its best Eout is known to this fraction.")
    ] = None,
    workers: Annotated[
        int | None, Option(help="Threads here (default: all cores), or jobs with --cluster.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Use this running Dask scheduler.")
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="KIND", help="Start workers in a queue: slurm, pbs, lsf, ...")
    ] = None,
    wait: Annotated[
        float, Option(metavar="SECONDS", help="How long to bear having no workers.")
    ] = WAIT_SECONDS,
    reuse: Annotated[
        str | None, Option(metavar="OLD_CUBE", help="Copy what still applies from this cube.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the cube at CUBE.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Estimate, and write nothing.")] = False,
) -> None:
    if dry_run:
        loaded = spec.load(source, trials, precision).prepared()
        if loaded.finds_lam:
            loaded = running.with_lam_found_so_far(loaded, reuse, None if overwrite else path)
        print(output.estimate(engine.estimate(loaded, path, reuse, overwrite)))
        return
    try:
        ds = running.run(
            source,
            path,
            trials=trials,
            precision=precision,
            workers=workers,
            scheduler=scheduler,
            cluster=cluster,
            wait=wait,
            reuse=reuse,
            overwrite=overwrite,
        )
    except KeyboardInterrupt:
        flag = ", without --overwrite," if overwrite else ""
        say(f"interrupted; what was committed is safe. Run the same command{flag} again to go on")
        raise typer.Exit(130) from None
    print(summary(ds, path, cube.Store.at(path).manifest.precision))
