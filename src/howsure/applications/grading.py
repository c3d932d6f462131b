"""Grading a system's replies by a check. Each kind gives the reason for a failure, or nothing."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from howsure.applications.attempts import Attempt, FailedError, SuspectError, parsed
from howsure.applications.call_matching import (
    ExpectedCall,
    called,
    json_difference,
    same_json,
    take_match,
)
from howsure.applications.checks import FINISHED, OWN_RULE, Check
from howsure.applications.placeholders import is_blank, joined
from howsure.applications.schemas import property_names, violation
from howsure.core import awaiting
from howsure.core.errors import HowsureError, cause, count, listing, quoted
from howsure.core.replies import Reply
from howsure.core.tool_calls import by_name, declared_types, typed_argument
from howsure.core.values import as_json, as_text, spelled
from howsure.io.row import as_given
from howsure.metrics.usage import usage_of

_PATTERN_SECONDS = 2
_MET_BY_SILENCE = ("not_contains", "no_tool", "max_length", "max_words", "max_latency")
"""An application that is down would pass these."""


def reason_against(check: Check, attempt: Attempt) -> str:
    """Why a check that is filled for its item fails, if it does. A judge's is not graded here."""
    try:
        reply = attempt.reply(check.turn)
        is_silent = check.kind in _MET_BY_SILENCE and not (reply.text or reply.tool_calls)
        if is_silent and is_blank(attempt.looked_at(check)):
            return "the reply is empty"
        return _KINDS[check.kind](check, attempt)
    except FailedError as failure:
        return str(failure)


def _subject(check: Check) -> str:
    return check.field or "the reply"


def _cased(check: Check, text: str) -> str:
    return text.casefold() if check.ignore_case else text


def _equals(check: Check, attempt: Attempt) -> str:
    """A field that is no text equals any way of writing it, and a list only the whole list."""
    value = attempt.looked_at(check)

    def is_same(given: Any, expected: str) -> bool:
        meant = spelled(expected.strip())
        if not isinstance(given, str):
            return same_json(given, meant)
        if isinstance(meant, bool | dict):  # which each kind of file spells in its own way
            return same_json(spelled(given.strip()), meant)
        return _cased(check, given.strip()) == _cased(check, expected.strip())

    if isinstance(value, list) or not check.value:
        listed = isinstance(value, list) and len(value) == len(check.value)
        if listed and all(map(is_same, value, check.value)):
            return ""
        if len(check.value) == 1 and is_same(value, check.value[0]):
            return ""
        return f"{_subject(check)} is {as_json(value)}, not {as_json(check.value)}"
    if any(is_same(value, expected) for expected in check.value):
        return ""
    text = quoted(joined(value).strip())
    return f"{_subject(check)} is {text}, not {' or '.join(map(quoted, check.value))}"


def _contains(check: Check, attempt: Attempt) -> str:
    text = _cased(check, joined(attempt.looked_at(check)))
    lacking = [quoted(part) for part in check.value if _cased(check, part) not in text]
    return f"{_subject(check)} lacks {listing(lacking)}" if lacking else ""


def _not_contains(check: Check, attempt: Attempt) -> str:
    text = _cased(check, joined(attempt.looked_at(check)))
    held = [quoted(part) for part in check.value if _cased(check, part) in text]
    return f"{_subject(check)} contains {listing(held)}" if held else ""


def _pattern(check: Check, attempt: Attempt) -> str:
    import regex

    text, flags = joined(attempt.looked_at(check)), regex.IGNORECASE if check.ignore_case else 0
    try:
        match = regex.search(check.value, text, flags, timeout=_PATTERN_SECONDS)
    except TimeoutError:
        raise HowsureError(
            f"the pattern {quoted(check.value)} takes over {_PATTERN_SECONDS} seconds on item "
            f"{attempt.case.id}; write a simpler one"
        ) from None
    return "" if match else f"{_subject(check)} does not match {quoted(check.value)}"


def _json(check: Check, attempt: Attempt) -> str:
    if isinstance(value := attempt.as_json(check), str) and check.field:
        parsed(Reply(value, (), {}))
    return ""


def _schema(check: Check, attempt: Attempt) -> str:
    schema = attempt.case.schema if check.value is True else check.value
    assert schema is not None
    return violation(attempt.as_json(check, property_names(schema)), schema)


def _json_equals(check: Check, attempt: Attempt) -> str:
    keys = check.value if isinstance(check.value, dict) else ()
    return json_difference(attempt.as_json(check, keys), check.value, check.field)


