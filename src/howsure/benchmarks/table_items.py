"""Items and their references from the rows of a table."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from howsure.core.arrays import TEXT, Coded, factorize
from howsure.core.classes import Classes
from howsure.core.errors import HowsureError, listing, quoted
from howsure.core.item_columns import ItemColumns
from howsure.core.metric import References
from howsure.core.task import Item
from howsure.core.values import as_text
from howsure.io.column_roles import first_rows, item_ids
from howsure.io.dates import item_labels
from howsure.io.numbers import numbers
from howsure.io.row import Row
from howsure.io.table import Table


def columns_of(
    table: Table,
    *,
    ids: list[str],
    inputs: Sequence[str],
    references: Sequence[References] | None,
    labels: Sequence[str],
    start: int = 0,
    json_values: bool = False,
) -> tuple[ItemColumns, Sequence[int]]:
    """The items, and the row of each. With no `ids` columns, an id is a position, from `start`.

    Those of `labels` that the table has are kept for clusters and slices. Inputs are texts, unless
    they are to be `json_values`.
    """
    rows: Sequence[int] = range(len(table))
    if (names := item_ids(table, ids)) is None:
        names = np.arange(start, start + len(table)).astype(TEXT)
    else:
        kept = first_rows(table, factorize(names)[0], names, list(table.columns))
        if len(kept) < len(table):
            table, names, rows = table.take(kept), names[kept], kept.tolist()
            references = references and [references[row] for row in rows]
    if json_values:
        cells = [[_json(cell) for cell in table.values(column)] for column in inputs]
    else:
        cells = [table.text(column).tolist() for column in inputs]
    columns = ((name, table.find([name])) for name in labels)
    items = ItemColumns(
        ids=names,
        inputs=cells,
        references=references,
        labels={name: item_labels(table, c) for name, c in columns if c is not None},
        fields=partial(Row, table),
        counted=not (ids or start),
    )
    return items, rows


def items_of(table: Table, *, worked: Sequence[str] | None = None, **columns: Any) -> list[Item]:
    """As `columns_of`, in a list, with any working of each row's answer."""
    items, rows = columns_of(table, **columns)
    if worked is None:
        return list(items)
    return [replace(item, worked=worked[row]) for item, row in zip(items, rows, strict=True)]


def class_references(table: Table, column: str, classes: Classes) -> list[References]:
    codes, labels = factorize(table.text(column))
    names = [classes.find(label) for label in labels]
    if None in names:
        bad_code = names.index(None)
        problem = f"is not one of {listing(classes.names, most=8)}; fix it, or remove the row"
        if labels[bad_code].strip() in ("", "-1"):
            problem = "marks an item with no label; use a labelled split, or remove the row"
        place = table.place(int(np.argmax(codes == bad_code)))
        raise HowsureError(f"{place}: {quoted(labels[bad_code])} in column {column} {problem}")
    return [(names[code],) for code in codes.tolist()]


def number_references(table: Table, column: str) -> list[References]:
    values = numbers(table, column)
    if (empty := np.isnan(values)).any():
        raise HowsureError(
            f"{table.place(int(empty.argmax()))}: column {column} is empty; "
            "give the number, or remove the row"
        )
    return [(value,) for value in values.tolist()]


def text_references(table: Table, columns: Sequence[str]) -> list[References]:
    """A cell may hold a list. An item with none but empty cells has no answer."""
    return [
        tuple(
            text
            for cell in cells
            for text in map(as_text, cell if isinstance(cell, list | tuple) else [cell])
            if text.strip()
        )
        for cells in zip(*map(table.values, columns), strict=True)
    ]


def label_references(table: Table, columns: Sequence[str]) -> Sequence[References]:
    """As `text_references`, where there are few distinct ones."""
    cells = table.columns[columns[0]]
    if len(columns) > 1 or (cells.dtype == object and list in set(map(type, cells.tolist()))):
        return text_references(table, columns)
    codes, labels = factorize(cells if cells.dtype.kind == "i" else table.text(columns[0]))
    return Coded(codes, [(text,) if text.strip() else () for text in map(str, labels)])


def json_references(table: Table, columns: Sequence[str]) -> list[References]:
    """Each cell that is not empty is one reference, whatever it holds."""
    first = table.columns[columns[0]].tolist()
    if len(columns) == 1 and set(map(type, first)) == {list}:
        return list(zip(first, strict=True))
    rows = zip(*map(table.values, columns), strict=True)
    return [tuple(_json(cell) for cell in cells if cell not in (None, "")) for cells in rows]


def _json(cell: Any) -> Any:
    """An empty cell, or a date, is its text."""
    return cell if isinstance(cell, list | dict | int | float) else as_text(cell)
