"""Items and their references from the rows of a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from howsure.core.arrays import factorize
from howsure.core.classes import Classes
from howsure.core.errors import HowsureError, listing, quoted
from howsure.core.metric import References
from howsure.core.task import Item
from howsure.core.values import as_text
from howsure.io.column_roles import first_rows, item_ids
from howsure.io.dates import item_labels
from howsure.io.numbers import numbers
from howsure.io.row import Row
from howsure.io.table import Table


def items_of(
    table: Table,
    *,
    ids: list[str],
    inputs: Sequence[str],
    references: Sequence[References] | None,
    labels: Sequence[str],
    start: int = 0,
    worked: Sequence[str] | None = None,
    json_values: bool = False,
) -> list[Item]:
    """With no `ids` columns, an item's id is its position, from `start`.

    Those of `labels` that the table has are kept for clusters and slices. Inputs are texts, unless
    they are to be `json_values`.
    """
    rows: Sequence[int] = range(len(table))
    if (id_cells := item_ids(table, ids)) is None:
        names = [str(start + row) for row in rows]
    else:
        names = id_cells.tolist()
        rows = first_rows(table, factorize(id_cells)[0], id_cells, list(table.columns)).tolist()
    if json_values:
        cells = [[_json(cell) for cell in table.values(column)] for column in inputs]
    else:
        cells = [table.text(column).tolist() for column in inputs]
    label_values = {
        name: item_labels(table, column).tolist()
        for name in labels
        if (column := table.find([name])) is not None
    }
    return [
        Item(
            names[row],
            tuple(column[row] for column in cells),
            None if references is None else references[row],
            {name: values[row] for name, values in label_values.items()},
            "" if worked is None else worked[row],
            fields=Row(table, row),
        )
        for row in rows
    ]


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


def json_references(table: Table, columns: Sequence[str]) -> list[References]:
    """Each cell that is not empty is one reference, whatever it holds."""
    rows = zip(*map(table.values, columns), strict=True)
    return [tuple(_json(cell) for cell in cells if cell not in (None, "")) for cells in rows]


def _json(cell: Any) -> Any:
    """An empty cell, or a date, is its text."""
    return cell if isinstance(cell, list | dict | int | float) else as_text(cell)
