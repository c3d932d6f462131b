"""The commands that are one list of options. Those with topics or subcommands have a file each."""

from pathlib import Path
from typing import Any

import click

from howsure.cli import options, output
from howsure.cli.options import choice, flag, option
from howsure.core import defaults


@click.command()
@options.argument("sources", metavar="[LABEL=]SOURCE...", nargs=-1, required=True)
@option(
    "--metric",
    "NAME",
    "Use only this metric; the first is the main one. A run is scored anew by one that it lacks.",
    many=True,
)
@options.task_filter
@options.sources
@options.unpaired
@options.direction
@flag("--until-decided", "Replay the items in random order, and stop at a verdict.")
@options.own_items
@options.split_date
@options.statistics
@options.output
def compare(sources: tuple[str, ...], **flags: Any) -> None:
    """Say whether a gap between systems is real.

    A source is a run folder, the output of lm-evaluation-harness, Inspect or promptfoo, or a table
    of scores. Sources with one label are that system's seeds.

    \b
    Example:
      howsure compare runs/old runs/new --margin 0.01 --fail-on unproven
    """
    output.call("compare", *sources, **flags)


@click.command()
@options.argument("run")
@options.argument("other", metavar="[RUN]", required=False)
@option("--limit", "N", f"How many items to show; {defaults.SHOWN} by default.", int)
@flag("--all", "Show any items, not only those that are wrong or differ.")
@choice("--only", defaults.KINDS_SHOWN, "The kind of item; fixed and broken need two runs")
@option("--item", "ID", "Show this item.", many=True)
@option("--where", "LABEL=VALUE", "Only the items with this label.", many=True)
@option("--contains", "TEXT", "Only items with this in an input, reference or reply, in any case.")
@options.output
def show(run: str, **flags: Any) -> None:
    """Print a run's wrong items, or those on which two runs differ.

    RUN may also be a judge's folder.

    \b
    Examples:
      howsure show runs/cot/gsm8k runs/direct/gsm8k
      howsure show runs/cot/gsm8k --only unparsed --contains percent
    """
    output.call("show", run, **flags)


@click.command("list")
@options.argument("folder", required=False)
@options.output
def list_runs(**flags: Any) -> None:
    """List the runs under a folder, by default runs, and the results that they superseded.

    \b
    Example:
      howsure list runs --json
    """
    output.call("list_runs", **flags)


@click.command()
@options.argument("sources", metavar="[[LABEL=]SOURCE...]", nargs=-1)
@option("--port", "N", f"{defaults.VIEW_PORT} if it is free, by default; 0 takes any.", int)
@option("--metric", "NAME", "Use only this metric; the first is the main one.", many=True)
@options.task_filter
@options.column
@options.bounds
@options.direction
@options.by
@options.cluster
@options.output
def view(sources: tuple[str, ...], **flags: Any) -> None:
    """Serve a page on 127.0.0.1 with the runs, their verdicts, and their items side by side.

    A source is as for compare, or a judge's folder; by default it is runs. Nothing is written.

    \b
    Example:
      howsure view runs
    """
    output.serve("view", "", *sources, **flags)


@click.command()
@options.argument("sources", metavar="[SOURCE...]", nargs=-1)
@option(
    "--effect", "X", "The true gain, as a fraction: 0.02 is 2 points. A loss is negative.", float
)
@option("--n", "N", "The items for each system.", int)
@option(
    "--power", "P", f"The chance of a verdict; {defaults.POWER} unless it is solved for.", float
)
@options.margin
@option("--sd", "X", "The SD of a score; with --paired, of a difference.", float)
@flag("--paired", "Both systems get the same items.")
@option("--agreement", "X", "The share of items that both get right or both get wrong.", float)
@option("--comparisons", "K", "How many comparisons share α.", int)
@options.level
@options.padded
@option("--metric", "NAME", "The pilot's metric.")
@option("--task", "NAME", "The pilot's task.")
@options.sources
@options.unpaired
@options.baseline
@options.cluster
@options.output
def power(sources: tuple[str, ...], **flags: Any) -> None:
    """Size an experiment: solve for n, the effect or the power.

    The noise comes from --sd, --agreement, or a pilot's scores as `howsure compare` takes them.

    \b
    Example:
      howsure power --effect 0.02 --agreement 0.9
    """
    output.call("power", *sources, **flags)


@click.command()
@options.argument("votes")
@option("--anchor", "NAME=RATING", "Fix one system's rating. Otherwise the mean is 1000.")
@option(
    "--control", "NAME", "Take out a style, from columns NAME_a and NAME_b; or position.", many=True
)
@options.column
@options.by
@options.cluster
@options.baseline
@option("--margin", "X", "The difference that does not matter, in rating points.")
@options.fail_on
@options.level
@choice("--method", defaults.RANK_METHODS, "The intervals, by default the first")
@options.correction
@option("--resamples", "N", f"For the bootstrap; {defaults.RANK_RESAMPLES:,} by default.", int)
@option("--seed", "N", "Seeds the bootstrap.", int)
@options.output
def rank(votes: str, **flags: Any) -> None:
    """Rank systems from pairwise votes, on the Elo scale.

    VOTES is a table with the two systems (model_a and model_b, or left and right) and the winner:
    a side, a name, or tie.

    \b
    Example:
      howsure rank votes.csv --cluster prompt --control length
    """
    output.call("rank", votes, **flags)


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


@click.command()
@options.argument("sources", metavar="[LABEL=]SOURCE...", nargs=-1, required=True)
@option("--against", "SOURCE", "Another measure of the same systems: scores, or votes.", many=True)
@option("--overlap", "DIR", "The folder in which howsure overlap saved its scan.", Path)
@options.split_date
@option("--top", "N", f"How many of the best to tell apart; {defaults.TOP} by default.", int)
@option("--metric", "NAME", "The metric, which must have a score for each item.")
@options.task_filter
@options.sources
@options.direction
@options.cluster
@options.level
@options.correction
@option("--seed", "N", "Seeds the halving of the items.", int)
@options.output
def audit(sources: tuple[str, ...], **flags: Any) -> None:
    """Say whether a benchmark is worth using, from many systems' results on it.

    The sources are as for compare: one task, and three systems or more.

    \b
    Example:
      howsure audit runs --task gsm8k --against arena.csv --report audit.html
    """
    output.call("audit", *sources, **flags)


@click.command()
@options.argument("words", metavar="[TASK or WORD]...", nargs=-1)
@options.output
def tasks(words: tuple[str, ...], **flags: Any) -> None:
    """List or search the tasks, or describe one.

    \b
    Examples:
      howsure tasks math
      howsure tasks arc/challenge
    """
    output.call("tasks", *words, **flags)


@click.command()
@options.argument("folder", required=False)
@options.output
def examples(**flags: Any) -> None:
    """Copy the example tasks and studies into a folder, by default howsure-examples.

    \b
    Example:
      howsure examples try
    """
    output.call("examples", **flags)
