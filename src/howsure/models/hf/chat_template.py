"""A tokenizer's chat template, with tools: writing messages by it, and reading calls back."""

from collections.abc import Callable, Sequence
from typing import Any

from howsure.core.errors import HowsureError
from howsure.core.messages import Message, text_of
from howsure.core.model import Output
from howsure.core.thinking import after_thinking
from howsure.core.tool_calls import Tool, calls_in_text, for_protocol, tool_call
from howsure.models.hf.shared_prefixes import common_length

_CALL: dict[str, Any] = {"name": "find_probe", "arguments": {"city": "Oslo", "days": 3}}
_PROPERTIES = {
    "city": {"type": "string", "description": "Where."},
    "days": {"type": "integer", "description": "How long."},
}
_TOOL = {
    "type": "function",
    "function": {
        "name": _CALL["name"],
        "description": "Finds it.",
        "parameters": {"type": "object", "properties": _PROPERTIES, "required": ["city"]},
    },
}


def rendered(
    tokenizer: Any, messages: Sequence[Message], tools: Sequence[Tool], *, to_reply: bool = True
) -> str:
    settings = {"tools": list(tools)} if tools else {}
    return str(
        tokenizer.apply_chat_template(
            _for_template(messages), tokenize=False, add_generation_prompt=to_reply, **settings
        )
    )


def _for_template(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """Templates take a call's arguments as an object, and some look for the name on its result."""
    converted, names = [], dict[Any, str]()
    for message in map(dict, messages):
        if isinstance(parts := message.get("content"), list):
            if other := next((part for part in parts if part.get("type") != "text"), None):
                raise HowsureError(f"a local model takes only text, and not {other.get('type')}")
            message["content"] = text_of(message)
        if sent := message.get("tool_calls"):
            calls = list(map(tool_call, sent))
            names |= {call.get("id"): call["name"] for call in calls}
            message["content"] = text_of(message)
            message["tool_calls"] = [
                {**entry, "function": {"name": call["name"], "arguments": _as_object(call)}}
                for entry, call in zip(sent, calls, strict=True)
            ]
        if message["role"] == "tool" and message.get("tool_call_id") in names:
            message.setdefault("name", names[message["tool_call_id"]])
        converted.append(message)
    return converted


def _as_object(call: Message) -> Any:
    return call["arguments"] if isinstance(call["arguments"], dict) else {}


def parsed_reply(
    tokenizer: Any, tokens: Sequence[int], prompt: Sequence[int], tools: Sequence[Tool]
) -> Output:
    """By the tokenizer's response template. Nothing if it has none, or that finds no call."""
    if not getattr(tokenizer, "response_template", None):
        return {}
    try:
        message = tokenizer.parse_response(list(tokens), prefix=list(prompt), tools=list(tools))
        calls = list(map(tool_call, message.get("tool_calls") or ()))
    except (KeyError, TypeError, ValueError):  # a malformed call, which is then read from the text
        return {}
    return {"prediction": message.get("content") or "", "tool_calls": calls} if calls else {}


def teaches_tools(tokenizer: Any, decode: Callable[[Sequence[int]], str]) -> bool:
    """Whether the template shows tools, and writes a call in a form that can be read back.

    Many templates pass over tools in silence, and the model would seem never to want one.
    """
    asked = [{"role": "user", "content": "Find it."}]
    answer = {"role": "assistant", "content": "", "tool_calls": [for_protocol(_CALL, "call00000")]}
    try:
        prompt = rendered(tokenizer, asked, [_TOOL])
        whole = rendered(tokenizer, [*asked, answer], [_TOOL], to_reply=False)
    except Exception:  # a template may raise anything
        return False
    before, after = (tokenizer.encode(text, add_special_tokens=False) for text in (prompt, whole))
    reply = after[common_length([before, after]) :]
    calls = parsed_reply(tokenizer, reply, before, [_TOOL]).get("tool_calls")
    calls = calls or calls_in_text(after_thinking(decode(reply)) or "", [_TOOL])[1]
    read = [{"name": call["name"], "arguments": call["arguments"]} for call in calls]
    return _CALL["name"] in prompt and read == [_CALL]
