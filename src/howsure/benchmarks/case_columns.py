"""Finding the columns of a table that hold conversations, tools, schemas and checks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from howsure.applications.checks import KINDS
from howsure.applications.placeholders import is_blank
from howsure.core.messages import is_conversation
from howsure.core.notes import Note
from howsure.core.options import several
from howsure.core.values import as_text
from howsure.io.column_roles import Roles
from howsure.io.row import from_text, with_whole_objects
from howsure.io.table import Table

MESSAGES, TURNS = "messages", "turns"
OF_CONVERSATIONS = (MESSAGES, TURNS)
OF_SETTINGS = ("checks", "tools", "schema")
_NEAR_CHECKS = ("check", "assert", "asserts", "assertions")
_JSON = re.compile(r"\s*(?:\[\s*)?\{|[^\n]*\.json\Z")
"""An object, a list of them, or the name of a file."""


def _with_key(*keys: str, otherwise: str = "(?!)") -> re.Pattern[str]:
    """Of JSON that has one of these keys, even with a slip in it."""
    named = "|".join(map(re.escape, keys))
    return re.compile(rf"""(?s)\A\s*[\[{{].*?(?<![\w$])(?:{named})["'”]?\s*:|{otherwise}""")


_SIGNS = {
    MESSAGES: _with_key("role", "content", "from"),
    TURNS: re.compile(r"\A\s*\["),
    "checks": _with_key(*KINDS, "contain", "equal", "regex", "value"),
    "tools": _with_key("function", "description", "parameters", "input_schema", "inputSchema"),
    "schema": _with_key(
        *("$schema", "$ref", "properties", "anyOf", "oneOf", "json_schema"),
        otherwise=r"""\A\s*\{.*?type["']\s*:\s*["'](?:object|array|string|number|integer|bool)""",
    ),
}
"""What shows that a column is an application's, in a table that would also serve without it."""
_ANY_FORM = {
    **dict.fromkeys((MESSAGES, TURNS, "checks", "tools"), re.compile(r"[^\d\s]")),
    "schema": re.compile(r"\A\s*\{|\.json\s*\Z"),
}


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
        of_classes: bool = False,
        is_scored: bool = True,
    ) -> Self:
        """A column that a template shows, or that holds something else, is only a column.

        `declared` is whether the task's file has said that it is an application's. A task
        `of_classes` that has a prompt is otherwise none. `is_scored` is whether it has
        references or a metric, and so would serve without such columns.
        """
        named = roles.several(table, "prompt") if "prompt" in roles.given else []
        prompt = named[0] if len(named) == 1 else None if named else roles.find(table, "prompt")
        candidates, found = _candidates(table, wanted, named), dict[str, str]()
        if declared or not (of_classes and (named or prompt or wanted)):
            for role, column in candidates.items():
                cells = _cells(table, column)
                if role in OF_CONVERSATIONS:
                    is_meant = not (named or wanted or (prompt and _is_filled(table, prompt)))
                else:
                    is_meant = bool(found or not is_scored) and _has_json(cells)
                if _holds(role, cells, is_meant=declared or is_meant):
                    found[role] = column
        chat = {role: found.pop(role) for role in OF_CONVERSATIONS if role in found}
        is_sure, notes = bool(declared or found), []
        if wanted:
            chat = {}
        elif prompt and _has_conversations(table, prompt):
            if not is_sure and (of_classes or (is_scored and _are_transcripts(table, prompt))):
                chat, notes = {}, [_as_text_note(prompt)]
            elif prompt not in chat.values():
                chat[MESSAGES] = prompt
        elif not set(named) <= set(chat.values()) or (
            prompt and chat and not (named or is_sure) and _is_filled(table, prompt)
        ):
            chat = {}
        found = chat | found
        near = (_column(table, name) for name in _NEAR_CHECKS) if declared or found else ()
        used = {*found.values(), *named, *wanted, prompt}
        unread = [c for c in (*candidates.values(), *near) if c and c not in used]
        return cls(found, [*notes, *_passed_over(table, unread)])

    @property
    def of_conversation(self) -> list[str]:
        return [self.columns[role] for role in OF_CONVERSATIONS if role in self.columns]


def _candidates(table: Table, wanted: Sequence[str], named: Sequence[str]) -> dict[str, str]:
    """The columns of those names, apart from any that is an input."""
    shown = {table.find([name]) for name in wanted}
    columns = {role: _column(table, role) for role in (*OF_CONVERSATIONS, *OF_SETTINGS)}
    return {
        role: column
        for role, column in columns.items()
        if column and column not in shown and not (column in named and role in OF_SETTINGS)
    }


def _column(table: Table, name: str) -> str | None:
    return table.find([name]) or _flattened(table, name)


def _is_filled(table: Table, column: str) -> bool:
    return not any(map(is_blank, table.values(column)))


def _has_json(cells: Sequence[Any]) -> bool:
    return any(_JSON.match(as_text(cell)) for cell in cells)


def _flattened(table: Table, name: str) -> str | None:
    """A column of objects has been read as one for each of their keys."""
    has_parts = name in table.wholes or any(c.startswith(f"{name}.") for c in table.columns)
    return name if has_parts else None


def _cells(table: Table, column: str) -> list[Any]:
    whole = with_whole_objects(table) if _flattened(table, column) else table
    return [cell for cell in whole.values(column) if not is_blank(cell)]


def _holds(role: str, cells: Sequence[Any], *, is_meant: bool) -> bool:
    """One cell of the right form is enough, so that the others are refused and not passed over."""
    if role == "checks" and any(callable(each) for cell in cells for each in several(cell)):
        return True
    texts = (as_text(cell) for cell in cells if isinstance(cell, str | list | dict))
    sign = _ANY_FORM[role] if is_meant else _SIGNS[role]
    return any(sign.search(text) for text in texts)


def _are_transcripts(table: Table, column: str) -> bool:
    """Whether each of its conversations ends in a reply, as for a classifier of those."""
    cells = map(from_text, table.values(column))
    endings = {str(cell[-1]["role"]) for cell in cells if is_conversation(cell)}
    return endings == {"assistant"}


def _as_text_note(column: str) -> Note:
    message = f"The conversations in column {column} are given as text, and not sent as messages."
    return Note("assumed-column", message)


def _passed_over(table: Table, columns: Sequence[str]) -> Iterator[Note]:
    """On columns that look like an application's, and are not read as such."""
    for column in columns:
        cells = _cells(table, column)
        if column.casefold() in OF_CONVERSATIONS:
            mend = f"--column prompt={column} sends the conversations in it"
            is_odd = _holds(column.casefold(), cells, is_meant=False)
        else:
            mend = (
                "Checks, tools and schemas need columns of those names, and a task with no classes"
            )
            is_odd = _has_json(cells)
        if is_odd:
            yield Note(
                "assumed-column", f"Nothing is checked or sent from column {column}. {mend}."
            )


def _has_conversations(table: Table, column: str) -> bool:
    cells = table.columns[column].tolist()
    lists = (c for c in cells if type(c) is list or (type(c) is str and c.startswith("[")))
    return any(is_conversation(from_text(c)) for c in lists)
