"""Predictions that were made elsewhere, matched to a task's items."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from howsure.benchmarks.registry import part_names
from howsure.core.arrays import Ints, factorize, groups
from howsure.core.errors import HowsureError, count, quoted
from howsure.core.item_columns import ids_of
from howsure.core.metric import PredictionKind
from howsure.core.model import Output
from howsure.core.names import fold
from howsure.core.notes import Note
from howsure.core.task_types import MultipleChoice
from howsure.evaluation import glue_submission
from howsure.evaluation.prepare import PreparedTask
from howsure.evaluation.question_pairing import ASKED
from howsure.io.column_roles import Roles, first_rows, item_ids
from howsure.io.exports import (
    JSON,
    NOTHING,
    ORDER,
    PARSED_AS,
    RUN_HEADERS,
    with_json_predictions,
    without_formula_escapes,
)
from howsure.io.files import File
from howsure.io.json_reader import read_json_lines
from howsure.io.line_reader import read_lines, without_spare_lines
from howsure.io.metadata_columns import is_metadata_name
from howsure.io.numbers import numbers
from howsure.io.records import from_records
from howsure.io.row import with_lists, with_objects
from howsure.io.source_names import NamedSource
from howsure.io.structured_tables import read_structured
from howsure.io.table import UNNAMED, Table, objects
from howsure.io.table_reader import TABLE_SUFFIXES, is_path, read_table

NO_ANSWER = "no_answer_score"
_NO_ANSWER_NAMES = (NO_ANSWER, "no_answer_probability", "na_prob", "null_odds")


@dataclass(frozen=True)
class PredictionTable:
    """One run of one system on one task."""

    system: str
    task: str
    repeat: str
    table: Table
    mark: bytes | None = None
    """What a zip that howsure wrote says of the inputs."""
    sources: Table | None = None
    """For items that have no inputs, the table that says what they asked."""

    @property
    def parsed_as(self) -> set[str]:
        """The kinds of answer in a run's export. Any other table has none."""
        return set(self.table.ids(PARSED_AS).tolist()) if PARSED_AS in self.table.columns else set()


def read_predictions(
    source: NamedSource,
    tasks: Sequence[str] | None,
    roles: Roles,
    *,
    json_values: bool = False,
    kind: PredictionKind | None = None,
    with_gold: bool = False,
) -> Iterator[PredictionTable]:
    """From a table, `{id: answer}`, a line per item, or a GLUE submission's zip or folder.

    Only those for `tasks` are kept. With None all are, and one that names no task has it empty.
    With `json_values`, a list or an object is a prediction as it stands. With a `kind` of list
    or probabilities, the files of that field are read too; `with_gold`, for the references as well.
    """
    path = Path(source.data).expanduser() if is_path(source.data) else None
    if tasks and path and tasks[0].startswith("bfcl/") and (files := _of_bfcl(path, tasks)):
        folder = (path if path.is_dir() else path.parent).resolve().name
        system = source.name if source.labelled else folder
        for task, result in files.items():
            rows = read_json_lines(File.at(result))
            yield PredictionTable(system, task, "", from_records(str(result), rows, numbered=True))
        return
    if tasks and path and (parts := _parts_in(path, tasks, source.name, roles)):
        yield from parts
        return
    if tasks and path and (os.path.isdir(path) or path.suffix.lower() == ".zip"):
        for task, (file, mark) in glue_submission.read_submission(path).items():
            if task in tasks:
                table = table_of(file, source.name, roles)
                yield PredictionTable(source.name, task, "", table, mark)
        return
    if kind:
        wanted = ("reference", "prediction") if with_gold else ("prediction",)
        table = read_structured(source.data, kind, wanted, roles, source.name)
    else:
        table = table_of(source.data, source.name, roles, has_ids=tasks is not None)
    if not roles.id_columns(table):
        table = replace(table, columns={c: v for c, v in table.columns.items() if c != UNNAMED})
    if kind:
        table = without_formula_escapes(table) if PARSED_AS in table.columns else table
    elif PARSED_AS in table.columns and JSON in table.ids(PARSED_AS):
        table = with_json_predictions(with_objects(table))
    elif json_values:
        table = with_objects(table if PARSED_AS in table.columns else with_lists(table))
    else:
        table = _unlisted(table, roles.several(table, "prediction"))
    system, task = source.name, tasks[0] if tasks else ""
    if tasks and len(tasks) > 1 and roles.find(table, "task") is None:
        if not path or (task := glue_submission.task_of(path.name) or "") not in tasks:
            raise HowsureError(
                f"{table.name} does not say which task it is for; add a task column, "
                "name it as GLUE does (RTE.tsv), or give one --task"
            )
        system = source.name if source.labelled else path.resolve().parent.name
    parts = [PredictionTable(system, task, "", table)]
    if len(columns := roles.several(table, "prediction")) > 1:  # a column for each system
        name = roles.given["prediction"]
        tables = {
            c: replace(table, columns=table.columns | {name: table.columns[c]}) for c in columns
        }
        parts = [PredictionTable(column, task, "", part) for column, part in tables.items()]
    for role in ("system", "task", "repeat"):
        if (column := roles.find(table, role)) is not None:
            parts = [part for whole in parts for part in _split(whole, role, column, source, tasks)]
    yield from (part for part in parts if tasks is None or part.task in tasks)


