"""How version 1 of the Berkeley Function Calling Leaderboard tells whether calls are right."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from howsure.applications.attempts import Attempt
from howsure.applications.call_matching import ExpectedCall, called, unmatched
from howsure.core.errors import quoted
from howsure.core.tool_calls import ToolCall, python_calls

OPTIONAL = ""
"""Among an argument's allowed values, it says that the argument may be left out."""
_TYPES: Mapping[str, type] = {
    "string": str,
    "any": str,
    "integer": int,
    "float": float,
    "boolean": bool,
    "array": list,
    "tuple": list,
    "dict": dict,
}
_IGNORED = re.compile(r"[ ,./_*^-]")


def expected_call(
    function: Mapping[str, Any], allowed: Mapping[str, Sequence[Any]]
) -> ExpectedCall:
    """`function` is its declaration, in BFCL's own types."""
    declared = function["parameters"]
    required = declared.get("required", ())
    optional = [key for key in allowed if OPTIONAL in allowed[key] and key not in required]
    return ExpectedCall(
        name=function["name"],
        allowed={**dict.fromkeys(required, ()), **allowed},
        optional=optional,
        closed=True,
        accepts=partial(_accepts, declared["properties"]),
    )


def reason_against(expected: Sequence[ExpectedCall], attempt: Attempt) -> str:
    """With none expected, any call is wrong."""
    reply = attempt.reply(None)
    calls = attempt.calls() or _written(reply.text)
    if not expected:
        return called(calls) if calls else ""
    if not calls:
        return f"it made no call that can be read: {quoted(reply.text)}"
    return unmatched(calls, expected)


def _written(text: str) -> list[ToolCall]:
    """BFCL reads a call in Python only by its keyword arguments, and one with none as no call."""
    calls = python_calls(text) or []
    return calls if any(call["arguments"] for call in calls) else []


def _accepts(declared: Mapping[str, Any], key: str, given: Any, allowed: Sequence[Any]) -> bool:
    """A whole number serves for a float, but not inside a list."""
    if key not in declared:
        return False
    kind = _TYPES.get(declared[key].get("type"), str)
    inner = _TYPES.get(declared[key].get("items", {}).get("type")) if kind is list else None
    given = float(given) if kind is float and type(given) is int else given
    usual = _usual_type(allowed)
    fits = type(given) is kind
    if fits and inner and not _elements_fit(given, inner, allowed):
        return False
    if not fits or usual not in (None, kind):  # such as a variable's name, in place of a list
        return (fits or type(given) is usual) and given in allowed
    if kind is dict:
        return any(_same_object(given, one) for one in allowed)
    if inner is dict:
        lists = (one for one in allowed if len(one) == len(given))
        return any(all(map(_same_object, given, one)) for one in lists)
    if kind is list:
        return list(map(_plain, given)) in [list(map(_plain, one)) for one in allowed]
    return _plain(given) in map(_plain, allowed)


def _usual_type(allowed: Sequence[Any]) -> type | None:
    return next((type(value) for value in allowed if value != OPTIONAL), None)


def _elements_fit(given: Sequence[Any], inner: type, allowed: Sequence[Any]) -> bool:
    return any(
        not isinstance(one, list) or all(type(e) in (inner, _usual_type(one)) for e in given)
        for one in allowed
    )


def _same_object(given: Any, expected: Any) -> bool:
    """Each key of `expected` has its own list of allowed values, or a further object."""
    if not (isinstance(given, dict) and isinstance(expected, dict)):
        return False

    def is_allowed(key: str) -> bool:
        if isinstance(allowed := expected[key], dict):
            return _same_object(given[key], allowed)
        return _plain(given[key]) in map(
            _plain, allowed if isinstance(allowed, list) else [allowed]
        )

    needed = (k for k, own in expected.items() if not (isinstance(own, list) and OPTIONAL in own))
    return given.keys() >= set(needed) and all(k in expected and is_allowed(k) for k in given)


def _plain(value: Any) -> Any:
    """Texts are compared without their letter case, their spaces and some punctuation."""
    if not isinstance(value, str):
        return value
    return _IGNORED.sub("", value).lower().replace("'", '"')
