"""Options that several commands share, each declared once.

An option's name is that of its verb's keyword argument, and one that is not given is not passed.
"""

from functools import reduce
from pathlib import Path
from typing import Any

import click

from howsure.cli import completion
from howsure.cli.topics import Decorator, flags_for
from howsure.core import defaults
from howsure.execution.options import SandboxOptions
from howsure.models.options import ChatOptions, HfOptions, ServerOptions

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


def topic(name: str, *decorators: Decorator) -> Decorator:
    """Options that `--help` lists under one heading."""

    def add(function: Any) -> Any:
        before = len(getattr(function, "__click_params__", ()))
        for added in together(*decorators)(function).__click_params__[before:]:
            added.topic = name
        return function

    return add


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
floors = together(
    option(
        "--fail-under",
        "METRIC=X",
        "Exit with status 1 unless a metric, or a check, is shown to be over X.",
        many=True,
    ),
    option("--fail-over", "METRIC=X", "The same, unless it is shown to be under X.", many=True),
    choice("--gate-by", defaults.GATE_BY, "What must be past X, by default the first"),
)
correction = choice(
    "--correction",
    defaults.CORRECTIONS,
    f"For several comparisons, {defaults.CORRECTION} by default",
)
limit = option("--limit", "N", "Use a seeded random sample of N items.", int)
chat = flags_for(ChatOptions)
dry_run = flag("--dry-run", "Show the first prompt and count the requests and tokens; run nothing.")
out = option("--out", "DIR", f"Where runs are kept; {defaults.OUT} by default.", Path)
device = flags_for(HfOptions, only="device")
scheduler = option("--scheduler", "ADDRESS", "Work on a Dask cluster: its address, or its file.")
bounds = option("--bounds", "LOW,HIGH", "The lowest and highest score that an item can have.")
running = flags_for(HfOptions, ServerOptions)
checklist = option(
    "--checklist", "FILE", "A criterion on each line; or a table with weight, group and item.", Path
)
fresh = flag("--fresh", "Reuse nothing that is stored.")
failed = choice(
    "--failed",
    defaults.FAILED,
    "Items whose requests failed hold up the score, count as wrong, or are left out for all",
)
max_cost = option(
    "--max-cost", "X", "Stop, resumably, before spending more; by each model's price.", float
)

data = together(
    option("--data", "PATH", "The task's data as a file or folder, in place of the hub's.", Path),
    option("--split", "NAME", "train, dev or test; by default, the one that is usually reported."),
)
scoring = together(
    option(
        "--labels",
        "[SCOPE:]A,B",
        "The class of each of a model's ids, in order; or OWN=CLASS pairs. SCOPE is a system or "
        "task.",
        many=True,
    ),
    option("--judge", "SPEC", "The model that answers a task's judged checks."),
    option("--positive", "CLASS", "The class whose f1 is meant."),
    option(
        "--no-answer-threshold",
        "X",
        "SQuAD 2.0: abstain where the no-answer score is above X.",
        float,
    ),
)
code = together(
    flags_for(SandboxOptions),
    option("--workers", "N", "Samples at once; by default, enough to fill the cores.", int),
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
x = option(
    "--x", "NAME", "Draw the scores against this: step, size, a setting, a column, cost or latency."
)
own_items = together(
    flag("--pick-best", "Drop each system as soon as it is shown not to be the best."),
    option(
        "--history",
        "SOURCE",
        "Other systems' scores on all items, to estimate the whole score from a sample.",
        many=True,
    ),
    flag("--finite", "Speak of this benchmark's own items, and not of others like them."),
)
statistics = together(
    x,
    by,
    cluster,
    option("--strata", "NAME", "The column of groups whose sizes are fixed by design."),
    baseline,
    margin,
    fail_on,
    floors,
    level,
    choice("--method", defaults.METHODS, "A textbook interval, or padded for rare failures"),
    choice("--test", defaults.TESTS, "A test by name"),
    correction,
    option("--resamples", "N", f"Draws for resampling; {defaults.RESAMPLES:,} by default.", int),
    option("--seed", "N", "Seeds the sampling of items, and resampling.", int),
)
