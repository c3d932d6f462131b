"""Tool calls: one form for all that servers and files give, and reading them out of a text.

A call is `{"name": ..., "arguments": {...}}`, perhaps with the server's `id`. Arguments that are no
JSON object stay the text that the model wrote. Nothing here runs what a model wrote.
"""

import ast
import json
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from operator import add, mul, sub, truediv
from typing import Any

from howsure.core.errors import quoted
from howsure.core.values import as_text, json_value, spelled, strict_json

ToolCall = dict[str, Any]
Tool = Mapping[str, Any]
"""As OpenAI's protocol has it: `{"type": "function", "function": {"name": ..., ...}}`."""

_ARGUMENTS = ("arguments", "parameters", "args", "input")
_ECHOED = ("id", "extra_content")
"""What a server must get back with its call. Gemini signs its calls in the second."""
_TAGGED = re.compile(r"<tool_call>(.*?)(?:</tool_call>|(?=<tool_call>)|\Z)", re.DOTALL)
_XML_CALL = re.compile(r"\s*<function=([^>\n]+)>(.*?)(?:</function>\s*)?", re.DOTALL)
_XML_ARGUMENT = re.compile(r"<parameter=([^>\n]+)>\n?(.*?)\n?</parameter>", re.DOTALL)
_START = re.compile(r"^[ \t]*(?:```\w*\s*)?(?=[\w.-]*[\[{(])", re.MULTILINE)
_NAME_BEFORE = re.compile(r"[\s;,]*([\w.-]*)")
_ARITHMETIC: Mapping[type, Callable[[Any, Any], Any]] = {
    ast.Add: add,
    ast.Sub: sub,
    ast.Mult: mul,
    ast.Div: truediv,
}
_MOST_STARTS, _LONGEST_PYTHON = 20, 100_000


def tool_call(value: Any) -> ToolCall:
    """From OpenAI's form, from a name with its arguments, or from BFCL's `{name: arguments}`."""
    if not isinstance(value, Mapping):
        raise ValueError(f"{quoted(as_text(value))} is no tool call")
    inner = value["function"] if isinstance(value.get("function"), Mapping) else value
    arguments: Any
    if isinstance(inner.get("name"), str):
        name = inner["name"]
        arguments = next((inner[key] for key in _ARGUMENTS if inner.get(key) is not None), {})
    elif len(value) == 1:
        ((name, arguments),) = value.items()
    else:
        raise ValueError(f"the tool call {quoted(as_text(value))} has no name")
    if isinstance(arguments, str):
        with suppress(ValueError):
            arguments = strict_json(arguments.strip() or "{}")
    if not isinstance(arguments, dict):
        arguments = as_text(arguments)
    return {"name": name, "arguments": arguments} | {k: value[k] for k in _ECHOED if value.get(k)}


def for_protocol(call: ToolCall, default_id: str) -> dict[str, Any]:
    """As a message of OpenAI's protocol holds it."""
    function = {"name": call["name"], "arguments": as_text(call["arguments"])}
    echoed = {key: call[key] for key in _ECHOED if key in call}
    return {"id": default_id, "type": "function", "function": function, **echoed}


def written_call(call: ToolCall) -> str:
    """For a person: `find_order(number="A17")`."""
    arguments = call["arguments"]
    if isinstance(arguments, dict):
        pairs = (f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in arguments.items())
        arguments = ", ".join(pairs)
    return f"{call['name']}({arguments})"


def by_name(tools: Sequence[Tool]) -> dict[str, Mapping[str, Any]]:
    return {tool["function"]["name"]: tool["function"] for tool in tools}


def protocol_name(name: str) -> str:
    """OpenAI's protocol allows no dot in a tool's name."""
    return name.replace(".", "_")


def with_declared_names(calls: Sequence[ToolCall], tools: Sequence[Tool]) -> list[ToolCall]:
    declared = {protocol_name(name): name for name in by_name(tools)}
    return [{**call, "name": declared.get(call["name"], call["name"])} for call in calls]


