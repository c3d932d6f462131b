"""The options of `howsure run`."""

from pathlib import Path
from typing import Any

import click

from howsure.cli import options, output
from howsure.cli.options import flag, option
from howsure.core import defaults


@click.command()
@click.argument("tasks", metavar="TASK...", nargs=-1, required=True)
@option(
    "--model",
    "[LABEL=]SPEC",
    "hf:NAME_OR_FOLDER (which may hold {task} and {seed}), python:module:name or "
    "baseline:majority. Repeat it to compare; the first is the baseline.",
    many=True,
    required=True,
)
@option("--limit", "N", "Use a seeded random sample of N items.", int)
@option("--metric", "NAME", "A metric in place of the task's own.", many=True)
@options.task_data
@option("--out", "DIR", f"Where runs are kept; {defaults.OUT} by default.", Path)
@option("--export", "FILE", "Write the predictions: .zip for GLUE, .json, .jsonl or .csv.", Path)
@flag("--fresh", "Reuse no stored output.")
@option("--device", "NAME", "cpu, cuda, cuda:1, mps. By default, the best there is.")
@option("--dtype", "NAME", "float32 (the default), float16 or bfloat16.")
@option("--batch-size", "N", "Rows in a batch. By default it follows their length.", int)
@option("--max-length", "N", "The most tokens in a row.", int)
@options.statistics
def run(tasks: tuple[str, ...], **given: Any) -> None:
    """Run models on tasks, and say which is better.

    A task is a name from `howsure tasks`, a .toml file, or a table.

    \b
    Example:
      howsure run glue/sst2 --model teacher=hf:ck/bert --model student=hf:ck/tiny
    """
    try:
        with output.progress_bar() as progress:
            output.call("run", *tasks, progress=progress, **given)
    except KeyboardInterrupt:
        output.stop("interrupted; the same command resumes the run", output.INCOMPLETE)
