"""The options of `howsure power`."""

from typing import Annotated

from typer import Argument, Option

from howsure.cli import options, output
from howsure.core import defaults


def power(
    sources: Annotated[
        list[str] | None,
        Argument(metavar="[SOURCE...]", help="A pilot's scores, as compare takes them."),
    ] = None,
    effect: Annotated[
        float | None,
        Option(metavar="X", help="The true difference, as a fraction: 0.02 is 2 points."),
    ] = None,
    n: Annotated[int | None, Option("--n", metavar="N", help="The items for each system.")] = None,
    power: Annotated[
        float | None,
        Option(
            metavar="P", help=f"The chance of a verdict; {defaults.POWER} unless it is solved for."
        ),
    ] = None,
    margin: options.Margin = None,
    sd: Annotated[
        float | None, Option(metavar="X", help="The SD of a score; with --paired, of a difference.")
    ] = None,
    paired: Annotated[bool, Option("--paired", help="Both systems get the same items.")] = False,
    agreement: Annotated[
        float | None,
        Option(metavar="X", help="The share of items that both get right or both wrong."),
    ] = None,
    comparisons: Annotated[int, Option(metavar="K", help="How many comparisons share α.")] = 1,
    level: options.Level = defaults.LEVEL,
    metric: Annotated[str | None, Option(metavar="NAME", help="The pilot's metric.")] = None,
    task: Annotated[str | None, Option(metavar="NAME", help="The pilot's task.")] = None,
    system: options.System = None,
    baseline: options.Baseline = None,
    column: options.Column = None,
    bounds: options.Bounds = None,
    cluster: options.Cluster = None,
    unpaired: options.Unpaired = False,
    json: options.Json = False,
) -> None:
    """Size an experiment: solve for n, the effect or the power.

    \b
    Example:
      howsure power --effect 0.02 --agreement 0.9
    """
    given = options.given(locals())
    output.call("power", *(given.pop("sources") or ()), **given)
