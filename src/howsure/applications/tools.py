"""Tools: checking their declarations, and running a reply's calls with the user's functions."""

import copy
import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from howsure.applications.schemas import checked_schema
from howsure.core import awaiting
from howsure.core.errors import HowsureError, cause, listing, quoted
from howsure.core.messages import Message
from howsure.core.model import TOOL_RESULTS, Output, ToolStep
from howsure.core.tool_calls import Tool, ToolCall, by_name, protocol_name, tool_call
from howsure.core.values import as_text, digest, json_value

_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_PARAMETERS = ("parameters", "input_schema", "inputSchema")
"""As OpenAI, Anthropic and MCP call them."""
_KEYS = ("name", "description", "strict")


def checked_tools(given: Any, place: str) -> list[Tool]:
    """In OpenAI's form, from that or from each tool's bare name, description and parameters."""
    listed = given.get("tools", [given]) if isinstance(given, dict) else given
    if not (isinstance(listed, list) and all(isinstance(tool, dict) for tool in listed)):
        raise HowsureError(
            f"{place}: tools is {quoted(as_text(given))}; give a list of objects, each with a "
            "name, a description and parameters"
        )
    tools = [_checked_tool(tool.get("function") or tool, place) for tool in listed]
    names = Counter(protocol_name(tool["function"]["name"]) for tool in tools)
    if twice := [name for name, times in names.items() if times > 1]:
        raise HowsureError(f"{place}: two tools are called {twice[0]}; rename one")
    return tools


def _checked_tool(tool: Any, place: str) -> Tool:
    name = tool.get("name") if isinstance(tool, dict) else None
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise HowsureError(
            f"{place}: the tool {quoted(as_text(tool))} needs a name of up to 64 letters, digits, "
            "_, - and ."
        )
    given = {key: value for key, value in tool.items() if value is not None}
    if odd := sorted(given.keys() - {*_KEYS, *_PARAMETERS, "type"}):
        raise HowsureError(
            f"{place}: the tool {name} has the key {odd[0]}; it takes name, description and "
            "parameters"
        )
    parameters: Any = next((given[key] for key in _PARAMETERS if key in given), {})
    parameters = checked_schema(parameters, f"{place}: the parameters of {name}")
    if parameters and not {"type", "properties", "$ref"} & parameters.keys():
        raise HowsureError(
            f"{place}: the parameters of {name} are no JSON schema; write "
            '{"type": "object", "properties": {…}}'
        )
    function = {key: given[key] for key in _KEYS if key in given}
    function["parameters"] = parameters or {"type": "object", "properties": {}}
    return {"type": "function", "function": function}


@dataclass(frozen=True)
class ToolFunctions:
    """A module, or any object, that has a function under the name of each tool."""

    owner: Any
    name: str
    version: str
    """A hash of its file and its `version`. Stored results serve only while that is the same."""

    @classmethod
    def of(cls, owner: Any, name: str) -> "ToolFunctions":
        path = getattr(owner, "__file__", None)
        source = Path(path).read_bytes().hex() if path else name
        return cls(owner, name, digest([source, str(getattr(owner, "version", ""))]))

    def function(self, tool: str) -> Callable[..., Any] | None:
        function = getattr(self.owner, re.sub("[.-]", "_", tool), None)
        return function if callable(function) else None

    def check(self, tools: Sequence[Tool], place: str) -> None:
        for name in by_name(tools):
            if self.function(name) is None:
                raise HowsureError(f"{place}: {self.name} has no function for the tool {name}")


@dataclass(frozen=True)
class RunTools(ToolStep):
    functions: ToolFunctions
    tools: Sequence[Tool]
    messages: Sequence[Message]
    """The conversation so far, which ends in the calls."""

    def content(self) -> Any:
        names = list(by_name(self.tools))
        return {"functions": self.functions.version, "tools": names, "after": self.messages}

    def run(self) -> Output:
        began, calls = time.perf_counter(), map(tool_call, self.messages[-1]["tool_calls"])
        results = list(map(self._result, calls))
        return {
            "prediction": "",
            TOOL_RESULTS: [text for text, _ in results],
            "tool_errors": sum(failed for _, failed in results),
            "latency": round(time.perf_counter() - began, 6),
        }

    def _result(self, call: ToolCall) -> tuple[str, bool]:
        """What goes back to the model, and whether it is an error. Only a declared tool runs."""
        name, offered = call["name"], by_name(self.tools)
        if not isinstance(call["arguments"], dict):
            return "Error: the call is not valid JSON with a name and an object of arguments", True
        if name not in offered or (function := self.functions.function(name)) is None:
            return f"Error: there is no tool {name}; there are {listing(offered, 20)}", True
        try:
            returned = awaiting.settled(function(**copy.deepcopy(call["arguments"])))
        except (Exception, SystemExit) as error:
            return f"Error: {type(error).__name__}: {cause(error)}", True
        try:
            return "null" if returned is None else as_text(json_value(returned)), False
        except (TypeError, ValueError):  # such as a date
            return as_text(returned), False
