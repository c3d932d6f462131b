"""Finding the columns of a table that hold conversations, tools, schemas and checks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from howsure.applications.placeholders import is_blank
from howsure.core.messages import is_conversation
from howsure.core.notes import Note
from howsure.io.column_roles import Roles
from howsure.io.row import from_text, with_whole_objects
from howsure.io.table import Table

MESSAGES, TURNS = "messages", "turns"
OF_CONVERSATIONS = (MESSAGES, TURNS)
OF_SETTINGS = ("checks", "tools", "schema")
_OF_SCHEMAS = {"$schema", "$ref", "type", "properties", "anyOf", "oneOf", "json_schema"}
_OBJECTS = re.compile(r"\s*\[?\s*\{")


@dataclass(frozen=True)
class CaseColumns:
    columns: Mapping[str, str] = field(default_factory=dict)
    """By what each one is."""
    notes: Sequence[Note] = ()

    @classmethod
    def find(
        cls,
        table: Table,
        roles: Roles,
        wanted: Sequence[str] = (),
        *,
        declared: bool = False,
        looked_for: Sequence[str] = (*OF_CONVERSATIONS, *OF_SETTINGS),
    ) -> Self:
        """A column that a template shows, or that holds something else, is only a column.

        `declared` is whether the task's file has said that it is an application's.
        """
        shown = {table.find([name]) for name in wanted}
        named = roles.several(table, "prompt") if "prompt" in roles.given else []
        found: dict[str, str] = {}
        for role in looked_for:
            column = table.find([role]) or _flattened(table, role)
            is_input = column in shown or (column in named and role in OF_SETTINGS)
            is_meant = declared or (role == "schema" and bool(found))
            if column and not is_input and _holds(role, _cells(table, column), is_meant=is_meant):
                found[role] = column
        chat = {role: found.pop(role) for role in OF_CONVERSATIONS if role in found}
        if wanted:
            return cls(found)
        prompt = named[0] if len(named) == 1 else None if named else roles.find(table, "prompt")
        if prompt and prompt not in chat.values() and _has_conversations(table, prompt):
            return cls({**chat, MESSAGES: prompt, **found})
        if not set(named) <= set(chat.values()):
            return cls(found)
        is_clear = named or declared or found or not (chat and prompt)
        if is_clear or any(map(is_blank, table.values(prompt or ""))):
            return cls(chat | found)
        column = next(iter(chat.values()))
        message = (
            f"Column {prompt} is taken for the prompt, and not the conversation in {column}. "
            f"--column prompt={column} sends that."
        )
        return cls({}, [Note("assumed-column", message)])

    @property
    def of_conversation(self) -> list[str]:
        return [self.columns[role] for role in OF_CONVERSATIONS if role in self.columns]


def _flattened(table: Table, name: str) -> str | None:
    """A column of objects has been read as one for each of their keys."""
    has_parts = name in table.wholes or any(c.startswith(f"{name}.") for c in table.columns)
    return name if has_parts else None


def _cells(table: Table, column: str) -> list[Any]:
    whole = with_whole_objects(table) if _flattened(table, column) else table
    return [cell for cell in whole.values(column) if not is_blank(cell)]


def _holds(role: str, cells: Sequence[Any], *, is_meant: bool) -> bool:
    """One cell of the right form is enough, so that the others are refused and not passed over."""

    def fits(cell: Any) -> bool:
        if role == "schema":
            return isinstance(cell, dict) and (is_meant or bool(cell.keys() & _OF_SCHEMAS))
        if isinstance(cell, str):  # JSON with a slip in it
            return cell.lstrip().startswith("[") if role == TURNS else bool(_OBJECTS.match(cell))
        if role in OF_CONVERSATIONS:
            return isinstance(cell, list)
        return isinstance(cell, dict) or (isinstance(cell, list) and isinstance(cell[0], dict))

    if is_meant and role != "schema" and any(isinstance(cell, str | list | dict) for cell in cells):
        return role != TURNS or not all(str(cell).strip().isdecimal() for cell in cells)
    values = (from_text(cell) if isinstance(cell, str) else cell for cell in cells)
    return any(fits(value) for value in values if not is_blank(value))


def _has_conversations(table: Table, column: str) -> bool:
    cells = table.columns[column].tolist()
    lists = (c for c in cells if type(c) is list or (type(c) is str and c.startswith("[")))
    return any(is_conversation(from_text(c) if type(c) is str else c) for c in lists)
