"""Reader of tables of aggregate scores: a paper's rows, or one score for each whole run."""

import math
from dataclasses import replace

import numpy as np

from howsure.core.arrays import Floats, Ints
from howsure.core.errors import HowsureError
from howsure.core.metric import Bounds
from howsure.core.notes import Note
from howsure.core.scores import Summary
from howsure.io.numbers import counts, numbers
from howsure.io.table import Table
from howsure.metrics.precomputed import UNNAMED_METRIC, is_count, is_fraction
from howsure.sources.table_layout import POSITION, RUN_KEYS, TableLayout

_SPREADS = {"n": counts, "se": numbers, "sd": numbers, "seeds": counts}


def has_no_items(table: Table, layout: TableLayout) -> bool:
    """Whether each row is a whole run's score, or a mean of runs."""
    run_columns = layout.columns.keys() & {"system", "repeat", POSITION, *_SPREADS}
    runs = layout.combined(*RUN_KEYS, "repeat")
    if layout.ids or not run_columns:
        return False
    if (sizes := np.bincount(runs)).max() == 1:
        return True
    if run_columns & {"se", "sd", "seeds"} or {"n", "metric"} <= layout.columns.keys():
        place = table.place(int(np.flatnonzero(runs == sizes.argmax())[1]))
        raise HowsureError(
            f"{place} is a second score for one system, task and metric; add the system or seed "
            "column that tells them apart, an item column if the rows are items, or --x NAME if "
            "they are points of a curve"
        )
    return False


def aggregate_scores(
    table: Table, layout: TableLayout, bounds: Bounds | None
) -> tuple[list[Summary], list[Note]]:
    # A score of 67% beside an SD of 0.5 are on one scale, so the sign is read for the whole table.
    numeric = [*(c.name for c in layout.scores), *(layout.columns.get(r) for r in ("se", "sd"))]
    bare = {name: np.strings.strip(table.text(name), "% ") for name in numeric if name}
    in_percent = any((np.strings.find(table.text(name), "%") >= 0).any() for name in bare)
    table = replace(table, columns={**table.columns, **bare})
    blank = np.full(len(table), np.nan)
    stated = {
        role: read(table, layout.columns[role]) if role in layout.columns else blank
        for role, read in _SPREADS.items()
    }
    keys, task_codes = layout.keys, layout.combined("task", "metric")
    values = {column: numbers(table, column.name) for column in layout.scores}
    summaries, notes = [], []
    if (empty := np.isnan(list(values.values())).any(axis=0)).any():
        place = table.place(int(empty.argmax()))
        message = f"{place} has an empty score. Such scores are left out."
        notes.append(Note("missing-scores", message))
    for group in layout.groups():
        for column, scores in values.items():
            rows = group[~np.isnan(scores[group])]
            if not len(rows):
                continue
            metric = column.metric_of(keys["metric"].of(rows[0]))
            n, se, sd, seeds = (_stated(table, role, stated[role], rows) for role in _SPREADS)
            if len(rows) > 1:
                sd, seeds = float(scores[rows].std(ddof=1)), len(rows)
            elif (sd is None) != (seeds in (None, 1)):
                raise HowsureError(
                    f"{table.place(rows[0])}: give sd and seeds together, with 2 seeds or more; "
                    "for a standard error, call the column se"
                )
            scale = 1.0
            if is_fraction(metric.name):
                same_task = task_codes == task_codes[rows[0]]
                peers = [v[same_task] for c, v in values.items() if c.metric == column.metric]
                scale = _scale(table, metric.name, np.concatenate(peers), bounds, in_percent)
                least = -1.0 if metric.name.endswith(("mcc", "spearman", "pearson")) else 0.0
                binary = is_count(metric.name)
                metric = replace(metric, bounds=(least, 1.0), percent=True, binary=binary)
            elif metric.name == UNNAMED_METRIC and n and se is None and sd is None:
                raise HowsureError(
                    f"{table.name} does not name its metric; pass --metric accuracy if it is that"
                )
            else:
                metric = replace(metric, bounds=bounds)
            value = float(scores[rows].mean()) / scale
            if metric.bounds and not metric.bounds[0] <= value <= metric.bounds[1]:
                raise HowsureError(
                    f"{table.place(rows[0])}: {value * scale:g} is out of range for {metric.name}"
                )
            summary = Summary(
                system=column.system or keys["system"].of(rows[0]),
                task=keys["task"].of(rows[0]),
                metric=metric,
                value=value,
                n=int(n) if n else None,
                se=se / scale if se else se,
                sd=sd / scale if sd else sd,
                repeats=int(seeds) if seeds else None,
                column=column.column,
                position=layout.position(rows[0]),
            )
            summaries.append(summary)
    return summaries, notes


def _stated(table: Table, role: str, cells: Floats, rows: Ints) -> float | None:
    value = float(cells[rows[0]])
    if math.isnan(value):
        return None
    if value < 0 or (role in ("n", "seeds") and not (value.is_integer() and value >= 1)):
        wanted = "a whole number from 1 up" if role in ("n", "seeds") else "0 or more"
        raise HowsureError(f"{table.place(rows[0])}: {role} is {value:g}; it must be {wanted}")
    return value


def _scale(
    table: Table, metric: str, scores: Floats, bounds: Bounds | None, percent: bool
) -> float:
    """100 if the table prints a fraction as a percentage."""
    if bounds:
        return bounds[1]
    sizes = np.abs(scores[~np.isnan(scores)])
    if (sizes > 1).any() and ((sizes > 0) & (sizes <= 1)).any():
        raise HowsureError(
            f"{table.name} has {metric} both above 1 and below, so some may be percentages and "
            "some fractions; write all alike, or pass --bounds 0,100"
        )
    return 100.0 if percent or (sizes > 1).any() else 1.0
