"""The first page: a table of systems by tasks, searched and sorted."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from howsure.core.errors import count, listing
from howsure.core.grouping import grouped
from howsure.core.names import natural
from howsure.core.notes import merge_notes
from howsure.report.parts import TextTable
from howsure.runs.listing import varied_settings, written_score, written_settings
from howsure.viewer.address import Address
from howsure.viewer.catalogue import Entry, Listing
from howsure.viewer.progress import Progress

SYSTEM, DATE = "system", "date"
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


@dataclass(frozen=True)
class Cell:
    entry: Entry
    score: str
    metric: str
    """Where the column's head does not name it."""
    remarks: Sequence[str]
    settings: str


@dataclass(frozen=True)
class Row:
    name: str
    models: str
    written: str
    cells: Mapping[str, Cell]


@dataclass(frozen=True)
class Grid:
    columns: Mapping[str, str]
    """Each with its metrics."""
    rows: Sequence[Row]


def runs_page(known: Listing, address: Address) -> dict[str, Any]:
    """A superseded result is shown if it is asked for."""
    entries = known.entries
    hidden = {k for k, e in entries.items() if e.row.get("superseded") and k not in address.run}
    hidden = set() if address.superseded else hidden
    current = [entry for key, entry in entries.items() if key not in hidden]
    cells, metrics = [], {}
    for column, in_column in grouped(current, lambda entry: entry.column).items():
        varied = varied_settings([entry.row for entry in in_column])
        names = sorted({entry.row["metric"] for entry in in_column if entry.row.get("metric")})
        cells += [_cell(entry, varied, names_metric=len(names) > 1) for entry in in_column]
        metrics[column] = listing(names)
    cells = [cell for cell in cells if _matches(cell, address.search)]
    rows = [
        _row(name, in_row) for name, in_row in grouped(cells, lambda cell: cell.entry.name).items()
    ]
    shown = {cell.entry.key for cell in cells}
    return {
        "grids": [
            Grid({column: metrics[column] for column in columns}, _sorted(linked, address.sort))
            for columns, linked in _apart(rows)
        ],
        "matching": len(cells),
        "total": len(current),
        "superseded": len(hidden),
        "hidden_picks": [key for key in address.run if key in entries and key not in shown],
        "notes": merge_notes(known.notes),
        "unread": known.unread,
    }


def _apart(rows: Sequence[Row]) -> list[tuple[list[str], list[Row]]]:
    """Systems that are linked by no task have tables of their own, or most cells would be empty."""
    groups: list[set[str]] = []
    for row in rows:
        linked = [columns for columns in groups if not columns.isdisjoint(row.cells)]
        groups = [
            *(tasks for tasks in groups if tasks not in linked),
            set(row.cells).union(*linked),
        ]
    ordered = sorted(
        (sorted(tasks, key=_by_name) for tasks in groups), key=lambda tasks: _by_name(tasks[0])
    )
    return [(tasks, [row for row in rows if next(iter(row.cells)) in tasks]) for tasks in ordered]


def _by_name(name: str) -> Any:
    return natural(name.casefold())


def _cell(entry: Entry, varied: set[str], *, names_metric: bool) -> Cell:
    row, remarks = entry.row, []
    if entry.progress:
        remarks += _progress(entry.progress)
    elif row.get("items", 0) < row.get("items_available", 0):
        remarks.append(f"{row['items']:,} of {count(row['items_available'], 'item')}")
    elif row.get("items"):
        remarks.append(count(row["items"], "item"))
    remarks += [f"{row['failed']:,} failed"] if row.get("failed") else []
    remarks += [count(row["repeats"], "seed")] if row.get("repeats", 1) > 1 else []
    score = written_score(row) if row.get("value") is not None else ""
    if not (score or entry.problem or entry.progress):
        remarks.append("no score of its own")
    settings = written_settings({**row, "model": None, "repeats": 1}, varied | {"judge"})
    metric = (row.get("metric") or "") if names_metric else ""
    return Cell(entry, score, metric, [*filter(None, [entry.problem]), *remarks], settings)


def _progress(progress: Progress) -> list[str]:
    """Nothing on disk says whether it is still running, but for how lately it wrote."""
    done = count(progress.done, "output")
    if progress.total:
        done = f"{progress.done:,} of {count(progress.total, 'output')}"
    if progress.last is None:
        return [f"unfinished: {done}"]
    seconds = max(1, time.time() - progress.last)
    unit, size = next(pair for pair in _UNITS if seconds >= pair[1])
    return [f"unfinished: {done}", f"the last {count(int(seconds // size), unit)} ago"]


def _matches(cell: Cell, words: str) -> bool:
    row = cell.entry.row
    parts = cell.entry.key, row.get("model") or "", row.get("metric") or "", cell.settings
    text = " ".join([*parts, *cell.remarks]).casefold()
    return all(word in text for word in words.casefold().split())


def _row(name: str, cells: Sequence[Cell]) -> Row:
    specs = (cell.entry.row.get("model") or "" for cell in cells)
    models = listing(dict.fromkeys(spec.partition("@http")[0] for spec in specs if spec), most=2)
    written = max(cell.entry.row["written"] for cell in cells)
    return Row(name, models, written, {cell.entry.column: cell for cell in cells})


def _sorted(rows: Sequence[Row], order: str) -> list[Row]:
    """By name, by date or by a column. A minus turns it round; rows with no score stay last."""
    by, is_turned = order.removeprefix("-"), order.startswith("-")
    rows = sorted(rows, key=lambda row: _by_name(row.name), reverse=is_turned and by == SYSTEM)
    if by == DATE:
        return sorted(rows, key=lambda row: row.written, reverse=is_turned)

    def score(row: Row) -> tuple[bool, float]:
        cell = row.cells.get(by.removeprefix("task:"))
        value = cell.entry.row.get("value") if cell else None
        return value is None, (value or 0) * (-1 if is_turned else 1)

    return sorted(rows, key=score) if by.startswith("task:") else rows


def runs_table(known: Listing) -> TextTable:
    """The same as a list, for a report."""
    cells = (_cell(entry, set(), names_metric=True) for entry in known.entries.values())
    rows = [[c.entry.name, c.entry.column, c.score, c.metric, ", ".join(c.remarks)] for c in cells]
    return TextTable(rows, "<<><<", ["system", "task", "score", "metric", "state"], room=200)
