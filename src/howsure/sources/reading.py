"""Reading one source of scores, whatever it is."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from howsure.core.arrays import TEXT
from howsure.core.errors import HowsureError, cause, listing
from howsure.core.findings import Findings
from howsure.core.metric import Bounds
from howsure.core.names import fold
from howsure.core.notes import Note
from howsure.core.scores import Evidence, Scores
from howsure.io.column_roles import Roles
from howsure.io.dates import DATE, with_date
from howsure.io.files import File
from howsure.io.metadata_columns import is_metadata_name
from howsure.io.orientation import by_items, look_like_givers, look_like_items
from howsure.io.source_names import NamedSource, distinct_names
from howsure.io.table import Table
from howsure.io.table_reader import TABLE_SUFFIXES, is_path, read_table
from howsure.metrics.direction import metric_words
from howsure.metrics.precomputed import is_known
from howsure.metrics.registry import MetricSpec
from howsure.runs.folder import MANIFEST, RunFolder
from howsure.runs.run import Run
from howsure.runs.stored_scores import stored_scores
from howsure.sources import inspect_logs, lm_eval
from howsure.sources.aggregate_tables import aggregate_scores, has_no_items
from howsure.sources.score_tables import item_scores
from howsure.sources.table_layout import ROLES_OF_SCORES, layout_of

FILE = "file"
_DEEPEST = 5
_MOST_FIGURES = 100


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the user asked for that bears on reading, and the notes that reading makes."""

    roles: Roles
    metrics: Sequence[str] = ()
    code: Mapping[str, MetricSpec] = field(default_factory=dict)
    """Those of the metrics that were given as code or with settings, to be measured anew."""
    tasks: Sequence[str] = ()
    concerns: Sequence[str] = ()
    """Like `tasks`, these let an unfinished run of another task be passed over."""
    bounds: Bounds | None = None
    higher_is_better: bool | None = None
    notes: list[Note] = field(default_factory=list)


def read_source(source: NamedSource, reading: ReadOptions) -> dict[str, list[Evidence]]:
    """The evidence in each file or run that a source holds, under a name that tells them apart.

    A system or task that the source does not name is left empty.
    """
    data = source.data
    if isinstance(data, Findings):
        return {"": [e for e in data.evidence if not (isinstance(e, Scores) and e.variant)]}
    if not is_path(data):
        return {"": _of_table(_table(data, source.name, reading), reading)}
    path = Path(data).expanduser()
    logs = list(_logs(path))
    if logs:
        names = distinct_names(list(map(str, logs)))
        return {name: _of_log(log, reading) for name, log in zip(names, logs, strict=True)}
    if not path.is_dir():
        return {"": _of_table(_table(data, source.name, reading), reading)}
    files = [
        str(child) for child in sorted(path.iterdir()) if File(child.name).suffix in TABLE_SUFFIXES
    ]
    if not files:
        raise HowsureError(
            f"{path} holds no run, lm-evaluation-harness output, Inspect log or table"
        )
    tables = {
        name: _table(file, name, reading)
        for name, file in zip(distinct_names(files), files, strict=True)
    }
    return _of_tables(str(path), tables, reading)


def _logs(path: Path) -> Iterator[Path]:
    """The runs and logs at a path, or anywhere under it."""
    if path.name == MANIFEST or lm_eval.is_results_file(path) or inspect_logs.is_log(path):
        yield path
    elif lm_eval.is_samples_file(path):
        raise HowsureError(f"{path} is part of a harness run; name its folder, and pass --task")
    for folder, children, names in os.walk(path):
        deep = len(Path(folder).parts) - len(path.parts) >= _DEEPEST
        children[:] = [] if deep else sorted(name for name in children if not name.startswith("."))
        for file in (Path(folder, name) for name in sorted(names)):
            if file.name == MANIFEST or lm_eval.is_results_file(file) or inspect_logs.is_log(file):
                yield file


