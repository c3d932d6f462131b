"""The options of `howsure run`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from howsure.cli import options, output
from howsure.core import defaults


@options.with_statistics
def run(
    tasks: Annotated[
        list[str],
        Argument(metavar="TASK...", help="A name from howsure tasks, a .toml file, or a table."),
    ],
    model: Annotated[
        list[str],
        Option(
            metavar="[LABEL=]SPEC",
            help="hf:NAME_OR_FOLDER (which may hold {task} and {seed}), python:module:name or "
            "baseline:majority. Repeat it to compare; the first is the baseline.",
        ),
    ],
    data: options.Data = None,
    split: options.Split = None,
    limit: Annotated[
        int | None, Option(metavar="N", help="Use a seeded random sample of N items.")
    ] = None,
    metric: Annotated[
        list[str] | None, Option(metavar="NAME", help="A metric in place of the task's own.")
    ] = None,
    labels: options.Labels = None,
    positive: options.Positive = None,
    column: options.Column = None,
    no_answer_threshold: options.NoAnswerThreshold = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where runs are kept.")] = Path(defaults.OUT),
    export: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the predictions: .zip for GLUE, .json, .jsonl or .csv."),
    ] = None,
    fresh: Annotated[bool, Option("--fresh", help="Reuse no stored output.")] = False,
    device: Annotated[
        str | None,
        Option(metavar="NAME", help="cpu, cuda, cuda:1, mps. By default, the best there is."),
    ] = None,
    dtype: Annotated[
        str | None, Option(metavar="NAME", help="float32 (the default), float16 or bfloat16.")
    ] = None,
    batch_size: Annotated[
        int | None, Option(metavar="N", help="Rows in a batch. By default it follows their length.")
    ] = None,
    max_length: Annotated[int | None, Option(metavar="N", help="The most tokens in a row.")] = None,
    **shared: Any,
) -> None:
    """Run models on tasks, and say which is better.

    \b
    Example:
      howsure run glue/sst2 --model teacher=hf:ck/bert --model student=hf:ck/tiny
    """
    given = options.given(locals())
    try:
        with output.progress_bar() as progress:
            output.call("run", *given.pop("tasks"), progress=progress, **given)
    except KeyboardInterrupt:
        output.stop("interrupted; the same command resumes the run", output.INCOMPLETE)
