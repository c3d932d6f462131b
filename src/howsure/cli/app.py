"""The `howsure` command. A subcommand is imported only when it is named."""

import gc
import io
import sys
from importlib import import_module

import click

from howsure.core.code_pages import STAND_INS
from howsure.core.version import __version__

WORDS = "howsure.words"
"""Under this key, Click's context has the command line."""
_COMMANDS = {
    "run": ("run", "Run models on tasks, and say which is better."),
    "score": ("score", "Score predictions from elsewhere, or a stored run again."),
    "compare": ("commands", "Say whether a gap between systems is real."),
    "show": ("commands", "Print a run's wrong items, or those on which two runs differ."),
    "list": ("commands", "List the runs under a folder, with their scores and settings."),
    "view": ("commands", "Browse runs, their verdicts and their items side by side."),
    "power": ("commands", "Size an experiment: solve for n, the effect or the power."),
    "rank": ("commands", "Rank systems from pairwise votes, on the Elo scale."),
    "agree": ("commands", "Measure how far raters agree, and show where they do not."),
    "judge": ("judge", "Grade open-ended answers with a model."),
    "annotate": ("annotate", "Collect people's judgments in a browser."),
    "overlap": ("commands", "Find a task's items in training data."),
    "audit": ("commands", "Say whether a benchmark is worth using."),
    "study": ("study", "State hypotheses, check the experiment, and run it."),
    "tasks": ("commands", "List the built-in tasks, and those of plug-ins."),
    "examples": ("commands", "Copy the example tasks and studies into a folder."),
}
"""Each one's module, and its line in `howsure --help`."""


class _App(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[WORDS] = ["howsure", *args]
        return super().parse_args(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"howsure.cli.{_COMMANDS[cmd_name][0]}")
        command: click.Command = getattr(module, "list_runs" if cmd_name == "list" else cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])


@click.group(
    cls=_App,
    commands=[click.Command(name) for name in _COMMANDS],  # names for Click to list and suggest
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def app() -> None:
    """Evaluate NLP models, and say how sure you can be of the result.

    Exit status: 0 done, 1 a gate failed, 2 bad input, 3 incomplete.
    """


def main() -> None:
    gc.set_threshold(200_000)  # reading makes many objects and no cycles to find among them
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=STAND_INS)
    try:
        app(prog_name="howsure")
    finally:
        gc.freeze()  # or Python would search every object for cycles on its way out
