"""The `howsure` command. Nothing heavy is imported until a verb is called."""

import gc
import io
import sys

import click

from howsure.cli import options, output
from howsure.cli.agree import agree
from howsure.cli.annotate import annotate
from howsure.cli.compare import compare
from howsure.cli.judge import judge
from howsure.cli.overlap import overlap
from howsure.cli.power import power
from howsure.cli.rank import rank
from howsure.cli.run import run
from howsure.cli.score import score
from howsure.cli.show import show
from howsure.core.version import __version__


@click.command()
@options.json
def tasks(json: bool) -> None:
    """List the built-in tasks.

    \b
    Example:
      howsure tasks --json
    """
    output.call("tasks", json=json)


@click.group(
    commands=[run, score, compare, show, power, rank, agree, judge, annotate, overlap, tasks],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def app() -> None:
    """Evaluate NLP models, and say how sure you can be of the result.

    Exit status: 0 done, 1 a gate failed, 2 bad input, 3 incomplete.
    """


def main() -> None:
    gc.set_threshold(200_000)  # reading makes many objects and no cycles to find among them
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a legacy console cannot draw the bars
    app(prog_name="howsure")