def _of_log(path: Path, reading: ReadOptions) -> list[Evidence]:
    if path.name == MANIFEST:
        folder, wanted = RunFolder(path.parent), [*reading.tasks, *reading.concerns]
        manifest = folder.manifest()
        if wanted and not manifest.get("complete") and manifest.get("task") not in wanted:
            return []
        return [*stored_scores(Run(folder.path), reading.metrics, reading.code)]
    try:
        if lm_eval.is_results_file(path):
            return [*lm_eval.read_lm_eval(path, reading.tasks, reading.notes)]
        return [*inspect_logs.read_log(path, reading.notes)]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise HowsureError(
            f"{path} is not in the layout that its tool writes ({type(error).__name__}: "
            f"{cause(error)}); export its per-item scores as a table"
        ) from error


def _table(data: Any, name: str, reading: ReadOptions) -> Table:
    expect = [*reading.roles.names(*ROLES_OF_SCORES), *reading.metrics]
    table = read_table(data, expect, name=name)
    if table.bare and "item" in table.columns:
        _refuse_summary(table)
    if table.keyed and not table.nested:
        wanted = set(map(fold, expect)) - {"item"}
        inner = [column for column in table.columns if column != "item"]
        if not any(fold(column) in wanted or is_known(column) for column in inner):
            table, note = by_items(table)
            reading.notes.append(note)
        elif look_like_givers(keys := table.ids("item").tolist()):
            raise _only_totals(table, keys)
    return table


def _refuse_summary(table: Table) -> None:
    """`{"eval_loss": 1.2, "eval_accuracy": 0.8, "epoch": 3}` is not three items."""
    if len(table) <= _MOST_FIGURES:
        keys = table.ids("item").tolist()
        figures = [k for k in keys if metric_words(k) or is_metadata_name(k)]
        if 2 * len(figures) >= len(keys) and not look_like_items(keys):
            raise _only_totals(table, keys)


def _only_totals(table: Table, keys: Sequence[str]) -> HowsureError:
    return HowsureError(
        f"{table.name} holds a run's totals ({listing(keys)}), and no score for each item; give "
        "those, or a table of system, metric, score and n"
    )


def _of_table(table: Table, reading: ReadOptions) -> list[Evidence]:
    if DATE in reading.roles.labels:
        table = with_date(table, reading.roles, reading.roles.labels)
    layout = layout_of(table, reading.roles, reading.metrics)
    reading.notes.extend(layout.notes)
    if has_no_items(table, layout):
        found: list[Evidence] = [*aggregate_scores(table, layout, reading.bounds, reading.notes)]
    else:
        found = [*item_scores(table, layout, reading.roles.labels, reading.bounds, reading.notes)]
    if not found:
        raise HowsureError(f"{table.name} has no scores: every cell of that column is empty")
    return found


def _of_tables(
    folder: str, tables: dict[str, Table], reading: ReadOptions
) -> dict[str, list[Evidence]]:
    """A folder of tables: each a system, or parts of one table if they name the same systems."""
    each = {name: _of_table(table, reading) for name, table in tables.items()}
    holds = [{(entry.system, entry.task) for entry in found} for found in each.values()]
    first = next(iter(tables.values()))
    alike = all(table.columns.keys() == first.columns.keys() for table in tables.values())
    if len(tables) == 1 or not alike or not all(s for s, _ in holds[0]) or not holds[0] & holds[1]:
        return {
            name: [replace(e, system=e.system or name) for e in found]
            for name, found in each.items()
        }
    roles = reading.roles
    ids = roles.id_columns(first)
    items = {(len(t), *(tuple(t.ids(column).tolist()) for column in ids)) for t in tables.values()}
    if len(items) == 1 and FILE not in roles.labels:
        raise HowsureError(
            f"the tables in {folder} may hold the same items; if they are seeds, put them in one "
            f"table with a seed column, and if they are parts of one task, pass --by {FILE}"
        )
    columns = {
        c: np.concatenate([table.text(c) for table in tables.values()]) for c in first.columns
    }
    columns[FILE] = np.repeat(np.array(list(tables), dtype=TEXT), [len(t) for t in tables.values()])
    if ids:
        roles = replace(roles, given={**roles.given, "item": ",".join([FILE, *ids])})
    joined = Table(folder, columns, decimal_comma=first.decimal_comma)
    return {"": _of_table(joined, replace(reading, roles=roles))}
