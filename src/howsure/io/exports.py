"""Markers of the tables that howsure exports, and undoing what their CSVs escape."""

import json
from dataclasses import replace

import numpy as np

from howsure.core.arrays import TEXT, texts
from howsure.core.errors import HowsureError
from howsure.io.table import Table, objects
from howsure.io.writing import GUARDED

PARSED_AS = "parsed_as"
"""The column that marks a run's predictions, and says of each what kind of answer it is."""
NUMBER, WORDS, CODE, NOTHING, JSON = "number", "text", "code", "nothing", "json"
MATH = "math"
ORDER = "option_order"
"""The column with an item's letters, sorted by their options' texts. It tells shuffles apart."""
RUN_HEADERS = ("system,task,item,repeat,prediction", "system,task,task_id,repeat,sample,completion")
"""How a run's CSV begins."""


def without_formula_escapes(table: Table) -> Table:
    """The table without the `'` that keeps a spreadsheet from running a text as a formula."""
    columns = dict(table.columns)
    for name, cells in columns.items():
        if cells.dtype == TEXT and np.strings.startswith(cells, "'").any():
            columns[name] = texts(
                cell[1:] if GUARDED.match(cell) else cell for cell in cells.tolist()
            )
    return replace(table, columns=columns)


def with_json_predictions(table: Table) -> Table:
    """In a CSV, a prediction that is no text was written as JSON, and is marked so."""
    if table.columns["prediction"].dtype != TEXT:
        return table
    cells = table.values("prediction")
    for row in np.flatnonzero(table.ids(PARSED_AS) == JSON).tolist():
        try:
            cells[row] = json.loads(cells[row])
        except ValueError:
            raise HowsureError(f"{table.place(row)}: the prediction is not JSON; mend it") from None
    return replace(table, columns={**table.columns, "prediction": objects(cells)})
