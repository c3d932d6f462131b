"""The task type of several labels an item, and the forms that those come in."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Self

from howsure.core.classes import class_key
from howsure.core.errors import HowsureError, count
from howsure.core.structured_types.base import Place, Structured, is_whole, read_each, shown
from howsure.core.tags import OUTSIDE
from howsure.core.values import as_text

_SEPARATOR = re.compile(r"[|;,]")
_MARKS = re.compile(r"\s*[01](?:[|;, ]+[01]){2,}\s*")
_TUPLE_OR_SET = re.compile(r"""\s*[({](?:['"0-9].*)?[)}]\s*""", re.DOTALL)
_NUMBERS = re.compile(r"\s*[0-9]+(?: +[0-9]+)+\s*")


class MultiLabel(Structured):
    """Any number of labels."""

    name = "multilabel"
    predicts = "labels"
    head = "multilabel"
    part = "label"

    def references(self, cells: Sequence[Any], place: Place) -> Sequence[Any]:
        read = _labels
        if width := _width(cells):
            read = partial(_marked, width=len(self.numbered) or width)
        return list(read_each(lambda cell: sorted(map(self._named, read(cell))), cells, place))

    def predictions(
        self, cells: Sequence[Any], references: Sequence[Any], place: Place
    ) -> Sequence[Any]:
        return self.references(cells, place)

    def fitted(self, cells: Sequence[Any]) -> Self:
        return replace(self, numbered=self.numbered or tuple(map(str, range(_width(cells)))))

    def names(self, values: Sequence[Any]) -> Collection[str]:
        return set(chain.from_iterable(filter(None, values)))

    def renamed(self, value: Any, rename: Callable[[str], str]) -> Any:
        return sorted(set(map(rename, value)) - {OUTSIDE})


def _marks(cell: Any) -> Any:
    is_written = isinstance(cell, str) and _MARKS.fullmatch(cell)
    return list(map(int, re.findall("[01]", cell))) if is_written else cell


def _width(cells: Sequence[Any]) -> int:
    """The usual one, if these are the rows of an indicator matrix, as scikit-learn takes; or 0."""
    widths = Counter[int]()
    for row in (_marks(cell) for cell in cells if cell is not None):
        if not (isinstance(row, list | tuple) and all(mark in (0, 1) for mark in row)):
            return 0
        widths[len(row)] += 1
    width = max(widths, key=widths.__getitem__, default=0)
    return width if width > 2 or set(widths) == {2} else 0  # others are the labels 0 and 1


def _marked(cell: Any, width: int) -> list[str]:
    if len(row := _marks(cell)) != width:
        raise HowsureError(
            f"it has {count(len(row), 'mark')} for {width:,} labels; give each a 0 or 1"
        )
    return [str(position) for position, mark in enumerate(row) if mark]


def is_joined(cell: Any) -> bool:
    """Whether it is a text of several labels."""
    return isinstance(cell, str) and bool(_SEPARATOR.search(cell) or _NUMBERS.fullmatch(cell))


def _labels(cell: Any) -> list[str]:
    if isinstance(cell, str) and (_TUPLE_OR_SET.fullmatch(cell) or cell == "set()"):
        with suppress(MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
            cell = ast.literal_eval(cell.strip())
    values = cell if isinstance(cell, list | tuple | set) else [cell]
    if is_joined(cell):
        values = cell.split() if _NUMBERS.fullmatch(cell) else _SEPARATOR.split(cell)
    for value in values:
        if not (isinstance(value, str) or is_whole(value)):
            raise HowsureError(
                f"{shown(value)} is no label; list an item's labels, after any threshold"
            )
    by_key = {class_key(value): as_text(value).strip() for value in values}
    return list(filter(None, by_key.values()))
