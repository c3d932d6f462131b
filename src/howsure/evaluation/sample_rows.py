"""Samples in a table of predictions that has several rows for an item."""

from dataclasses import replace

import numpy as np

from howsure.core.arrays import factorize, groups, positions
from howsure.core.errors import HowsureError
from howsure.core.model import Output
from howsure.core.names import natural
from howsure.core.notes import Note
from howsure.evaluation.prediction_files import outputs_for, prediction_column
from howsure.evaluation.prepare import PreparedTask
from howsure.evaluation.prompts import default_prompt
from howsure.evaluation.question_pairing import by_question
from howsure.io.column_roles import Roles, first_rows, item_ids
from howsure.io.table import Table, objects

_SAMPLE_NAMES = ("sample", "sample_index", "sample_idx")
_CODE_NAMES = ("completion", "solution")


def samples_for(
    prepared: PreparedTask, table: Table, roles: Roles
) -> tuple[list[list[Output | None]], list[Note]]:
    """The items' first outputs, their second, and so on.

    Where each sample is graded, as of code or maths, a problem's rows are its samples. Other
    replies are samples only if a column says so.
    """
    code = prepared.runs_code
    is_read = default_prompt(prepared).parser != "text" or prepared.task.type.has_own_parser
    votes = code or prepared.has_checks or (prepared.expects_replies and is_read)
    own_id = prepared.dataset.id_column and table.find([prepared.dataset.id_column])
    if own_id and "item" not in roles.given:
        roles = replace(roles, given={**roles.given, "item": own_id})
    if code:
        usual = {"item": table.find(["task_id"]), "prediction": table.find(_CODE_NAMES)}
        roles = replace(roles, given={r: c for r, c in usual.items() if c} | dict(roles.given))
    if graded := code or (votes and prepared.grades_samples):
        table = _a_row_each(table, roles)
    table, notes = by_question(prepared, table, roles)
    column = roles.find(table, "sample") if "sample" in roles.given else table.find(_SAMPLE_NAMES)
    if "sample" in roles.given and not votes:
        raise HowsureError(
            f"{prepared.task.name} takes no votes over samples; for seeds, pass --column "
            f"repeat={column}"
        )
    ids = item_ids(table, roles.id_columns(table)) if votes else None
    one_each = ids is None and len(table) == len(prepared.dataset.items)
    if not votes or one_each or (column is None and (ids is None or not graded)):
        outputs, matching_notes = outputs_for(prepared, table, roles)
        return [outputs], [*notes, *matching_notes]
    rows = np.arange(len(table))
    if column is not None:
        sample_numbers, names = factorize(table.ids(column))
        order = sorted(range(len(names)), key=lambda i: natural(names[i]))
        sample_numbers = np.argsort(order)[sample_numbers]
        if ids is not None:
            keys = factorize(ids)[0] * len(names) + sample_numbers
            rows = first_rows(table, keys, ids, [prediction_column(table, roles)])
        rows = rows[np.argsort(sample_numbers[rows], kind="stable")]
    if ids is not None:
        sample_numbers = np.full(len(table), -1)
        for members in groups(ids[rows]).values():
            sample_numbers[rows[members]] = np.arange(len(members))
    parts = [rows[members] for members in positions(sample_numbers[rows])]
    if len(parts) > 1 and not graded:
        message = (
            f"{table.name} has up to {len(parts):,} samples of an item. Their majority answer is "
            "scored."
        )
        notes.append(Note("majority-vote", message))
    # Every id is in the first part, which is the one to tell of strange ones.
    matched = [outputs_for(prepared, table.take(part), roles) for part in parts]
    return [outputs for outputs, _ in matched], [*notes, *matched[0][1]]


def _a_row_each(table: Table, roles: Roles) -> Table:
    """Where a cell holds a list of a problem's samples."""
    column = prediction_column(table, roles)
    cells = table.values(column)
    if not any(isinstance(cell, list) for cell in cells):
        return table
    lists = [cell if isinstance(cell, list) else [cell] for cell in cells]
    table = table.take(np.arange(len(lists)).repeat(list(map(len, lists))))
    sample_numbers = np.concatenate([np.arange(len(members)) for members in lists])
    columns = {column: objects([sample for members in lists for sample in members])}
    if not roles.id_columns(table):
        columns["sample"] = sample_numbers
    return replace(table, columns=table.columns | columns)
