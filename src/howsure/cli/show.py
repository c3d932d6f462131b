"""The options of `howsure show`."""

from typing import Any

import click

from howsure.cli import options, output
from howsure.cli.options import flag, option
from howsure.core import defaults


@click.command()
@options.argument("run")
@options.argument("other", metavar="[RUN]", required=False)
@option("--limit", "N", f"How many items to show; {defaults.SHOWN} by default.", int)
@flag("--all", "Show any items, not only those that are wrong or differ.")
@options.output
def show(run: str, **flags: Any) -> None:
    """Print a run's wrong items, or those on which two runs differ.

    \b
    Example:
      howsure show runs/cot/gsm8k runs/direct/gsm8k
    """
    output.call("show", run, **flags)
