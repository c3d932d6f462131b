"""The options of `howsure overlap`."""

from pathlib import Path
from typing import Any

import click

from howsure.cli import options, output
from howsure.cli.options import flag, option
from howsure.core import defaults


@click.command()
@options.argument("task")
@options.argument("corpus", metavar="CORPUS...", nargs=-1, required=True)
@options.data
@options.column
@option("--corpus-field", "NAME", "Search only this field of a record; by default, all.", many=True)
@option("--ngram", "N", f"How many words in a row must match; {defaults.NGRAM} by default.", int)
@option("--min-words", "N", f"A shorter item is not judged; {defaults.MIN_WORDS} by default.", int)
@option(
    "--max-shared", "N", "Words that more items share are a template; by default 1%, or 10.", int
)
@option("--min-overlap", "X", "The share of its words that flags an item; by default, any.", float)
@flag("--paraphrase", "Also find reworded items, in a corpus of up to 200 MB.")
@option(
    "--min-similarity", "X", f"The cosine that flags one; {defaults.SIMILARITY} by default.", float
)
@option("--embedder", "NAME", f"The sentence encoder; {defaults.EMBEDDER} by default.")
@options.device
@option(
    "--scores",
    "[LABEL=]SOURCE",
    "Per-item scores, as for compare, to split by the flags.",
    many=True,
)
@option("--scores-task", "NAME", "What the scores call this task.")
@options.system
@option("--metric", "NAME", "Use only this metric of the scores.", many=True)
@options.bounds
@options.direction
@options.baseline
@option("--export", "FILE", "Write the clean items, for --data: .jsonl or .csv.", Path)
@option("--workers", "N", "Processes; by default, one for each core.", int)
@options.scheduler
@options.out
@options.fresh
@options.by
@options.cluster
@options.level
@options.correction
@options.output
def overlap(task: str, corpus: tuple[str, ...], **flags: Any) -> None:
    """Find a task's items in training data, and see what that did to the scores.

    A corpus is text, JSON Lines or Parquet, perhaps with gzip or zstd: files, folders or patterns.

    \b
    Example:
      howsure overlap gsm8k 'pile/*.jsonl.zst' --scores runs --export clean.jsonl
    """
    output.call_resumable("overlap", task, *corpus, **flags)
