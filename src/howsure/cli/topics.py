"""Commands whose help is grouped by topic, and flags made from the settings' own declarations."""

from collections.abc import Callable
from typing import Any

import click

from howsure.cli import completion
from howsure.core.grouping import grouped
from howsure.core.settings import Parameter, flags_of

Decorator = Callable[[Any], Any]


class Option(click.Option):
    topic = "Output"


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [param for param in self.get_params(ctx) if isinstance(param, click.Option)]
        topics = grouped(options, lambda option: getattr(option, "topic", Option.topic))
        for topic, group in sorted(topics.items(), key=lambda pair: pair[0] == Option.topic):
            with formatter.section(topic):
                formatter.write_dl([line for o in group if (line := o.get_help_record(ctx))])


def flag_for(parameter: Parameter, prefix: str = "") -> Option:
    """It has no default of its own, so one that is not given leaves the choice to the owner."""
    about, name = parameter.about, parameter.option
    text = prefix + about.help
    if parameter.kind is bool:
        both_ways = f"{name}/--no-{name[2:]}" if parameter.default is None else name
        return Option([both_ways], is_flag=True, default=None, help=text)
    if about.choices:
        text = f"{text.removesuffix('.')}: {', '.join(about.choices)}."
    if parameter.default is not None:
        shown = f"{parameter.default:,g}" if parameter.kind is not str else parameter.default
        text = f"{text.removesuffix('.')}; {shown} by default."
    return Option(
        [name],
        metavar=about.metavar,
        type=parameter.kind if parameter.kind in (int, float) else str,
        help=text,
        shell_complete=lambda _, __, start: completion.among(about.choices, start),
    )


def flags_for(*owners: Callable[..., Any], only: str = "") -> Decorator:
    """As `click.option` does, for each of the owners' settings that has a flag."""
    parameters = [p for name, p in flags_of(*owners).items() if only in ("", name)]

    def add(function: Any) -> Any:
        vars(function).setdefault("__click_params__", []).extend(map(flag_for, parameters[::-1]))
        return function

    return add
