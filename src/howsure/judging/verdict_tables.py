"""A table of verdicts, a row for each."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from howsure.core.arrays import Floats, texts
from howsure.core.errors import HowsureError
from howsure.io import annotation_exports
from howsure.io.coded_columns import Coded, filled_column, grouping_column
from howsure.io.column_roles import Roles, item_ids
from howsure.io.numbers import numbers
from howsure.io.table import Table
from howsure.io.table_reader import read_table
from howsure.judging.verdicts import BOUNDS, Judgment, Mode, Verdicts
from howsure.ranking.votes import outcomes_of, sides_of

KEY = "key"
VALUES: dict[Mode, str] = {"pairwise": "winner", "rate": "rating", "checklist": "passed"}
"""The column of the verdict, as howsure writes it."""

HEADER = ("item", "a", "b", "winner", "system", "rater", "label")


def read_verdicts(source: Any, task: str, roles: Roles, mode: Mode | None) -> Verdicts:
    table = read_table(source, roles.names(*HEADER), name=task)
    table, notes = annotation_exports.as_given(table)
    held: Mode = "pairwise"
    if not roles.find(table, "a"):
        held = "checklist" if table.find(["criterion"]) else "rate"
    if mode not in (None, held):
        wanted = {
            "pairwise": "a, b and winner",
            "rate": "system and rating",
            "checklist": "system, criterion and passed",
        }
        raise HowsureError(
            f"{table.name} is no table of verdicts with item, {wanted[mode or held]} (it has "
            f"{table.header()}); to judge outputs, name a --judge"
        )
    rows = judgments_of(table, roles, held, "judge")
    items = [row.item for row in rows]
    labels = {}
    for name in roles.labels:
        column = filled_column(table, grouping_column(table, roles, name))
        labels[name] = dict(zip(items, _names(column), strict=True))
    systems = dict.fromkeys(name for row in rows for name in (row.a, row.b) if name)
    return Verdicts(
        task=task, mode=held, rows=rows, systems=list(systems), labels=labels, notes=notes
    )


def judgments_of(table: Table, roles: Roles, mode: Mode, nobody: str) -> list[Judgment]:
    ids = item_ids(table, roles.id_columns(table) or [roles.require(table, "item")])
    assert ids is not None
    who = roles.find(table, "rater", ["judge"] if nobody == "judge" else ())
    fields: dict[str, Sequence[Any]] = {
        "item": ids.tolist(),
        "judge": _names(filled_column(table, who)) if who else [nobody] * len(table),
    }
    if mode == "pairwise":
        columns = [roles.require(table, role) for role in ("a", "b")]
        winner = roles.require(table, "winner")
        sides = sides_of(table, columns)
        names = _names(sides)
        fields.update(a=names[: len(table)], b=names[len(table) :])
        if same := [
            at for at, (a, b) in enumerate(zip(fields["a"], fields["b"], strict=True)) if a == b
        ]:
            raise HowsureError(
                f"{table.place(same[0])}: a and b are the same system; remove the row"
            )
        said = outcomes_of(table, winner, columns, sides)
        if all(lengths := [table.find([f"length_{side}"]) for side in "ab"]):
            pairs = zip(
                *(_within(table, str(column), 0, math.inf) for column in lengths), strict=True
            )
            fields["lengths"] = [None if None in pair else pair for pair in pairs]
    else:
        fields["a"] = _names(filled_column(table, roles.require(table, "system")))
        column = roles.find(table, "label", [VALUES[mode]]) or roles.require(table, "score")
        low, high = stated_scale(table) or BOUNDS[mode]
        said = np.array(_within(table, column, low, high), dtype=float)
        if (low, high) != BOUNDS[mode]:
            said = np.interp(said, (low, high), BOUNDS[mode])
    fields["said"] = _or_none(said)
    if column := table.find(["expected"]) or "":
        fields["expected"] = _within(table, column, *BOUNDS[mode])
    if mode == "checklist" and (column := table.find(["weight"]) or ""):
        fields["weight"] = [1.0 if w is None else w for w in _within(table, column, 0, math.inf)]
    for name in ("texts", *(("criterion", "group") if mode == "checklist" else ())):
        if column := table.find([name]) or "":
            fields[name] = table.ids(column).tolist()
    return [
        Judgment(**dict(zip(fields, cells, strict=True)))
        for cells in zip(*fields.values(), strict=True)
    ]


def stated_scale(table: Table) -> tuple[float, float] | None:
    """The ends of the scale that ratings were given on, where the table states them."""
    if not {"lowest", "highest"} <= table.columns.keys() or not len(table):
        return None
    lows, highs = (numbers(table, column) for column in ("lowest", "highest"))
    if not (np.ptp(lows) == np.ptp(highs) == 0 and lows[0] < highs[0]):
        raise HowsureError(
            f"{table.name}: columns lowest and highest must give one scale on every row"
        )
    return float(lows[0]), float(highs[0])


def _names(column: Coded) -> list[str]:
    return [column.names[code] for code in column.codes.tolist()]


def _or_none(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def _within(table: Table, column: str, low: float, high: float) -> list[float | None]:
    if table.columns[column].dtype.kind not in "biuf":
        words = [
            {"y": "yes", "n": "no"}.get(cell.lower(), cell) for cell in table.ids(column).tolist()
        ]
        table = with_columns(table, **{column: words})
    values = numbers(table, column)
    if (outside := (values < low) | (values > high)).any():
        row = int(outside.argmax())
        allowed = f"from {low:g} to {high:g}" if math.isfinite(high) else f"{low:g} or more"
        raise HowsureError(
            f"{table.place(row)}: {values[row]:g} in column {column} is out of range; give "
            f"{allowed}"
        )
    return _or_none(values)


def with_columns(table: Table, **columns: Sequence[str]) -> Table:
    return replace(
        table, columns={**table.columns, **{name: texts(cells) for name, cells in columns.items()}}
    )
