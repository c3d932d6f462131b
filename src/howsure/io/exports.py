"""Markers of the tables that howsure exports, and removal of their formula escapes."""

from dataclasses import replace

import numpy as np

from howsure.core.arrays import TEXT, texts
from howsure.io.table import Table

PARSED_AS = "parsed_as"
"""The column that marks a run's predictions, and says of each what kind of answer it is."""
NUMBER, WORDS, CODE, NOTHING = "number", "text", "code", "nothing"
RUN_HEADERS = ("system,task,item,repeat,prediction", "system,task,task_id,repeat,sample,completion")
"""How a run's CSV begins."""


def without_formula_escapes(table: Table) -> Table:
    """The table without the `'` that keeps a spreadsheet from running a text as a formula."""
    columns = dict(table.columns)
    for name, cells in columns.items():
        if cells.dtype == TEXT and np.strings.startswith(cells, "'").any():
            columns[name] = texts(
                cell[1:] if cell[:1] == "'" and cell[1:].lstrip()[:1] in tuple("=+-@") else cell
                for cell in cells.tolist()
            )
    return replace(table, columns=columns)