def _of_bfcl(path: Path, tasks: Sequence[str]) -> dict[str, Path]:
    from howsure.benchmarks.bfcl import result_files

    return result_files(path, tasks)


def _parts_in(
    folder: Path, tasks: Sequence[str], system: str, roles: Roles
) -> list[PredictionTable]:
    """From a folder with a file for each part of one task, such as BBH's `navigate.json`."""
    if len(tasks) > 1 or not os.path.isdir(folder):
        return []
    whole, _, own = tasks[0].partition("/")
    known = [part for part in part_names(whole) if own in ("", part)]
    rows, column = list[dict[str, Any]](), roles.given.get("prediction", "prediction")
    for file in sorted(folder.iterdir()):
        if (part := file.name.partition(".")[0].removeprefix(f"{whole}_")) in known:
            table = table_of(file, system, roles)
            answers = table.values(prediction_column(table, roles))
            ids = item_ids(table, roles.id_columns(table))
            prompt = roles.find(table, "prompt") if ids is None else None
            asked = table.values(prompt) if prompt else [""] * len(table)
            for row, key in enumerate(range(len(table)) if ids is None else ids):
                name = f"{part}/{str(key).removeprefix(f'{part}/')}"
                rows.append({"item": name, column: answers[row], ASKED: asked[row]})
    if known and not rows:
        raise HowsureError(
            f"{folder} holds no file for a part of {tasks[0]}, such as {known[0]}.jsonl"
        )
    if rows and "item" in roles.given:
        rows = [{**row, roles.given["item"]: row["item"]} for row in rows]
    return (
        [PredictionTable(system, tasks[0], "", read_table(rows, name=str(folder)))] if rows else []
    )


def _split(
    whole: PredictionTable, role: str, column: str, source: NamedSource, tasks: Sequence[str] | None
) -> Iterator[PredictionTable]:
    places = groups(whole.table.labels(column))
    if "" in places and role != "repeat" and len(places) > 1:
        place = whole.table.place(int(places[""][0]))
        raise HowsureError(f"{place}: column {column} is empty; fill it, or remove the row")
    for name, rows in places.items():
        if role == "task":
            name = next((t for t in tasks or () if name.lower() in (t, t.split("/")[-1])), name)
        # What the user said on the command line outranks a column that only ever says one thing.
        stated = {"system": source.labelled or not name, "task": len(tasks or ()) == 1}.get(role)
        named: dict[str, Any] = {} if stated and len(places) == 1 else {role: name}
        yield replace(whole, table=whole.table.take(rows), **named)


