"""Matching a model's tool calls to those that are expected, for checks and for BFCL alike."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from howsure.applications.placeholders import CellText
from howsure.core.errors import count, listing
from howsure.core.tool_calls import ToolCall, written_call
from howsure.core.values import as_json, spelled


def same_json(one: Any, other: Any) -> bool:
    """1 is 1.0, but is not true."""
    return not json_difference(one, other)


def json_difference(given: Any, expected: Any, path: str = "") -> str:
    """The first place at which two values differ, in words. The order of keys does not count."""
    at = f"{path}." if path else ""
    if isinstance(expected, CellText) and not isinstance(given, str):
        expected = spelled(expected)
    if isinstance(given, dict) and isinstance(expected, dict):
        if lacking := [key for key in expected if key not in given]:
            return f"{at}{lacking[0]} is missing"
        if spare := [key for key in given if key not in expected]:
            return f"{at}{spare[0]} is not expected"
        inner = (json_difference(given[key], expected[key], at + key) for key in expected)
        return next(filter(None, inner), "")
    if isinstance(given, list) and isinstance(expected, list) and len(given) == len(expected):
        pairs = enumerate(zip(given, expected, strict=True))
        return next(filter(None, (json_difference(*pair, f"{at}{i}") for i, pair in pairs)), "")
    if given == expected and isinstance(given, bool) == isinstance(expected, bool):
        return ""
    return f"{path or 'it'} is {as_json(given)}, not {as_json(expected)}"


@dataclass(frozen=True, kw_only=True)
class ExpectedCall:
    name: str
    allowed: Mapping[str, Sequence[Any]]
    """For each argument, the values that are right."""
    optional: Collection[str] = ()
    closed: bool = False
    """Whether any other argument is wrong."""
    accepts: Callable[[str, Any, Sequence[Any]], bool] = lambda _, given, allowed: any(
        same_json(given, value) for value in allowed
    )

    def mismatch(self, call: ToolCall) -> str:
        """Why a call of this tool is not the expected one, if it is not."""
        arguments = call["arguments"]
        if not isinstance(arguments, dict):
            return f"the arguments of {self.name} are no JSON object: {as_json(arguments)}"
        for key, allowed in self.allowed.items():
            if key not in arguments:
                if key not in self.optional:
                    return f"{self.name} was called without {key}"
            elif not self.accepts(key, arguments[key], allowed):
                right = " or ".join(as_json(value) for value in allowed[:3])
                return f"{self.name} was called with {key}={as_json(arguments[key])}, not {right}"
        if self.closed and (spare := [key for key in arguments if key not in self.allowed]):
            return f"{self.name} was called with {spare[0]}, which is not expected"
        return ""


def take_match(calls: list[ToolCall], expected: ExpectedCall) -> str:
    """Remove the first call that matches; or else say why none does."""
    named = [call for call in calls if call["name"] == expected.name]
    for call in named:
        if not expected.mismatch(call):
            del calls[next(place for place, other in enumerate(calls) if other is call)]
            return ""
    if named:
        return expected.mismatch(named[0])
    return f"{expected.name} was not called" + (f"; {called(calls)}" if calls else "")


def unmatched(calls: Sequence[ToolCall], expected: Sequence[ExpectedCall]) -> str:
    """Why these are not just the expected calls, in any order, if they are not."""
    if calls and len(calls) != len(expected):
        return f"{count(len(expected), 'call')} expected, and {called(calls)}"
    left = list(calls)
    return next(filter(None, (take_match(left, each) for each in expected)), "")


def called(calls: Sequence[ToolCall]) -> str:
    written = (written_call(call) if call["name"] else "a malformed one" for call in calls)
    return f"it called {listing((text[:120] for text in written), most=3)}"