def declared_types(tool: Mapping[str, Any] | None, key: str) -> set[str]:
    """Those that an argument may have, apart from null. Empty, if the tool does not say."""
    declared = ((tool or {}).get("parameters") or {}).get("properties", {}).get(key)
    if not isinstance(declared, Mapping):
        return set()
    options = [declared, *declared.get("anyOf", ()), *declared.get("oneOf", ())]
    named = (option.get("type", []) for option in options if isinstance(option, Mapping))
    return {kind for own in named for kind in ([own] if isinstance(own, str) else own)} - {"null"}


def typed_argument(value: Any, tool: Mapping[str, Any] | None, key: str) -> Any:
    """A text as the number, truth value or list that the tool declares, if it declares one."""
    kinds = declared_types(tool, key)
    return spelled(value) if isinstance(value, str) and kinds and "string" not in kinds else value


def calls_in_text(text: str, tools: Sequence[Tool]) -> tuple[str, list[ToolCall]]:
    """A reply without its calls, and those calls, in the forms that chat templates teach.

    What stands in `<tool_call>` tags is a call, however malformed. Without tags, JSON or Python
    that ends the reply is one only if it names tools that were offered.
    """
    offered = by_name(tools)
    if blocks := _TAGGED.findall(text):
        calls = [call for block in blocks for call in _tagged(block, offered)]
        return _TAGGED.sub("", text).strip(), calls
    for start in list(_START.finditer(text))[:_MOST_STARTS]:
        rest = text[start.end() :].strip().removesuffix("```")
        calls = _json_calls(rest) or python_calls(rest) or []
        if calls and all(call["name"] in offered for call in calls):
            return text[: start.start()].strip(), calls
    calls = python_calls(text) or []
    return ("", calls) if calls and all(c["name"] in offered for c in calls) else (text, [])


def _tagged(block: str, offered: Mapping[str, Mapping[str, Any]]) -> list[ToolCall]:
    if block.strip() == "[]":  # how some models say that they need no tool
        return []
    if xml := _XML_CALL.fullmatch(block):
        tool, pairs = offered.get(xml[1]), _XML_ARGUMENT.findall(xml[2])
        return [{"name": xml[1], "arguments": {k: typed_argument(v, tool, k) for k, v in pairs}}]
    return _json_calls(block.strip()) or [{"name": "", "arguments": block.strip()}]


def _json_calls(text: str) -> list[ToolCall]:
    """From objects or lists of them, one after another; Mistral's models put the name before."""
    calls, at, text = [], 0, text.rstrip()
    try:
        while at < len(text) and (before := _NAME_BEFORE.match(text, at)):
            value, at = json.JSONDecoder().raw_decode(text, before.end())
            if before[1]:
                value = {"name": before[1], "arguments": value}
            for entry in value if isinstance(value, list) else [value]:
                if not (isinstance(entry, dict) and entry.keys() & {"name", "function"}):
                    return []
                calls.append(tool_call(json_value(entry)))
    except (RecursionError, ValueError):
        return []
    return calls


def python_calls(text: str) -> list[ToolCall] | None:
    """From `[f(x=1), g.h(y="a")]`, with or without the brackets; None if that is not its form.

    Only keyword arguments are kept. One that is no literal, or plain arithmetic on numbers, becomes
    its source text.
    """
    source = f"[{text.strip().removeprefix('[').removesuffix(']')}]"
    if len(source) > _LONGEST_PYTHON:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval").body
        if not (isinstance(tree, ast.List) and all(isinstance(e, ast.Call) for e in tree.elts)):
            return None
        return [
            {
                "name": ast.unparse(call.func),
                "arguments": {str(k.arg): _python_value(k.value) for k in call.keywords},
            }
            for call in tree.elts
            if isinstance(call, ast.Call)
        ]
    except (MemoryError, RecursionError, SyntaxError, ValueError):
        return None


def _python_value(node: ast.expr) -> Any:
    if isinstance(node, ast.List | ast.Tuple):
        return list(map(_python_value, node.elts))
    if isinstance(node, ast.Dict) and None not in node.keys:
        pairs = zip(node.keys, node.values, strict=True)
        return {as_text(_python_value(k)): _python_value(v) for k, v in pairs if k}
    try:
        if isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
            sides = _python_value(node.left), _python_value(node.right)
            if all(type(side) in (int, float) for side in sides):
                return json_value(_ARITHMETIC[type(node.op)](*sides))
        return json_value(ast.literal_eval(node))
    except (ArithmeticError, TypeError, ValueError):
        return ast.unparse(node)
