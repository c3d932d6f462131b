"""The rows that count in what `annotate export` wrote, and in a Mechanical Turk batch file."""

import numpy as np
from numpy.typing import NDArray

from howsure.core.errors import HowsureError, count
from howsure.core.notes import Note
from howsure.io.exports import without_formula_escapes
from howsure.io.table import Table

COLUMNS = ("item", "rater", "seconds", "comment")
"""Together they mark an export."""
STATUS, COUNTED = "vote_status", "counted"
_BATCH_STATUS = "AssignmentStatus"


def is_export(table: Table) -> bool:
    return table.columns.keys() >= set(COLUMNS)


def as_given(table: Table) -> tuple[Table, list[Note]]:
    """An export with only the votes that count, and without the `'` that guards a spreadsheet."""
    if column := table.find([_BATCH_STATUS]):
        accepted = np.strings.lower(table.ids(column)) != "rejected"
        return _only(table, accepted, f"{column} is Rejected")
    if not is_export(table):
        return table, []
    notes: list[Note] = []
    if STATUS in table.columns:
        table, notes = _only(table, table.ids(STATUS) == COUNTED, f"{STATUS} is not {COUNTED}")
    return without_formula_escapes(table), notes


def _only(table: Table, counted: NDArray[np.bool_], fault: str) -> tuple[Table, list[Note]]:
    if counted.all():
        return table, []
    if not counted.any():
        raise HowsureError(f"{table.name} has no vote that counts: every row's {fault}")
    message = f"Left out of {table.name}: {count(int((~counted).sum()), 'row')} whose {fault}."
    return table.take(np.flatnonzero(counted)), [Note("missing-votes", message)]
