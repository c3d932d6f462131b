"""The column of a table that `--x` names: where each row's system stands, or each item's cost."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from howsure.core.arrays import Floats, positions
from howsure.core.grouping import grouped
from howsure.core.names import fold
from howsure.core.quantities import as_quantity, quantity
from howsure.core.scores import Column, Evidence, Scores
from howsure.io.column_roles import Roles, item_ids, refuse_totals
from howsure.io.numbers import mostly_numbers, numbers
from howsure.io.table import Table
from howsure.metrics.direction import direction_of, is_cost, names_metric
from howsure.metrics.mean import Mean
from howsure.sources.score_tables import item_scores
from howsure.sources.table_layout import POSITION, Key, ScoreColumn, TableLayout

_IN_WORDS = re.compile(
    r"(?P<before>\D*?)"
    r"(?P<number>(?:(?<![^\W])-)?(?:\d*\.)?\d+(?:[eE][-+]?\d+)?(?:[kKmMbBtT]$)?)"
    r"(?P<after>\D*)"
)


def axis_column(table: Table, x: str | None, roles: Roles) -> str | None:
    """None too where the user gave it another role, such as that of the systems' names."""
    column = table.find([x]) if x else None
    return None if column is None or fold(column) in map(fold, roles.given.values()) else column


def is_per_item(table: Table, layout: TableLayout, column: str) -> bool:
    """Whether it measures each item, and does not tell apart or describe whole systems."""
    if not names_metric(column):
        return False
    runs = layout.combined("task", "metric", "system", "repeat", "sample")
    codes, _ = table.coded(column)
    if not any(np.ptp(codes[rows]) for rows in positions(runs)):
        return False
    if (ids := item_ids(table, layout.ids)) is None:
        return is_cost(column) and not layout.columns.keys() & {"n", "se", "sd", "seeds"}
    return len(set(zip(runs.tolist(), ids.tolist(), strict=True))) == len(table)


def as_metric(table: Table, layout: TableLayout, column: str, x: str) -> list[Scores]:
    """`--bounds` is for the scores, so this has a range of its own."""
    blank = Key(np.zeros(len(table), dtype=np.int64), [""])
    keys, scores = {**layout.keys, "metric": blank}, [ScoreColumn(Column(column), x)]
    evidence, _ = item_scores(table, replace(layout, keys=keys, scores=scores), (), None)
    higher, assumed = direction_of(x)
    metric = Mean(
        name=x,
        bounds=(0.0 if is_cost(x) else -math.inf, math.inf),
        higher_is_better=higher,
        direction_assumed=assumed,
    )
    return [replace(entry, metric=metric) for entry in evidence]


def as_positions(table: Table, layout: TableLayout, column: str) -> TableLayout:
    if "system" in layout.columns:  # whose items no other curve's are checked against
        refuse_totals(table, table.ids(layout.columns["system"]))
    distinct, codes = np.unique(_values(table, column), return_inverse=True)
    names = ["" if math.isnan(value) else repr(value) for value in distinct.tolist()]
    keys = {**layout.keys, POSITION: Key(codes, names)}
    return replace(layout, keys=keys, columns={**layout.columns, POSITION: column})


def _values(table: Table, column: str) -> Floats:
    """Numbers, or one in the same words throughout, as in `checkpoint-500`, `$2.50` or `1.4B`."""
    codes, cells = table.coded(column)
    matches = {cell: _IN_WORDS.fullmatch(cell) for cell in cells if cell}
    wordings = {match and (match["before"], match["after"]) for match in matches.values()}
    if len(wordings) != 1 or None in wordings or mostly_numbers(table, column):
        return numbers(table, column)
    values = {cell: quantity(match["number"]) for cell, match in matches.items() if match}
    return np.array([values.get(cell) for cell in cells], dtype=float)[codes]


def named_by_position(evidence: Sequence[Evidence], x: str) -> list[Evidence]:
    """A system that stands at several places becomes one for each, as `small(step=500)`."""
    by_run = grouped(evidence, lambda entry: (entry.system, entry.task, entry.metric.name))
    several = {run[0] for run, group in by_run.items() if len({e.position for e in group}) > 1}
    return [
        replace(e, system=f"{e.system}({x}={as_quantity(e.position).replace(',', '')})")
        if e.system in several and e.position is not None
        else e
        for e in evidence
    ]
