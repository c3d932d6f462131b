"""Chat messages: an item's conversation, its transcript, and its plain form for any model."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from howsure.core.tool_calls import Tool, by_name, tool_call, written_call
from howsure.core.values import as_text

Message = Mapping[str, Any]
TURN = "turn"
"""In an item's input, it numbers the user's messages that wait for the model's own reply."""
THINKING = "thinking"
"""The key of an output's thinking, where it came apart from the reply; and its role in a trace."""

_TOOLS = (
    "You can call these tools:\n{}\n"
    'To call one, write <tool_call>{{"name": "NAME", "arguments": {{...}}}}</tool_call>. '
    "Call none if none is needed."
)
_SCHEMA = "Reply with only JSON that follows this schema:\n{}"


def is_conversation(value: Any) -> bool:
    if not (isinstance(value, list | tuple) and value):
        return False
    return all(isinstance(message, Mapping) and "role" in message for message in value)


def split_turns(conversation: Sequence[Message]) -> tuple[list[Message], list[Message]]:
    """The messages of the first request, and the user's later turns."""
    opening = [message for message in conversation if TURN not in message]
    later = [{"role": "user", "content": m["content"]} for m in conversation if TURN in m]
    return opening, list(later)


def turns_of(inputs: Sequence[Any]) -> tuple[list[Message], list[Message]]:
    """The same of an item. There are none unless its one input is a conversation."""
    is_chat = len(inputs) == 1 and is_conversation(inputs[0])
    return split_turns(inputs[0]) if is_chat else ([], [])


def text_of(message: Message) -> str:
    """Its content, which may be a list of parts. One that is no text is only named."""
    content = message.get("content")
    if not (isinstance(content, list) and all(isinstance(part, Mapping) for part in content)):
        return as_text(content)
    return "\n".join(as_text(part.get("text", f"({part.get('type')})")) for part in content)


def transcript(messages: Sequence[Message]) -> str:
    """For a person or a judge to read."""
    lines = []
    for message in messages:
        calls = [written_call(tool_call(call)) for call in message.get("tool_calls") or ()]
        if (text := text_of(message)) or not calls:
            lines.append(f"[{message['role']}] {text}")
        lines += [f"[{message['role']} calls] {call}" for call in calls]
    return "\n".join(lines)


def as_reply(messages: Sequence[Message]) -> str:
    """A lone reply's text, or else the transcript."""
    is_plain = len(messages) == 1 and not messages[0].get("tool_calls")
    return text_of(messages[0]) if is_plain else transcript(messages)


def readable(value: Any) -> str:
    """An input or a prompt as text."""
    return transcript(value) if is_conversation(value) else as_text(value)


def words_of(value: Any) -> str:
    """An input's own words: of a conversation, without its roles or the system's instructions."""
    if not is_conversation(value):
        return as_text(value)
    said = (message for message in value if message["role"] not in ("system", "developer"))
    return "\n\n".join(map(text_of, said))


def with_system(messages: Sequence[Message], before: str = "", after: str = "") -> list[Message]:
    """With more in the system message, as many chat templates take only one."""
    if not (before or after):
        return list(messages)
    has_own = messages[0]["role"] in ("system", "developer")
    text = "\n\n".join(filter(None, (before, text_of(messages[0]) if has_own else "", after)))
    return [{"role": "system", "content": text}, *messages[has_own:]]


def uses_tools(messages: Sequence[Message]) -> bool:
    return any(message["role"] == "tool" or message.get("tool_calls") for message in messages)


def tools_in_words(tools: Sequence[Tool]) -> str:
    listed = (json.dumps(tool, ensure_ascii=False) for tool in by_name(tools).values())
    return _TOOLS.format("\n".join(listed)) if tools else ""


def schema_in_words(schema: Mapping[str, Any] | None) -> str:
    return "" if schema is None else _SCHEMA.format(json.dumps(schema, ensure_ascii=False))


def without_tool_roles(messages: Sequence[Message]) -> list[Message]:
    """Calls are written into the assistant's text, and their results become one user's turn."""
    plain: list[Message] = []
    for before, message in zip([{}, *messages], messages, strict=False):
        if message["role"] == "tool":
            results = [text_of(plain.pop())] if before.get("role") == "tool" else []
            results.append(f"<tool_response>{text_of(message)}</tool_response>")
            message = {"role": "user", "content": "\n".join(results)}
        elif message.get("tool_calls"):
            texts = [text_of(message), *map(_tagged, message["tool_calls"])]
            message = {"role": message["role"], "content": "\n".join(filter(None, texts))}
        plain.append(message)
    return plain


def _tagged(sent: Any) -> str:
    call = tool_call(sent)
    shown = {"name": call["name"], "arguments": call["arguments"]}
    return f"<tool_call>{as_text(shown if call['name'] else call['arguments'])}</tool_call>"
