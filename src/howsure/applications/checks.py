"""A check: its keys as users write them, and its value for one item."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from howsure.applications.placeholders import OUTPUT, BlankCellError, Values, lone_placeholder
from howsure.applications.schemas import checked_schema, constrains
from howsure.core.errors import HowsureError, cause, quoted
from howsure.core.options import several
from howsure.core.values import as_text, is_structured, strict_json
from howsure.io.row import from_text

FOOTNOTE = re.compile(r"\[\d+\]")
_YES, _NO = ("true", "yes", "1", "1.0"), ("false", "no", "0", "0.0")
OF_TEXT = ("equals", "contains", "not_contains", "pattern")
KINDS = (
    *OF_TEXT,
    *("json", "schema", "json_equals", "tool", "no_tool"),
    *("max_length", "max_words", "max_latency", "python", "judge"),
)
FINISHED = "finished"
"""The check that an item gets unasked if its tool calls can leave it with no last reply."""
OWN_RULE = "own"
"""The kind of a benchmark's check, whose `function` gives the reason for a failure."""


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str
    kind: str
    value: Any = True
    """As it was written, with its placeholders."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    ignore_case: bool = False
    turn: int | None = None
    function: Callable[..., Any] | None = field(default=None, compare=False)
    source: str = ""
    """The function's own text, and not its file's, which may also be the application's."""
    field: str = ""
    """The part of a JSON reply, or of a function's dict, that it looks at."""

    def for_item(self, values: Values) -> "Check":
        """With its placeholders filled, and its value in the form that its kind takes.

        It raises BlankCellError if the item's cells say that it is not for this item.
        """
        if self.kind not in KINDS or self.kind == "python":
            return self
        is_lone = lone_placeholder(self.value)
        if self.kind == "pattern":
            value = values.filled(_own_braces(self.value), _literally)
        elif self.kind == "schema" and not is_lone:
            value = self.value
        elif self.kind == "json_equals" or (self.kind == "equals" and self.field and is_lone):
            value = values.as_json(self.value)
        elif isinstance(self.value, list):
            value = values.any_filled(self.value, _entries)
        else:
            value = values.filled(self.value)
        if self.kind == "equals" and self.field and value in ([], "[]"):
            return replace(self, value=[])
        arguments = {}
        for key, argument in self.arguments.items():
            try:
                arguments[key] = values.as_json(argument)
            except BlankCellError:
                continue
        if values.returned is None and is_lone and is_lone.startswith(OUTPUT):
            return replace(self, arguments=arguments)
        return replace(self, value=_FORMS[self.kind](value, bool(is_lone)), arguments=arguments)


def _literally(_: str, text: str) -> str:
    import regex

    return str(regex.escape(text))


def _own_braces(pattern: Any) -> Any:
    r"""Those of an escape, such as `\p{L}`, name no column."""
    is_text = isinstance(pattern, str)
    return re.sub(r"(?<=\\[pPNx])\{([\w =-]+)\}", r"{{\1}}", pattern) if is_text else pattern


def _entries(cell: Any) -> list[Any]:
    """A CSV holds a list as JSON. A text such as `[1]` is more likely just that."""
    listed = from_text(cell) if isinstance(cell, str) and not FOOTNOTE.fullmatch(cell) else cell
    return [entry for entry in listed if entry is not None] if type(listed) is list else [cell]


def _texts(value: Any, is_cell: bool) -> list[str]:
    listed = _entries(value) if is_cell else several(value)
    if is_cell and not listed:
        raise BlankCellError
    if not listed or any(isinstance(text, list) or as_text(text) == "" for text in listed):
        raise HowsureError(f"{quoted(as_text(value))} is not a text, or a list of texts")
    return [str(text).lower() if isinstance(text, bool) else as_text(text) for text in listed]


def _text(value: Any, _: bool) -> str:
    if not (isinstance(value, str) and value.strip()):
        raise HowsureError(f"{quoted(as_text(value))} is not a text")
    return value


def _pattern(value: Any, is_cell: bool) -> str:
    import regex

    try:
        return str(regex.compile(_text(value, is_cell)).pattern)
    except regex.error as error:
        raise HowsureError(f"{quoted(value)} is no regular expression ({cause(error)})") from None


def _switch(value: Any, is_cell: bool) -> bool:
    word = as_text(value).strip().lower()
    if word in _YES:
        return True
    if is_cell and word in _NO:
        raise BlankCellError
    raise HowsureError(f"{quoted(as_text(value))} is not true; write true, or leave it out")


def _json(value: Any, is_cell: bool) -> Any:
    if not isinstance(value, str):
        return value
    if is_structured(structured := from_text(value)):
        return structured
    try:
        return strict_json(value)
    except ValueError:
        raise HowsureError(f"{quoted(value)} is not JSON; a text goes in quotes") from None


def _schema(value: Any, is_cell: bool) -> Any:
    if value is True:
        return value
    schema = checked_schema(_json(value, is_cell), "its value")
    if not constrains(schema):
        raise HowsureError("it has no keyword of JSON Schema, such as type, so all would pass")
    return schema


def _no_tool(value: Any, is_cell: bool) -> Any:
    """True for any tool, or else their names."""
    is_switch = as_text(value).strip().lower() in (*_YES, *_NO)
    return (_switch if is_switch else _texts)(value, is_cell)


def _limit(value: Any, _: bool) -> float:
    try:
        limit = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        limit = math.nan
    if not 0 <= limit < math.inf:
        raise HowsureError(f"{quoted(as_text(value))} is not a number of 0 or more")
    return limit


_FORMS: Mapping[str, Callable[[Any, bool], Any]] = {
    **dict.fromkeys(("equals", "contains", "not_contains"), _texts),
    **dict.fromkeys(("max_length", "max_words", "max_latency"), _limit),
    "pattern": _pattern,
    "json": _switch,
    "schema": _schema,
    "json_equals": _json,
    "tool": lambda value, is_cell: _text(value, is_cell).strip(),
    "no_tool": _no_tool,
    "judge": _text,
}
