"""The text of a record or an input. Items and corpora are read alike, so that a copy matches."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

BETWEEN_FIELDS = "\x1e"
_MESSAGE_KEYS = ("role", "content"), ("from", "value")
"""Of the speaker and the words, as OpenAI and ShareGPT name them."""
_INSTRUCTING = {"system", "developer"}


class Turn(NamedTuple):
    role: str
    text: str
    rest: str
    """The message's other texts, such as its calls of tools."""


def text_in(value: Any) -> str:
    """Every text in a value, at any depth. A conversation's messages stand together, and last."""
    if type(value) is str:
        return value
    if type(value) is dict:
        value = value.values()
    elif not isinstance(value, list | tuple):
        return ""
    elif value and type(value[0]) is dict and (conversation := _conversation_text(value)):
        return conversation
    return BETWEEN_FIELDS.join(
        [v if type(v) is str else text_in(v) for v in value if type(v) is not int]
    )


def _conversation_text(messages: Sequence[Any]) -> str:
    """Roles and other asides, instructions, and then the dialogue. Empty for any other list."""
    keys = next((pair for pair in _MESSAGE_KEYS if pair[0] in messages[0]), None)
    if keys is None:
        return ""
    speaker, said = keys
    with suppress(KeyError, TypeError):  # most have a role and a text alone, and are in order
        roles = [message[speaker] for message in messages if len(message) == 2]
        if len(roles) == len(messages) and _INSTRUCTING.isdisjoint(roles[1:]):
            return BETWEEN_FIELDS.join(roles + [message[said] for message in messages])
    turns = turns_in(messages)
    asides = [text for turn in turns for text in (turn.role, turn.rest) if text]
    instructions = [turn.text for turn in turns if turn.role in _INSTRUCTING]
    return BETWEEN_FIELDS.join([*asides, *instructions, *(turn.text for turn in dialogue(turns))])


def text_under(value: Any, fields: Collection[str]) -> str:
    """The texts under keys of these names, at any depth."""
    if type(value) is dict:
        parts = [
            text_in(v) if key in fields else text_under(v, fields)
            for key, v in value.items()
            if key in fields or type(v) is not str
        ]
    else:
        parts = [text_under(v, fields) for v in value] if isinstance(value, list | tuple) else []
    return BETWEEN_FIELDS.join(filter(None, parts))


def turns_in(value: Any) -> list[Turn]:
    """A conversation's messages. Any other value has none."""
    if isinstance(value, list | tuple) and value and type(value[0]) is dict:
        for speaker, said in _MESSAGE_KEYS:
            if all(type(m) is dict and type(m.get(speaker)) is str for m in value):
                return [_turn(message, speaker, said) for message in value]
    return []


def dialogue(turns: Sequence[Turn]) -> list[Turn]:
    """Without the system's instructions."""
    return [turn for turn in turns if turn.role not in _INSTRUCTING]


def _turn(message: dict[str, Any], speaker: str, said: str) -> Turn:
    content = message.get(said)
    rest = [value for key, value in message.items() if key not in (speaker, said)]
    if isinstance(content, list) and all(type(part) is dict for part in content):
        rest += [value for part in content for key, value in part.items() if key != "text"]
        content = [part.get("text") for part in content]
    return Turn(message[speaker], text_in(content), text_in(rest))


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from leaves(each)
    elif value is not None:
        yield value
