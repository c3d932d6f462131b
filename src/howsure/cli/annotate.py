"""The options of `howsure annotate`."""

from pathlib import Path
from typing import Any

import click

from howsure.cli import options, output
from howsure.cli.options import choice, flag, option
from howsure.core import defaults


@click.group()
def annotate() -> None:
    """Collect people's judgments in a browser.

    \b
    Example:
      howsure annotate serve old.csv new.csv
    """


@annotate.command()
@options.argument("outputs", metavar="[[LABEL=]OUTPUTS...]", nargs=-1)
@choice("--mode", defaults.ANNOTATION_MODES, "What raters do, by default the first")
@option("--db", "FILE", f"Where the job is kept; {defaults.ANNOTATIONS} by default.", Path)
@option("--criterion", "TEXT", "The question that raters answer.")
@option("--guidelines", "FILE", "Text or Markdown that raters read first.", Path)
@option("--labels", "A,B,C", "The classes to choose from, or words for the steps of a rating.")
@option(
    "--bounds", "LOW,HIGH", f"The ends of a rating scale; 1,{defaults.RATING_STEPS} by default."
)
@options.checklist
@option("--baseline", "NAME", "Show only the pairs that have this system.")
@options.limit
@option("--seed", "N", "Seeds the sampling of items, and their order.", int)
@options.column
@option("--by", "NAME", "Keep this column in the export, to slice by.", many=True)
@option("--gold", "FILE", "A table of items with known answers, to check the raters.", Path)
@option("--gold-every", "N", "One item in N is gold; by default from 4 to 10.", int)
@option("--rater", "NAME", "Make a link for this rater.", many=True)
@option("--raters-per-item", "N", f"{defaults.RATERS_PER_ITEM} by default.", int)
@option("--items-per-rater", "N", "A rater's share, which ends with a completion code.", int)
@option(
    "--hold-minutes",
    "X",
    f"Until an unanswered item goes to another rater; {defaults.HOLD_MINUTES:g} by default.",
    float,
)
@option("--min-seconds", "X", "Flag a rater whose median time for an item is less.", float)
@click.option(
    "--open-link/--no-open-link", default=None, help="Let anyone with one shared link join."
)
@option("--host", "ADDRESS", f"Where to listen; {defaults.HOST}, this machine alone, by default.")
@option("--port", "N", f"{defaults.PORT} at first, and then the last one; 0 takes any.", int)
@option("--url", "ADDRESS", "The address that raters reach, behind a proxy or tunnel.")
@option("--model", "[LABEL=]SPEC", "Arena: a model, as for run. Give two or more.", many=True)
@option("--max-prompt", "N", f"Arena: a prompt's characters; {defaults.MAX_PROMPT:,} at most.", int)
@option(
    "--prompts-per-hour", "N", f"Arena: for a rater; {defaults.PROMPTS_PER_HOUR} by default.", int
)
@option("--max-tokens", "N", f"Arena: the longest answer; {defaults.ARENA_TOKENS} by default.", int)
@option("--temperature", "X", "Arena: 0 by default.", float)
@options.chat
@options.running
@options.output
def serve(outputs: tuple[str, ...], **flags: Any) -> None:
    """Serve pages on which people compare, rate or label outputs, or vote in a live arena.

    OUTPUTS are run folders, or tables of item, prompt and prediction. With none, the job in --db
    is resumed, and its links still work.

    \b
    Example:
      howsure annotate serve old.csv new.csv --guidelines guide.md --gold gold.csv
    """
    output.serve("annotate_serve", " Every vote is saved as it comes.", *outputs, **flags)


for parameter in serve.params:
    if isinstance(parameter, click.Option) and parameter.name == "timeout":
        parameter.help = f"Arena: for both answers; {defaults.ARENA_SECONDS:g} by default."


@annotate.command()
@options.argument("db", required=False)
@option("--export", "FILE", "Where to write the labels: .csv or .jsonl.", Path)
@option("--exclude", "RATER", "Leave out this rater's votes.", many=True)
@flag("--exclude-flagged", "Leave out raters with a flag, as for failing gold items or rushing.")
@flag("--exclude-self-named", "Arena: leave out the votes in which a model named itself.")
@flag("--everything", "Also write gold, replaced and left-out votes, each with its vote_status.")
@options.level
@options.output
def export(**flags: Any) -> None:
    """Write the labels for rank, agree and judge --human, and say where the job stands.

    \b
    Example:
      howsure annotate export annotations.db --export votes.csv --exclude-flagged
    """
    output.call("annotate_export", **flags)
