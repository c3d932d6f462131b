"""Options that several commands share, each declared once."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from howsure.core import defaults


def _choices(names: tuple[str, ...]) -> dict[str, Any]:
    return {"metavar": "NAME", "autocompletion": lambda: list(names)}


Json = Annotated[bool, Option("--json", help="Print the result as JSON, and nothing else.")]
Column = Annotated[
    list[str] | None,
    Option(metavar="ROLE=NAME", help="Which column plays a role, such as item=question_id."),
]
Data = Annotated[
    Path | None,
    Option(metavar="PATH", help="The task's data as a file or folder, in place of the hub's."),
]
Split = Annotated[str | None, Option(metavar="NAME", help="dev (the default), train or test.")]
Labels = Annotated[
    list[str] | None,
    Option(
        metavar="[SCOPE:]A,B",
        help="The class of each of a model's ids, in order; or OWN=CLASS pairs. SCOPE is a system "
        "or task.",
    ),
]
Positive = Annotated[str | None, Option(metavar="CLASS", help="The class whose f1 is meant.")]
NoAnswerThreshold = Annotated[
    float | None,
    Option(metavar="X", help="SQuAD 2.0: abstain where the no-answer score is above X."),
]
System = Annotated[list[str] | None, Option(metavar="NAME", help="Use only this system.")]
Bounds = Annotated[
    str | None,
    Option(metavar="LOW,HIGH", help="The lowest and highest score that an item can have."),
]
Unpaired = Annotated[bool, Option("--unpaired", help="The systems were run on different items.")]
Level = Annotated[float, Option(metavar="X", help="The intervals' confidence level.")]
Seed = Annotated[int, Option(metavar="N", help="Seeds the sampling of items, and resampling.")]
Cluster = Annotated[
    str | None,
    Option(metavar="NAME", help="The column of items that were drawn together, or none."),
]
Baseline = Annotated[
    str | None, Option(metavar="NAME", help="The system to compare the others with.")
]
Margin = Annotated[
    str | None,
    Option(metavar="X", help="The difference that does not matter: 0.01, or 2% of the baseline."),
]


def _statistics(
    by: Annotated[
        list[str] | None, Option(metavar="NAME", help="Also report each slice by this column.")
    ] = None,
    cluster: Cluster = None,
    strata: Annotated[
        str | None,
        Option(metavar="NAME", help="The column of groups whose sizes are fixed by design."),
    ] = None,
    baseline: Baseline = None,
    margin: Margin = None,
    fail_on: Annotated[
        str | None,
        Option(
            help="Exit with status 1 if a system is shown to be worse, or (unproven) unless it is "
            "shown not to be.",
            **{**_choices(defaults.GATES), "metavar": "worse|unproven"},
        ),
    ] = None,
    level: Level = defaults.LEVEL,
    method: Annotated[
        str | None,
        Option(
            help=f"A textbook interval: {', '.join(defaults.METHODS)}.",
            **_choices(defaults.METHODS),
        ),
    ] = None,
    test: Annotated[
        str | None,
        Option(help=f"A test by name: {', '.join(defaults.TESTS)}.", **_choices(defaults.TESTS)),
    ] = None,
    correction: Annotated[
        str,
        Option(help="For several comparisons: holm, bh or none.", **_choices(defaults.CORRECTIONS)),
    ] = defaults.CORRECTION,
    resamples: Annotated[
        int, Option(metavar="N", help="Draws for resampling.")
    ] = defaults.RESAMPLES,
    seed: Seed = defaults.SEED,
    json: Json = False,
) -> None:
    """Only its signature is used."""


def with_statistics(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the statistical options and `--json`, which reach it as `**shared`."""
    own = inspect.signature(command)
    kept = [p for p in own.parameters.values() if p.kind is not p.VAR_KEYWORD]
    added = inspect.signature(_statistics).parameters.values()
    command.__signature__ = own.replace(parameters=[*kept, *added])  # type: ignore[attr-defined]
    command.__annotations__ = {p.name: p.annotation for p in (*kept, *added)}
    return command


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command's `locals()` as its verb's keyword arguments, which have the same names."""
    own = {name: value for name, value in arguments.items() if name != "shared"}
    return {**own, **arguments.get("shared", {})}
