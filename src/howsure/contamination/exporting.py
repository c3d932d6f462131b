"""`overlap --export`: a task's clean items as a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from howsure.core.errors import HowsureError, count, listing
from howsure.core.notes import Note
from howsure.core.task import Item
from howsure.core.values import as_text
from howsure.evaluation.prepare import PreparedTask
from howsure.io.row import Row
from howsure.io.table import UNNAMED
from howsure.io.writing import check_replaceable, needs_guard, table_path, write_table


def check_export(path: Path, tasks: Sequence[PreparedTask], inputs: Sequence[str]) -> None:
    table_path(path)
    if len(tasks) > 1:
        raise HowsureError("--export writes one task's items; name one task")
    if path.resolve() in {Path(name).resolve() for name in (tasks[0].dataset.origin, *inputs)}:
        raise HowsureError(f"--export {path} would replace one of the inputs; choose another name")
    first = rows_of(tasks[0], tasks[0].items[:1])[0]
    check_replaceable(path, list(first))
    if path.suffix.lower() == ".csv" and any(isinstance(c, list | dict) for c in first.values()):
        raise HowsureError(f"{tasks[0].task.name} has lists, which CSV cannot hold; use .jsonl")


def export_items(path: Path, prepared: PreparedTask, items: Sequence[Item]) -> list[Note]:
    write_table(path, rows := rows_of(prepared, items))
    guarded = [row["item"] for row in rows if any(map(needs_guard, row.values()))]
    message = (
        f"In {path}, text of {count(len(guarded), 'item')} ({listing(guarded)}) has a ' in front, "
        "lest a spreadsheet run it. A .jsonl export is verbatim."
    )
    return [Note("guarded-cells", message)] if guarded and path.suffix.lower() == ".csv" else []


def rows_of(prepared: PreparedTask, items: Sequence[Item]) -> list[dict[str, Any]]:
    """The rows that the items came from, with their ids."""
    columns: dict[int, dict[str, list[Any]]] = {}
    rows = []
    for item in items:
        cells: dict[str, Any] = dict(zip(prepared.input_names, item.inputs, strict=True))
        if isinstance(item.fields, Row):
            table, row = item.fields.table, item.fields.index
            if id(table) not in columns:
                columns[id(table)] = {c: table.values(c) for c in table.columns if c != UNNAMED}
            cells = {name: _plain(values[row]) for name, values in columns[id(table)].items()}
        elif item.doc_hash:  # a harness's document, as its YAML file can read it again
            cells = {name: _plain(cell) for name, cell in item.fields.items()}
        rest = {name: value for name, value in item.labels.items() if name not in cells}
        rows.append({"item": item.id, **cells, **rest})
    return rows


def _plain(cell: Any) -> Any:
    return (
        cell if cell is None or isinstance(cell, str | int | float | list | dict) else as_text(cell)
    )
