"""Reader of tables of per-item scores, long or with a column for each system."""

from collections.abc import Collection
from typing import Any

import numpy as np

from howsure.core.arrays import Floats, Ints, Texts, factorize, positions, texts
from howsure.core.errors import HowsureError, count
from howsure.core.metric import Bounds
from howsure.core.notes import Note, Subject
from howsure.core.scores import OTHER_ID, Column, Scores
from howsure.io.column_roles import first_rows, item_ids
from howsure.io.dates import item_labels
from howsure.io.metadata_columns import is_id_name
from howsure.io.numbers import mostly_numbers, numbers
from howsure.io.table import UNNAMED, Table
from howsure.sources.column_checks import check_marks
from howsure.sources.table_layout import RUN_KEYS, TableLayout, series_measure
from howsure.sources.table_traces import Reread, TableTraces, TextColumns, only_columns


def item_scores(
    table: Table,
    layout: TableLayout,
    labels: Collection[str],
    bounds: Bounds | None,
    again: Reread | None = None,
) -> tuple[list[Scores], list[Note]]:
    """The table's scores, with samples averaged. An unnamed system or task is left empty."""
    evidence, notes = [], []
    ids = item_ids(table, layout.ids)
    run = layout.combined(*RUN_KEYS, "repeat", "sample")
    columns = [column.name for column in layout.scores]
    is_kept = np.ones(len(table), dtype=bool)
    if ids is None:
        items, names = _by_position(run, layout, table), None
    else:
        items, names = _in_order(ids)
        kept = first_rows(table, run * len(names) + items, ids, columns)
        if len(kept) < len(table):
            is_kept[np.setdiff1d(np.arange(len(table)), kept)] = False
            message = (
                f"{table.name} repeats {count(len(table) - len(kept), 'row')} exactly. Each "
                "counts once."
            )
            gist = "Rows that are repeated exactly count once: {}."
            subject = Subject(gist, table.name, count=len(table) - len(kept), total=len(table))
            notes.append(Note("repeated-rows", message, subject))
    del ids
    kept_labels = {}
    for label in labels:
        if (label_column := table.find([label])) is not None:
            kept_labels[label] = item_labels(table, label_column)
    roles: list[str] = [role for role in ("reference", "prompt") if role in layout.columns]
    content = {role: table.ids(layout.columns[role]) for role in roles}
    spare = [name for name in layout.spare if name not in columns]
    if spare and (names is None or _count_rows(names)):
        # Such rows pair by their place, against which any column that names them may speak.
        naming = (c for c in spare if is_id_name(c) or _names_rows(table, c))
        content |= {OTHER_ID + column: table.ids(column) for column in naming}
    values = {column: numbers(table, column.name) for column in layout.scores}
    if bounds is None:
        for column, cells in values.items():
            notes += check_marks(table, column.name, cells)
    keys = layout.keys
    of_series = Column(measure) if (measure := series_measure(table)) else None
    shown = {column: TextColumns.of(table, layout, column) for column in layout.scores}
    with_texts = again or only_columns(
        table, [name for each in shown.values() for name in each.all]
    )
    for group in layout.groups():
        rows = group[is_kept[group]]
        present, first, item = np.unique(items[rows], return_index=True, return_inverse=True)
        repeats, repeat = np.unique(keys["repeat"].codes[rows], return_inverse=True)
        n = len(present)
        shared: dict[str, Any] = {
            "task": keys["task"].of(rows[0]),
            "ids": None if names is None else names[present],
            "places": rows[first],
            "position": layout.position(rows[0]),
            "indexed": UNNAMED in table.columns and layout.ids in ([], [UNNAMED]),
            "repeats": tuple(keys["repeat"].names[code] for code in repeats),
            "labels": {name: cells[rows[first]] for name, cells in kept_labels.items()},
            "content": {role: cells[rows[first]] for role, cells in content.items()},
        }
        for column, cells in values.items():
            scores = cells[rows]
            if np.isnan(scores).all():
                continue
            binary = bool(((scores == 0) | (scores == 1) | np.isnan(scores)).all())
            traces = None
            if shown[column].all:
                place = rows, items[rows], names, keys["repeat"], cells
                traces = TableTraces(with_texts, shown[column], *place)
            entry = Scores(
                system=column.system or keys["system"].of(rows[0]),
                metric=column.metric_of(keys["metric"].of(rows[0]), binary=binary),
                column=of_series if table.bare else column.column,
                rows=_averaged(scores, repeat * n + item, (len(repeats), n, 1)),
                traces=traces,
                **shared,
            )
            evidence.append(entry)
    return evidence, notes


def _names_rows(table: Table, column: str) -> bool:
    first = table.take(np.arange(min(len(table), 1000)))
    return not mostly_numbers(first, column) and len(set(first.ids(column).tolist())) == len(first)


def _count_rows(ids: Texts) -> bool:
    return bool(np.strings.isdecimal(ids).all() and ids.astype(float).max() <= len(ids))


def _in_order(ids: Texts) -> tuple[Ints, Texts]:
    """Each row's place among the sorted distinct ids, and those ids."""
    codes, distinct = factorize(ids)
    order = sorted(range(len(distinct)), key=distinct.__getitem__)
    return np.argsort(order)[codes], texts(distinct[code] for code in order)


def _by_position(run: Ints, layout: TableLayout, table: Table) -> Ints:
    """Each row's place in its own run. A system's runs must then be of one length."""
    place = np.empty(len(run), dtype=np.int64)
    for rows in positions(run):
        place[rows] = np.arange(len(rows))
    sizes = np.bincount(run)[run]
    for rows in layout.groups():
        if np.ptp(sizes[rows]):
            raise HowsureError(
                f"{table.name} has no item column, and its repeats or samples differ in length "
                f"({sizes[rows].min():,} and {sizes[rows].max():,} rows); add an item column"
            )
    return place


def _averaged(scores: Floats, cell: Ints, shape: tuple[int, int, int]) -> Floats:
    """The mean of the scores in each cell; NaN where there is none."""
    scored, size = ~np.isnan(scores), shape[0] * shape[1]
    totals = np.bincount(cell[scored], weights=scores[scored], minlength=size)
    with np.errstate(invalid="ignore"):
        means: Floats = totals / np.bincount(cell[scored], minlength=size)
    return means.reshape(shape)
