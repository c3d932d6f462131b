"""The options of `howsure rank`."""

from typing import Any

import click

from howsure.cli import options, output
from howsure.cli.options import choice, option
from howsure.core import defaults


@click.command()
@options.argument("votes")
@option("--anchor", "NAME=RATING", "Fix one system's rating. Otherwise the mean is 1000.")
@option(
    "--control", "NAME", "Take out a style, from columns NAME_a and NAME_b; or position.", many=True
)
@options.column
@options.by
@options.cluster
@options.baseline
@option("--margin", "X", "The difference that does not matter, in rating points.")
@options.fail_on
@options.level
@choice("--method", defaults.RANK_METHODS, "The intervals, by default the first")
@options.correction
@option("--resamples", "N", f"For the bootstrap; {defaults.RANK_RESAMPLES:,} by default.", int)
@option("--seed", "N", "Seeds the bootstrap.", int)
@options.output
def rank(votes: str, **flags: Any) -> None:
    """Rank systems from pairwise votes, on the Elo scale.

    VOTES is a table with the two systems (model_a and model_b, or left and right) and the winner:
    a side, a name, or tie.

    \b
    Example:
      howsure rank votes.csv --cluster prompt --control length
    """
    output.call("rank", votes, **flags)
