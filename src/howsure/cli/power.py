"""The options of `howsure power`."""

from typing import Any

import click

from howsure.cli import options, output
from howsure.cli.options import flag, option
from howsure.core import defaults


@click.command()
@options.argument("sources", metavar="[SOURCE...]", nargs=-1)
@option("--effect", "X", "The true difference, as a fraction: 0.02 is 2 points.", float)
@option("--n", "N", "The items for each system.", int)
@option(
    "--power", "P", f"The chance of a verdict; {defaults.POWER} unless it is solved for.", float
)
@options.margin
@option("--sd", "X", "The SD of a score; with --paired, of a difference.", float)
@flag("--paired", "Both systems get the same items.")
@option("--agreement", "X", "The share of items that both get right or both get wrong.", float)
@option("--comparisons", "K", "How many comparisons share α.", int)
@options.level
@options.padded
@option("--metric", "NAME", "The pilot's metric.")
@option("--task", "NAME", "The pilot's task.")
@options.sources
@options.unpaired
@options.baseline
@options.cluster
@options.output
def power(sources: tuple[str, ...], **flags: Any) -> None:
    """Size an experiment: solve for n, the effect or the power.

    The noise comes from --sd, --agreement, or a pilot's scores as `howsure compare` takes them.

    \b
    Example:
      howsure power --effect 0.02 --agreement 0.9
    """
    output.call("power", *sources, **flags)
