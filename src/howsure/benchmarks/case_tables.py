"""An application's cases from a table: its conversations, and its items' own tools and checks."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from howsure.applications.assembly import Application
from howsure.applications.cases import Case
from howsure.applications.checks import FINISHED
from howsure.applications.conversations import conversation_of
from howsure.applications.placeholders import is_blank
from howsure.benchmarks import table_items
from howsure.core.errors import HowsureError, count
from howsure.core.item_columns import place_of
from howsure.core.messages import is_conversation
from howsure.core.metric import References
from howsure.core.notes import Note
from howsure.core.task import Dataset, Item
from howsure.core.values import is_structured, json_value
from howsure.io.column_roles import Roles
from howsure.io.dates import DATE, with_date
from howsure.io.json_reader import parse
from howsure.io.row import from_text, with_whole_objects
from howsure.io.table import Table, objects

MESSAGES, TURNS = "messages", "turns"
COLUMNS = (MESSAGES, TURNS, "checks", "tools", "schema")
_OF_SCHEMAS = {"$schema", "$ref", "type", "properties", "anyOf", "oneOf", "json_schema"}


@dataclass(frozen=True)
class CaseColumns:
    """The columns that say how an item is asked and checked, by what each one is."""

    columns: Mapping[str, str]
    notes: Sequence[Note] = ()

    @classmethod
    def find(
        cls, table: Table, roles: Roles, wanted: Sequence[str], *, declared: bool
    ) -> "CaseColumns":
        """A column that a template shows, or that holds something else, is only a column.

        `declared` is whether the task's file has said that it is an application's.
        """
        shown = {table.find([name]) for name in wanted}
        named = [name for name in roles.given.get("prompt", "").split(",") if name]
        inputs = {table.find([name]) for name in named}
        found = {}
        for role in COLUMNS:
            column = table.find([role]) or _flattened(table, role)
            is_input = column in shown or (column in inputs and role not in (MESSAGES, TURNS))
            if column and not is_input and (declared or _holds(role, table, column)):
                found[role] = column
        chat = {role: found.pop(role) for role in (MESSAGES, TURNS) if role in found}
        prompt = None if wanted or len(named) > 1 else roles.find(table, "prompt")
        if prompt and prompt not in chat.values() and _holds_messages(table, prompt):
            return cls({**chat, MESSAGES: prompt, **found})
        if wanted or (named and not inputs <= set(chat.values())):
            return cls(found)
        if chat and prompt and not named and not (declared or found or _has_blanks(table, prompt)):
            column = next(iter(chat.values()))
            message = (
                f"Column {prompt} is taken for the prompt, and not the conversation in {column}. "
                f"--column prompt={column} sends that."
            )
            return cls({}, [Note("assumed-column", message)])
        return cls(chat | found)


def _flattened(table: Table, name: str) -> str | None:
    """A column of objects has been read as one for each of their keys."""
    has_parts = name in table.wholes or any(c.startswith(f"{name}.") for c in table.columns)
    return name if has_parts else None


def _first_cell(table: Table, column: str) -> Any:
    if column not in table.columns or column in table.wholes:
        table = with_whole_objects(table)
    cell = next((cell for cell in table.columns[column] if not _is_empty(cell)), None)
    return from_text(cell) if isinstance(cell, str) else cell


def _is_empty(cell: Any) -> bool:
    return (isinstance(cell, float) and cell != cell) or (
        isinstance(cell, str | list | None) and is_blank(cell)
    )


def _holds(role: str, table: Table, column: str) -> bool:
    """By its first cell that is filled. One that starts as JSON does counts, however it goes on."""
    cell = _first_cell(table, column)
    if role == "schema":
        return isinstance(cell, dict) and bool(cell.keys() & _OF_SCHEMAS)
    if isinstance(cell, str):
        return cell.lstrip().startswith(("[{", "{") if role == "tools" else ("[", "{"))
    if role == "tools" and isinstance(cell, list):
        return isinstance(cell[0], dict)
    return is_structured(cell)


def _holds_messages(table: Table, column: str) -> bool:
    return is_conversation(_first_cell(table, column))


def _has_blanks(table: Table, column: str) -> bool:
    return any(map(is_blank, table.values(column)))


def cases_of(
    table: Table,
    application: Application,
    found: CaseColumns,
    roles: Roles,
    *,
    inputs: Mapping[str, str],
    labels: Sequence[str],
    trusted: bool,
) -> Dataset:
    """`inputs` are the columns by the names that a prompt knows, unless it is a conversation."""
    table = _with_values(with_whole_objects(table), found.columns.values())
    gold = roles.several(table, "reference")
    items = table_items.items_of(
        with_date(table, roles, labels),
        ids=roles.id_columns(table),
        inputs=list(inputs.values()),
        references=table_items.text_references(table, gold) if gold else None,
        labels=(*labels, DATE),
    )
    is_chat = bool(found.columns.keys() & {MESSAGES, TURNS})
    cases = []
    for item in items:
        cells = {role: item.fields[column] for role, column in found.columns.items()}
        if is_chat:
            item = _as_conversation(item, cells, gold)
        elif not any(text.strip() for text in item.inputs):
            raise HowsureError(f"{place_of(item)}: the input is empty; fill it, or remove the row")
        cases.append(application.case(item, cells, trusted=trusted))
    _check_all_used(application, cases, table.name)
    notes = [*found.notes, *roles.assumed(table, *(["reference"] if gold else []))]
    return Dataset(cases, table.name, None, (MESSAGES,) if is_chat else tuple(inputs), notes)


def _with_values(table: Table, columns: Collection[str]) -> Table:
    """A CSV or a sheet holds them as JSON, or as pandas writes Python's own."""

    def value(cell: Any, row: int, column: str) -> Any:
        if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
            if is_structured(read := from_text(cell)):
                return read
            try:
                return parse(cell, "it")
            except HowsureError as error:
                raise HowsureError(f"{table.place(row)}: column {column}: {error}") from None
        return cell if column == "checks" or isinstance(cell, str) else _plain(cell)

    read = {
        column: objects([value(cell, row, column) for row, cell in enumerate(table.values(column))])
        for column in columns
    }
    return replace(table, columns={**table.columns, **read})


