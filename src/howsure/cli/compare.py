"""The options of `howsure compare`."""

from typing import Annotated, Any

from typer import Argument, Option

from howsure.cli import options, output


@options.with_statistics
def compare(
    sources: Annotated[
        list[str],
        Argument(
            metavar="[LABEL=]SOURCE...",
            help="Run folders, lm-evaluation-harness output, Inspect logs, or tables of scores. "
            "Sources with one label are its seeds.",
        ),
    ],
    metric: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Use only this metric; the first is the main one."),
    ] = None,
    task: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Use only this task. NAME=OTHER reads the two as one task."),
    ] = None,
    system: options.System = None,
    column: options.Column = None,
    bounds: options.Bounds = None,
    lower_is_better: Annotated[
        bool, Option("--lower-is-better", help="The scores are errors, losses or costs.")
    ] = False,
    unpaired: options.Unpaired = False,
    until_decided: Annotated[
        bool,
        Option("--until-decided", help="Replay the items in random order, and stop at a verdict."),
    ] = False,
    **shared: Any,
) -> None:
    """Say whether a gap between systems is real.

    \b
    Example:
      howsure compare runs/old runs/new --margin 0.01 --fail-on unproven
    """
    given = options.given(locals())
    output.call("compare", *given.pop("sources"), **given)
