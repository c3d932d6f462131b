"""Reader of one source of scores: a run folder, another tool's log, a table or a `Result`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from howsure.core.arrays import TEXT
from howsure.core.call import InputFile
from howsure.core.errors import HowsureError, cause, listing
from howsure.core.findings import Findings
from howsure.core.harness import PREFIX
from howsure.core.metric import Bounds
from howsure.core.names import fold
from howsure.core.notes import Note, RunName
from howsure.core.scores import Evidence, Scores
from howsure.io.column_roles import Roles
from howsure.io.dates import DATE, with_date
from howsure.io.files import File
from howsure.io.metadata_columns import is_metadata_name
from howsure.io.orientation import by_items, look_like_givers, look_like_items
from howsure.io.source_names import NamedSource, distinct_names
from howsure.io.table import Table
from howsure.io.table_reader import TABLE_SUFFIXES, is_path, read_table
from howsure.metrics.aggregations import TaskCode
from howsure.metrics.direction import metric_words
from howsure.metrics.precomputed import is_known
from howsure.metrics.registry import USAGE, MetricSpec
from howsure.runs.finding import walk
from howsure.runs.folder import MANIFEST, RunFolder
from howsure.runs.run import Run
from howsure.runs.selection import fuller_result_note, without_stopped_twins
from howsure.runs.stored_scores import stored_scores
from howsure.sources import evalplus, inspect_files, inspect_logs, lm_eval, promptfoo
from howsure.sources.aggregate_tables import aggregate_scores, has_no_items
from howsure.sources.axis_column import as_metric, as_positions, axis_column, is_per_item
from howsure.sources.score_tables import item_scores
from howsure.sources.table_layout import ROLES_OF_SCORES, layout_of
from howsure.sources.table_traces import Reread

FILE = "file"
_MOST_TOTALS = 100

Parts = dict[str, Sequence[Evidence]]
"""The evidence in each file or run that a source holds, under a name that tells them apart."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Which scores to read, and what the user says of them."""

    roles: Roles
    metrics: Sequence[str] = ()
    code: Mapping[str, MetricSpec] = field(default_factory=dict)
    """Those of the metrics that were given as code or with settings, to be measured anew."""
    tasks: Sequence[str] = ()
    concerns: Sequence[str] = ()
    """Like `tasks`, these let an unfinished run of another task be passed over."""
    bounds: Bounds | None = None
    higher_is_better: bool | None = None
    task_code: TaskCode | None = None
    """The aggregations of the lm-evaluation-harness tasks that were named."""
    x: str | None = None
    """The column, or the further metric, that the scores are to be set against."""
    only_finished: bool = False


def read_source(source: NamedSource, options: ReadOptions) -> tuple[Parts, list[Note]]:
    """A source's evidence. A system or task that the source does not name is left empty."""
    data = source.data
    if isinstance(data, Findings):
        return {"": [e for e in data.evidence if not (isinstance(e, Scores) and e.variant)]}, []
    if is_path(data):
        path = Path(data).expanduser()
        if logs := list(_logs(path)):
            return _of_logs(path, logs, options)
        if path.is_dir():
            return _of_folder(path, options)
    table, notes = _table(data, source.name, options)
    evidence, score_notes = _of_table(table, options, _reread(data, options))
    return {"": evidence}, notes + score_notes


def _reread(data: Any, options: ReadOptions) -> Reread | None:
    """None for a pipe, and for data in memory."""
    if not (is_path(data) and Path(data).expanduser().is_file()):
        return None
    return Reread(InputFile.at(str(data)), partial(_table_at, options.roles, options.metrics))


def _table_at(roles: Roles, metrics: Sequence[str], path: str) -> Table:
    return _table(path, path, ReadOptions(roles=roles, metrics=metrics))[0]


def _logs(path: Path) -> Iterator[Path]:
    """The runs and logs at a path, or anywhere under it."""
    if is_log(path):
        yield path
    elif lm_eval.is_samples_file(path):
        raise HowsureError(f"{path} is part of a harness run; name its folder, and pass --task")
    if (named := RunFolder.at(path)) and named.prefix:
        yield named.file(MANIFEST)
        return
    for folder, names in walk(path):
        yield from filter(is_log, (Path(folder, name) for name in names))


def is_log(path: Path) -> bool:
    kinds = lm_eval.is_results_file, inspect_files.is_log, evalplus.is_results_file
    return path.name == MANIFEST or any(
        is_it(path) for is_it in (*kinds, promptfoo.is_results_file)
    )


def _of_logs(root: Path, logs: Sequence[Path], options: ReadOptions) -> tuple[Parts, list[Note]]:
    runs = {
        log: folder
        for log in logs
        if log.name.endswith(MANIFEST) and (folder := RunFolder.at(log.parent))
    }
    whole, notes = without_stopped_twins(list(runs.values()))
    passed_over = set(runs.values()).difference(whole)
    logs, parts = [log for log in logs if runs.get(log) not in passed_over], Parts()
    for name, log in zip(distinct_names(list(map(str, logs))), logs, strict=True):
        read = _of_run(runs[log], options) if log in runs else _of_log(log, options)
        parts[name] = read[0]
        notes += read[1]
    return parts, [*notes, *unread_tables(root, logs)]


def unread_tables(root: Path, logs: Sequence[Path]) -> Iterator[Note]:
    is_one_log = all(log.parent == root for log in logs)  # whose own tables lie beside it
    if root.is_dir() and not is_one_log and (tables := _tables_in(root)):
        message = (
            f"Only the runs and logs in {root} are read, and not "
            f"{listing((Path(table).name for table in tables), most=3)}. A table of scores goes by "
            "its own name."
        )
        yield Note("dropped-source", message)


