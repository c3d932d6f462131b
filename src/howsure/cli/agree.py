"""The options of `howsure agree`."""

from pathlib import Path
from typing import Any

import click

from howsure.cli import options, output
from howsure.cli.options import choice, option
from howsure.core import defaults


@click.command()
@options.argument("labels")
@choice("--scale", defaults.SCALES, "What the labels are")
@option("--order", "A,B,C", "Ordinal labels, from the lowest to the highest.")
@option("--missing", "TEXT", "A cell that means no rating, such as NA.", many=True)
@option(
    "--metric",
    "NAME",
    "Only these; the first is the main one. agreement, cohen_kappa (also _linear and _quadratic), "
    "fleiss_kappa or krippendorff_alpha.",
    many=True,
)
@option(
    "--min-agreement",
    "X",
    "Exit with status 1 unless the main measure's interval is above X.",
    float,
)
@option("--export", "FILE", "Write each item's majority label: .csv or .jsonl.", Path)
@options.column
@options.by
@options.cluster
@options.level
@options.output
def agree(labels: str, **flags: Any) -> None:
    """Measure how far raters agree, and show where they do not.

    LABELS is a table of item, rater and label, or one with a column for each rater.

    \b
    Example:
      howsure agree ratings.csv --order bad,fair,good --min-agreement 0.6
    """
    output.call("agree", labels, **flags)
