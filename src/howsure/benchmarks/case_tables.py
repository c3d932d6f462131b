"""An application's cases from a table: its conversations, and its items' own tools and checks."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from howsure.applications.assembly import Application
from howsure.applications.cases import Case
from howsure.applications.checks import FINISHED, FOOTNOTE
from howsure.applications.conversations import conversation_of
from howsure.applications.placeholders import is_blank
from howsure.benchmarks import table_items
from howsure.benchmarks.case_columns import MESSAGES, TURNS, CaseColumns
from howsure.core.errors import HowsureError, count
from howsure.core.item_columns import place_of
from howsure.core.metric import References
from howsure.core.notes import Note
from howsure.core.task import Dataset, Item
from howsure.core.values import is_structured, json_value
from howsure.io.column_roles import Roles
from howsure.io.dates import DATE, with_date
from howsure.io.json_reader import parse
from howsure.io.row import from_text, with_whole_objects
from howsure.io.table import Table, objects

_PADDED_INTEGER = re.compile(r"-?\d+\.0")
"""In a column that has an empty cell."""
_LOOKS_LIKE_JSON = re.compile(r"""\s*(?:\{|\[\s*[\]{"'])""")


def cases_of(
    table: Table,
    application: Application,
    found: CaseColumns,
    roles: Roles,
    *,
    inputs: Mapping[str, str],
    labels: Sequence[str],
    json_references: bool,
    trusted: bool,
    is_untyped: bool,
) -> Dataset:
    """`inputs` are the columns by the names that a prompt knows, unless it is a conversation."""
    table = _with_values(with_whole_objects(table), found.columns.values())
    gold, chat = roles.several(table, "reference"), found.of_conversation
    prompt = (
        roles.find(table, "prompt") if chat and "," not in roles.given.get("prompt", "") else None
    )
    if chat:
        inputs = {prompt: prompt} if prompt and prompt not in chat else {}
    if is_untyped:
        own = {*inputs.values(), *gold, *roles.id_columns(table), *labels, *found.columns.values()}
        table = _with_types(table, [column for column in table.columns if column not in own])
    read = table_items.json_references if json_references else table_items.text_references
    items = table_items.items_of(
        with_date(table, roles, labels),
        ids=roles.id_columns(table),
        inputs=list(inputs.values()),
        references=read(table, gold) if gold else None,
        labels=(*labels, DATE),
    )
    cases = []
    for item in items:
        cells = {role: item.fields[column] for role, column in found.columns.items()}
        is_mixed = prompt and prompt == found.columns.get(MESSAGES) != MESSAGES
        if is_mixed and type(cells[MESSAGES]) is str:  # a plain prompt, among conversations
            item, cells[MESSAGES] = replace(item, inputs=(cells[MESSAGES],)), None
        if chat:
            item = _as_conversation(item, cells, () if json_references else gold)
        elif not any(text.strip() for text in item.inputs):
            raise HowsureError(f"{place_of(item)}: the input is empty; fill it, or remove the row")
        cases.append(application.case(item, cells, trusted=trusted))
    _check_all_used(application, cases, table.name)
    notes = [*found.notes, *roles.assumed(table, *(["reference"] if gold else []))]
    return Dataset(cases, table.name, None, (MESSAGES,) if chat else tuple(inputs), notes)


def with_usual_metrics(dataset: Dataset, name: str, *, has_label: bool) -> Dataset:
    """Its checks; and accuracy if there are none, or if the task's file names a label."""
    cases = [item for item in dataset.items if isinstance(item, Case)]
    metrics = ["checks"] if cases[0].checks else []
    if all(case.references for case in cases) and (has_label or not metrics):
        metrics.append("accuracy")
    if metrics:
        return replace(dataset, metrics=tuple(metrics))
    message = (
        f"{name} has no checks, and not every item has a reference, so its replies are only kept. "
        "howsure judge takes them from there."
    )
    return replace(dataset, metrics=(), notes=[*dataset.notes, Note("unscored", message)])


def _with_values(table: Table, columns: Collection[str]) -> Table:
    """A CSV or a sheet holds them as JSON, or as pandas writes Python's own."""

    def value(cell: Any, row: int, column: str) -> Any:
        if isinstance(cell, str) and _LOOKS_LIKE_JSON.match(cell):
            if is_structured(read := from_text(cell)):
                return read
            try:
                return parse(cell, "its text,")
            except HowsureError as error:
                raise HowsureError(f"{table.place(row)}: column {column}: {error}") from None
        return cell if column == "checks" or isinstance(cell, str) else _plain(cell)

    read = {
        column: objects([value(cell, row, column) for row, cell in enumerate(table.values(column))])
        for column in columns
    }
    return replace(table, columns={**table.columns, **read})


def _with_types(table: Table, columns: Sequence[str]) -> Table:
    """A CSV's columns that hold only lists or objects, or whole numbers as pandas writes them."""
    typed = {}
    for column in columns:
        cells = table.values(column)
        texts = [cell for cell in cells if not is_blank(cell)]
        if not (texts and all(isinstance(text, str) for text in texts)):
            continue
        if len(texts) < len(cells) and all(map(_PADDED_INTEGER.fullmatch, texts)):
            typed[column] = [cell and cell.removesuffix(".0") for cell in cells]
        elif all(is_structured(from_text(t)) for t in texts) and not all(
            map(FOOTNOTE.fullmatch, texts)
        ):
            typed[column] = [cell and from_text(cell) for cell in cells]
    return replace(table, columns=table.columns | {c: objects(own) for c, own in typed.items()})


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
    by_turn = from_text(item.fields[gold[0]]) if len(gold) == 1 else None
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
