"""An application's replies that were made elsewhere, with their tool calls and other columns."""

import math
from dataclasses import replace
from typing import Any

from howsure.core.errors import HowsureError
from howsure.core.model import Output
from howsure.core.notes import Note
from howsure.core.replies import answer_key, calls_of
from howsure.evaluation.prediction_files import assumed_prediction, prediction_column
from howsure.evaluation.prepare import PreparedTask
from howsure.evaluation.sample_rows import samples_for
from howsure.io.column_roles import Roles
from howsure.io.numbers import numbers
from howsure.io.row import Row, from_text, with_whole_objects
from howsure.io.table import Table, objects

_CALLS, _LATENCY = "tool_calls", "latency"
_SECONDS = "\0seconds"
"""It carries a row's latency to its item, under a key that no reply has."""
_NAMES = ("result", "reply", "answer")
"""Further names for the column of replies. The first is BFCL's."""


def replies_for(
    prepared: PreparedTask, table: Table, roles: Roles
) -> tuple[list[list[Output | None]], list[Note]]:
    """As `samples_for`. A row is read as if a function had returned it."""
    table = with_whole_objects(table)
    column = roles.find(table, "prediction") or table.find(_NAMES)
    notes = assumed_prediction(table, roles) if roles.find(table, "prediction") else []
    column = column or table.find([_CALLS]) or prediction_column(table, roles)
    timed = table.find([_LATENCY])
    seconds = numbers(table, timed).tolist() if timed else [math.nan] * len(table)
    returned = [_returned(Row(table, row), column, seconds[row]) for row in range(len(table))]
    table = table.with_column("prediction", objects(returned))
    roles = replace(roles, given={**roles.given, "prediction": "prediction"})
    samples, matching_notes = samples_for(prepared, table, roles)
    for output in (output for sample in samples for output in sample if output):
        if _SECONDS in (output["prediction"] or ()):
            output[_LATENCY] = output["prediction"].pop(_SECONDS)
    return samples, [*notes, *matching_notes]


def _returned(row: Row, column: str, seconds: float) -> dict[str, Any] | None:
    reply, others = row[column], {name: row[name] for name in row if name != column}
    if column == _CALLS or (isinstance(reply, list) and column in _NAMES):
        reply, others[_CALLS] = "", reply
    calls = others.pop(_CALLS, None)
    calls = from_text(calls) if isinstance(calls, str) else calls
    if reply is None and not calls:
        return None
    inner = reply if answer_key(reply) or (isinstance(reply, dict) and _CALLS in reply) else {}
    returned = dict(inner) or {**others, "answer": reply}
    returned |= {_CALLS: calls} if calls else {}
    try:
        calls_of({"prediction": returned})
    except (TypeError, ValueError) as error:
        raise HowsureError(f"{row.place}: {error}; give a list of names with arguments") from None
    return returned if math.isnan(seconds) else returned | {_SECONDS: seconds}