def _tool(check: Check, attempt: Attempt) -> str:
    tool = by_name(attempt.case.tools).get(check.value)

    def accepts(key: str, given: Any, allowed: Sequence[Any]) -> bool:
        if isinstance(given, str) and isinstance(allowed[0], str):
            return _cased(check, given) == _cased(check, allowed[0])
        may_be_other = isinstance(allowed[0], str) and declared_types(tool, key) != {"string"}
        return same_json(given, spelled(allowed[0]) if may_be_other else allowed[0])

    allowed = {key: [_as_declared(value, tool, key)] for key, value in check.arguments.items()}
    expected = ExpectedCall(name=check.value, allowed=allowed, accepts=accepts)
    return take_match(attempt.calls(check.turn), expected)


def _as_declared(value: Any, tool: Mapping[str, Any] | None, key: str) -> Any:
    """A number in a table is the text that a tool declares, and a text its number."""
    is_text, is_number = declared_types(tool, key) == {"string"}, type(value) in (int, float)
    return as_text(value) if is_text and is_number else typed_argument(value, tool, key)


def _no_tool(check: Check, attempt: Attempt) -> str:
    calls = attempt.calls(check.turn)
    made = [call for call in calls if check.value is True or call["name"] in check.value]
    return called(made) if made else ""


def _max_size(check: Check, attempt: Attempt) -> str:
    text, by_words = joined(attempt.looked_at(check)), check.kind == "max_words"
    size, unit = (len(text.split()), "word") if by_words else (len(text), "character")
    is_over = size > check.value
    return f"{_subject(check)} has {count(size, unit)}, over {check.value:g}" if is_over else ""


def _max_latency(check: Check, attempt: Attempt) -> str:
    if (seconds := usage_of([attempt.output]).get("latency")) is None:
        raise HowsureError(
            f"the check {check.name} needs each reply's time, and that of item {attempt.case.id} "
            "is not known; use howsure run, or add a latency column in seconds"
        )
    return f"it took {seconds:.3g} s, over {check.value:g}" if seconds > check.value else ""


def _python(check: Check, attempt: Attempt) -> str:
    """The errors that a bad reply raises fail the check. Any other is the function's own."""
    assert check.function is not None
    supplies: dict[str, Callable[[], Any]] = {
        "row": lambda: as_given(attempt.case.fields),
        "item": lambda: attempt.case,
        "output": lambda: attempt.reply(check.turn).output,
        "messages": attempt.messages,
        "tool_calls": lambda: attempt.calls(check.turn),
    }
    names = list(inspect.signature(check.function).parameters)[1:]
    keywords = {name: supplies[name]() for name in names if name in supplies}
    value, place = attempt.looked_at(check), f"the check {check.name}, on item {attempt.case.id},"
    try:
        returned = awaiting.settled(check.function(value, **keywords))
    except AssertionError as error:
        return cause(error)
    except (LookupError, ValueError) as error:
        return f"{type(error).__name__}: {cause(error)}"
    except (AttributeError, TypeError) as error:  # as where JSON is a list, and no object
        reason = f"{type(error).__name__}: {cause(error)}"
        raise SuspectError(reason, f"the check {check.name} ends in an error: {reason}") from None
    except (Exception, SystemExit) as error:
        raise HowsureError(f"{place} failed: {type(error).__name__}: {cause(error)}") from error
    is_pair = isinstance(returned, tuple) and len(returned) == 2
    passed, reason = returned if is_pair else (returned, "")
    if type(getattr(passed, "item", lambda: passed)()) is not bool:  # NumPy has its own
        raise HowsureError(
            f"{place} returned {quoted(repr(returned))}; return True, False or (False, reason), "
            "also after any assert"
        )
    return "" if passed else str(reason or f"{check.value.rpartition(':')[2]} returned False")


def _finished(_: Check, attempt: Attempt) -> str:
    case, calls = attempt.case, attempt.output.get("tool_calls")
    if calls and case.functions:
        return f"it was still calling tools at the limit of {count(case.max_steps, 'step')}"
    if calls and (turn := len(attempt.replies)) <= len(case.turns[1]):
        return f"in turn {turn} {called(calls)}, and there are no functions to go on with"
    return ""


def _own_rule(check: Check, attempt: Attempt) -> str:
    assert check.function is not None
    return str(check.function(attempt))


_KINDS: Mapping[str, Callable[[Check, Attempt], str]] = {
    "equals": _equals,
    "contains": _contains,
    "not_contains": _not_contains,
    "pattern": _pattern,
    "json": _json,
    "schema": _schema,
    "json_equals": _json_equals,
    "tool": _tool,
    "no_tool": _no_tool,
    "max_length": _max_size,
    "max_words": _max_size,
    "max_latency": _max_latency,
    "python": _python,
    FINISHED: _finished,
    OWN_RULE: _own_rule,
}
