"""Options that several commands share, each declared once.

An option's name is that of its verb's keyword argument, and one that is not given is not passed.
"""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

from howsure.cli import completion
from howsure.core import defaults

Decorator = Callable[[Any], Any]
_COMPLETED = {"--task": completion.tasks, "--metric": completion.metrics}


def option(
    name: str, metavar: str, text: str, kind: Any = str, *, many: bool = False, **more: Any
) -> Decorator:
    if metavar.endswith(("FILE", "SOURCE")):
        more.setdefault("shell_complete", completion.files)
    elif name in _COMPLETED:
        more.setdefault("shell_complete", _COMPLETED[name])
    kind = click.Path(path_type=Path, readable=False) if kind is Path else kind
    return click.option(name, metavar=metavar, help=text, type=kind, multiple=many, **more)


def argument(name: str, **more: Any) -> Decorator:
    complete = completion.tasks if name.startswith("task") else completion.files
    return click.argument(name, shell_complete=complete, **more)


def flag(name: str, text: str) -> Decorator:
    return click.option(name, is_flag=True, help=text)


def choice(name: str, names: tuple[str, ...], text: str) -> Decorator:
    """The verb checks the value, so that the message is the same in Python."""

    def complete(_: object, __: object, start: str) -> Any:
        return completion.among(names, start)

    return option(name, "NAME", f"{text}: {', '.join(names)}.", shell_complete=complete)


def together(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, outer: outer(inner), reversed(decorators), command)


output = together(
    click.option("--verbose", "-v", is_flag=True, help="Also give tests, slices and every note."),
    flag("--json", "Print the result as JSON, and nothing else."),
    option("--report", "FILE", "Also write a report: .html, .md or .tex.", Path, many=True),
)
column = option(
    "--column", "ROLE=NAME", "Which column plays a role, such as item=question_id.", many=True
)
cluster = option("--cluster", "NAME", "The column of items that were drawn together, or none.")
baseline = option("--baseline", "NAME", "The system to compare the others with.")
margin = option(
    "--margin", "X", "The difference that does not matter: 0.01, or 2% of the baseline."
)
level = option(
    "--level", "X", f"The intervals' confidence level; {defaults.LEVEL} by default.", float
)
by = option("--by", "NAME", "Also report each slice by this column.", many=True)
fail_on = choice(
    "--fail-on",
    defaults.GATES,
    "Exit with status 1 if a system is shown to be worse, or unless it is shown not to be",
)
correction = choice(
    "--correction",
    defaults.CORRECTIONS,
    f"For several comparisons, {defaults.CORRECTION} by default",
)
limit = option("--limit", "N", "Use a seeded random sample of N items.", int)
chat = click.option(
    "--chat/--no-chat", default=None, help="Use the chat template. By default, only to generate."
)
dry_run = flag("--dry-run", "Show the first prompt and count the requests and tokens; run nothing.")
out = option("--out", "DIR", f"Where runs are kept; {defaults.OUT} by default.", Path)
device = option("--device", "NAME", "cpu, cuda, cuda:1, mps. By default, the best there is.")
scheduler = option("--scheduler", "ADDRESS", "Work on a Dask cluster: its address, or its file.")
bounds = option("--bounds", "LOW,HIGH", "The lowest and highest score that an item can have.")
running = together(
    device,
    option("--dtype", "NAME", "float32, float16 or bfloat16."),
    option("--batch-size", "N", "Rows in a batch. By default it follows their length.", int),
    option("--max-length", "N", "The most tokens in a row.", int),
    option(
        "--concurrency",
        "N",
        f"Requests to a server at once; {defaults.CONCURRENCY} by default.",
        int,
    ),
    option("--timeout", "SECONDS", f"For one request; {defaults.TIMEOUT:g} by default.", float),
    option(
        "--retries", "N", f"Further tries of a failed request; {defaults.RETRIES} by default.", int
    ),
)
checklist = option(
    "--checklist", "FILE", "A criterion on each line; or a table with weight, group and item.", Path
)
fresh = flag("--fresh", "Reuse nothing that is stored.")

data = together(
    option("--data", "PATH", "The task's data as a file or folder, in place of the hub's.", Path),
    option("--split", "NAME", "train, dev or test; by default, the one that is usually reported."),
)
task_data = together(
    data,
    column,
    option(
        "--labels",
        "[SCOPE:]A,B",
        "The class of each of a model's ids, in order; or OWN=CLASS pairs. SCOPE is a system or "
        "task.",
        many=True,
    ),
    option("--positive", "CLASS", "The class whose f1 is meant."),
    option(
        "--no-answer-threshold",
        "X",
        "SQuAD 2.0: abstain where the no-answer score is above X.",
        float,
    ),
)
code = together(
    option(
        "--time-limit",
        "SECONDS",
        f"Code: processor time for a sample; {defaults.TIME_LIMIT:g} by default.",
        float,
    ),
    option(
        "--memory-limit",
        "MB",
        f"Code: memory for a sample's process; {defaults.MEMORY_LIMIT:,} by default.",
        int,
    ),
    option("--workers", "N", "Code: samples at once; by default, enough to fill the cores.", int),
    flag(
        "--unsafe-no-sandbox",
        "Code: let samples reach your files and network. Only for a throw-away container.",
    ),
    fresh,
)
system = option("--system", "NAME", "Use only this system.", many=True)
sources = together(system, column, bounds)
task_filter = option(
    "--task", "NAME", "Use only this task. NAME=OTHER reads the two as one task.", many=True
)
unpaired = flag("--unpaired", "The systems were run on different items.")
direction = together(
    flag("--lower-is-better", "The scores are errors, losses or costs, whatever their name."),
    flag("--higher-is-better", "More is better, whatever the scores' name."),
)
split_date = option(
    "--split-date", "DATE", "Compare each system's items from this day on with those before."
)
padded = choice("--method", (defaults.PADDED,), "Allow for failures too rare to have been seen")
statistics = together(
    by,
    cluster,
    option("--strata", "NAME", "The column of groups whose sizes are fixed by design."),
    baseline,
    margin,
    fail_on,
    level,
    choice("--method", defaults.METHODS, "A textbook interval, or padded for rare failures"),
    choice("--test", defaults.TESTS, "A test by name"),
    correction,
    option("--resamples", "N", f"Draws for resampling; {defaults.RESAMPLES:,} by default.", int),
    option("--seed", "N", "Seeds the sampling of items, and resampling.", int),
    output,
)