def _of_run(folder: RunFolder, options: ReadOptions) -> tuple[Sequence[Evidence], list[Note]]:
    manifest, wanted = folder.manifest(), [*options.tasks, *options.concerns]
    is_wanted = not wanted or manifest.get("task") in (*wanted, *(PREFIX + name for name in wanted))
    if not (manifest.get("complete") or (is_wanted and not options.only_finished)):
        return [], []
    run = Run(folder.path)
    who = RunName(run.manifest.system, run.manifest.task)
    if evidence := stored_scores(run, options.metrics, options.code):
        measurable = (*USAGE, *(metric.name for metric in run.manifest.metrics))
        if options.x in measurable and options.x not in (s.metric.name for s in evidence):
            evidence += stored_scores(run, [options.x], {})
        notes = [*run.notes, *run.diagnostics, *fuller_result_note(who, folder)]
        return [replace(scores, notes=notes) for scores in evidence], []
    gist = f"With no score by {listing(options.metrics) or 'any metric'}, {{}} is left out."
    note = who.note("dropped-source", gist)
    return [], [note] if is_wanted else []


def _of_log(path: Path, options: ReadOptions) -> tuple[Sequence[Evidence], list[Note]]:
    try:
        if promptfoo.is_results_file(path):  # whose usual name is that of lm-eval's too
            return promptfoo.read_results(path, options.metrics)
        if lm_eval.is_results_file(path):
            return lm_eval.read_lm_eval(path, options.tasks, options.task_code)
        if evalplus.is_results_file(path):
            return evalplus.read_results(path, options.metrics), []
        return inspect_logs.read_log(path)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise HowsureError(
            f"{path} is not in the layout that its tool writes ({type(error).__name__}: "
            f"{cause(error)}); export its per-item scores as a table"
        ) from error


def _table(data: Any, name: str, options: ReadOptions) -> tuple[Table, list[Note]]:
    expected = [*options.roles.names(*ROLES_OF_SCORES), *options.metrics]
    table = read_table(data, expected, name=name)
    if table.bare and "item" in table.columns:
        _refuse_summary(table)
    if table.keyed and not table.nested:
        wanted = set(map(fold, expected)) - {"item"}
        inner = [column for column in table.columns if column != "item"]
        if not any(fold(column) in wanted or is_known(column) for column in inner):
            table, note = by_items(table)
            return table, [note]
        if look_like_givers(keys := table.ids("item").tolist()):
            raise _only_totals(table, keys)
    return table, []


def _refuse_summary(table: Table) -> None:
    """`{"eval_loss": 1.2, "eval_accuracy": 0.8, "epoch": 3}` is not three items."""
    if len(table) <= _MOST_TOTALS:
        keys = table.ids("item").tolist()
        totals = [k for k in keys if metric_words(k) or is_metadata_name(k)]
        if 2 * len(totals) >= len(keys) and not look_like_items(keys):
            raise _only_totals(table, keys)


def _only_totals(table: Table, keys: Sequence[str]) -> HowsureError:
    return HowsureError(
        f"{table.name} holds a run's totals ({listing(keys)}), and no score for each item; give "
        "those, or a table of system, metric, score and n"
    )


def _of_table(
    table: Table, options: ReadOptions, again: Reread | None = None
) -> tuple[Sequence[Evidence], list[Note]]:
    if DATE in options.roles.labels:
        table = with_date(table, options.roles, options.roles.labels)
    axis, costs = axis_column(table, options.x, options.roles), list[Scores]()
    rest = replace(table, columns={name: c for name, c in table.columns.items() if name != axis})
    layout = layout_of(rest if axis else table, options.roles, options.metrics)
    if axis and is_per_item(table, layout, axis):
        costs = as_metric(table, layout, axis, str(options.x))
    elif axis:
        layout = as_positions(table, layout, axis)
    evidence: Sequence[Evidence]
    if has_no_items(table, layout):
        evidence, notes = aggregate_scores(table, layout, options.bounds)
    else:
        evidence, notes = item_scores(table, layout, options.roles.labels, options.bounds, again)
    if not evidence:
        raise HowsureError(f"{table.name} has no scores: every cell of that column is empty")
    return [*evidence, *costs], [*layout.notes, *notes]


def _tables_in(folder: Path) -> list[str]:
    files = (file for file in sorted(folder.iterdir()) if not file.name.startswith("."))
    return [str(file) for file in files if File(file.name).suffix in TABLE_SUFFIXES]


def _of_folder(folder: Path, options: ReadOptions) -> tuple[Parts, list[Note]]:
    """A folder of tables: each a system, or parts of one table if they name the same systems."""
    if not (files := _tables_in(folder)):
        raise HowsureError(
            f"{folder} holds no run, lm-evaluation-harness output, Inspect log or table"
        )
    tables, parts, notes = {}, Parts(), []
    for name, file in zip(distinct_names(files), files, strict=True):
        tables[name], table_notes = _table(file, name, options)
        notes += table_notes
    for (name, table), file in zip(tables.items(), files, strict=True):
        parts[name], score_notes = _of_table(table, options, _reread(file, options))
        notes += score_notes
    holds = [{(entry.system, entry.task) for entry in evidence} for evidence in parts.values()]
    first = next(iter(tables.values()))
    alike = all(table.columns.keys() == first.columns.keys() for table in tables.values())
    if len(tables) == 1 or not alike or not all(s for s, _ in holds[0]) or not holds[0] & holds[1]:
        for name, evidence in parts.items():
            parts[name] = [replace(entry, system=entry.system or name) for entry in evidence]
        return parts, notes
    roles = options.roles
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
    joined = Table(str(folder), columns, decimal_comma=first.decimal_comma)
    evidence, score_notes = _of_table(joined, replace(options, roles=roles))
    return {"": evidence}, notes + score_notes
