"""The program that the commands belong to, and the names of their flags."""

import re
from collections.abc import Collection
from importlib import import_module
from inspect import getdoc
from typing import Annotated

import typer
from typer import Option

from sweep.version import build

_SUMMARIES = {
    "run_commands": {
        "init": "Print a commented spec to edit.",
        "run": "Run, resume, top up or grow a sweep, then summarize it.",
    },
    "cube_commands": {
        "status": "Show progress and verify every chunk. Exits 0 only if the cube is whole.",
        "best": "Print every curve's optimum and its Eout, or the best setting over some axes.",
        "table": "Print a paper's table, with the contenders of each column in bold.",
        "plot": "Draw a figure. With no options, it is the one that answers the cube's question.",
        "report": "Write the λ explorer: one HTML file that works offline.",
    },
    "table_commands": {
        "fit": "Choose λ for your own table by cross-validation, and print the model.",
        "predict": "Print a saved model's predictions as CSV, with any classes' probabilities.",
    },
}
"""The commands of each module. A docstring there goes on from the summary."""


def app_for(words: Collection[str]) -> typer.Typer:
    """The program. Only the commands among these words are imported; the rest are just listed."""
    app = typer.Typer(
        help="How much should I regularize, and what error should I then expect?",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for module, summaries in _SUMMARIES.items():
        for name, summary in summaries.items():
            function = _listed
            if name in words:
                function = getattr(import_module(f"sweep.cli.{module}"), name)
            app.command(name, help=f"{summary}\n\n{getdoc(function) or ''}")(function)
    return app


def _listed() -> None:
    pass


def _print_version(asked: bool) -> None:
    if asked:
        print(f"lambda-sweep {build()}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def with_flags(message: str) -> str:
    """Show the options that a library's message names as this command's flags."""
    if "`" not in message:
        return message
    names = [name for summaries in _SUMMARIES.values() for name in summaries]
    commands = typer.main.get_group(app_for(names)).commands.values()
    flags = {flag for command in commands for option in command.params for flag in option.opts}

    def as_flag(match: re.Match[str]) -> str:
        flag = "--" + match[1].replace("_", "-")
        if flag not in flags:
            return match[0]
        if match[2] == "False":
            return flag.replace("--", "--no-")
        return f"{flag} {match[3]}" if match[3] else flag

    return re.sub(r"`(\w+)(?:=(True|False|'(\w+)'))?`", as_flag, message)
