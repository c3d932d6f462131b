"""The options of `howsure score`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from howsure.cli import options, output


@options.with_statistics
def score(
    predictions: Annotated[
        list[str],
        Argument(
            metavar="[LABEL=]PREDICTIONS...",
            help="A table, {id: answer} JSON, or a GLUE submission. The first is the baseline.",
        ),
    ],
    task: Annotated[
        list[str] | None, Option(metavar="NAME", help="The task that the predictions are for.")
    ] = None,
    data: options.Data = None,
    split: options.Split = None,
    metric: Annotated[
        list[str] | None, Option(metavar="NAME", help="A metric in place of the task's own.")
    ] = None,
    labels: options.Labels = None,
    positive: options.Positive = None,
    column: options.Column = None,
    no_answer_scores: Annotated[
        list[str] | None, Option(metavar="[LABEL=]FILE", help="SQuAD 2.0: {id: no-answer score}.")
    ] = None,
    no_answer_threshold: options.NoAnswerThreshold = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Also save the scores as runs.")] = None,
    **shared: Any,
) -> None:
    """Score predictions that were made elsewhere.

    \b
    Example:
      howsure score old.json new.json --task squad/v1
    """
    given = options.given(locals())
    output.call("score", *given.pop("predictions"), **given)
