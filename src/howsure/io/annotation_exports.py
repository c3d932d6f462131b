"""What `annotate export` wrote, as the other commands must read it."""

import numpy as np

from howsure.core.errors import HowsureError, count
from howsure.core.notes import Note
from howsure.io.exports import without_formula_escapes
from howsure.io.table import Table

COLUMNS = ("item", "rater", "seconds", "comment")
"""Together they mark an export."""
STATUS, COUNTED = "vote_status", "counted"


def is_export(table: Table) -> bool:
    return table.columns.keys() >= set(COLUMNS)


def as_given(table: Table) -> tuple[Table, list[Note]]:
    """An export with only the votes that count, and without the `'` that guards a spreadsheet."""
    if not is_export(table):
        return table, []
    notes = []
    if STATUS in table.columns and not (counted := table.ids(STATUS) == COUNTED).all():
        left_out = count(int((~counted).sum()), "row")
        message = f"Left out of {table.name}: {left_out} whose {STATUS} is not {COUNTED}."
        notes.append(Note("missing-votes", message))
        table = table.take(np.flatnonzero(counted))
        if not len(table):
            raise HowsureError(f"{table.name} has no vote that counts")
    return without_formula_escapes(table), notes
