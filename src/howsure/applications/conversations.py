"""An item's conversation from its cells, refused if no server or chat template would take it."""

from collections.abc import Mapping
from typing import Any

from howsure.core.errors import HowsureError, listing, quoted
from howsure.core.messages import TURN, Message, text_of
from howsure.core.tool_calls import for_protocol, tool_call
from howsure.core.values import as_text

_ROLES = ("system", "developer", "user", "assistant", "tool")
_EXAMPLE = '[{"role": "user", "content": "Hello"}]'


def conversation_of(messages: Any, turns: Any, place: str) -> list[Message]:
    """The `messages` as they are, and then the user's `turns`. Either may be None."""
    try:
        conversation = [] if messages is None else _messages(messages)
        for number, text in enumerate([] if turns is None else _turns(turns), 1):
            conversation.append(
                {"role": "user", "content": text} | ({TURN: number} if number > 1 else {})
            )
        _check_order(conversation)
    except HowsureError as error:
        raise HowsureError(f"{place}: {error}") from None
    return conversation


def _turns(turns: Any) -> list[str]:
    if not (isinstance(turns, list) and all(isinstance(t, str) and t.strip() for t in turns)):
        raise HowsureError(
            f"turns is {quoted(as_text(turns))}; give a list of the user's texts, none of them "
            'empty, as ["Hello", "And then?"]'
        )
    return turns


def _messages(messages: Any) -> list[Message]:
    if not (isinstance(messages, list) and all(isinstance(m, dict) for m in messages)):
        raise HowsureError(f"messages is {quoted(as_text(messages))}; give a list, as {_EXAMPLE}")
    return [_message(message, number) for number, message in enumerate(messages, 1)]


def _message(given: Mapping[str, Any], number: int) -> Message:
    """Parquet gives every message the keys of all, with nulls."""
    message = {k: v for k, v in given.items() if (v is not None or k == "content") and k != TURN}
    if message.get("role") not in _ROLES:
        role = f"the role {quoted(message['role'])}" if "role" in message else "no role"
        raise HowsureError(
            f"message {number} has {role}; give one of {listing(_ROLES)}, as in {_EXAMPLE}"
        )
    if calls := message.pop("tool_calls", None):
        try:
            message["tool_calls"] = [
                for_protocol(tool_call(call), f"past{number:02d}{place:03d}")
                for place, call in enumerate(calls)
            ]
        except (TypeError, ValueError) as error:
            raise HowsureError(f"message {number}: {error}") from None
    content = message.get("content")
    are_parts = isinstance(content, list) and all(
        isinstance(p, dict) and "type" in p for p in content
    )
    if not (isinstance(content, str) or are_parts or (calls and content is None)):
        raise HowsureError(
            f"the content of message {number} is {as_text(content) or 'missing'}; give a text"
        )
    if message["role"] == "user" and not text_of(message).strip():
        raise HowsureError(f"message {number} is empty; fill it, or remove it")
    return message


def _check_order(conversation: list[Message]) -> None:
    waiting: list[str] = []
    for number, message in enumerate(conversation, 1):
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                raise HowsureError(
                    f"message {number} is a tool's result, and its tool_call_id is that of no call "
                    "before it"
                )
            waiting.remove(message["tool_call_id"])
        elif waiting:
            raise HowsureError(f"the tool call before message {number} has no result; add it")
        else:
            waiting = [call["id"] for call in message.get("tool_calls", ())]
    if not any(message["role"] == "user" for message in conversation):
        raise HowsureError("the conversation has no message of the user's; add one")
    if (last := conversation[-1]["role"]) not in ("user", "tool") or waiting:
        raise HowsureError(
            f"the conversation ends with the {last}'s message, which leaves nothing to reply to; "
            "remove it, or move it to a reference column"
        )
