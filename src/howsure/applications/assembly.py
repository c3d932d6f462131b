"""Making cases: what a task says for all of them, with what each one's row says."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from howsure.applications.cases import Case
from howsure.applications.check_tables import (
    CheckReader,
    module_path,
    named_for_item,
    named_for_task,
)
from howsure.applications.checks import FINISHED, Check
from howsure.applications.placeholders import OUTPUT, BlankCellError, Values, is_blank
from howsure.applications.schemas import checked_schema, constrains
from howsure.applications.tools import ToolFunctions, checked_tools
from howsure.core import defaults
from howsure.core.errors import HowsureError, check_range, count, unknown
from howsure.core.imports import import_module
from howsure.core.item_columns import place_of
from howsure.core.options import several
from howsure.core.task import Item
from howsure.core.tool_calls import Tool, by_name
from howsure.io.files import File
from howsure.io.json_reader import read_json

KEYS = ("tools", "schema", "checks", "functions", "max_steps", "judge")
"""Those of a task's TOML file that make it an application's."""
_CHECK_ARGUMENTS = ("row", "item", "output", "messages", "tool_calls")
_MOST_STEPS = 50


@dataclass(frozen=True, kw_only=True)
class Application:
    """What holds for all of a task's cases."""

    folder: Path = Path()
    tools: Sequence[Tool] = ()
    schema: Mapping[str, Any] | None = None
    checks: Sequence[Check] = ()
    functions: ToolFunctions | None = None
    max_steps: int = defaults.MAX_STEPS
    judge: str = ""

    @classmethod
    def read(cls, keys: Mapping[str, Any], path: Path) -> Self:
        """From those keys of a task's file. Its tools and its schema may be in JSON files."""
        place, folder, settings = str(path), path.parent, dict(keys)
        for key in ("tools", "schema"):
            if isinstance(name := keys.get(key), str):
                settings[key] = read_json(File.at(folder / name))
        for key in keys.keys() & {"functions", "judge"}:
            if not isinstance(keys[key], str):
                raise HowsureError(f"{place}: {key} must be one text")
        if "tools" in keys:
            settings["tools"] = checked_tools(settings["tools"], place)
        if "schema" in keys:
            settings["schema"] = _reply_schema(settings["schema"], place)
        if "checks" in keys:
            checks = CheckReader(folder, trusted=True).read(keys["checks"], place)
            settings["checks"] = named_for_task(checks, place)
        if name := keys.get("functions"):
            module = import_module(str(module_path(folder, name) or name))
            settings["functions"] = ToolFunctions.of(module, name)
        if "max_steps" in keys:
            if not name:
                raise HowsureError(f"{place}: max_steps needs functions for the tools; add those")
            if type(keys["max_steps"]) is not int:
                raise HowsureError(f"{place}: max_steps must be a whole number")
            check_range(f"{place}: max_steps", keys["max_steps"], 1, _MOST_STEPS)
        return cls(folder=folder, **settings)

    def case(self, item: Item, cells: Mapping[str, Any], *, trusted: bool) -> Case:
        """An item's own tools or schema replace the task's, and its checks come after those."""
        place, own = place_of(item), {k: v for k, v in cells.items() if not is_blank(v)}
        tools = checked_tools(own["tools"], place) if "tools" in own else self.tools
        tools = () if cells.get("tools") == [] else tools
        if self.functions:
            self.functions.check(tools, place)
        checks = CheckReader(self.folder, trusted).read(own.get("checks", []), place)
        settings = {
            **{field.name: getattr(item, field.name) for field in fields(Item)},
            "tools": tools,
            "schema": _reply_schema(own["schema"], place) if "schema" in own else self.schema,
            "functions": self.functions,
            "max_steps": self.max_steps,
            "judge": self.judge,
        }
        bare = Case(**settings)
        checks = [
            *_applying(self.checks, bare, are_own=False),
            *_applying(named_for_item(checks, self.checks), bare, are_own=True),
        ]
        if checks and bare.may_not_finish:
            checks.append(Check(name=FINISHED, kind=FINISHED))
        return Case(**settings, checks=checks)


def _reply_schema(given: Any, place: str) -> Mapping[str, Any]:
    schema = checked_schema(given, f"{place}: schema")
    if not constrains(schema):
        raise HowsureError(f"{place}: schema has no keyword of JSON Schema, such as type; add one")
    return schema


def _applying(checks: Sequence[Check], case: Case, *, are_own: bool) -> Iterator[Check]:
    """Those that are for this case, each tried as far as it can be without a reply."""
    values = Values(case.fields)
    for check in checks:
        try:
            filled = check.for_item(values)
            if not (lack := _lack(filled, case)):
                _check_names(filled, case)
                yield check
            elif are_own:
                raise HowsureError(f"{lack}; mend it, or remove it")
        except BlankCellError:
            continue
        except HowsureError as error:
            raise HowsureError(f"{place_of(case)}, check {check.name}: {error}") from None


def _lack(check: Check, case: Case) -> str:
    if check.value is True and check.kind == "schema" and case.schema is None:
        return "the item has no schema"
    turns = len(case.turns[1]) + 1
    return f"the item has {count(turns, 'turn')}" if (check.turn or 1) > turns else ""


def _check_names(check: Check, case: Case) -> None:
    """A misspelled tool would never be called, so that one check always fails, and one never."""
    if check.function:
        _check_signature(check)
    offered = by_name(case.tools)
    if not offered or check.kind not in ("tool", "no_tool") or check.value is True:
        return
    for name in several(check.value):
        if name not in offered and not name.startswith(f"{{{OUTPUT}"):
            raise unknown("tool", name, offered)
    declared = check.arguments and offered[check.value]["parameters"].get("properties")
    for key in (key for key in check.arguments if declared and key not in declared):
        raise unknown(f"argument of {check.value}", key, declared)


def _check_signature(check: Check) -> None:
    assert check.function is not None
    try:
        signature = inspect.signature(check.function)
        names = list(signature.parameters)[1:]
        signature.bind("", **{name: None for name in names if name in _CHECK_ARGUMENTS})
    except (TypeError, ValueError) as error:
        raise HowsureError(
            f"{check.value} must take the reply, and may ask for {', '.join(_CHECK_ARGUMENTS)} "
            f"({error})"
        ) from None
