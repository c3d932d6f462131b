"""Detection of options that take one value and were given several, for a note."""

from collections.abc import Iterator, Sequence

import click

from howsure.core.call import without_secrets
from howsure.core.errors import listing, quoted
from howsure.core.notes import Note


def overridden(context: click.Context, words: Sequence[str]) -> Iterator[Note]:
    """Click keeps the last value, so the command's `words` are parsed again, keeping all."""
    options = [param for param in context.command.params if isinstance(param, click.Option)]
    flags = [
        (option, flag) for option in options for flag in (*option.opts, *option.secondary_opts)
    ]
    keeping_all = [
        click.Option([flag, f"given_{index}"], multiple=True, is_flag=option.is_flag)
        for index, (option, flag) in enumerate(flags)
    ]
    settings = {"allow_extra_args": True, "ignore_unknown_options": True}
    again = click.Command(None, params=[*keeping_all], context_settings=settings)
    parsed = again.make_context(None, list(words), resilient_parsing=True).params
    values = {flag: parsed[f"given_{index}"] or () for index, (_, flag) in enumerate(flags)}
    for option in options:
        flag = option.opts[0]
        if option.secondary_opts and values[flag] and values[option.secondary_opts[0]]:
            yield _note(f"{flag} and {option.secondary_opts[0]} are both given")
        elif flag == "--column":
            for role in dict.fromkeys(text.partition("=")[0] for text in values[flag]):
                yield from _if_several(
                    f"{flag} {role}", [v for v in values[flag] if v.startswith(f"{role}=")]
                )
        elif not (option.multiple or option.is_flag):
            yield from _if_several(flag, [_as_meant(option, text) for text in values[flag]])


def _as_meant(option: click.Option, text: str) -> str:
    """0.2 and 0.20 are one value."""
    try:
        return str(option.type(text))
    except click.BadParameter:
        return text


def _if_several(flag: str, values: Sequence[str]) -> Iterator[Note]:
    if len(distinct := dict.fromkeys(values)) > 1:
        texts = listing(quoted(without_secrets(value)) for value in distinct)
        yield _note(f"{flag} takes one value, and is given {texts}")


def _note(fault: str) -> Note:
    return Note("repeated-option", f"{fault}. Only the last counts.")
