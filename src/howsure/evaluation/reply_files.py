"""An application's replies that were made elsewhere, with their tool calls and other columns."""

import math
from dataclasses import replace

from howsure.core.errors import HowsureError
from howsure.core.model import Output
from howsure.core.notes import Note
from howsure.core.replies import CELLS, calls_of
from howsure.evaluation.prediction_files import assumed_prediction, prediction_column
from howsure.evaluation.prepare import PreparedTask
from howsure.evaluation.sample_rows import samples_for
from howsure.io.column_roles import Roles
from howsure.io.numbers import numbers
from howsure.io.row import Row, from_text, with_whole_objects
from howsure.io.table import Table, objects

_CALLS, _LATENCY = "tool_calls", "latency"
_NAMES = ("result", "reply", "answer")
"""Further names for the column of replies. The first is BFCL's."""


def replies_for(
    prepared: PreparedTask, table: Table, roles: Roles
) -> tuple[list[list[Output | None]], list[Note]]:
    """As `samples_for`. A row's other cells go with its reply, and are no part of it."""
    table = with_whole_objects(table)
    column = roles.find(table, "prediction") or table.find(_NAMES) or table.find([_CALLS])
    notes = (
        assumed_prediction(table, roles) if roles.find(table, "prediction") or not column else []
    )
    column, timed = column or prediction_column(table, roles), table.find([_LATENCY])
    if column == timed:
        roles.require(table, "prediction")
    seconds = numbers(table, timed).tolist() if timed else [math.nan] * len(table)
    outputs = [_output(Row(table, row), column, seconds[row]) for row in range(len(table))]
    table = table.with_column("prediction", objects(outputs))
    roles = replace(roles, given={**roles.given, "prediction": "prediction"})
    samples, matching_notes = samples_for(prepared, table, roles)
    unpacked = [[own and (own["prediction"] or own) for own in sample] for sample in samples]
    return unpacked, [*notes, *matching_notes]


def _output(row: Row, column: str, seconds: float) -> Output | None:
    reply, cells = row[column], {name: row[name] for name in row if name != column}
    if column == _CALLS or (isinstance(reply, list) and column in _NAMES):
        reply, cells[_CALLS] = "", reply
    if isinstance(cells.get(_CALLS), str):
        cells[_CALLS] = from_text(cells[_CALLS].strip())
    if reply is None and not cells.get(_CALLS):
        return None
    output = {"prediction": "" if reply is None else reply, CELLS: cells}
    try:
        calls_of(output)
    except (TypeError, ValueError) as error:
        raise HowsureError(f"{row.place}: {error}; give a list of names with arguments") from None
    return output if math.isnan(seconds) else output | {_LATENCY: seconds}
