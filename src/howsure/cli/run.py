"""The options of `howsure run`."""

from pathlib import Path
from typing import Any

import click

from howsure.cli import options, output
from howsure.cli.options import flag, option
from howsure.core import defaults


@click.command()
@options.argument("tasks", metavar="TASK...", nargs=-1, required=True)
@option(
    "--model",
    "[LABEL=]SPEC",
    "hf:NAME_OR_FOLDER (which may hold {task} and {seed}), openai:NAME[@BASE_URL], "
    "python:module:name or baseline:majority. Repeat it to compare; the first is the baseline.",
    many=True,
    required=True,
)
@options.limit
@option("--after", "DATE", "Use only the items from this day on.")
@option("--metric", "NAME", "A metric in place of the task's own, or none.", many=True)
@options.task_data
@option(
    "--prompt",
    "[LABEL=]FILE",
    "A prompt file, or a task's own prompt. Repeat it to compare.",
    many=True,
)
@option("--shots", "K", "How many examples a prompt shows.", int)
@option("--examples", "PATH", "The data that they come from, where --data is one table.", Path)
@options.chat
@option("--max-tokens", "N", "The longest reply.", int)
@option(
    "--temperature", "X", f"0 by default, or {defaults.SAMPLING_TEMPERATURE} with --samples.", float
)
@option("--top-p", "X", "Sample from the likeliest tokens that have this much probability.", float)
@option(
    "--samples", "N", "Draw N replies: for pass@k on code, and otherwise for a majority vote.", int
)
@option("--repeats", "K", "Run K seeds of decoding and example choice.", int)
@option("--model-seed", "N", "The first of those seeds.", int)
@option("--stride", "N", "Perplexity: the tokens between windows; half of one by default.", int)
@flag("--until-decided", "Go through the items in random order, and stop at a verdict.")
@options.dry_run
@options.out
@option("--export", "FILE", "Write the predictions: .zip for GLUE, .json, .jsonl or .csv.", Path)
@options.code
@options.running
@options.scheduler
@options.statistics
def run(tasks: tuple[str, ...], **given: Any) -> None:
    """Run models on tasks, and say which is better.

    A task is a name from `howsure tasks`, a .toml file, or a table.

    \b
    Example:
      howsure run glue/sst2 --model teacher=hf:ck/bert --model student=hf:ck/tiny
    """
    output.call_resumable("run", *tasks, **given)
