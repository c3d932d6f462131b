"""`{column}` and `{output.key}` in a check's value."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from howsure.core.errors import HowsureError, unknown
from howsure.core.prompt import fill, placeholders
from howsure.core.values import as_text

OUTPUT = "output."
"""Before a key of the dict that a function returns."""
_DOUBLED = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}")
"""As promptfoo and Jinja name a variable."""


class BlankCellError(Exception):
    """The check names a cell that is empty, and so is not for this item."""


class NotReturnedError(Exception):
    """The check names a key that the function did not return. It is the argument."""


class CellText(str):
    """A cell's text within expected JSON. A CSV does not say whether `3` is a text or a number."""

    __slots__ = ()


@dataclass(frozen=True)
class Values:
    row: Mapping[str, Any]
    returned: Mapping[str, Any] | None = None
    """None before there is an output, when its keys stay as they are written."""

    def of(self, name: str) -> Any:
        if name.startswith(OUTPUT) and name not in self.row:
            if self.returned is None:
                return f"{{{name}}}"
            return part_of(self.returned, name.removeprefix(OUTPUT))
        if name not in self.row:
            error = unknown("column", name, self.row)
            raise HowsureError(
                f"{error} (for what a function returns, write {{{OUTPUT}{name}}}; for braces "
                f"themselves, {{{{{name}}}}})"
            )
        if is_blank(self.row[name]):
            raise BlankCellError
        return self.row[name]

    def any_filled(self, values: Sequence[Any], entries: Callable[[Any], list[Any]]) -> list[Any]:
        """With the `entries` of each cell that is named, and without any that is empty."""
        kept = []
        for value in values:
            with suppress(BlankCellError):
                filled = self.filled(value)
                kept += entries(filled) if lone_placeholder(value) else [filled]
        if values and not kept:
            raise BlankCellError
        return kept

    def as_json(self, value: Any) -> Any:
        """Expected JSON, in which an empty cell is null unless all that it names are empty."""
        names = [name for name in placeholders(as_text(value)) if name in self.row]
        if names and all(is_blank(self.row[name]) and self.row[name] != [] for name in names):
            raise BlankCellError
        return self._json(value, is_inner=False)

    def _json(self, value: Any, *, is_inner: bool = True) -> Any:
        if isinstance(value, list):
            return list(map(self._json, value))
        if isinstance(value, dict):
            return {key: self._json(element) for key, element in value.items()}
        if not (name := lone_placeholder(value)) or name not in self.row:
            return self.filled(value)
        cell = self.row[name]
        if is_inner and isinstance(cell, str):
            return CellText(cell) if cell.strip() else None
        return cell

    def filled(self, value: Any, embed: Callable[[str, str], str] = lambda _, text: text) -> Any:
        """A text that is just one placeholder becomes the value itself, be it a list or a number.

        `embed` is given the name and the text of a value that stands among other words.
        """
        if isinstance(value, list):
            return [self.filled(element, embed) for element in value]
        if isinstance(value, dict):
            return {key: self.filled(element, embed) for key, element in value.items()}
        if not isinstance(value, str):
            return value
        for name in _DOUBLED.findall(value):
            if name in self.row or name.startswith(OUTPUT):
                raise HowsureError(
                    f"{{{{{name}}}}} is plain braces; for the value of {name}, write {{{name}}}"
                )
        if name := lone_placeholder(value):
            return self.of(name)
        return fill(value, {n: embed(n, joined(self.of(n))) for n in placeholders(value)})


def lone_placeholder(value: Any) -> str | None:
    names = placeholders(value) if isinstance(value, str) else []
    return names[0] if names and value == f"{{{names[0]}}}" else None


def part_of(value: Any, path: str) -> Any:
    """By keys and positions, joined with dots."""
    if isinstance(value, Mapping) and path in value:
        return value[path]
    for step in path.split("."):
        if isinstance(value, Mapping) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            raise NotReturnedError(path)
    return value


def joined(value: Any) -> str:
    """As text, with a paragraph for each element of a list."""
    if isinstance(value, list):
        return "\n\n".join(map(as_text, value))
    return str(value).lower() if isinstance(value, bool) else as_text(value)


def is_blank(cell: Any) -> bool:
    return cell is None or cell == [] or (isinstance(cell, str) and not cell.strip())
