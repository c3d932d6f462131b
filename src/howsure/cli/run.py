"""The options of `howsure run`."""

from pathlib import Path
from typing import Any

import click

from howsure.cli import options, output
from howsure.cli.options import flag, option, topic
from howsure.cli.topics import Command, flags_for
from howsure.models.options import ChatOptions, GenerationOptions, HfOptions, ServerOptions


@click.command(cls=Command)
@options.argument("tasks", metavar="TASK...", nargs=-1, required=True)
@topic(
    "Models",
    option(
        "--model",
        "[LABEL=]SPEC",
        "hf:NAME_OR_FOLDER (which may hold {task}, {seed} and {step}), openai:NAME[@BASE_URL], "
        "python:module:name or baseline:majority. Repeat it to compare each with those before it.",
        many=True,
        required=True,
    ),
    option(
        "--vary",
        "KEY=A,B",
        "A system for each value of a model's or a prompt's setting, or of {KEY} in a model's "
        "name. Repeat it for a grid.",
        many=True,
    ),
)
@topic(
    "Items",
    options.data,
    options.column,
    options.limit,
    option("--after", "DATE", "Use only the items from this day on."),
)
@topic(
    "Scoring",
    option("--metric", "NAME", "A metric in place of the task's own, or none.", many=True),
    options.scoring,
)
@topic(
    "Prompts",
    option(
        "--prompt",
        "[LABEL=]FILE",
        "A prompt file, or a task's own prompt. Repeat it to compare.",
        many=True,
    ),
    option("--examples", "PATH", "The data that shots come from, where --data is one table.", Path),
)
@topic("Generation (also in brackets)", flags_for(GenerationOptions, ChatOptions))
@topic("hf: models (also in brackets)", flags_for(HfOptions))
@topic("openai: models (also in brackets)", flags_for(ServerOptions))
@topic("Code", options.code)
@topic(
    "Running",
    options.dry_run,
    flag("--until-decided", "Go through the items in random order, and stop at a verdict."),
    options.own_items,
    options.out,
    options.fresh,
    options.failed,
    options.max_cost,
    options.scheduler,
)
@topic("Statistics", options.statistics)
@topic(
    "Output",
    option(
        "--export", "FILE", "Write the predictions: .zip for GLUE, .json, .jsonl or .csv.", Path
    ),
    options.output,
)
def run(tasks: tuple[str, ...], **flags: Any) -> None:
    """Run models on tasks, and say which is better.

    A task is a name from `howsure tasks`, a .toml file, a table, or lm-eval:NAME. Settings in
    brackets after a model or a metric hold for it alone, and outrank the options.

    \b
    Examples:
      howsure run glue/sst2 --model teacher=hf:ck/bert --model student=hf:ck/tiny
      howsure run gsm8k --model hf:NAME --model 'hf:NAME(dtype=bfloat16)'
    """
    output.call_resumable("run", *tasks, **flags)
