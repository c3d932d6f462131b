"""Reading checks from a task's TOML or an item's cell, and refusing those that are malformed."""

import inspect
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from howsure.applications.checks import FINISHED, KINDS, OF_TEXT, Check
from howsure.applications.placeholders import lone_placeholder
from howsure.core.errors import HowsureError, listing, quoted, unknown
from howsure.core.imports import import_object, qualified_name
from howsure.core.options import several
from howsure.core.values import as_text
from howsure.io.files import File
from howsure.io.json_reader import read_json

_OF_REPLY = tuple(kind for kind in KINDS if kind not in ("tool", "no_tool", "max_latency"))
_OPTIONS: Mapping[str, tuple[type, Sequence[str]]] = {
    "name": (str, KINDS),
    "field": (str, [kind for kind in _OF_REPLY if kind != "judge"]),
    "turn": (int, [kind for kind in KINDS if kind != "max_latency"]),
    "ignore_case": (bool, (*OF_TEXT, "tool")),
    "arguments": (dict, ("tool",)),
}
"""Each option's type, and the kinds of check that it is for."""
_WANTED = {str: "a text", int: "a whole number from 1", bool: "true or false", dict: "a table"}
_NAME = re.compile(r"\w[\w .-]{0,59}")
_EXAMPLE = '[{"contains": "refund"}, {"json": true}]'


@dataclass(frozen=True)
class CheckReader:
    folder: Path
    """That of the task's file. Other files are named from there."""
    trusted: bool
    """Whether any module may be named. Data may name only a file that lies with it."""

    def read(self, given: Any, place: str) -> list[Check]:
        """From a list of tables, or one. A table may hold several kinds."""
        tables = [{"python": entry} if callable(entry) else entry for entry in several(given)]
        if not all(isinstance(table, dict) for table in tables):
            raise HowsureError(
                f"{place}: checks is {quoted(as_text(given))}; give a list such as {_EXAMPLE}"
            )
        checks: list[Check] = []
        for number, table in enumerate(tables, 1):
            try:
                checks += self._of_table({k: v for k, v in table.items() if v is not None})
            except HowsureError as error:
                raise HowsureError(f"{place}, check {number}: {error}") from None
        return checks

    def _of_table(self, table: Mapping[str, Any]) -> Iterator[Check]:
        if "type" in table:
            raise HowsureError(f"a check's kind is its key, as in {_EXAMPLE}; leave out type")
        for key in table.keys() - {*KINDS, *_OPTIONS}:
            raise unknown("key", key, [*KINDS, *_OPTIONS])
        if not (kinds := [key for key in table if key in KINDS]):
            raise HowsureError(f"it checks nothing; add one of {listing(KINDS, most=20)}")
        for key in table.keys() & _OPTIONS.keys():
            wanted, suited = _OPTIONS[key]
            if type(table[key]) is not wanted or (wanted is int and table[key] < 1):
                raise HowsureError(f"{key} must be {_WANTED[wanted]}")
            if not set(kinds) & set(suited):
                raise HowsureError(f"{key} changes nothing for {kinds[0]}; leave it out")
        if "name" in table and not _NAME.fullmatch(table["name"]):
            raise HowsureError("a name has up to 60 letters, digits, spaces, _, - and .")
        for kind in kinds:
            options = {k: v for k, v in table.items() if k in _OPTIONS and kind in _OPTIONS[k][1]}
            yield self._loaded(Check(**{"name": "", **options}, kind=kind, value=table[kind]))

    def _loaded(self, check: Check) -> Check:
        """With the function or the schema that it names."""
        value = check.value
        if check.kind == "python":
            function = value if callable(value) else self._function(value)
            return replace(
                check, value=qualified_name(function), function=function, source=_source(function)
            )
        is_file = isinstance(value, str) and not value.lstrip().startswith("{")
        if check.kind == "schema" and is_file and not lone_placeholder(value):
            return replace(check, value=read_json(File.at(self.folder / value)))
        return check

    def _function(self, reference: Any) -> Callable[..., Any]:
        module, _, name = str(reference).rpartition(":")
        if not (isinstance(reference, str) and module and name):
            raise HowsureError(f"python is {quoted(as_text(reference))}; write FILE.py:NAME")
        path = module_path(self.folder, module)
        refusal = HowsureError(
            f"a check in the data may name only a function that is defined in a file in "
            f"{self.folder.resolve()}, as checks.py:NAME; put {reference} in the task's TOML"
        )
        if not (self.trusted or (path and path.resolve().is_relative_to(self.folder.resolve()))):
            raise refusal
        function = import_object(f"{path or module}:{name}")
        if not callable(function):
            raise HowsureError(f"{reference} is a {type(function).__name__}; name a function")
        if not (self.trusted or (path and _is_defined_in(function, path))):
            raise refusal
        return function  # type: ignore[no-any-return]


def _source(function: Callable[..., Any]) -> str:
    """Where its text is not to be had, as at a prompt, its name stands for that."""
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):
        return qualified_name(function).rpartition(":")[2]


def _is_defined_in(function: Any, path: Path) -> bool:
    module = sys.modules.get(getattr(function, "__module__", ""))
    return Path(getattr(module, "__file__", None) or "").resolve() == path.resolve()


def module_path(folder: Path, module: str) -> Path | None:
    """The file beside a task that `shop` or `shop.py` names, if there is one."""
    path = folder / (module if module.endswith(".py") else f"{module}.py")
    return path if path.is_file() else None


def _usual_name(check: Check) -> str:
    if check.function:
        return re.sub(r"\W", "", getattr(check.function, "__name__", "python"))
    return check.field if _NAME.fullmatch(check.field) and check.kind == "equals" else check.kind


def named_for_task(checks: Sequence[Check], place: str) -> list[Check]:
    """Each has a figure of its own: `contains`, `contains_2`. Those given one name share one."""
    if any(check.name == FINISHED for check in checks):
        raise HowsureError(f"{place}: howsure has its own check called {FINISHED}; rename yours")
    seen, named = Counter({check.name for check in checks}), []
    for check in checks:
        if not (name := check.name):
            seen[usual := _usual_name(check)] += 1
            name = usual if seen[usual] == 1 else f"{usual}_{seen[usual]}"
        named.append(replace(check, name=name))
    return named


def named_for_item(checks: Sequence[Check], of_task: Sequence[Check]) -> list[Check]:
    """Items' checks of one kind share a figure, apart from any that the whole task has."""
    taken = {check.name for check in of_task}

    def name(check: Check) -> str:
        usual = _usual_name(check)
        return check.name or (f"item_{usual}" if usual in taken else usual)

    return [replace(check, name=name(check)) for check in checks]
