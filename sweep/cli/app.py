"""The program that the commands belong to, and the names of their flags."""

import re
from typing import Annotated

import typer
from typer import Option

from sweep.version import build

app = typer.Typer(
    help="How much should I regularize, and what error should I then expect?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"lambda-sweep {build()}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def with_flags(message: str) -> str:
    """Show the options that a library's message names as this command's flags."""
    commands = typer.main.get_group(app).commands.values()
    flags = {flag for command in commands for option in command.params for flag in option.opts}

    def as_flag(match: re.Match[str]) -> str:
        flag = "--" + match[1].replace("_", "-")
        if flag not in flags:
            return match[0]
        if match[2] == "False":
            return flag.replace("--", "--no-")
        return f"{flag} {match[3]}" if match[3] else flag

    return re.sub(r"`(\w+)(?:=(True|False|'(\w+)'))?`", as_flag, message)
