"""The options of `howsure study`."""

from pathlib import Path
from typing import Any

import click

from howsure.cli import options, output
from howsure.cli.options import choice, option, together
from howsure.core import defaults

_file = options.argument("study", metavar="STUDY.toml")
_working = together(
    _file,
    option("--data", "PATH", "The tasks' data as a file or folder, in place of the plan's.", Path),
    options.out,
    options.running,
    options.scheduler,
)


@click.group()
def study() -> None:
    """State hypotheses, check that the experiment can test them, and run it.

    \b
    Example:
      howsure study new study.toml
    """


@study.command()
@_file
@options.output
def new(study: str, **flags: Any) -> None:
    """Write a commented plan to fill in.

    \b
    Example:
      howsure study new study.toml
    """
    output.call("study_new", study, **flags)


@study.command()
@_working
@options.output
def check(study: str, **flags: Any) -> None:
    """Go through the design checklist, and run no model. An unmet point gives exit status 1.

    \b
    Example:
      howsure study check study.toml
    """
    output.call_resumable("study_check", study, **flags)


@study.command()
@_working
@option("--reason", "TEXT", "Why the plan has changed, for the list of deviations.")
@choice(
    "--fail-on",
    defaults.GATES,
    "Exit with status 1 if a hypothesis is refuted, or unless all are supported",
)
@options.output
def run(study: str, **flags: Any) -> None:
    """Record the plan, run or resume what it needs, and give each hypothesis its outcome.

    \b
    Example:
      howsure study run study.toml --report study.html --report study.tex
    """
    output.call_resumable("study_run", study, **flags)