def table_of(
    data: Any, name: str, roles: Roles, role: str = "prediction", *, has_ids: bool = False
) -> Table:
    """A file is line-aligned text unless its extension or its header says that it is a table.

    Where items are known to have ids, so does a start like JSON's.
    """
    data = File.at(data) if is_path(data) else data
    first = ""
    if isinstance(data, File) and data.suffix not in set(TABLE_SUFFIXES) - {".csv"}:
        with closing(data.lines("" if data.suffix == ".csv" else "\n")) as lines:
            first = next(lines, "")
    if isinstance(data, File) and data.suffix not in TABLE_SUFFIXES:
        cells = [fold(cell) for cell in re.split(r"[\t,;]", first[:1000].replace('"', ""))]
        headed = len(cells) > 1 and fold(roles.given.get(role, role)) in cells
        if not (headed or (has_ids and first.startswith("{"))):
            return read_lines(data)
    exported = first.startswith(RUN_HEADERS)
    expect = roles.names("prediction", "item", "reference")
    table = read_table(data, expect, name=name, verbatim=exported, indents=True)
    return without_formula_escapes(table) if exported or PARSED_AS in table.columns else table


def prediction_column(table: Table, roles: Roles) -> str:
    """The column in that role, or else the only one that is no id, time or setting."""
    if column := roles.find(table, "prediction"):
        return column
    spare = [c for c in table.columns if c not in (*roles.id_columns(table), UNNAMED, "sample")]
    if len(spare) == 1 and not (
        is_metadata_name(spare[0]) or spare[0] == roles.find(table, "prompt")
    ):
        return spare[0]
    return roles.require(table, "prediction")


def assumed_prediction(table: Table, roles: Roles) -> list[Note]:
    if roles.find(table, "prediction"):
        return roles.assumed(table, "prediction")
    message = (
        f"Column {prediction_column(table, roles)} is taken for the prediction, as there is no "
        "other. --column prediction=NAME settles it."
    )
    return [Note("assumed-column", message)]


def _unlisted(table: Table, columns: Sequence[str]) -> Table:
    """Many tools write a reply as a list of one text."""

    def inner(cell: Any) -> Any:
        while isinstance(cell, list) and len(cell) == 1 and not isinstance(cell[0], dict):
            cell = cell[0]
        return cell

    listed = (column for column in columns if table.columns[column].dtype == object)
    unlisted = {c: objects(list(map(inner, table.columns[c].tolist()))) for c in listed}
    return replace(table, columns=table.columns | unlisted)


def outputs_for(
    prepared: PreparedTask, table: Table, roles: Roles
) -> tuple[list[Output | None], list[Note]]:
    """Each item's output, or None where the table has none."""
    (table,) = without_spare_lines([table], len(prepared.dataset.items))
    has_options = isinstance(prepared.task.type, MultipleChoice) or PARSED_AS in table.columns
    of_options = _of_options(table) if has_options else {}
    if "logprobs" in of_options and not roles.find(table, "prediction"):
        table = replace(
            table, columns={**table.columns, "prediction": objects([None] * len(table))}
        )
    ids, column = roles.id_columns(table), prediction_column(table, roles)
    values = table.values(column)
    predicts = prepared.task.type.predicts
    nested = [row for row, value in enumerate(values) if isinstance(value, list)]
    if nested and not (prepared.takes_json or PARSED_AS in table.columns):
        raise HowsureError(
            f"{table.place(nested[0])}: the prediction is a list; give one text, or use a "
            'metric of your own with takes="json"'
        )
    if predicts == "number" and (table.decimal_comma or not prepared.expects_replies):
        values = [None if math.isnan(v) else v for v in numbers(table, column).tolist()]
    elif predicts in ("class", "number"):
        values = [label.strip() or None for label in table.text(column).tolist()]
    if PARSED_AS in table.columns:  # in a CSV, no answer and an empty one look alike
        kinds = table.ids(PARSED_AS).tolist()
        values = [None if k == NOTHING else value for k, value in zip(kinds, values, strict=True)]
    outputs: list[Output] = [{"prediction": value} for value in values]
    for key, cells in of_options.items():
        for output, cell in zip(outputs, cells, strict=True):
            output.update({} if cell in (None, "") else {key: cell})
    if (odds := table.find(_NO_ANSWER_NAMES)) is not None:
        for output, score in zip(outputs, numbers(table, odds).tolist(), strict=True):
            output[NO_ANSWER] = None if math.isnan(score) else score
    rows, notes = rows_for(prepared, table, ids, column)
    matched = [None if row < 0 else outputs[row] for row in rows.tolist()]
    return matched, [*assumed_prediction(table, roles), *notes]


