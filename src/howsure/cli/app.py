"""The `howsure` command. Nothing heavy is imported until a verb is called."""

import io
import sys
from typing import Annotated

import typer

from howsure.cli import options, output
from howsure.cli.compare import compare
from howsure.cli.power import power
from howsure.cli.run import run
from howsure.cli.score import score
from howsure.core.version import __version__

app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"howsure {__version__}")
        raise typer.Exit


@app.callback()
def _howsure(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Evaluate NLP models, and say how sure you can be of the result.

    Exit status: 0 done, 1 a gate failed, 2 bad input, 3 incomplete.
    """


def tasks(json: options.Json = False) -> None:
    """List the built-in tasks.

    \b
    Example:
      howsure tasks --json
    """
    output.call("tasks", json=json)


for command in (run, score, compare, power, tasks):
    app.command()(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a legacy console cannot draw the bars
    app(prog_name="howsure")