def _plain(cell: Any) -> Any:
    """A data frame holds a list as an array."""
    try:
        return json_value(cell)
    except (TypeError, ValueError):
        return cell


def _as_conversation(item: Item, cells: Mapping[str, Any], gold: Sequence[str]) -> Item:
    """A row with a plain prompt, among others with conversations, is one of a single turn."""
    messages, turns = (None if is_blank(cells.get(k)) else cells[k] for k in (MESSAGES, TURNS))
    prompt = "\n".join(item.inputs).strip()
    if prompt and (messages or turns):
        raise HowsureError(
            f"{place_of(item)} has both a prompt and a conversation; empty one, or name the column "
            'that is meant, as inputs = "messages" or --column prompt=messages'
        )
    if not (prompt or messages or turns):
        raise HowsureError(
            f"{place_of(item)}: the conversation is empty; fill it, or remove the row"
        )
    conversation = conversation_of(messages, [prompt] if prompt else turns, place_of(item))
    references: References | None = item.references
    by_turn = item.fields[gold[0]] if len(gold) == 1 else None
    by_turn = from_text(by_turn) if isinstance(by_turn, str) else by_turn
    if turns and isinstance(by_turn, list) and len(by_turn) == len(turns) > 1:  # as in MT-Bench
        references = () if is_blank(by_turn[-1]) else (str(by_turn[-1]),)
    return replace(item, inputs=(conversation,), references=references)


def _check_all_used(application: Application, cases: Sequence[Case], name: str) -> None:
    """An item with no check would pass whatever was said, and a check of no item never fail."""
    used = {check.name for case in cases for check in case.checks} - {FINISHED}
    for check in application.checks:
        if check.name not in used:
            raise HowsureError(
                f"the check {check.name} is for no item of {name}: its column is empty, or no item "
                "has its turn or a schema; mend it, or remove it"
            )
    if used and (bare := [case for case in cases if not case.checks]):
        raise HowsureError(
            f"{place_of(bare[0])} has no check, so it would pass whatever is said "
            f"({count(len(bare), 'item')} in all); give it one, or remove the row"
        )
    if application.functions and not any(case.tools for case in cases):
        raise HowsureError(f"{name} has functions and no tools; declare those as tools")


def beside(source: Any) -> Path:
    """The folder from which a bare table's checks name files."""
    return Path(source).expanduser().parent if isinstance(source, str | Path) else Path()