def _of_options(table: Table) -> dict[str, list[Any]]:
    """What rows have of an item's `options` as they were shown, and their `logprobs`."""
    names = {"options": ("options", "choices", "choices.text"), "logprobs": ("logprobs",)}
    names[ORDER] = (ORDER,)
    columns = {key: table.columns[c] for key in names if (c := table.find(names[key]))}
    lists = with_lists(replace(table, columns=columns))
    return {key: lists.values(key) for key in columns}


def add_no_answer_scores(
    prepared: PreparedTask, outputs: Sequence[Output | None], source: NamedSource
) -> None:
    table = read_table(
        source.data, ("id", "item", "score"), name=f"{source.name}'s no-answer scores"
    )
    roles = Roles()
    column = roles.require(table, "score", _NO_ANSWER_NAMES)
    scores = numbers(table, column)
    rows, _ = rows_for(prepared, table, roles.id_columns(table), column)
    for item, output, row in zip(prepared.items, outputs, rows, strict=True):
        if output is not None:
            if row < 0 or math.isnan(scores[row]):
                raise HowsureError(f"{table.name} has no score for {quoted(item.id)}; add it")
            output[NO_ANSWER] = float(scores[row])


def rows_for(
    prepared: PreparedTask, table: Table, columns: list[str], value: str
) -> tuple[Ints, list[Note]]:
    """The table's row for each item, or −1."""
    all_items, name = prepared.dataset.items, prepared.task.name
    all_ids = ids_of(all_items)
    split = prepared.layout.split
    origin = f"{name} ({split})" if split else prepared.dataset.origin
    size = f"{origin} has {len(all_items):,}"
    ids = item_ids(table, columns)
    if ids is None:
        if len(table) != len(all_items):
            raise HowsureError(
                f"{table.name} has {count(len(table), 'prediction')}, and {size}; "
                "without ids they pair by position, so the counts must match"
            )
        ids = all_ids
    if prepared.items is all_items and np.array_equal(ids, all_ids):
        return np.arange(len(table)), []
    kept = first_rows(table, factorize(ids)[0], ids, [value])
    row_of = dict(zip(ids[kept].tolist(), kept.tolist(), strict=True))
    places = {str(place): name for place, name in enumerate(all_ids.tolist())}
    known = set(places.values())
    is_glue = name in glue_submission.SETS
    if is_glue and not row_of.keys() <= known and row_of.keys() == places.keys():
        row_of = {places[place]: row for place, row in row_of.items()}  # a submission counts from 0
    if name in ("mbpp", "mbpp+"):  # whose problem 2 also goes by Mbpp/2 and MBPP/2
        by_number = {item_id.rpartition("/")[2]: item_id for item_id in known}
        row_of = {by_number.get(re.sub("(?i)^mbpp/", "", k), k): row for k, row in row_of.items()}
    notes = []
    if extra := [key for key in row_of if key not in known]:
        # Ids that merely count rows match by accident, so one too many means other data.
        parts = {key.partition("/")[0] for key in known} if prepared.task.examples_by else set()
        in_parts = [key for key in extra if key.partition("/")[0] in parts]
        counted = known == places.keys() and prepared.task.type.predicts != "ranking"
        if len(extra) == len(row_of) or counted or in_parts:
            extra = in_parts or extra
            raise HowsureError(
                f"{table.place(row_of[extra[0]])}: no item has the id {quoted(extra[0])}; "
                f"{size}, the first being {quoted(all_items[0].id)}. Check the split and the data"
            )
        message = (
            f"{table.name} has {count(len(extra), 'id')} that {name} lacks, such as "
            f"{quoted(extra[0])}. Those rows are ignored."
        )
        notes.append(Note("extra-predictions", message))
    return np.array([row_of.get(key, -1) for key in ids_of(prepared.items).tolist()]), notes
