"""The options of `howsure compare`."""

from typing import Any

import click

from howsure.cli import options, output
from howsure.cli.options import flag, option


@click.command()
@options.argument("sources", metavar="[LABEL=]SOURCE...", nargs=-1, required=True)
@option(
    "--metric",
    "NAME",
    "Use only this metric; the first is the main one. A run is scored anew by one that it lacks.",
    many=True,
)
@options.task_filter
@options.sources
@options.unpaired
@options.direction
@flag("--until-decided", "Replay the items in random order, and stop at a verdict.")
@options.split_date
@options.statistics
@options.output
def compare(sources: tuple[str, ...], **flags: Any) -> None:
    """Say whether a gap between systems is real.

    A source is a run folder, lm-evaluation-harness output, an Inspect log, or a table of scores.
    Sources with one label are that system's seeds.

    \b
    Example:
      howsure compare runs/old runs/new --margin 0.01 --fail-on unproven
    """
    output.call("compare", *sources, **flags)
