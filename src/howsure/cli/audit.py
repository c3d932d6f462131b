"""The options of `howsure audit`."""

from pathlib import Path
from typing import Any

import click

from howsure.cli import options, output
from howsure.cli.options import option
from howsure.core import defaults


@click.command()
@options.argument("sources", metavar="[LABEL=]SOURCE...", nargs=-1, required=True)
@option("--against", "SOURCE", "Another measure of the same systems: scores, or votes.", many=True)
@option("--overlap", "DIR", "The folder in which howsure overlap saved its scan.", Path)
@options.split_date
@option("--top", "N", f"How many of the best to tell apart; {defaults.TOP} by default.", int)
@option("--metric", "NAME", "The metric, which must have a score for each item.")
@options.task_filter
@options.sources
@options.direction
@options.cluster
@options.level
@options.correction
@option("--seed", "N", "Seeds the halving of the items.", int)
@options.output
def audit(sources: tuple[str, ...], **flags: Any) -> None:
    """Say whether a benchmark is worth using, from many systems' results on it.

    The sources are as for compare: one task, and three systems or more.

    \b
    Example:
      howsure audit runs --task gsm8k --against arena.csv --report audit.html
    """
    output.call("audit", *sources, **flags)
