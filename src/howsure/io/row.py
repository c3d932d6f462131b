"""A row of a table as a mapping, which is what an item's `fields` are."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from howsure.core.arrays import TEXT
from howsure.core.errors import HowsureError, unknown
from howsure.core.values import as_text, is_structured, json_value
from howsure.io.table import UNNAMED, Table, objects

_ELEMENT = r"""'[^']*'|"[^"]*"|-?[0-9][0-9.e+-]*"""
_NUMPY_ARRAY = re.compile(rf"\[\s*(?:{_ELEMENT})(?:\s+(?:{_ELEMENT}))+\s*\]")
_NUMPY_SCALAR = re.compile(rf"(?<=[\[ ])np\.(?:float|int|str_)[0-9]*\(({_ELEMENT})\)")


class NoColumnError(HowsureError, KeyError):
    """`get` and `in` expect a KeyError, and a user expects a plain message."""

    __str__ = Exception.__str__


class Row(Mapping[str, Any]):
    """Cells by column, as they were given. A cell is read only when it is asked for."""

    __slots__ = ("index", "table")

    def __init__(self, table: Table, index: int) -> None:
        self.table, self.index = table, index

    @property
    def place(self) -> str:
        """Where it is, for a message."""
        return self.table.place(self.index)

    def __getitem__(self, name: str) -> Any:
        table = self.table
        if (column := name if name in table.columns else table.find([str(name)])) is not None:
            cell = table.columns[column].item(self.index)
            return None if isinstance(cell, float) and math.isnan(cell) else cell
        if parts := _parts(table, name):
            return self._object(parts)
        raise NoColumnError(str(unknown("column", str(name), self, place=table.name)))

    def _object(self, parts: Mapping[str, Sequence[str]]) -> dict[str, Any]:
        """A JSON object, from the columns `a.b` and `a.c` that it was read into. Nulls drop out."""
        whole: dict[str, Any] = {}
        for column, (*path, key) in parts.items():
            if (cell := self[column]) is not None:
                inner = whole
                for step in path:
                    inner = inner.setdefault(step, {})
                inner[key] = cell
        return whole

    def __iter__(self) -> Iterator[str]:
        return (column for column in self.table.columns if column != UNNAMED)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class SharedRow(Mapping[str, Any]):
    """One item's rows in several tables. A column on which they differ is none of the item's."""

    def __init__(self, item_id: str, rows: Sequence[Mapping[str, Any]]) -> None:
        self._item_id = item_id
        self._rows: list[Mapping[str, Any]] = []
        for row in rows:
            self._rows += row._rows if isinstance(row, SharedRow) else [row]

    def __getitem__(self, name: str) -> Any:
        cells = self._cells(name) or [self._rows[0][name]]
        if len(set(map(as_text, cells))) > 1:
            raise HowsureError(
                f"the rows of item {self._item_id} differ in column {name}, so it is no field of "
                "the item; make them agree, or score each system on its own"
            )
        return cells[0]

    def _cells(self, name: str) -> list[Any]:
        return [row[name] for row in self._rows if name in row]

    def __contains__(self, name: object) -> bool:
        return len(set(map(as_text, self._cells(str(name))))) == 1

    def __iter__(self) -> Iterator[str]:
        names = dict.fromkeys(name for row in self._rows for name in row)
        return (name for name in names if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _parts(table: Table, name: str) -> dict[str, list[str]]:
    """The columns that hold the parts of an object, each with its path within the object."""
    start = f"{name}."
    return {c: c.removeprefix(start).split(".") for c in table.columns if c.startswith(start)}


def with_lists(table: Table, *, whole_columns: bool = False) -> Table:
    """A CSV holds a list or an object as text: JSON, or as pandas writes Python's and NumPy's.

    With `whole_columns`, a column is read so only if each of its cells that is not empty is one.
    """
    columns = dict(table.columns)
    for name, cells in table.columns.items():
        if table.is_text or cells.dtype == TEXT:
            values = list(map(from_text, cells.tolist()))
            are_values = [is_structured(value) for value in values if value != ""]
            if any(are_values) and (all(are_values) or not whole_columns):
                columns[name] = objects(values)
    return replace(table, columns=columns)


def from_text(cell: Any) -> Any:
    """The list or the object that a cell spells, or else the cell."""
    if isinstance(cell, str) and cell.lstrip()[:1] in ("[", "{"):
        source = _NUMPY_SCALAR.sub(r"\1", cell.strip()) if "np." in cell else cell.strip()
        if _NUMPY_ARRAY.fullmatch(source):  # in which Python would join the texts
            source = f"[{', '.join(re.findall(_ELEMENT, source))}]"
        for read in (json.loads, ast.literal_eval):
            with (
                suppress(MemoryError, RecursionError, SyntaxError, TypeError, ValueError),
                warnings.catch_warnings(action="ignore"),
            ):
                return json_value(read(source))
    return cell


def with_objects(table: Table) -> Table:
    """The table with a column for each JSON object too, beside those for its parts."""
    columns = dict(table.columns)
    for name in dict.fromkeys(c.partition(".")[0] for c in table.columns if "." in c):
        parts = _parts(table, name)
        plain = table.values(name) if name in table.columns else [None] * len(table)
        wholes = [Row(table, index)._object(parts) for index in range(len(table))]
        columns[name] = objects([whole or cell for whole, cell in zip(wholes, plain, strict=True)])
    return replace(table, columns=columns)


def with_whole_objects(table: Table) -> Table:
    """As `with_objects`, with their nulls and the order of their keys, where those are known."""
    parts = tuple(f"{name}." for name in table.wholes)
    columns = dict(with_objects(replace(table, columns=_plain_parts(table, parts))).columns)
    for name, wholes in table.wholes.items():
        plain = columns.get(name, [None] * len(table))
        columns[name] = objects([p if w is None else w for w, p in zip(wholes, plain, strict=True)])
    return replace(table, columns={**table.columns, **columns}, wholes={})


def _plain_parts(table: Table, starts: tuple[str, ...]) -> dict[str, Any]:
    """The columns, without the parts of the objects that are kept whole."""
    columns = dict(table.columns)
    for column in (column for column in columns if column.startswith(starts)):
        wholes = next(w for name, w in table.wholes.items() if column.startswith(f"{name}."))
        cells = zip(columns[column], wholes, strict=True)
        columns[column] = objects([cell if whole is None else None for cell, whole in cells])
    return columns


def as_given(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A row as a dict, with each JSON object whole, and not as the columns of its parts."""
    if not (isinstance(fields, Row) and fields.table.nested):
        return dict(fields)
    row = {name: fields[name] for name in dict.fromkeys(name.partition(".")[0] for name in fields)}
    wholes = ((name, cells[fields.index]) for name, cells in fields.table.wholes.items())
    return row | {name: whole for name, whole in wholes if whole is not None}
